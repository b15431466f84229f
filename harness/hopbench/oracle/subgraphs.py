"""The rules for induced and bidirectional batches.

Their edges no longer show what was drawn, so the fanouts give only upper and lower bounds on their nodes.
"""

from collections.abc import Iterator

import numpy as np

from hopbench.oracle.batch_arrays import Edges, MalformedError
from hopbench.oracle.edges import check_edges_exist, pair_codes
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.algorithms import LABOR

# Keeps the bound on a batch's nodes finite over many hops.
_MAX_NODE_BOUND = 1e30


def check_subgraph(parsed: ParsedBatch) -> Iterator[Violation]:
    for edge_type, edges in parsed.edges.items():
        for original_type, originals in _original_edges(parsed, edge_type, edges):
            yield from check_edges_exist(parsed, original_type, originals)
            yield from parsed.eligible[original_type].violations(originals.prefix, originals.col, originals.ids)
        if edges.mirrored is None:
            yield from _check_induced(parsed, edge_type, edges)
        else:
            yield from _check_bidirectional(parsed, edge_type, edges)
    yield from _check_upper_bounds(parsed)
    yield from _check_lower_bounds(parsed)


def _original_edges(parsed: ParsedBatch, edge_type: EdgeType, edges: Edges) -> Iterator[tuple[EdgeType, Edges]]:
    """Yield the graph's edges that `edges` stand for, by type. A mirrored edge is flipped back."""
    if edges.mirrored is None:
        yield edge_type, edges
        return
    schema = parsed.graph.schema
    directions = [
        (edge_type, ~edges.mirrored, edges.row, edges.col),
        (parsed.spec.reverse_of(schema, edge_type), edges.mirrored, edges.col, edges.row),
    ]
    for original_type, chosen, rows, cols in directions:
        if chosen.any():
            edge_ids = edges.ids[chosen]
            if original_type is None or edge_ids.max() >= schema.num_edges[original_type]:
                raise MalformedError("range", f"{edges.prefix}no edge type in that direction has edge {edge_ids.max()}")
            yield original_type, Edges(edges.prefix, rows[chosen], cols[chosen], edge_ids, per_hop=[])


def _source_positions(parsed: ParsedBatch, edge_type: EdgeType, cols: Array, edge_ids: Array) -> Array:
    """Return the position in the batch of each edge's source, within its destination's subgraph, or -1 if absent."""
    src_type, _, dst_type = edge_type
    src_nodes, dst_nodes = parsed.nodes[src_type], parsed.nodes[dst_type]
    graph_src, _ = parsed.graph.edges(edge_type)
    batch_codes = src_nodes.ids
    query_codes = graph_src[edge_ids]
    if dst_nodes.subgraph_ids is not None and src_nodes.subgraph_ids is not None:
        width = parsed.graph.schema.num_nodes[src_type]
        batch_codes = pair_codes(src_nodes.subgraph_ids, batch_codes, width)
        query_codes = pair_codes(dst_nodes.subgraph_ids[cols], query_codes, width)
    sorted_codes, positions = np.unique(batch_codes, return_index=True)
    indexes = np.searchsorted(sorted_codes, query_codes)
    is_present = np.append(sorted_codes, -1)[indexes] == query_codes
    return np.where(is_present, np.append(positions, -1)[indexes], -1)


def _check_induced(parsed: ParsedBatch, edge_type: EdgeType, edges: Edges) -> Iterator[Violation]:
    num_dst_nodes = len(parsed.nodes[edge_type[2]].ids)
    cols, edge_ids = parsed.eligible[edge_type].edges_of(np.arange(num_dst_nodes))
    inside = _source_positions(parsed, edge_type, cols, edge_ids) >= 0
    width = max(1, parsed.graph.schema.num_edges[edge_type])
    expected = np.sort(pair_codes(cols[inside], edge_ids[inside], width))
    actual = np.sort(pair_codes(edges.col, edges.ids, width))
    if np.array_equal(expected, actual):
        return
    message = f"{edges.prefix}it has {len(actual):,} edges, not {len(expected):,}"
    missing = np.setdiff1d(expected, actual)
    if len(missing):
        src, dst = parsed.graph.edges(edge_type)
        edge_id = missing[0] % width
        message += f": {src[edge_id]}>{dst[edge_id]} is missing"
    yield Violation("induced", message)


def _check_bidirectional(parsed: ParsedBatch, edge_type: EdgeType, edges: Edges) -> Iterator[Violation]:
    src_type, _, dst_type = edge_type
    src_ids, dst_ids = parsed.nodes[src_type].ids, parsed.nodes[dst_type].ids
    width = len(dst_ids)
    codes = np.sort(edges.row * width + edges.col)
    codes_by_problem = {"appears twice": codes[1:][codes[1:] == codes[:-1]]}
    reverse_type = parsed.spec.reverse_of(parsed.graph.schema, edge_type)
    if reverse_type is not None:
        reverse_edges = parsed.edges[reverse_type]
        flipped_codes = reverse_edges.col * width + reverse_edges.row
        codes_by_problem["has no reverse edge"] = codes[~np.isin(codes, flipped_codes)]
    for problem, wrong_codes in codes_by_problem.items():
        if len(wrong_codes):
            row, col = divmod(wrong_codes[0], width)
            yield Violation("bidirectional", f"{edges.prefix}edge {src_ids[row]}>{dst_ids[col]} {problem}")


