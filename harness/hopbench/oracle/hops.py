"""The rules for a batch that contains exactly the drawn edges, grouped by hop."""

from collections.abc import Iterator

import numpy as np

from hopbench.oracle.batch_arrays import Edges, Nodes
from hopbench.oracle.edges import check_edges_exist, pair_codes
from hopbench.oracle.eligible_edges import EligibleEdges
from hopbench.oracle.frontier import Frontiers
from hopbench.oracle.labor import check_shared_draws, drawn_rows
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.sampling.algorithms import LABOR, LaborSpec


def check_hops(parsed: ParsedBatch, ordered: bool) -> Iterator[Violation]:
    spec = parsed.spec
    frontiers = Frontiers(parsed)
    for node_type, nodes in parsed.nodes.items():
        num_seeds = len(parsed.seed_nodes[node_type])
        out_edges = [edges for (src_type, _, _), edges in parsed.edges.items() if src_type == node_type]
        if parsed.removed_edges is None:
            yield from _check_reached(nodes, frontiers.depths[node_type])
        if spec.subgraph == "tree":
            yield from _check_tree(nodes, num_seeds, out_edges)
        if ordered:
            yield from _check_order(nodes, num_seeds, out_edges, spec.num_hops)
    for edge_type, fanouts in spec.fanouts_by_type(parsed.graph.schema).items():
        _, _, dst_type = edge_type
        edges = parsed.edges[edge_type]
        eligible = parsed.eligible[edge_type]
        dst_nodes = parsed.nodes[dst_type]
        invalid_edges = [
            *check_edges_exist(parsed, edge_type, edges),
            *eligible.violations(edges.prefix, edges.col, edges.ids),
        ]
        yield from invalid_edges
        for hop, fanout in enumerate(fanouts):
            in_frontier = frontiers.mask(dst_type, hop)
            expected = np.where(in_frontier, _expected_edge_counts(eligible.degrees, fanout, spec.replace), 0)
            may_lack = np.where(eligible.num_removed, expected, 0) if spec.replace else eligible.num_removed
            if spec.algorithm == LABOR and fanout > 0:  # a row above the fanout may give any number of its edges
                is_drawn = in_frontier & (eligible.degrees + eligible.num_removed > fanout)
                expected = np.where(is_drawn, eligible.degrees, expected)
                may_lack = np.where(is_drawn, expected, may_lack)
            yield from _check_fanout(edges, hop, dst_nodes, eligible, expected, may_lack)
            if fanout < 0 or not spec.replace:
                yield from _check_distinct(edges, hop, dst_nodes)
            if isinstance(spec, LaborSpec) and fanout > 0 and not invalid_edges:
                yield from check_shared_draws(parsed, drawn_rows(parsed, edge_type, hop, in_frontier))
            if eligible.takes_most_recent and fanout > 0 and not invalid_edges:
                yield from _check_most_recent(edges, hop, fanout, dst_nodes, eligible)


def _expected_edge_counts(degrees: Array, fanout: int, replace: bool) -> Array:
    if fanout < 0:
        return degrees
    return np.where(degrees > 0, fanout, 0) if replace else np.minimum(degrees, fanout)


def _check_reached(nodes: Nodes, depths: Array) -> Iterator[Violation]:
    *added, num_unreached = np.bincount(depths, minlength=len(nodes.per_hop) + 1).tolist()
    if num_unreached:
        stray = nodes.ids[depths.argmax()]
        yield Violation("stray-node", f"{nodes.prefix}node {stray} is neither a seed nor the source of an edge")
    elif added != nodes.per_hop:
        yield Violation("counts", f"{nodes.prefix}num_sampled_nodes is {nodes.per_hop}, but the hops add {added}")


def _check_tree(nodes: Nodes, num_seeds: int, out_edges: list[Edges]) -> Iterator[Violation]:
    """A seed is the source of no edge, and any other node of at most one."""
    sources = np.concatenate([nodes.ids[:0], *(edges.row for edges in out_edges)])
    out_degrees = np.bincount(sources, minlength=len(nodes.ids))
    allowed = np.arange(len(out_degrees)) >= num_seeds
    shared = out_degrees > allowed
    if shared.any():
        node = nodes.ids[shared.argmax()]
        yield Violation("tree", f"{nodes.prefix}an edge from node {node} does not have a separate copy of that node")


def _check_order(nodes: Nodes, num_seeds: int, out_edges: list[Edges], num_hops: int) -> Iterator[Violation]:
    rows_in_draw_order = [edges.row[edges.hop_slice(hop)] for hop in range(num_hops) for edges in out_edges]
    sources = np.concatenate([[num_seeds - 1], *rows_in_draw_order])
    skips_ahead = np.diff(np.maximum.accumulate(sources)) > 1
    if skips_ahead.any():
        node = nodes.ids[sources[skips_ahead.argmax() + 1]]
        yield Violation("order", f"{nodes.prefix}node {node} is listed after nodes that were sampled later")

    # In a disjoint batch, the copies of a seed are in different subgraphs, so each may be a source.
    is_later_copy = np.zeros(len(nodes.ids) + 1, bool)
    is_later_copy[: min(num_seeds, len(nodes.ids))] = nodes.subgraph_ids is None
    _, first_copies = np.unique(nodes.ids[:num_seeds], return_index=True)
    is_later_copy[first_copies] = False
    from_later_copy = is_later_copy[sources[1:]]
    if from_later_copy.any():
        seed = nodes.ids[sources[from_later_copy.argmax() + 1]]
        yield Violation("order", f"{nodes.prefix}an edge from seed {seed} does not point to the seed's first copy")


def _check_fanout(
    edges: Edges, hop: int, nodes: Nodes, eligible: EligibleEdges, expected: Array, may_lack: Array
) -> Iterator[Violation]:
    counts = np.bincount(edges.col[edges.hop_slice(hop)], minlength=len(nodes.ids))
    wrong = (counts > expected) | (counts < expected - may_lack)
    if wrong.any():
        col = int(wrong.argmax())
        measure = "in-degree" if eligible.is_unfiltered else "eligible in-degree"
        node = f"node {nodes.ids[col]} ({measure} {eligible.degrees[col]})"
        yield Violation("fanout", f"{edges.prefix}hop {hop + 1} gives {node} {counts[col]} edges, not {expected[col]}")


def _check_distinct(edges: Edges, hop: int, nodes: Nodes) -> Iterator[Violation]:
    in_hop = edges.hop_slice(hop)
    cols, edge_ids = edges.col[in_hop], edges.ids[in_hop]
    width = int(edge_ids.max(initial=0)) + 1
    codes = np.sort(pair_codes(cols, edge_ids, width))
    repeated = codes[1:] == codes[:-1]
    if repeated.any():
        col, edge_id = divmod(int(codes[repeated.argmax()]), width)
        yield Violation("repeat", f"{edges.prefix}hop {hop + 1} draws edge {edge_id} twice for node {nodes.ids[col]}")


def _check_most_recent(
    edges: Edges, hop: int, fanout: int, nodes: Nodes, eligible: EligibleEdges
) -> Iterator[Violation]:
    in_hop = edges.hop_slice(hop)
    cols, edge_ids = edges.col[in_hop], edges.ids[in_hop]
    num_later = eligible.count_later(cols, edge_ids)
    too_old = num_later >= fanout
    if too_old.any():
        index = int(too_old.argmax())
        problem = f"edge {edge_ids[index]} for node {nodes.ids[cols[index]]}, which has {num_later[index]} later ones"
        yield Violation("most-recent", f"{edges.prefix}hop {hop + 1} draws {problem}")
