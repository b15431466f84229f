"""Drawing whole batches with the CPU kernels.

There are two routes, which draw the same batches. The general route calls two kernels per hop, `plan_hop` and
`expand_hop`, and supports every option. The fused route draws a uniform batch's hops in one call while they are small,
and leaves the rest of the batch to the general route.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from hopkernels import random_stream
from hopkernels.cpu import fused, plan
from hopkernels.cpu.bidirectional import stage_pairs, write_pairs
from hopkernels.cpu.expand import expand_hop
from hopkernels.cpu.gather import load_gather_kernel
from hopkernels.cpu.induced import induce_blocks
from hopkernels.cpu.second_core import compiling_on_second_core
from hopkernels.cpu.tables import NODE_LIST, RELATION, Allocator, PartialBatch, take_ids
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.cpu.uniform import scratch_size
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.interface import Array, DamagedIndexError, Index, Request, Rules, SampledSubgraph, per_hop

# Waking a helper thread and waiting for it takes about 100 microseconds, so each must have at least this much to do.
_MIN_EDGES_PER_HELPER = 1 << 16
# A smaller batch is copied out of scratch memory sooner than its output could be reserved.
_MIN_RESERVED_EDGES = 1 << 15
# Threads share the work on an induced subgraph in chunks of this size.
_BLOCKS_PER_CHUNK = 64

_NO_EDGES = np.empty((3, 0), np.int64)
_NO_IDS = np.empty(0, np.int64)


# The nodes, the edges, how many nodes the seeds and each hop added, and how many edges each hop added.
HomogeneousBatch = tuple[Array, Array, list[int], list[int]]


def _node_list_table(rules: Rules) -> Array:
    node_lists = np.zeros(len(rules.node_counts), NODE_LIST)
    node_lists["graph_size"] = rules.node_counts
    node_lists["first_key"] = node_lists["graph_size"].cumsum() - node_lists["graph_size"]
    return node_lists


def _relation_table(rules: Rules, node_lists: Array) -> Array:
    relations = np.zeros(len(rules.relations), RELATION)
    for field in ("source", "destination", "timed"):
        relations[field] = [getattr(relation, field) for relation in rules.relations]
    num_rows = node_lists["graph_size"][relations["destination"]]
    relations["first_offset"] = num_rows.cumsum() - num_rows
    return relations


def _as_homogeneous(drawn: SampledSubgraph) -> HomogeneousBatch:
    return drawn.nodes, drawn.edges, drawn.nodes_per_hop[0], drawn.edges_per_hop[0]


class CpuSampler:
    """Samples one index by one set of rules. Any number of threads may call it at once.

    Every call must pass the same index, or a copy of it. `require(num_bytes)` is called before scratch memory grows,
    and may refuse by raising.
    """

    def __init__(self, rules: Rules, thread_pool: ThreadPool, require: Callable[[int], None]) -> None:
        self._rules = rules
        self._thread_pool = thread_pool
        self._require = require
        self._node_lists = _node_list_table(rules)
        self._relations = _relation_table(rules, self._node_lists)
        self._fanouts = [np.array(hop_fanouts, np.int64) for hop_fanouts in rules.fanouts]
        largest_fanout = max([0, *(fanout for hop_fanouts in rules.fanouts for fanout in hop_fanouts)])
        self._max_distinct_draws = 0 if rules.replace else largest_fanout

        # Only a finished batch returns its workspace to this list: an interrupted one may leave it inconsistent.
        self._idle: list[Workspace] = []
        self._can_fuse = fused.supports_rules(rules)
        self._must_check_requests = not fused.supports_every_request()

    def draw(self, index: Index, request: Request, out: Allocator) -> SampledSubgraph:
        """Draw one batch. Raises SeedRangeError, or OverflowError if it could hold 2**31 nodes of one type."""
        idle = self._idle
        try:
            workspace = idle.pop()  # in one atomic step, so that no two threads get the same one
        except IndexError:
            workspace = self._new_workspace(index)
            fused_hops = None  # it would stop at once, as the workspace has no memory yet
        else:
            fused_hops = workspace.fused or self._add_fused_hops(workspace, index)
        num_hops = fused.NOT_BEGUN
        if fused_hops and (not self._must_check_requests or fused.supports_request(request)):
            holes = NO_HOLES if request.excluded is None else workspace.find_holes(index, *request.excluded)
            seeds = workspace.joined_seeds(request.seeds)
            num_hops = fused_hops.draw(workspace, index.offsets, index.in_edges, seeds, holes, request.key)
        drawn = self._finish(workspace, index, request, num_hops, out)
        idle.append(workspace)
        return drawn

    def draw_homogeneous(
        self, offsets: Array, in_edges: Array, seeds: Array, key: int, out: Allocator
    ) -> HomogeneousBatch:
        """`draw` for one node type and one edge type, with less Python and less copying. `seeds` is contiguous int64.

        The edges' rows may lie apart in memory: a large batch is drawn straight into its output, which is reserved
        with a quarter more room than the previous batch took.
        """
        idle = self._idle
        try:
            workspace = idle.pop()
        except IndexError:
            return _as_homogeneous(self.draw(Index(offsets, in_edges), Request([seeds], key), out))
        fused_hops = workspace.fused or self._add_fused_hops(workspace, Index(offsets, in_edges))
        num_hops = fused.NOT_BEGUN
        if fused_hops:
            expected_edges = workspace.last_num_edges
            if expected_edges >= _MIN_RESERVED_EDGES and len(seeds) == workspace.node_lists["num_seeds"][0]:
                with suppress(*out.refusals):  # the batch itself may still fit
                    workspace.reserve_output(out, len(seeds), expected_edges + expected_edges // 4)
                fused_hops.bind(workspace)
            num_hops = fused_hops.draw(workspace, offsets, in_edges, seeds, NO_HOLES, key)
            if num_hops == len(self._fanouts) and not workspace.reservation:
                nodes_per_hop, edges_per_hop = fused_hops.counts.tolist()
                num_edges = workspace.last_num_edges = sum(edges_per_hop)
                nodes = workspace.nodes[: sum(nodes_per_hop)].copy()
                edges = fused_hops.final_edges[:, :num_edges].copy()
                idle.append(workspace)
                return nodes, edges, nodes_per_hop, edges_per_hop[1:]
        drawn = self._finish(workspace, Index(offsets, in_edges), Request([seeds], key), num_hops, out)
        idle.append(workspace)
        return _as_homogeneous(drawn)

    def _finish(
        self, workspace: Workspace, index: Index, request: Request, num_fused_hops: int, out: Allocator
    ) -> SampledSubgraph:
        """The batch, after the fused kernel has drawn some of its hops, or all, or has not begun it."""
        is_complete = num_fused_hops == len(self._fanouts)
        if is_complete:
            drawn: SampledSubgraph = workspace.fused.finished_batch(workspace, out)
        elif num_fused_hops == fused.NOT_BEGUN:
            workspace.begin(index, request)
            no_edges = workspace.edges(1, 0)
            so_far = PartialBatch(no_edges, [[len(ids) for ids in request.seeds]], [])
            drawn = self._draw_by_hops(workspace, index, request.key, so_far, out)
        else:
            so_far = workspace.fused.stopped_batch(num_fused_hops)
            drawn = self._draw_by_hops(workspace, index, request.key, so_far, out)
        workspace.last_num_edges = drawn.edges.shape[1]
        reservation = workspace.reservation
        if reservation:
            workspace.end_reservation()
            if 2 * workspace.last_num_edges < reservation.edges.shape[1]:  # it would hold memory that it does not use
                drawn = drawn._replace(nodes=drawn.nodes.copy(), edges=drawn.edges.copy())
        if workspace.fused and (reservation or not is_complete):
            workspace.fused.bind(workspace)
        return drawn

    def release_memory(self) -> None:
        """Drop all scratch memory. A batch that is being drawn keeps its own until it is done."""
        self._idle = []

    def _new_workspace(self, index: Index) -> Workspace:
        if not expand_hop.overloads:  # type: ignore[attr-defined]
            self._compile_first_kernels(index)
        return Workspace(self._node_lists, self._relations, self._rules, self._require)

    def _compile_first_kernels(self, index: Index) -> None:
        """Half of a first compile is `expand_hop`. While another process compiles it, this one does the others."""
        workspace = Workspace(self._node_lists, self._relations, self._rules, self._require)
        no_edges = workspace.edges(0, 0)
        shared_arguments = self._expand_arguments(workspace, index, 0, 0, no_edges, no_edges)
        with compiling_on_second_core(expand_hop, _NO_IDS, no_edges[0], True, *shared_arguments) as is_compiling:
            if is_compiling:
                spans = None if index.times is None else np.empty((0, 2), np.int64)
                workspace.begin(index, Request([_NO_IDS] * len(self._node_lists), 0, spans))
                self._plan(workspace, index, self._fanouts[0], self._rules.expand_all)
                load_gather_kernel()

    def _add_fused_hops(self, workspace: Workspace, index: Index) -> fused.FusedHops | None:
        self._can_fuse = self._can_fuse and workspace.has_dense_table and fused.supports_index(index)
        if not self._can_fuse:
            return None
        # The fused kernel runs on one thread, so it stops at a hop that has work for a helper.
        max_hop_edges = _MIN_EDGES_PER_HELPER - 1 if self._thread_pool.size else 2**62
        fused_hops = workspace.fused = fused.FusedHops(workspace, self._rules, index, max_hop_edges)
        return fused_hops

    # The general route

    def _draw_by_hops(
        self, workspace: Workspace, index: Index, key: int, so_far: PartialBatch, out: Allocator
    ) -> SampledSubgraph:
        """Draw the remaining hops, and finish the batch."""
        rules = self._rules
        edges, node_totals, edge_totals, next_plan = so_far
        rewrites_edges = rules.subgraph in ("induced", "bidirectional")
        batch_state = random_stream.fork(key, random_stream.DRAWS)
        for hop in range(len(edge_totals), len(self._fanouts)):
            hop_out = out if hop + 1 == len(self._fanouts) and not rewrites_edges else None
            state = random_stream.fork(batch_state, hop)
            if next_plan:
                edges = self._draw_planned_hop(workspace, index, next_plan, hop, state, edges, hop_out)
                next_plan = None
            else:
                edges = self._draw_hop(workspace, index, self._fanouts[hop], hop, state, edges, hop_out)
            node_totals.append(workspace.node_counts.tolist())
            edge_totals.append(workspace.edge_counts.tolist())

        if workspace.reservation:
            edges = edges[:, : edge_totals[-1][0]]
        mirrored = None
        if rules.subgraph == "induced":
            edges, edge_totals = self._induce(workspace, index, out)
        elif rules.subgraph == "bidirectional":
            edges, edge_totals, mirrored = self._mirror(workspace, edges, out)

        num_nodes = sum(node_totals[-1])
        if workspace.reservation and workspace.nodes is workspace.reservation.nodes:
            nodes = workspace.nodes[:num_nodes]
        else:
            nodes = np.concatenate(workspace.nodes_by_type(), out=take_ids(out, num_nodes, dtype=workspace.id_dtype))
        owners = None
        if rules.disjoint:
            owners = np.right_shift(nodes, workspace.owner_shift, out=take_ids(out, len(nodes)))
            nodes &= (1 << workspace.owner_shift) - 1
        workspace.max_local_ids = max(node_totals[-1])
        return SampledSubgraph(nodes, edges, per_hop(node_totals), per_hop(edge_totals), owners, mirrored)

    def _draw_hop(
        self,
        workspace: Workspace,
        index: Index,
        fanouts: Array,
        hop: int,
        state: int,
        previous_edges: Array,
        out: Allocator | None,
    ) -> Array:
        """The edges of all hops up to this one, in memory from `out`, or in scratch memory if that is None."""
        hop_plan = self._plan(workspace, index, fanouts, self._rules.expand_all)
        return self._draw_planned_hop(workspace, index, hop_plan, hop, state, previous_edges, out)

    def _draw_planned_hop(
        self,
        workspace: Workspace,
        index: Index,
        hop_plan: tuple[int, int, int],
        hop: int,
        state: int,
        previous_edges: Array,
        out: Allocator | None,
    ) -> Array:
        status, num_blocks, num_edges = hop_plan
        if status == plan.NEEDS_NODES:
            workspace.grow_nodes()
        edges = workspace.edges(hop, num_edges, out)
        self._expand(workspace, index, state, num_blocks, previous_edges, edges)
        return edges

    def _scratch_size(self, index: Index, num_edges: int) -> int:
        """The scratch that one thread needs to pick the edges of a hop."""
        if index.totals is not None:
            return 1 + index.longest_row
        # No row can give more edges than the whole hop, which bounds the scratch under a huge fanout.
        return scratch_size(min(self._max_distinct_draws, num_edges))

    def _plan(self, workspace: Workspace, index: Index, fanouts: Array, expand_all: bool) -> tuple[int, int, int]:
        """Call `plan_hop`, and again with more memory for rows if it asks for that."""
        while True:
            status, num_blocks, num_edges = plan.plan_hop(
                index.offsets,
                len(index.in_edges),
                fanouts,
                self._rules.replace,
                expand_all,
                workspace.owner_shift,
                index.times,
                workspace.spans,
                self._rules.most_recent,
                workspace.holes,
                workspace.row_holes,
                workspace.node_lists,
                workspace.nodes,
                workspace.relations,
                workspace.rows,
                workspace.blocks,
            )
            if status == plan.BAD_OFFSETS:
                raise DamagedIndexError
            if status != plan.NEEDS_ROWS:
                return status, num_blocks, num_edges
            workspace.grow_rows(num_blocks)

    def _expand_arguments(
        self, workspace: Workspace, index: Index, state: int, num_blocks: int, previous_edges: Array, edges: Array
    ) -> tuple[Any, ...]:
        """The arguments of `expand_hop` that all threads share."""
        return (
            index.in_edges,
            index.totals,
            np.uint64(state),
            self._rules.replace,
            workspace.owner_shift,
            workspace.deduplicate,
            workspace.holes,
            workspace.row_holes,
            workspace.node_lists,
            workspace.nodes,
            workspace.table,
            workspace.base,
            workspace.relations,
            workspace.rows,
            workspace.blocks[:num_blocks],
            np.zeros(1 + num_blocks, np.int64),  # progress
            previous_edges,
            edges,
        )

    def _expand(
        self, workspace: Workspace, index: Index, state: int, num_blocks: int, previous_edges: Array, edges: Array
    ) -> None:
        """Call `expand_hop` in this thread, and in as many helper threads as the hop has work for."""
        shared_arguments = self._expand_arguments(workspace, index, state, num_blocks, previous_edges, edges)
        size = self._scratch_size(index, edges.shape[1])
        blocks = workspace.blocks[:num_blocks]
        spare_size = int((blocks["end_edge"] - blocks["first_edge"]).max(initial=0)) if len(edges) < 3 else 0

        def share_of(thread: int) -> Callable[[], bool]:
            scratch = workspace.thread_scratch(thread, size + spare_size)
            return partial(expand_hop, scratch[:size], scratch[size:].view(edges.dtype), thread == 0, *shared_arguments)

        num_helpers = 0
        if self._thread_pool.size:
            num_new_edges = int((workspace.edge_counts - workspace.relations["previous_count"]).sum())
            num_helpers = min(self._thread_pool.size, num_new_edges // _MIN_EDGES_PER_HELPER)
        is_valid = self._thread_pool.run(share_of(0), [share_of(1 + helper) for helper in range(num_helpers)])
        if not is_valid:
            raise DamagedIndexError

    def _induce(self, workspace: Workspace, index: Index, out: Allocator) -> tuple[Array, list[list[int]]]:
        """All edges between the batch's nodes, and their `edge_totals`."""
        workspace.relations["count"] = 0
        unlimited_fanouts = np.full(len(workspace.relations), -1)
        _, num_blocks, _ = self._plan(workspace, index, unlimited_fanouts, expand_all=True)
        blocks = workspace.blocks[:num_blocks]

        def run_chunk(is_writing: bool, edges: Array, first_block: int) -> None:
            is_valid = induce_blocks(
                blocks[first_block : first_block + _BLOCKS_PER_CHUNK],
                is_writing,
                index.in_edges,
                workspace.owner_shift,
                workspace.holes,
                workspace.row_holes,
                workspace.node_lists,
                workspace.nodes,
                workspace.table,
                workspace.base,
                workspace.relations,
                workspace.rows,
                edges,
            )
            if not is_valid:
                raise DamagedIndexError

        chunks = range(0, max(1, num_blocks), _BLOCKS_PER_CHUNK)
        self._thread_pool.for_each(partial(run_chunk, False, _NO_EDGES), chunks)

        block_sizes = blocks["end_edge"].copy()
        blocks["end_edge"] = block_sizes.cumsum()
        blocks["first_edge"] = blocks["end_edge"] - block_sizes
        edge_counts = np.zeros(len(workspace.relations), np.int64)
        np.add.at(edge_counts, blocks["relation"], block_sizes)

        edges = take_ids(out, 3, int(edge_counts.sum()))
        self._thread_pool.for_each(partial(run_chunk, True, edges), chunks)
        return edges, [edge_counts.tolist()]

    def _mirror(self, workspace: Workspace, sampled: Array, out: Allocator) -> tuple[Array, list[list[int]], Array]:
        """The sampled edges with their mirror images, their `edge_totals`, and which of them are mirror images."""
        relations = self._rules.relations
        # Each type's columns in `sampled`. The extra row is an empty span, which a `reverse` of -1 selects.
        spans = np.zeros((len(relations) + 1, 2), np.int64)
        spans[:-1, 0] = workspace.relations["start"]
        spans[:-1, 1] = workspace.relations["start"] + workspace.relations["count"]
        sizes = (spans[:, 1] - spans[:, 0]).tolist()
        max_edges = sum([sizes[edge_type] + sizes[relation.reverse] for edge_type, relation in enumerate(relations)])
        scratch = workspace.scratch("pairs", 2 * max_edges).reshape(-1, 2)

        node_counts = workspace.node_counts.tolist()
        staged_by_type = []
        edge_counts: list[int] = []
        for edge_type, relation in enumerate(relations):
            starts = np.zeros(node_counts[relation.destination] + 2, np.int64)
            last_seen = np.full(node_counts[relation.source], -1, np.int32)
            staged = scratch[sum(edge_counts) :]
            count = stage_pairs(spans[edge_type], spans[relation.reverse], sampled, starts, last_seen, staged)
            edge_counts.append(count)
            staged_by_type.append((starts, staged))

        edges = take_ids(out, 3, sum(edge_counts))
        mirrored = out.take(sum(edge_counts))
        for edge_type, (starts, staged) in enumerate(staged_by_type):
            write_pairs(starts, staged, sum(edge_counts[:edge_type]), edges, mirrored)
        return edges, [edge_counts], mirrored.view(bool)
