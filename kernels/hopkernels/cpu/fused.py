"""The fused kernel, which draws a batch's hops in one call, for as long as they are small.

On a few thousand edges, Python between the hops would cost more than the sampling. The kernel stops at the first hop
that is too large for its memory, once it has planned that hop. The general route goes on from there.

It supports only the options that `SUPPORTED_FIELDS` lists. Any other field that is not at its default, including one
that is added later, sends whole batches by the general route.
"""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from hopkernels.cpu.expand import expand_hop
from hopkernels.cpu.intrinsics import as_int64
from hopkernels.cpu.jit import entry_point, kernel
from hopkernels.cpu.plan import BAD_OFFSETS, NEEDS_ROWS, PLANNED, plan_hop
from hopkernels.cpu.random_stream import fork
from hopkernels.cpu.relabel import LISTED, insert_nodes, list_seeds
from hopkernels.cpu.tables import Allocator, PartialBatch
from hopkernels.cpu.uniform import scratch_size
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.interface import NOT_DISJOINT, Array, Index, Relation, Request, Rules, SampledSubgraph
from hopkernels.random_stream import DRAWS

# The most edges that the fused kernel draws in its own memory.
MAX_EDGES = 1 << 16
# Arrays that lie a multiple of 4 KB apart share cache sets, and a load from one waits for a store to the other.
_PADDING = 88
# In place of a number of hops: the seeds do not fit, one is out of range, or the index is damaged.
NOT_BEGUN = -1

# The fields that may have any value. `timed` and `spans` have no effect without `Index.times`, and `reverse` has none
# without `Rules.subgraph`, and neither of those is listed.
SUPPORTED_FIELDS = {
    "rules": {"node_counts", "relations", "fanouts", "replace", "expand_all", "edge_ids", "int32"},
    "relation": {"source", "destination", "timed", "reverse"},
    "index": {"offsets", "in_edges"},
    "request": {"seeds", "key", "spans", "excluded"},
}


def supports_rules(rules: Rules) -> bool:
    defaults = {field.name: field.default for field in dataclasses.fields(rules)}
    if not _unlisted_are_default(vars(rules), defaults, SUPPORTED_FIELDS["rules"]):
        return False
    return all(_supports_tuple(relation, SUPPORTED_FIELDS["relation"]) for relation in rules.relations)


def supports_index(index: Index) -> bool:
    return _supports_tuple(index, SUPPORTED_FIELDS["index"])


def supports_request(request: Request) -> bool:
    return _supports_tuple(request, SUPPORTED_FIELDS["request"])


def supports_every_request() -> bool:
    """Whether all fields of `Request` are listed, so that no request needs to be checked."""
    return SUPPORTED_FIELDS["request"].issuperset(Request._fields)


def _supports_tuple(fields: Relation | Index | Request, listed: set[str]) -> bool:
    return _unlisted_are_default(fields._asdict(), fields._field_defaults, listed)


def _unlisted_are_default(values: Mapping[str, Any], defaults: Mapping[str, Any], listed: set[str]) -> bool:
    unlisted = values.keys() - listed
    return all(name in defaults and np.array_equal(values[name], defaults[name]) for name in unlisted)


