"""Drawing whole batches with the CPU kernels."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from hopkernels import stream
from hopkernels.cpu import plan
from hopkernels.cpu.expand import expand_hop
from hopkernels.cpu.in_place import InPlace, Untyped
from hopkernels.cpu.induce import induce_blocks
from hopkernels.cpu.mirror import pair_up, write_pairs
from hopkernels.cpu.pick import scratch_size
from hopkernels.cpu.small import SMALL, SmallSpace
from hopkernels.cpu.tables import NODE_LIST, RELATION, Allocator, take_ids
from hopkernels.cpu.team import Team
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.problem import Array, DamagedIndexError, Drawn, Index, Request, Rules

# Waking a helper and waiting for it takes about 100 microseconds, so each must have at least this much to do.
_BLOCKS_A_HELPER = 20
_BLOCKS_A_PIECE = 64

_NO_EDGES = np.empty((3, 0), np.int64)

Item = TypeVar("Item")


def _pop(items: list[Item]) -> Item | None:
    """One step, so that no two threads get the same."""
    try:
        return items.pop()
    except IndexError:
        return None


class CpuSampler:
    """Samples one shape of graph by one set of rules. Any number of threads may call it at once.

    `require(bytes)` is asked before scratch memory grows, and may refuse by raising.
    """

    def __init__(self, rules: Rules, team: Team, require: Callable[[int], None]) -> None:
        self._lists = np.zeros(len(rules.node_counts), NODE_LIST)
        self._lists["size"] = rules.node_counts
        self._lists["first_key"] = self._lists["size"].cumsum() - self._lists["size"]
        self._relations = np.zeros(len(rules.relations), RELATION)
        for field in ("source", "destination", "timed"):
            self._relations[field] = [getattr(relation, field) for relation in rules.relations]
        num_rows = self._lists["size"][self._relations["destination"]]
        self._relations["first_offset"] = num_rows.cumsum() - num_rows
        self._fanouts = [np.array(hop, np.int64) for hop in rules.fanouts]
        self._most_distinct = 0 if rules.replace else max((max([0, *hop]) for hop in rules.fanouts), default=0)
        self._rules, self._team, self._require = rules, team, require
        self._idle: list[Workspace] = []
        # An idle workspace is here instead if its last batch was small, since the next is then likely to be.
        self._idle_small: list[Workspace] = []
        self._small_limit = SMALL // 2 if team.size else SMALL  # it has no use for helpers

    def draw(self, index: Index, request: Request, out: Allocator) -> Drawn:
        """Raises OverflowError if the batch could hold 2**31 nodes of one type."""
        # Only a finished batch hands its workspace back: an interrupted one may leave it inconsistent.
        if (space := _pop(self._idle_small)) and (drawn := self._draw_small(space, index, request, out)):
            self._idle_small.append(space)
            return drawn
        was_tried = space is not None
        space = space or _pop(self._idle) or Workspace(self._lists, self._relations, self._rules, self._require)
        drawn = self._draw_by_hops(space, index, request, out)
        size = max(len(drawn.nodes), drawn.edges.shape[1])
        if was_tried:  # many types can overflow a `SmallSpace` before their edges do
            self._small_limit = min(self._small_limit, size)
        if size < self._small_limit and self._is_plain(space, index):
            self._idle_small.append(space)
        else:
            self._idle.append(space)
        return drawn

    def draw_untyped(self, offsets: Array, in_edges: Array, seeds: Array, key: int, out: Allocator) -> Untyped | None:
        """A shortcut for plain rules, one type of node and of edge, and contiguous int64 seeds.

        None means that `draw` must do it.
        """
        if not (space := _pop(self._idle_small)):
            return None if self._team.size else self._draw_in_place(offsets, in_edges, seeds, key, out)
        small = space.small or self._add_small(space, offsets, in_edges)
        if not (small and small.draw(space, offsets, in_edges, seeds, NO_HOLES, key)):
            self._idle.append(space)
            return None
        nodes, edges = small.counts.tolist()
        drawn = small.nodes[: sum(nodes)].copy(), small.edges[:, : sum(edges)].copy(), nodes, edges[1:]
        self._idle_small.append(space)
        return drawn

    def _draw_in_place(self, offsets: Array, in_edges: Array, seeds: Array, key: int, out: Allocator) -> Untyped | None:
        if not (space := _pop(self._idle)):
            return None
        drawn = None
        if space.table.ndim == 1 and len(seeds) == space.lists["seeds"][0] and space.edge_counts[0] >= SMALL:
            space.in_place = space.in_place or InPlace(space, self._rules, self._most_distinct)
            drawn = space.in_place.draw(space, offsets, in_edges, seeds, key, out)
        self._idle.append(space)
        return drawn

    def _is_plain(self, space: Workspace, index: Index) -> bool:
        """Whether `SmallSpace` can draw by these rules."""
        is_uniform = index.times is None and index.totals is None
        return is_uniform and space.table.ndim == 1 and self._rules.subgraph == "directional"

    def _add_small(self, space: Workspace, offsets: Array, in_edges: Array) -> SmallSpace | None:
        try:
            space.small = small = SmallSpace(space, self._rules, offsets, in_edges)
        except MemoryError:  # the general way takes only what a batch needs
            self._small_limit = 0
            return None
        return small

    def _draw_small(self, space: Workspace, index: Index, request: Request, out: Allocator) -> Drawn | None:
        if not (small := space.small or self._add_small(space, index.offsets, index.in_edges)):
            return None
        seeds, excluded, types = request.seeds, request.excluded, len(request.seeds)
        small.seed_counts[:] = [len(ids) for ids in seeds]
        holes = NO_HOLES if excluded is None else space.find_holes(index, *excluded)
        if not small.draw(
            space, index.offsets, index.in_edges, np.concatenate(seeds, dtype=np.int64), holes, request.key
        ):
            return None
        totals = small.counts.cumsum(1).T.tolist()
        node_totals, edge_totals = [own[:types] for own in totals], [own[types:] for own in totals[1:]]
        nodes, edges = take_ids(out, sum(node_totals[-1])), take_ids(out, 3, sum(edge_totals[-1]))
        nodes[:], edges[:] = small.nodes[: len(nodes)], small.edges[:, : edges.shape[1]]
        return Drawn(nodes, edges, node_totals, edge_totals)

    def _draw_by_hops(self, space: Workspace, index: Index, request: Request, out: Allocator) -> Drawn:
        space.begin(index, request)
        rules, node_totals, edge_totals = self._rules, [[len(ids) for ids in request.seeds]], []
        reshaped = rules.subgraph in ("induced", "bidirectional")
        edges, draws, mirrored = _NO_EDGES, stream.fork(request.key, stream.DRAWS), None
        for hop in range(len(self._fanouts)):
            is_final = hop + 1 == len(self._fanouts) and not reshaped
            edges = self._hop(space, index, hop, stream.fork(draws, hop), edges, out if is_final else None)
            node_totals.append(space.node_counts.tolist())
            edge_totals.append(space.edge_counts.tolist())
        if rules.subgraph == "induced":
            edges, edge_totals = self._induce(space, index, out)
        elif rules.subgraph == "bidirectional":
            edges, edge_totals, mirrored = self._mirror(space, edges, out)
        nodes, owners = np.concatenate(space.node_lists(), out=take_ids(out, sum(node_totals[-1]))), None
        if rules.disjoint:
            owners = np.right_shift(nodes, space.owner_shift, out=take_ids(out, len(nodes)))
            nodes &= (1 << space.owner_shift) - 1
        space.most_nodes = max(node_totals[-1])
        return Drawn(nodes, edges, node_totals, edge_totals, owners, mirrored)

    def _hop(
        self, space: Workspace, index: Index, hop: int, state: int, earlier: Array, out: Allocator | None
    ) -> Array:
        """The edges of the `earlier` hops and of this one, in `out` or else in scratch memory."""
        status, num_blocks, num_edges = self._plan(space, index, self._fanouts[hop], self._rules.expand_all)
        if status == plan.NEEDS_NODES:
            space.grow_nodes()
        edges = take_ids(out, 3, num_edges) if out else space.edges(hop, num_edges)
        self._expand(space, index, state, num_blocks, earlier, edges)
        return edges

    def _scratch_size(self, index: Index, num_edges: int) -> int:
        # No row can give more than the whole hop does, which bounds the scratch under a huge fanout.
        return scratch_size(min(self._most_distinct, num_edges)) if index.totals is None else 1 + index.longest_row

    def _plan(self, space: Workspace, index: Index, fanouts: Array, expand_all: bool) -> tuple[int, int, int]:
        while True:
            status, num_blocks, total = plan.plan_hop(
                *(index.offsets, len(index.in_edges), fanouts, self._rules.replace, expand_all, space.owner_shift),
                *(index.times, space.spans, self._rules.most_recent, space.holes, space.row_holes),
                *(space.lists, space.nodes, space.relations, space.rows, space.blocks),
            )
            if status == plan.BAD_OFFSETS:
                raise DamagedIndexError
            if status != plan.NEEDS_ROWS:
                return status, num_blocks, total
            space.grow_rows(num_blocks)

    def _expand(
        self, space: Workspace, index: Index, state: int, num_blocks: int, earlier: Array, edges: Array
    ) -> None:
        shared = (
            *(index.in_edges, index.totals, np.uint64(state), self._rules.replace, space.owner_shift, space.merges),
            *(space.holes, space.row_holes, space.lists, space.nodes, space.table, space.base, space.relations),
            *(space.rows, space.blocks[:num_blocks], np.zeros(1 + num_blocks, np.int64), earlier, edges),
        )
        size = self._scratch_size(index, edges.shape[1])
        if helpers := min(self._team.size, num_blocks // _BLOCKS_A_HELPER):
            lead, *jobs = (
                partial(expand_hop, space.thread_scratch(at, size), not at, *shared) for at in range(1 + helpers)
            )
            sound = self._team.run(lead, jobs)
        else:
            sound = expand_hop(space.thread_scratch(0, size), True, *shared)
        if not sound:
            raise DamagedIndexError

    def _induce(self, space: Workspace, index: Index, out: Allocator) -> tuple[Array, list[list[int]]]:
        space.relations["count"] = 0
        num_blocks = self._plan(space, index, np.full(len(space.relations), -1), expand_all=True)[1]
        blocks = space.blocks[:num_blocks]
        shared = (index.in_edges, space.owner_shift, space.holes, space.row_holes, space.lists, space.nodes)

        def run(edges: Array, first: int) -> None:
            own, writing = blocks[first : first + _BLOCKS_A_PIECE], edges is not _NO_EDGES
            if not induce_blocks(own, writing, *shared, space.table, space.base, space.relations, space.rows, edges):
                raise DamagedIndexError

        pieces = range(0, max(1, num_blocks), _BLOCKS_A_PIECE)
        self._team.share(partial(run, _NO_EDGES), pieces)
        counts, totals = blocks["end_edge"].copy(), np.zeros(len(space.relations), np.int64)
        blocks["end_edge"] = counts.cumsum()
        blocks["first_edge"] = blocks["end_edge"] - counts
        np.add.at(totals, blocks["relation"], counts)
        self._team.share(partial(run, edges := take_ids(out, 3, int(totals.sum()))), pieces)
        return edges, [totals.tolist()]

    def _mirror(self, space: Workspace, sampled: Array, out: Allocator) -> tuple[Array, list[list[int]], Array]:
        # The last entry is for a type that has no reverse.
        spans = np.zeros((len(space.relations) + 1, 2), np.int64)
        spans[:-1, 0], spans[:-1, 1] = space.relations["at"], space.relations["at"] + space.relations["count"]
        sizes, node_counts = (spans[:, 1] - spans[:, 0]).tolist(), space.lists["count"].tolist()
        room = [sizes[number] + sizes[each.reverse] for number, each in enumerate(self._rules.relations)]
        scratch, staged, counts = space.scratch("pairs", 2 * sum(room)).reshape(-1, 2), [], list[int]()
        for number, relation in enumerate(self._rules.relations):
            starts = np.zeros(node_counts[relation.destination] + 2, np.int64)
            own, last_seen = scratch[sum(counts) :], np.full(node_counts[relation.source], -1, np.int32)
            counts.append(pair_up(spans[number], spans[relation.reverse], sampled, starts, last_seen, own))
            staged.append((starts, own))
        edges, mirrored = take_ids(out, 3, sum(counts)), out.take(sum(counts))
        for number, (starts, own) in enumerate(staged):
            write_pairs(starts, own, sum(counts[:number]), edges, mirrored)
        return edges, [counts], mirrored.view(bool)
