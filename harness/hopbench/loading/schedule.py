"""Which seeds and which key each batch of each epoch has. Nothing else decides what a batch holds."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hopbench.graphs.arrays import Array
from hopbench.graphs.schema import Schema
from hopkernels import stream


@dataclass(frozen=True)
class Task:
    """One batch to draw."""

    number: int
    key: int
    seeds: list[Array]  # one array for each node type


@dataclass(frozen=True)
class Schedule:
    """Seeds of several types are laid end to end in type order, and then shuffled as one list."""

    seeds: list[Array]
    batch_size: int
    shuffle: bool
    drop_last: bool

    @cached_property
    def num_seeds(self) -> int:
        return sum(map(len, self.seeds))

    @property
    def num_batches(self) -> int:
        whole, rest = divmod(self.num_seeds, self.batch_size)
        return whole + (rest > 0 and not self.drop_last)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the seeds."""
        digest = hashlib.sha256(repr([len(ids) for ids in self.seeds]).encode())
        for ids in self.seeds:
            digest.update(ids.data)
        return digest.hexdigest()[:16]

    def tasks(self, seed: int, epoch: int, start: int) -> Iterator[Task]:
        """The batches of an epoch, from number `start` on."""
        order = self._permutation(seed, epoch) if self.shuffle else None
        for number in range(start, self.num_batches):
            first, end = number * self.batch_size, min((number + 1) * self.batch_size, self.num_seeds)
            chosen = np.arange(first, end) if order is None else order[first:end]
            yield Task(number, stream.fork(seed, stream.BATCH_KEYS, epoch, number), self._by_type(chosen))

    def _permutation(self, seed: int, epoch: int) -> Array:
        # RandomState, because NumPy promises never to change its stream.
        words = divmod(stream.fork(seed, stream.SHUFFLE, epoch), 2**32)
        return np.random.RandomState(words).permutation(self.num_seeds)

    def _by_type(self, chosen: Array) -> list[Array]:
        lists, first = [], 0
        for ids in self.seeds:
            if len(ids) in (0, self.num_seeds):
                lists.append(ids[chosen] if len(ids) else ids)
            else:
                lists.append(ids[chosen[(chosen >= first) & (chosen < first + len(ids))] - first])
            first += len(ids)
        return lists


def empty_task(schema: Schema) -> Task:
    return Task(0, 0, [np.empty(0, np.int64)] * len(schema.node_types))