class FusedHops:
    """The fused kernel and its memory, for one workspace, which must have a dense table.

    The kernel also stops at a hop that adds more than `max_hop_edges` edges.
    """

    def __init__(self, workspace: Workspace, rules: Rules, index: Index, max_hop_edges: int) -> None:
        num_hops = len(rules.fanouts)
        self._num_node_types = len(rules.node_counts)
        fanouts = np.array(rules.fanouts, np.int64).reshape(num_hops, len(rules.relations))
        self._rule_arguments = (fanouts, rules.replace, rules.expand_all, max_hop_edges)
        self._max_distinct_draws = 0 if rules.replace else int(fanouts.max(initial=0))
        buffers = np.empty((2, workspace.num_edge_rows, MAX_EDGES + _PADDING), workspace.id_dtype)
        # Allocate and free a large block, which raises glibc's mmap threshold. Otherwise glibc would return each
        # batch's copy to the system, and the next one would page-fault again.
        np.empty_like(buffers)
        self._own_edges = (buffers[0], buffers[1] if len(rules.relations) > 1 else buffers[0])
        self._spare_row = np.empty(MAX_EDGES, workspace.id_dtype)
        self.counts = np.zeros((self._num_node_types + len(rules.relations), 1 + num_hops), np.int64)
        self.final_edges = self._own_edges[num_hops % 2]

        example = (index.offsets, index.in_edges, NO_HOLES, NO_HOLES, np.uint64(0), 0)
        self._kernel = entry_point(draw_fused, *self._fixed_arguments(workspace), *example)
        self.bind(workspace)

    def _fixed_arguments(self, workspace: Workspace) -> tuple[Any, ...]:
        self._edges = (workspace.reservation.edges,) * 2 if workspace.reservation else self._own_edges
        self._progress = workspace.scratch("progress", 3 + len(workspace.blocks))
        return (
            *self._rule_arguments,
            workspace.node_lists,
            workspace.nodes,
            workspace.table,
            workspace.relations,
            workspace.rows,
            workspace.blocks,
            workspace.row_holes,
            workspace.thread_scratch(0, scratch_size(min(self._max_distinct_draws, self._edges[0].shape[1]))),
            self._spare_row,
            self._progress,
            *self._edges,
            self.counts,
        )

    def bind(self, workspace: Workspace) -> None:
        """Call this whenever the workspace's arrays may have changed."""
        self._draw = partial(self._kernel, *self._fixed_arguments(workspace))

    def draw(self, workspace: Workspace, offsets: Array, in_edges: Array, seeds: Array, holes: Array, key: int) -> int:
        """Start a batch, in place of `Workspace.begin`. Returns the number of hops that were drawn, or NOT_BEGUN.

        `seeds` must be contiguous int64 and, with several node types, come from `Workspace.joined_seeds`.
        """
        workspace.clear_table()
        workspace.max_local_ids = len(workspace.nodes)
        workspace.holes = holes
        return self._draw(offsets, in_edges, seeds, holes, key, workspace.base)  # type: ignore[no-any-return]

    def finished_batch(self, workspace: Workspace, out: Allocator) -> SampledSubgraph:
        """The batch, after all its hops were drawn. It is a copy, unless it is in the workspace's reservation."""
        nodes_per_hop = self.counts[: self._num_node_types].tolist()
        edges_per_hop = self.counts[self._num_node_types :, 1:].tolist()
        nodes = workspace.nodes[: sum(map(sum, nodes_per_hop))]
        num_edges = sum(map(sum, edges_per_hop))
        if workspace.reservation:
            return SampledSubgraph(nodes, workspace.reservation.edges[:, :num_edges], nodes_per_hop, edges_per_hop)
        edges = out.copy_of(self.final_edges[:, :num_edges])
        return SampledSubgraph(out.copy_of(nodes), edges, nodes_per_hop, edges_per_hop)

    def stopped_batch(self, num_hops: int) -> PartialBatch:
        """The batch so far, after the kernel drew `num_hops` hops and stopped."""
        totals = self.counts[:, : 1 + num_hops].cumsum(1).T.tolist()
        status, num_blocks, num_edges = self._progress[:3].tolist()
        return PartialBatch(
            edges=self._edges[num_hops % 2],
            node_totals=[row[: self._num_node_types] for row in totals],
            edge_totals=[row[self._num_node_types :] for row in totals[1:]],
            next_plan=None if status == NEEDS_ROWS else (status, num_blocks, num_edges),
        )


