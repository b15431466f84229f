"""Drawing whole batches with the CPU kernels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from hopkernels import stream
from hopkernels.cpu import plan
from hopkernels.cpu.expand import expand_hop
from hopkernels.cpu.gather import gather_rows
from hopkernels.cpu.tables import NODE_LIST, RELATION, Array
from hopkernels.cpu.team import Team
from hopkernels.cpu.workspace import Workspace

# Waking a helper takes some tens of microseconds, so each must have at least this much to do.
_BLOCKS_A_HELPER = 8
_GATHER_PIECE_BYTES = 1 << 20

_NO_EDGES = np.empty((3, 0), np.int64)


class DamagedIndexError(Exception):
    """The index holds an offset or a node id that is out of range."""


class Allocator(Protocol):
    """Where a batch's arrays go."""

    def take(self, size: int) -> Array:
        """`size` writable bytes, aligned for any dtype."""


class Drawn(NamedTuple):
    """A batch's structure. Types lie end to end, and the counts say where each stops."""

    nodes: Array
    edges: Array  # three rows: source index, destination index, edge id
    node_totals: list[list[int]]  # by hop, the seeds first, then by node type: how many so far
    edge_totals: list[list[int]]  # by hop, then by edge type: how many so far


class CpuSampler:
    """Samples one shape of graph with one set of fanouts. Any number of threads may call it at once.

    `relations` gives the (source, destination) node type of each edge type, and `fanouts[hop][edge type]`
    its fanouts. `require(bytes)` is asked before scratch memory grows, and may refuse by raising.
    """

    def __init__(
        self,
        node_counts: Sequence[int],
        relations: Sequence[tuple[int, int]],
        fanouts: Sequence[Sequence[int]],
        replace: bool,
        expand_all: bool,
        threads: int,
        require: Callable[[int], None],
    ) -> None:
        self._lists = np.zeros(len(node_counts), NODE_LIST)
        self._lists["size"] = node_counts
        self._lists["first_key"] = self._lists["size"].cumsum() - self._lists["size"]
        self._relations = np.zeros(len(relations), RELATION)
        self._relations["source"] = [source for source, _ in relations]
        self._relations["destination"] = [destination for _, destination in relations]
        num_rows = self._lists["size"][self._relations["destination"]]
        self._relations["first_offset"] = num_rows.cumsum() - num_rows
        self._fanouts = [np.array(hop, np.int64) for hop in fanouts]
        self._most_distinct = 0 if replace else max((max([0, *hop]) for hop in fanouts), default=0)
        self._replace, self._expand_all, self._require = replace, expand_all, require
        self._team = Team(threads - 1)
        self._idle: list[Workspace] = []

    def draw(self, offsets: Array, in_edges: Array, seeds: Sequence[Array], key: int, out: Allocator) -> Drawn:
        """The batch of `seeds`: one array for each node type, all ids in range.

        Raises OverflowError if it could hold 2**31 nodes of one type.
        """
        try:
            space = self._idle.pop()
        except IndexError:
            space = Workspace(self._lists, self._relations, self._require)
        space.begin(seeds)
        node_totals, edge_totals = [[len(ids) for ids in seeds]], []
        edges, draws = _NO_EDGES, stream.fork(key, stream.DRAWS)
        for hop, fanouts in enumerate(self._fanouts):
            num_blocks, num_edges = self._plan(space, offsets, len(in_edges), fanouts)
            earlier = edges
            if hop + 1 < len(self._fanouts):
                edges = space.edges(hop, num_edges)
            else:
                edges = out.take(24 * num_edges).view(np.int64).reshape(3, num_edges)
            self._expand(space, in_edges, stream.fork(draws, hop), num_blocks, earlier, edges)
            node_totals.append(space.lists["count"].tolist())
            edge_totals.append(space.relations["count"].tolist())
        nodes = np.concatenate(space.node_lists(), out=out.take(8 * sum(node_totals[-1])).view(np.int64))
        # Only a finished batch hands its workspace back: an interrupted one may leave it inconsistent.
        self._idle.append(space)
        return Drawn(nodes, edges, node_totals, edge_totals)

    def _plan(self, space: Workspace, offsets: Array, num_edges: int, fanouts: Array) -> tuple[int, int]:
        while True:
            status, num_blocks, total = plan.plan_hop(
                *(offsets, num_edges, fanouts, self._replace, self._expand_all),
                *(space.lists, space.nodes, space.relations, space.rows, space.blocks),
            )
            if status == plan.BAD_OFFSETS:
                raise DamagedIndexError
            if status == plan.NEEDS_ROWS:
                space.grow_rows(num_blocks)
                continue
            if status == plan.NEEDS_NODES:
                space.grow_nodes()
            return num_blocks, total

    def _expand(
        self, space: Workspace, in_edges: Array, state: int, num_blocks: int, earlier: Array, edges: Array
    ) -> None:
        shared = (
            *(in_edges, np.uint64(state), self._replace, space.lists, space.nodes, space.table, space.base),
            *(space.relations, space.rows, space.blocks[:num_blocks], np.zeros(1 + num_blocks, np.int64)),
            *(earlier, edges),
        )
        # No row can give more than the whole hop does, which bounds the marks under a huge fanout.
        distinct = min(self._most_distinct, edges.shape[1])
        lead = partial(expand_hop, space.marks(0, distinct), True, *shared)
        helpers = range(1, 1 + min(self._team.size, num_blocks // _BLOCKS_A_HELPER))
        jobs = [partial(expand_hop, space.marks(helper, distinct), False, *shared) for helper in helpers]
        if not self._team.run(lead, jobs):
            raise DamagedIndexError

    def gather(self, features: Array, ids: Array, out: Allocator) -> Array:
        """`features[ids]`, for contiguous features and ids in range."""
        row_bytes = features[:1].nbytes
        source, target = features.reshape(-1).view(np.uint8), out.take(len(ids) * row_bytes)
        piece = max(1, _GATHER_PIECE_BYTES // max(1, row_bytes) if self._team.size else len(ids))
        starts = range(0, max(1, len(ids)), piece)  # an empty batch still loads the kernel
        unclaimed = iter(starts)

        def copy_pieces() -> None:
            for start in unclaimed:
                gather_rows(source, row_bytes, ids[start : start + piece], target[start * row_bytes :])

        self._team.run(copy_pieces, [copy_pieces] * min(self._team.size, len(starts) - 1))
        return target.view(features.dtype).reshape(len(ids), *features.shape[1:])