def _check_upper_bounds(parsed: ParsedBatch) -> Iterator[Violation]:
    """Every node is within `num_hops` of a seed, and there are no more nodes than the fanouts allow."""
    reachable = _reachable_nodes(parsed)
    max_nodes = _max_node_counts(parsed)
    for node_type, nodes in parsed.nodes.items():
        if not reachable[node_type].all():
            stray = nodes.ids[reachable[node_type].argmin()]
            yield Violation("stray-node", f"{nodes.prefix}node {stray} is too many hops away from every seed")
        elif len(nodes.ids) > max_nodes[node_type]:
            problem = f"it has {len(nodes.ids):,} nodes, but the fanouts allow at most {max_nodes[node_type]:,.0f}"
            yield Violation("fanout", nodes.prefix + problem)


def _reachable_nodes(parsed: ParsedBatch) -> dict[str, Array]:
    """Return masks of the nodes that the batch's edges reach from a seed within `num_hops`."""
    reachable = {
        node_type: np.arange(len(nodes.ids)) < len(parsed.seed_nodes[node_type])
        for node_type, nodes in parsed.nodes.items()
    }
    for _ in range(parsed.spec.num_hops):
        previous = {node_type: mask.copy() for node_type, mask in reachable.items()}
        for (src_type, _, dst_type), edges in parsed.edges.items():
            reachable[src_type][edges.row[previous[dst_type][edges.col]]] = True
    return reachable


def _max_node_counts(parsed: ParsedBatch) -> dict[str, float]:
    """Return the number of nodes of each type if every draw had added a new one."""
    fanouts = parsed.spec.fanouts_by_type(parsed.graph.schema)
    totals = {node_type: float(len(seeds)) for node_type, seeds in parsed.seed_nodes.items()}
    frontier_sizes = totals
    for hop in range(parsed.spec.num_hops):
        added = dict.fromkeys(totals, 0.0)
        for edge_type in parsed.edges:
            src_type, _, dst_type = edge_type
            fanout = fanouts[edge_type][hop]
            is_unbounded = fanout < 0 or (fanout and parsed.spec.algorithm == LABOR)
            draws_per_node = parsed.graph.num_edges if is_unbounded else fanout
            added[src_type] += min(_MAX_NODE_BOUND, frontier_sizes[dst_type] * draws_per_node)
        totals = {node_type: total + added[node_type] for node_type, total in totals.items()}
        frontier_sizes = totals if parsed.spec.frontier == "all" else added
    return totals


def _check_lower_bounds(parsed: ParsedBatch) -> Iterator[Violation]:
    """Each seed has at least as many neighbors as its draws must give.

    After a hop with no random choice, the next frontier is known too, so the same test applies to it.
    """
    spec = parsed.spec
    fanouts = spec.fanouts_by_type(parsed.graph.schema)
    reached = {node_type: np.arange(len(seeds)) for node_type, seeds in parsed.seed_nodes.items()}
    frontier = reached
    for hop in range(spec.num_hops):
        reached_chunks = {node_type: [positions] for node_type, positions in reached.items()}
        for edge_type in parsed.edges:
            src_type, _, dst_type = edge_type
            fanout = fanouts[edge_type][hop]
            expanded = frontier[dst_type] if fanout else frontier[dst_type][:0]
            cols, edge_ids = parsed.eligible[edge_type].edges_of(expanded)
            if violation := _too_few_neighbors(parsed, edge_type, fanout, cols, edge_ids):
                yield violation
                return
            reached_chunks[src_type].append(_source_positions(parsed, edge_type, cols, edge_ids))
        if any(hop_fanouts[hop] > 0 for hop_fanouts in fanouts.values()):
            return
        previous = reached
        reached = {node_type: np.unique(np.concatenate(chunks)) for node_type, chunks in reached_chunks.items()}
        if spec.frontier == "all":
            frontier = reached
        else:
            frontier = {node_type: np.setdiff1d(reached[node_type], previous[node_type]) for node_type in reached}


def _too_few_neighbors(
    parsed: ParsedBatch, edge_type: EdgeType, fanout: int, cols: Array, edge_ids: Array
) -> Violation | None:
    """`cols` and `edge_ids` are all eligible edges of the frontier."""
    src_type, _, dst_type = edge_type
    edges = parsed.edges[edge_type]
    dst_ids = parsed.nodes[dst_type].ids

    def count_per_node(node_cols: Array) -> Array:
        return np.bincount(node_cols.astype(np.int64), minlength=len(dst_ids))

    width = max(1, parsed.graph.schema.num_nodes[src_type])
    graph_src, _ = parsed.graph.edges(edge_type)
    eligible_pairs = np.unique(pair_codes(cols, graph_src[edge_ids], width))
    batch_pairs = pair_codes(edges.col, parsed.nodes[src_type].ids[edges.row], width)
    num_neighbors = count_per_node(eligible_pairs[np.isin(eligible_pairs, batch_pairs)] // width)

    degrees = count_per_node(cols)
    distinct_draws = 1 if parsed.spec.replace else fanout  # with replacement, all draws may hit one edge
    min_distinct_edges = degrees if fanout < 0 else np.minimum(degrees, distinct_draws)
    num_parallel = degrees - count_per_node(eligible_pairs // width)  # these edges lead to no new neighbor
    min_neighbors = np.maximum(min_distinct_edges - num_parallel, degrees > 0)
    if parsed.spec.algorithm == LABOR and fanout > 0:  # a row above the fanout may give no edge
        min_neighbors[degrees > fanout] = 0
    too_few = num_neighbors < min_neighbors
    if not too_few.any():
        return None
    col = int(too_few.argmax())
    problem = f"has {num_neighbors[col]} of its neighbors, but must have at least {min_neighbors[col]}"
    return Violation("fanout", f"{edges.prefix}node {dst_ids[col]} {problem}")