@kernel
def draw_fused(
    fanouts: Array,
    replace: bool,
    expand_all: bool,
    max_hop_edges: int,
    node_lists: Array,
    nodes: Array,
    table: Array,
    relations: Array,
    rows: Array,
    blocks: Array,
    row_holes: Array,
    scratch: Array,
    spare_row: Array,
    progress: Array,
    even_edges: Array,
    odd_edges: Array,
    counts: Array,
    offsets: Array,
    in_edges: Array,
    seeds: Array,
    holes: Array,
    key: np.uint64,
    base: int,
) -> int:
    """Draw the hops of a uniform batch until one is too large. Returns how many were drawn, or NOT_BEGUN.

    The arguments up to `counts` can be bound once, and the rest change with each batch. Those that are not described
    here are as in `plan_hop` and `expand_hop`.

    Args:
        fanouts: by hop, then by edge type.
        node_lists: with several node types, `needed` must hold the number of seeds of each.
        nodes: after the last hop, it has the batch's nodes with the types concatenated.
        progress: if the kernel stops early, it leaves here what `plan_hop` returned for the next hop.
        even_edges, odd_edges: the hops write to these in turn, so the result is in `even_edges` after an even number
            of hops. With one edge type, they may be the same array.
        counts: gets a row for each node type and then each edge type, with what the seeds and each hop added to it.
    """
    # Numba would compile the callees again for literal arguments.
    owner_shift = as_int64(NOT_DISJOINT)
    runtime_false, runtime_true = len(node_lists) < 0, len(node_lists) >= 0

    if len(node_lists) == 1:
        node_lists[0]["needed"] = len(seeds)
    if list_seeds(seeds, owner_shift, node_lists, nodes, relations) != LISTED:
        return NOT_BEGUN
    insert_nodes(table, base, node_lists, nodes)
    for node_type in range(len(node_lists)):
        counts[node_type, 0] = node_lists[node_type]["count"]

    num_drawn = 0
    for hop in range(len(fanouts)):
        status, num_blocks, num_edges = plan_hop(
            offsets=offsets,
            num_edges=len(in_edges),
            fanouts=fanouts[hop],
            replace=replace,
            expand_all=expand_all,
            owner_shift=owner_shift,
            times=None,
            spans=None,
            most_recent=runtime_false,
            holes=holes,
            row_holes=row_holes,
            node_lists=node_lists,
            nodes=nodes,
            relations=relations,
            rows=rows,
            blocks=blocks,
        )
        if status == BAD_OFFSETS:
            return NOT_BEGUN
        fits = status == PLANNED and num_edges <= even_edges.shape[1] and num_edges - num_drawn <= max_hop_edges
        progress[0] = 0
        for i in range(num_blocks if fits else 0):
            progress[1 + i] = 0
            fits &= len(even_edges) == 3 or blocks[i]["end_edge"] - blocks[i]["first_edge"] <= len(spare_row)
        if not fits:
            progress[0], progress[1], progress[2] = status, num_blocks, num_edges
            return hop
        num_drawn = num_edges
        previous_edges, edges = (odd_edges, even_edges) if hop % 2 else (even_edges, odd_edges)
        is_valid = expand_hop(
            scratch=scratch,
            spare_row=spare_row,
            is_leader=runtime_true,
            in_edges=in_edges,
            totals=None,
            state=fork(fork(key, DRAWS), hop),
            replace=replace,
            owner_shift=owner_shift,
            deduplicate=runtime_true,
            holes=holes,
            row_holes=row_holes,
            node_lists=node_lists,
            nodes=nodes,
            table=table,
            base=base,
            relations=relations,
            rows=rows,
            blocks=blocks[:num_blocks],
            progress=progress,
            previous_edges=previous_edges,
            edges=edges,
        )
        if not is_valid:
            return NOT_BEGUN
        for node_type in range(len(node_lists)):
            counts[node_type, 1 + hop] = node_lists[node_type]["count"] - node_lists[node_type]["num_expanded"]
        for edge_type in range(len(relations)):
            num_added = relations[edge_type]["count"] - relations[edge_type]["previous_count"]
            counts[len(node_lists) + edge_type, 1 + hop] = num_added

    # Close the gaps between the node lists.
    end = node_lists[0]["count"]
    for node_type in range(1, len(node_lists)):
        for i in range(node_lists[node_type]["count"]):
            nodes[end + i] = nodes[node_lists[node_type]["start"] + i]
        end += node_lists[node_type]["count"]
    return len(fanouts)
