"""Rules for a batch whose edges are those that were drawn, hop by hop."""

from collections.abc import Iterator

import numpy as np

from hopbench.checks.edges import check_real, pair_codes
from hopbench.checks.eligible import Eligible
from hopbench.checks.form import Edges, Nodes
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array


def check_hops(reading: Reading, ordered: bool) -> Iterator[Violation]:
    spec, nodes, first_hop = reading.spec, reading.nodes, _first_hops(reading)
    for name, own in nodes.items():
        incoming = [edges for kind, edges in reading.edges.items() if kind[0] == name]
        yield from _check_reached(own, first_hop[name])
        if spec.subgraph == "tree":
            yield from _check_tree(own, len(reading.seed_nodes[name]), incoming)
        if ordered:
            yield from _check_order(own, len(reading.seed_nodes[name]), incoming, spec.num_hops)
    for kind, fanouts in spec.fanouts_by_type(reading.graph.schema).items():
        edges, eligible, reached = reading.edges[kind], reading.eligible[kind], first_hop[kind[2]]
        out_of_place = [*check_real(reading, kind, edges), *eligible.violations(edges.label, edges.col, edges.ids)]
        yield from out_of_place
        for hop, fanout in enumerate(fanouts):
            expanded = reached <= hop if spec.frontier == "all" else reached == hop
            expected = np.where(expanded, _edges_due(eligible.degrees, fanout, spec.replace), 0)
            yield from _check_fanout(edges, hop, nodes[kind[2]], eligible, expected)
            if fanout < 0 or not spec.replace:
                yield from _check_distinct(edges, hop, nodes[kind[2]])
            if eligible.takes_last and fanout > 0 and not out_of_place:
                yield from _check_recent(edges, hop, fanout, nodes[kind[2]], eligible)


def _edges_due(degrees: Array, fanout: int, replace: bool) -> Array:
    if fanout < 0:
        return degrees
    return np.where(degrees > 0, fanout, 0) if replace else np.minimum(degrees, fanout)


def _first_hops(reading: Reading) -> dict[str, Array]:
    """After how many hops the batch's own edges reach each node: 0 for seeds, num_hops + 1 for never."""
    first = {name: np.full(len(own.ids), reading.spec.num_hops + 1) for name, own in reading.nodes.items()}
    for hop in reversed(range(reading.spec.num_hops)):
        for kind, own in reading.edges.items():
            first[kind[0]][own.row[own.of_hop(hop)]] = hop + 1
    for name, ids in reading.seed_nodes.items():
        first[name][: len(ids)] = 0
    return first


def _check_reached(nodes: Nodes, first_hop: Array) -> Iterator[Violation]:
    *added, never = np.bincount(first_hop, minlength=len(nodes.per_hop) + 1).tolist()
    if never:
        stray = nodes.ids[first_hop.argmax()]
        yield Violation("stray-node", f"{nodes.label}node {stray} is no seed, and the source of no edge")
    elif added != nodes.per_hop:
        yield Violation("counts", f"{nodes.label}num_sampled_nodes is {nodes.per_hop}, but the hops add {added}")


def _check_tree(nodes: Nodes, num_seeds: int, incoming: list[Edges]) -> Iterator[Violation]:
    uses = np.bincount(np.concatenate([nodes.ids[:0], *(edges.row for edges in incoming)]), minlength=len(nodes.ids))
    if (wrong := uses > (np.arange(len(uses)) >= num_seeds)).any():
        yield Violation("tree", f"{nodes.label}an edge from node {nodes.ids[wrong.argmax()]} shares its source")


def _check_order(nodes: Nodes, num_seeds: int, incoming: list[Edges], num_hops: int) -> Iterator[Violation]:
    pieces = [edges.row[edges.of_hop(hop)] for hop in range(num_hops) for edges in incoming]
    sources = np.concatenate([[num_seeds - 1], *pieces])
    if (skipped := np.diff(np.maximum.accumulate(sources)) > 1).any():
        early = nodes.ids[sources[skipped.argmax() + 1]]
        yield Violation("order", f"{nodes.label}node {early} is listed after nodes that appear later")
    later_copy = np.zeros(len(nodes.ids) + 1, bool)
    later_copy[: min(num_seeds, len(nodes.ids))] = nodes.owners is None
    later_copy[np.unique(nodes.ids[:num_seeds], return_index=True)[1]] = False
    if (wrong := later_copy[sources[1:]]).any():
        seed = nodes.ids[sources[wrong.argmax() + 1]]
        yield Violation("order", f"{nodes.label}an edge from seed {seed} does not point to its first copy")


def _check_fanout(edges: Edges, hop: int, nodes: Nodes, eligible: Eligible, expected: Array) -> Iterator[Violation]:
    counts = np.bincount(edges.col[edges.of_hop(hop)], minlength=len(nodes.ids))
    if (wrong := counts != expected).any():
        at = int(wrong.argmax())
        has = f"in-degree {eligible.degrees[at]}" + " of edges that it may have" * (not eligible.is_plain)
        given = f"{counts[at]} edges, not {expected[at]}"
        yield Violation("fanout", f"{edges.label}hop {hop + 1} gives node {nodes.ids[at]} ({has}) {given}")


def _check_distinct(edges: Edges, hop: int, nodes: Nodes) -> Iterator[Violation]:
    cols, ids = edges.col[edges.of_hop(hop)], edges.ids[edges.of_hop(hop)]
    pairs = np.sort(pair_codes(cols, ids, width := int(ids.max(initial=0)) + 1))
    if (repeated := pairs[1:] == pairs[:-1]).any():
        col, edge = divmod(int(pairs[repeated.argmax()]), width)
        yield Violation("repeat", f"{edges.label}hop {hop + 1} gives node {nodes.ids[col]} edge {edge} twice")


def _check_recent(edges: Edges, hop: int, fanout: int, nodes: Nodes, eligible: Eligible) -> Iterator[Violation]:
    cols, ids = edges.col[edges.of_hop(hop)], edges.ids[edges.of_hop(hop)]
    if (wrong := (later := eligible.later_than(cols, ids)) >= fanout).any():
        at = int(wrong.argmax())
        given = f"node {nodes.ids[cols[at]]} edge {ids[at]}, though it has {later[at]} later ones"
        yield Violation("most-recent", f"{edges.label}hop {hop + 1} gives {given}")
