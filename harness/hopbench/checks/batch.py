"""`check_batch`: whether one batch obeys the sampling rules.

Everything is judged against the edge list as it was given. The index that samplers read is not used,
so a fault in building it shows up here too.
"""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.checks.form import Edges, MalformedError, Nodes, read_batch
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph, require_graph
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.seeds import seed_lists
from hopbench.sampling.spec import Spec, require_spec

# Long passes work in pieces, so that checking needs little memory beside the batch.
_EDGES_A_PIECE = 1 << 23
_BYTES_A_PIECE = 1 << 18

_degrees: WeakKeyDictionary[Graph, dict[EdgeType, Array]] = WeakKeyDictionary()


def check_batch(graph: Graph, spec: Spec, seeds: Any, batch: Any, ordered: bool = False) -> list[Violation]:
    """The rules that `batch` breaks as a sample of `seeds`. Empty when it is right.

    `ordered` adds what only the native sampler promises: nodes in order of first appearance, and edges
    from a repeated seed pointing to its first copy. A malformed batch is a violation, never an error.
    """
    schema = require_graph(graph).schema
    require_spec(spec)
    fanouts = spec.fanouts_by_type(schema)
    given = dict(zip(schema.node_types, seed_lists(schema, seeds), strict=True))
    try:
        nodes, edges = read_batch(schema, spec.num_hops, batch)
    except MalformedError as error:
        return [error.violation]

    found: list[Violation] = []
    first_hop = _first_hops(spec, given, nodes, edges)
    for name, own in nodes.items():
        found += _check_seeds(own, given[name])
        found += _check_unique(own, len(given[name]))
        found += _check_reached(own, first_hop[name])
        found += _check_features(own, graph.features(name) if spec.features else None)
        if ordered:
            incoming = [edges[kind] for kind in edges if kind[0] == name]
            found += _check_order(own, len(given[name]), incoming, spec.num_hops)
    for kind, typed_edges in edges.items():
        source, destination = nodes[kind[0]], nodes[kind[2]]
        found += _check_real(typed_edges, source, destination, *graph.edges(kind))
        degrees = _in_degrees(graph, kind)[destination.ids]
        for hop, fanout in enumerate(fanouts[kind]):
            reached = first_hop[kind[2]]
            expanded = reached <= hop if spec.frontier == "all" else reached == hop
            expected = np.where(expanded, _edges_due(degrees, fanout, spec.replace), 0)
            found += _check_fanout(typed_edges, hop, destination, degrees, expected)
            if fanout < 0 or not spec.replace:
                found += _check_distinct(typed_edges, hop, destination)
    return found


def _in_degrees(graph: Graph, kind: EdgeType) -> Array:
    """Counted from the edge list, once a graph."""
    known = _degrees.setdefault(graph, {})
    if kind not in known:
        dst, count = graph.edges(kind)[1], graph.schema.num_nodes[kind[2]]
        degrees, step = np.zeros(count, np.int64), max(_EDGES_A_PIECE, count)
        for start in range(0, len(dst), step):
            degrees += np.bincount(dst[start : start + step], minlength=count)
        known[kind] = degrees
    return known[kind]


def _edges_due(degrees: Array, fanout: int, replace: bool) -> Array:
    if fanout < 0:
        return degrees
    return np.where(degrees > 0, fanout, 0) if replace else np.minimum(degrees, fanout)


def _first_hops(
    spec: Spec, seeds: dict[str, Array], nodes: dict[str, Nodes], edges: dict[EdgeType, Edges]
) -> dict[str, Array]:
    """After how many hops the batch's own edges reach each node: 0 for seeds, num_hops + 1 for never."""
    first = {name: np.full(len(own.ids), spec.num_hops + 1) for name, own in nodes.items()}
    for hop in reversed(range(spec.num_hops)):
        for kind, own in edges.items():
            first[kind[0]][own.row[own.of_hop(hop)]] = hop + 1
    for name, ids in seeds.items():
        first[name][: len(ids)] = 0
    return first


def _check_seeds(nodes: Nodes, seeds: Array) -> Iterator[Violation]:
    if len(nodes.ids) < len(seeds):
        yield Violation("seeds-first", f"{nodes.label}{len(seeds)} seeds gave only {len(nodes.ids)} nodes")
    elif (wrong := nodes.ids[: len(seeds)] != seeds).any():
        at = int(wrong.argmax())
        yield Violation("seeds-first", f"{nodes.label}node[{at}] is {nodes.ids[at]}, not seed {seeds[at]}")


def _check_unique(nodes: Nodes, num_seeds: int) -> Iterator[Violation]:
    ids = np.sort(np.concatenate([np.unique(nodes.ids[:num_seeds]), nodes.ids[num_seeds:]]))
    if (repeated := ids[1:] == ids[:-1]).any():
        yield Violation("unique-nodes", f"{nodes.label}node {ids[repeated.argmax()]} is listed twice")


