"""Which seeds and which key each batch of each epoch has. Nothing else decides what a batch holds."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hopbench.graphs.arrays import Array
from hopbench.ranks.group import Group
from hopbench.sampling.seeds import Seeds
from hopkernels import stream


@dataclass(frozen=True)
class Task:
    """One batch to draw."""

    number: int
    key: int
    seeds: Seeds


@dataclass(frozen=True)
class Schedule:
    """Seeds of several types are laid end to end in type order, and then shuffled as one list.

    The batches are the same for any number of ranks, and are dealt out in turn. At the last step, a rank for which
    none is left gets a batch with no seeds. With `drop_last`, that step is left out.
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
        """Of each rank."""
        whole, rest = divmod(self.num_seeds, self.batch_size * self.group.size)
        return whole + (rest > 0 and not self.drop_last)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the seeds."""
        seeds = self.seeds
        kind = "" if seeds.relation is None else f"links of type {seeds.relation}"
        digest = hashlib.sha256(f"{[len(ids) for ids in seeds.lists]}{kind}".encode())
        for values in (*seeds.lists, seeds.time, seeds.label):
            digest.update(b"" if values is None else values.tobytes())
        return digest.hexdigest()[:16]

    def tasks(self, seed: int, epoch: int, start: int) -> Iterator[Task]:
        """This rank's batches of an epoch, from its step `start` on."""
        order = self._permutation(seed, epoch) if self.shuffle else None
        for step in range(start, self.num_batches):
            number = step * self.group.size + self.group.rank
            first, end = (min(each * self.batch_size, self.num_seeds) for each in (number, number + 1))
            chosen = np.arange(first, end) if order is None else order[first:end]
            yield Task(step, stream.fork(seed, stream.BATCH_KEYS, epoch, number), self.seeds.take(chosen))

    def _permutation(self, seed: int, epoch: int) -> Array:
        # RandomState, because NumPy promises never to change its stream.
        words = divmod(stream.fork(seed, stream.SHUFFLE, epoch), 2**32)
        return np.random.RandomState(words).permutation(self.num_seeds)
