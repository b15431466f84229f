"""Scratch memory for drawing one batch at a time. It grows to fit, and is kept from batch to batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hopkernels.cpu.narrow import find_holes
from hopkernels.cpu.relabel import enter_nodes, list_seeds
from hopkernels.cpu.tables import BLOCK, ROW, ROW_HOLES
from hopkernels.problem import SHARED, Array, DamagedIndexError, Index, Request, Rules

# A graph with more nodes than this is relabelled through a hash table: its dense table would pass 128 MB.
DENSE_LIMIT = 1 << 25
# A dense table holds `base` plus an index in 32 bits, so each stays below this.
MAX_INDEX = 1 << 31

NO_HOLES: Array = np.empty(0, np.int64)


class Workspace:
    """`require(bytes)` is called before each growth, and may refuse it by raising."""

    def __init__(self, lists: Array, relations: Array, rules: Rules, require: Callable[[int], None]) -> None:
        self._require = require
        self.lists, self.relations = lists.copy(), relations.copy()
        # Views of one field each: taking one costs as much as a kernel call.
        self.node_counts, self.edge_counts = self.lists["count"], self.relations["count"]
        self._starts, self._needed = self.lists["at"], self.lists["needed"]
        self.nodes = np.empty(0, np.int64)
        self.rows, self.blocks, self.row_holes = np.empty(0, ROW), np.empty(0, BLOCK), np.empty(0, ROW_HOLES)
        num_nodes = int(lists["size"].sum())
        self.owner_shift = num_nodes.bit_length() if rules.disjoint else SHARED
        self.merges = rules.subgraph != "tree"
        is_dense = num_nodes <= DENSE_LIMIT and not rules.disjoint
        self.table = np.zeros(num_nodes, np.uint32) if is_dense else np.zeros((1, 2), np.int64)
        self.base, self.most_nodes = 1, 0  # the second: how many of one type the last batch had, or more
        self.spans: Array | None = None
        self.holes = NO_HOLES
        self.small: Any = None  # its `SmallSpace`, once it has had a small batch
        self.in_place: Any = None  # an `InPlace`, which lasts until a batch is drawn hop by hop
        self._scratch: dict[object, Array] = {}

    def begin(self, index: Index, request: Request) -> None:
        """Forget the last batch, list the seeds of each node type, and find the excluded edges."""
        self.clear_table()
        self.in_place = None
        seeds, counts = request.seeds, [len(ids) for ids in request.seeds]
        if self.owner_shift != SHARED and sum(counts) << self.owner_shift >= 2**63:
            raise OverflowError
        self._needed[:] = counts
        ids = seeds[0] if len(seeds) == 1 else np.concatenate(seeds)
        while not list_seeds(ids, self.owner_shift, self.lists, self.nodes, self.relations):
            self.grow_nodes()
        if self.merges:
            enter_nodes(self.table, self.base, self.lists, self.nodes)
        self.spans = request.spans
        self.holes = NO_HOLES if request.excluded is None else self.find_holes(index, *request.excluded)

    def clear_table(self) -> None:
        self.base += self.most_nodes
        if self.base >= MAX_INDEX:
            self.table.fill(0)
            self.base = 1

    def find_holes(self, index: Index, rows: Array, sources: Array) -> Array:
        """The positions of the edges from these sources in these rows. They last until the next call."""
        order, count = np.lexsort((sources, rows)), 2 * len(rows)
        while True:
            holes = self.scratch("holes", count)
            if (count := find_holes(index.offsets, index.in_edges, rows[order], sources[order], holes)) < 0:
                raise DamagedIndexError
            if count <= len(holes):
                return holes[:count]

    def node_lists(self) -> list[Array]:
        spans = zip(self._starts.tolist(), self.node_counts.tolist(), strict=True)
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
        if self.table.ndim == 2 and self.merges:
            self.table = np.zeros((2 * total, 2), np.int64)
            enter_nodes(self.table, self.base, lists, self.nodes)

    def grow_rows(self, count: int) -> None:
        self._require(count * ROW.itemsize)
        # As many blocks as rows is the worst case. Pages that are never written cost nothing.
        self.rows, self.blocks, self.row_holes = (np.empty(count + count // 4, own) for own in (ROW, BLOCK, ROW_HOLES))

    def edges(self, hop: int, count: int) -> Array:
        """Room for the edges up to a hop that is not the last. The hop before it keeps its own."""
        return self.scratch(("edges", hop % 2), 3 * count).reshape(3, count)

    def thread_scratch(self, thread: int, size: int) -> Array:
        """What one thread picks edges with."""
        return self.scratch(("thread", thread), size)

    def scratch(self, name: object, size: int) -> Array:
        """`size` int64 that hold what was last left under this name, or all zeros if they had to grow."""
        if name not in self._scratch or len(self._scratch[name]) < size:
            self._require(8 * size)
            self._scratch[name] = np.zeros(size + size // 4, np.int64)
        return self._scratch[name][:size]
