"""Assigns seeds and a random key to every batch of every epoch. Workers have no influence on either."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from hopkernels import random_stream
from hopsampler.distributed.group import Group
from hopsampler.graph.arrays import Array
from hopsampler.sampling.seeds import Seeds

_SEEDS_AT_ONCE = 8192


class Task(NamedTuple):
    """One batch to sample."""

    number: int  # its position in this rank's epoch
    key: int
    seeds: Seeds


def batch_key(seed: int, epoch: int, step: int, group: Group) -> int:
    return random_stream.fork(_epoch_key(seed, epoch), step * group.size + group.rank)


@lru_cache(maxsize=8)
def _epoch_key(seed: int, epoch: int) -> int:
    return random_stream.fork(seed, random_stream.BATCH_KEYS, epoch)


@dataclass(frozen=True)
class Schedule:
    """Splits seeds into batches. Seeds of several node types are concatenated in type order, and shuffled together.

    The batches are the same for any number of ranks, and go to the ranks round-robin. If they run out in the last
    step, the remaining ranks get a batch with no seeds. With `drop_last`, an incomplete last step is skipped.
    """

    seeds: Seeds
    batch_size: int
    shuffle: bool
    drop_last: bool
    group: Group = field(default_factory=Group)

    @cached_property
    def num_seeds(self) -> int:
        return len(self.seeds)

    @property
    def num_batches(self) -> int:
        """The number of batches that each rank gets per epoch."""
        full_steps, remainder = divmod(self.num_seeds, self.batch_size * self.group.size)
        return full_steps + 1 if remainder and not self.drop_last else full_steps

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the seeds. Saved loader states contain it, so it must not change."""
        seeds = self.seeds
        link_type = "" if seeds.relation is None else f"links of type {seeds.relation}"
        digest = hashlib.sha256(f"{[len(ids) for ids in seeds.lists]}{link_type}".encode())
        for values in (*seeds.lists, seeds.time, seeds.label):
            if values is not None:
                digest.update(values.tobytes())
        return digest.hexdigest()[:16]

    def positions(self, seed: int, epoch: int, start: int) -> Iterator[Array]:
        """Yield the positions of the seeds of this rank's batches, from step `start` on."""
        order = self._permutation(seed, epoch) if self.shuffle else None
        for step in range(start, self.num_batches):
            first = min((step * self.group.size + self.group.rank) * self.batch_size, self.num_seeds)
            end = min(first + self.batch_size, self.num_seeds)
            yield np.arange(first, end) if order is None else order[first:end]

    def tasks(self, seed: int, epoch: int, start: int) -> Iterator[Task]:
        """Yield this rank's tasks for an epoch, from step `start` on."""
        tasks = (
            Task(step, batch_key(seed, epoch, step, self.group), self.seeds.take(positions))
            for step, positions in enumerate(self.positions(seed, epoch, start), start)
        )
        # Sampling evicts the interpreter's code and data from the caches, so tasks cost less when made in a row.
        while several := list(islice(tasks, 1 + _SEEDS_AT_ONCE // max(self.batch_size, 256))):
            yield from several

    def _permutation(self, seed: int, epoch: int) -> Array:
        # This uses RandomState because NumPy promises never to change its stream. It takes 32-bit words as its seed.
        seed_words = divmod(random_stream.fork(seed, random_stream.SHUFFLE, epoch), 2**32)
        return np.random.RandomState(seed_words).permutation(self.num_seeds)


class ScheduledEpoch:
    """One epoch of a schedule, as an `EpochPlan`."""

    def __init__(self, schedule: Schedule, seed: int, epoch: int) -> None:
        self._schedule = schedule
        self._seed = seed
        self._epoch = epoch
        self._num_batches = schedule.num_batches

    def __len__(self) -> int:
        return self._num_batches

    def has(self, batch_number: int) -> bool:
        return batch_number < self._num_batches

    def tasks(self, start: int) -> Iterator[Task]:
        return self._schedule.tasks(self._seed, self._epoch, start)