def _check_reached(nodes: Nodes, first_hop: Array) -> Iterator[Violation]:
    *added, never = np.bincount(first_hop, minlength=len(nodes.per_hop) + 1).tolist()
    if never:
        stray = nodes.ids[first_hop.argmax()]
        yield Violation("stray-node", f"{nodes.label}node {stray} is no seed, and the source of no edge")
    elif added != nodes.per_hop:
        yield Violation("counts", f"{nodes.label}num_sampled_nodes is {nodes.per_hop}, but the hops add {added}")


def _check_features(nodes: Nodes, features: Array | None) -> Iterator[Violation]:
    x = nodes.x
    wanted = "none" if features is None else f"{features.dtype} of {(len(nodes.ids), *features.shape[1:])}"
    if (got := "none" if x is None else f"{x.dtype} of {x.shape}") != wanted:
        yield Violation("features", f"{nodes.label}x is {got}, and should be {wanted}")
    elif x is not None and features is not None and x.size:
        bits = f"u{x.itemsize}"  # so that NaN equals itself
        step = max(1, _BYTES_A_PIECE // x[:1].nbytes)
        for start in range(0, len(x), step):
            ids = nodes.ids[start : start + step]
            wrong = x[start : start + step].view(bits) != features.take(ids, axis=0).view(bits)
            if wrong.any():
                at = int(wrong.reshape(len(ids), -1).any(axis=1).argmax())
                yield Violation("features", f"{nodes.label}x[{start + at}] is not the row of node {ids[at]}")
                return


def _check_order(nodes: Nodes, num_seeds: int, incoming: list[Edges], num_hops: int) -> Iterator[Violation]:
    pieces = [edges.row[edges.of_hop(hop)] for hop in range(num_hops) for edges in incoming]
    sources = np.concatenate([[num_seeds - 1], *pieces])
    if (skipped := np.diff(np.maximum.accumulate(sources)) > 1).any():
        early = nodes.ids[sources[skipped.argmax() + 1]]
        yield Violation("order", f"{nodes.label}node {early} is listed after nodes that appear later")
    later_copy = np.zeros(len(nodes.ids) + 1, bool)
    later_copy[: min(num_seeds, len(nodes.ids))] = True
    later_copy[np.unique(nodes.ids[:num_seeds], return_index=True)[1]] = False
    if (wrong := later_copy[sources[1:]]).any():
        seed = nodes.ids[sources[wrong.argmax() + 1]]
        yield Violation("order", f"{nodes.label}an edge from seed {seed} does not point to its first copy")


def _check_real(edges: Edges, source: Nodes, destination: Nodes, src: Array, dst: Array) -> Iterator[Violation]:
    heads, tails = source.ids[edges.row], destination.ids[edges.col]
    if (wrong := (src.take(edges.ids) != heads) | (dst.take(edges.ids) != tails)).any():
        at = int(wrong.argmax())
        head, tail, edge = heads[at], tails[at], edges.ids[at]
        count = f"({wrong.sum()} of {len(wrong)} edges are wrong)"
        if (src[dst == tail] == head).any():
            claim = f"{head}>{tail} has id {edge}, which is {src[edge]}>{dst[edge]}"
            yield Violation("edge-id", f"{edges.label}edge {claim} {count}")
        else:
            yield Violation("real-edge", f"{edges.label}edge {head}>{tail} is not in the graph {count}")


def _check_fanout(edges: Edges, hop: int, nodes: Nodes, degrees: Array, expected: Array) -> Iterator[Violation]:
    counts = np.bincount(edges.col[edges.of_hop(hop)], minlength=len(nodes.ids))
    if (wrong := counts != expected).any():
        at = int(wrong.argmax())
        yield Violation(
            "fanout",
            f"{edges.label}hop {hop + 1} gives node {nodes.ids[at]} (in-degree {degrees[at]}) "
            f"{counts[at]} edges, not {expected[at]}",
        )


def _check_distinct(edges: Edges, hop: int, nodes: Nodes) -> Iterator[Violation]:
    cols, ids = edges.col[edges.of_hop(hop)], edges.ids[edges.of_hop(hop)]
    width = int(ids.max(initial=0)) + 1
    # Python's integers take over where a pair does not fit in one word.
    pairs = np.sort(cols.astype(np.int64 if len(nodes.ids) * width < 2**63 else object) * width + ids)
    if (repeated := pairs[1:] == pairs[:-1]).any():
        col, edge = divmod(int(pairs[repeated.argmax()]), width)
        yield Violation("repeat", f"{edges.label}hop {hop + 1} gives node {nodes.ids[col]} edge {edge} twice")
