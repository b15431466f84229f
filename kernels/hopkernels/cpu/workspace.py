"""Scratch memory for drawing one batch at a time. It grows to fit, and is kept from batch to batch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hopkernels.cpu.eligible_edges import find_holes
from hopkernels.cpu.relabel import BAD_SEED, LISTED, insert_nodes, list_seeds
from hopkernels.cpu.tables import BLOCK, ROW, ROW_HOLES, Allocator, take_ids
from hopkernels.interface import NOT_DISJOINT, Array, DamagedIndexError, Index, Request, Rules, SeedRangeError

# A graph with more nodes than this is relabeled through a hash table, since its dense table would exceed 128 MB.
DENSE_LIMIT = 1 << 25
# A dense table holds `base` plus a local id in 32 bits, so both stay below this.
MAX_INDEX = 1 << 31

NO_HOLES: Array = np.empty(0, np.int64)


class Reservation(NamedTuple):
    """Output memory that a homogeneous batch is drawn in from its first hop on, so that nothing needs to be copied."""

    nodes: Array
    edges: Array
    own_nodes: Array  # the workspace's node list, which it gets back afterwards


class Workspace:
    """The arrays that the kernels work in. `tables` and `relabel` describe their layout.

    `require(num_bytes)` is called before each growth, and may refuse it by raising.
    """

    def __init__(self, node_lists: Array, relations: Array, rules: Rules, require: Callable[[int], None]) -> None:
        self._require = require
        self.node_lists = node_lists.copy()
        self.relations = relations.copy()
        # These views are kept, because taking a view of a field costs as much as a kernel call.
        self.node_counts = self.node_lists["count"]
        self.edge_counts = self.relations["count"]
        self._starts = self.node_lists["start"]
        self._needed = self.node_lists["needed"]
        self._capacities = self.node_lists["capacity"]

        # The other kinds of batches are drawn in int64, with edge ids.
        is_plain = rules.subgraph == "directional" and not rules.disjoint
        self.id_dtype = np.dtype(np.int32 if rules.int32 and is_plain else np.int64)
        self.num_edge_rows = 2 if is_plain and not rules.edge_ids else 3

        self.nodes = np.empty(0, self.id_dtype)
        self.rows = np.empty(0, ROW)
        self.blocks = np.empty(0, BLOCK)
        self.row_holes = np.empty(0, ROW_HOLES)
        self._scratch: dict[object, Array] = {}

        num_nodes = int(node_lists["graph_size"].sum())
        self.owner_shift = num_nodes.bit_length() if rules.disjoint else NOT_DISJOINT
        self.deduplicate = rules.subgraph != "tree"
        self.has_dense_table = num_nodes <= DENSE_LIMIT and not rules.disjoint
        self.table = np.zeros(num_nodes, np.uint32) if self.has_dense_table else np.zeros((1, 2), np.int64)
        self.base = 1
        self.max_local_ids = 0  # every local id in the table is below this

        # The current batch's time spans and excluded edges.
        self.spans: Array | None = None
        self.holes = NO_HOLES

        self.last_num_edges = 0
        self.reservation: Reservation | None = None
        self.fused: Any = None  # a `FusedHops`, if the fused kernel draws in this workspace

    def begin(self, index: Index, request: Request) -> None:
        """Forget the last batch, list the seeds of each node type, and find the excluded edges."""
        self.clear_table()
        if self.owner_shift != NOT_DISJOINT and sum(map(len, request.seeds)) << self.owner_shift >= 2**63:
            raise OverflowError
        seeds = self.joined_seeds(request.seeds)
        while (status := list_seeds(seeds, self.owner_shift, self.node_lists, self.nodes, self.relations)) != LISTED:
            if status == BAD_SEED:
                raise SeedRangeError
            self.grow_nodes()
        if self.deduplicate:
            insert_nodes(self.table, self.base, self.node_lists, self.nodes)
        self.spans = request.spans
        self.holes = NO_HOLES if request.excluded is None else self.find_holes(index, *request.excluded)

    def joined_seeds(self, seeds_by_type: Sequence[Array]) -> Array:
        """The seeds as `list_seeds` takes them. This also notes their numbers in the node lists."""
        self._needed[:] = list(map(len, seeds_by_type))
        if len(seeds_by_type) == 1:
            return np.ascontiguousarray(seeds_by_type[0], np.int64)
        return np.concatenate(seeds_by_type, dtype=np.int64)

    def clear_table(self) -> None:
        """Raise `base` above every value in the table. The table is really zeroed only when `base` gets too large."""
        self.base += self.max_local_ids
        if self.base >= MAX_INDEX:
            self.table.fill(0)
            self.base = 1

    def find_holes(self, index: Index, rows: Array, sources: Array, edge_ids: Array | None = None) -> Array:
        """The positions of the edges from `sources[i]` in `rows[i]`. The result is valid until the next call."""
        order = np.lexsort((sources, rows))
        count = 2 * len(rows)  # a guess, since a pair can have any number of parallel edges
        while True:
            holes = self.scratch("holes", count)
            count = find_holes(index.offsets, index.in_edges, rows[order], sources[order], holes)
            if count < 0:
                raise DamagedIndexError
            if count <= len(holes):
                return holes[:count] if edge_ids is None else _with_ids(index, holes[:count], rows, edge_ids)

    def nodes_by_type(self) -> list[Array]:
        spans = zip(self._starts.tolist(), self.node_counts.tolist(), strict=True)
        return [self.nodes[start : start + count] for start, count in spans]

    def grow_nodes(self) -> None:
        """Give each node list the capacity that it needs, and a hash table twice the capacity of all lists."""
        node_lists = self.node_lists
        old_nodes = self.nodes_by_type()
        if node_lists["needed"].max() >= MAX_INDEX:
            raise OverflowError
        with_headroom = np.minimum(node_lists["needed"] * 5 // 4 + 16, MAX_INDEX - 1)
        capacities = np.maximum(node_lists["capacity"], with_headroom)
        total = int(capacities.sum())
        bytes_per_node = 8 if self.has_dense_table else 40  # its list entry, and two rows of a hash table
        self._require(total * bytes_per_node)

        self.nodes = np.empty(total, self.id_dtype)
        node_lists["capacity"] = capacities
        node_lists["start"] = capacities.cumsum() - capacities
        for new, old in zip(self.nodes_by_type(), old_nodes, strict=True):
            new[:] = old
        if self.deduplicate and not self.has_dense_table:
            self.table = np.zeros((2 * total, 2), np.int64)
            insert_nodes(self.table, self.base, node_lists, self.nodes)

    def grow_rows(self, count: int) -> None:
        self._require(count * ROW.itemsize)
        capacity = count + count // 4
        self.rows = np.empty(capacity, ROW)
        # The worst case is one block per row. Pages that are never written cost nothing.
        self.blocks = np.empty(capacity, BLOCK)
        self.row_holes = np.empty(capacity, ROW_HOLES)

    def reserve_output(self, out: Allocator, num_seeds: int, num_edges: int) -> None:
        """Draw the next batch in memory from `out`. If it outgrows that, it moves to other memory."""
        num_nodes = 1 + num_seeds + min(num_edges, 2 * len(self.table))
        nodes = take_ids(out, num_nodes, dtype=self.id_dtype)
        self.reservation = Reservation(nodes, self.take_edges(out, num_edges), self.nodes)
        self.nodes, self._capacities[0] = nodes, num_nodes

    def end_reservation(self) -> None:
        reservation, self.reservation = self.reservation, None
        if reservation and self.nodes is reservation.nodes:
            self.nodes, self._capacities[0] = reservation.own_nodes, len(reservation.own_nodes)

    def take_edges(self, out: Allocator, count: int) -> Array:
        return take_ids(out, self.num_edge_rows, count, dtype=self.id_dtype)

    def edges(self, hop: int, count: int, out: Allocator | None = None) -> Array:
        """Memory for the edges up to `hop`: the reservation, which may be longer, or else from `out`, or scratch.

        Two scratch buffers alternate, so the previous hop's edges stay valid.
        """
        if self.reservation and count <= self.reservation.edges.shape[1]:
            return self.reservation.edges
        if out:
            return self.take_edges(out, count)
        size = -(-self.num_edge_rows * count * self.id_dtype.itemsize // 8)
        return np.ndarray((self.num_edge_rows, count), self.id_dtype, self.scratch(("edges", hop % 2), size))

    def thread_scratch(self, thread: int, size: int) -> Array:
        """The scratch in which one thread picks edges."""
        return self.scratch(("thread", thread), size)

    def scratch(self, name: object, size: int) -> Array:
        """`size` int64 that hold what was last left under this name, or all zeros if the array had to grow."""
        if name not in self._scratch or len(self._scratch[name]) < size:
            self._require(8 * size)
            self._scratch[name] = np.zeros(size + size // 4, np.int64)
        return self._scratch[name][:size]


def _with_ids(index: Index, holes: Array, rows: Array, edge_ids: Array) -> Array:
    """The holes that are the edge `edge_ids[i]` in `rows[i]`. An id alone would not do: each edge type has its own."""
    hole_ids = index.in_edges["edge"][holes].astype(np.int64)
    row_starts, row_numbers = np.unique(index.offsets[rows], return_inverse=True)
    hole_row_numbers = np.searchsorted(row_starts, holes, side="right") - 1
    is_excluded = np.isin(hole_ids * len(row_starts) + hole_row_numbers, edge_ids * len(row_starts) + row_numbers)
    return np.asarray(holes[is_excluded])
