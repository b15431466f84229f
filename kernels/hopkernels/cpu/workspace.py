"""Scratch memory for drawing one batch at a time. It grows to fit, and is kept from batch to batch."""

from collections.abc import Callable, Sequence

import numpy as np

from hopkernels.cpu.pick import marks_size
from hopkernels.cpu.relabel import enter_nodes
from hopkernels.cpu.tables import BLOCK, ROW, Array

# A graph with more nodes than this is relabelled through a hash table: its dense table would pass 128 MB.
DENSE_LIMIT = 1 << 25
# A dense table holds `base` plus an index in 32 bits, so each stays below this.
MAX_INDEX = 1 << 31


class Workspace:
    """`require(bytes)` is called before each growth, and may refuse it by raising."""

    def __init__(self, lists: Array, relations: Array, require: Callable[[int], None]) -> None:
        self._require = require
        self.lists, self.relations = lists.copy(), relations.copy()
        self.nodes = np.empty(0, np.int64)
        self.rows, self.blocks = np.empty(0, ROW), np.empty(0, BLOCK)
        num_nodes = int(lists["size"].sum())
        self.table = np.zeros(num_nodes, np.uint32) if num_nodes <= DENSE_LIMIT else np.zeros((1, 2), np.int64)
        self.base = 1
        self._edges = [np.empty(0, np.int64), np.empty(0, np.int64)]
        self._marks: dict[int, Array] = {}

    def begin(self, seeds: Sequence[Array]) -> None:
        """Forget the last batch, and list the seeds of each node type."""
        lists = self.lists
        self.base += max(lists["count"].tolist())
        if self.base >= MAX_INDEX:
            self.table.fill(0)
            self.base = 1
        lists["expanded"] = self.relations["count"] = 0
        counts = [len(ids) for ids in seeds]
        if any(count > room for count, room in zip(counts, lists["room"].tolist(), strict=True)):
            lists["count"], lists["needed"] = 0, counts
            self.grow_nodes()
        for at, ids in zip(lists["at"].tolist(), seeds, strict=True):
            self.nodes[at : at + len(ids)] = ids
        lists["count"] = counts
        enter_nodes(self.table, self.base, lists, self.nodes)

    def node_lists(self) -> list[Array]:
        spans = zip(self.lists["at"].tolist(), self.lists["count"].tolist(), strict=True)
        return [self.nodes[at : at + count] for at, count in spans]

    def grow_nodes(self) -> None:
        """Give each node list the room that it needs, and a hashed table twice the room of all lists."""
        lists, old = self.lists, self.node_lists()
        if lists["needed"].max() >= MAX_INDEX:
            raise OverflowError
        room = np.maximum(lists["room"], np.minimum(lists["needed"] * 5 // 4 + 16, MAX_INDEX - 1))
        total = int(room.sum())
        self._require(total * (8 if self.table.ndim == 1 else 40))
        self.nodes = np.empty(total, np.int64)
        lists["room"], lists["at"] = room, room.cumsum() - room
        for target, source in zip(self.node_lists(), old, strict=True):
            target[:] = source
        if self.table.ndim == 2:
            self.table = np.zeros((2 * total, 2), np.int64)
            enter_nodes(self.table, self.base, lists, self.nodes)

    def grow_rows(self, count: int) -> None:
        self._require(count * ROW.itemsize)
        # As many blocks as rows is the worst case. Pages that are never written cost nothing.
        self.rows, self.blocks = np.empty(count + count // 4, ROW), np.empty(count + count // 4, BLOCK)

    def edges(self, hop: int, count: int) -> Array:
        """Room for the edges up to a hop that is not the last. The hop before it keeps its own."""
        if len(self._edges[hop % 2]) < 3 * count:
            self._require(24 * count)
            self._edges[hop % 2] = np.empty(3 * (count + count // 4), np.int64)
        return self._edges[hop % 2][: 3 * count].reshape(3, count)

    def marks(self, thread: int, fanout: int) -> Array:
        """One thread's own marks, for rows that give up to `fanout` different edges."""
        if thread not in self._marks or len(self._marks[thread]) < marks_size(fanout):
            self._require(8 * marks_size(fanout))
            self._marks[thread] = np.zeros(marks_size(fanout), np.int64)
        return self._marks[thread]
