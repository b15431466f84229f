"""Rules for induced and bidirectional batches. They no longer show what was drawn, so their nodes get bounds."""

from collections.abc import Iterator

import numpy as np

from hopbench.checks.edges import check_real, pair_codes
from hopbench.checks.form import Edges, MalformedError
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.schema import EdgeType


def check_reshaped(reading: Reading) -> Iterator[Violation]:
    for kind, edges in reading.edges.items():
        for own_kind, own in _unmirrored(reading, kind, edges):
            yield from check_real(reading, own_kind, own)
            yield from reading.eligible[own_kind].violations(own.label, own.col, own.ids)
        yield from (_check_induced if edges.mirrored is None else _check_both_ways)(reading, kind, edges)
    yield from _check_near(reading)
    yield from _check_enough(reading)


def _unmirrored(reading: Reading, kind: EdgeType, edges: Edges) -> Iterator[tuple[EdgeType, Edges]]:
    """The graph's own edges that these stand for, with their types."""
    if (mirrored := edges.mirrored) is None:
        yield kind, edges
        return
    back = reading.spec.reverse_of(reading.graph.schema, kind)
    for own, chosen, rows, cols in ((kind, ~mirrored, edges.row, edges.col), (back, mirrored, edges.col, edges.row)):
        if chosen.any():
            if own is None or edges.ids[chosen].max() >= reading.graph.schema.num_edges[own]:
                raise MalformedError("range", f"{edges.label}edge {edges.ids[chosen].max()} is of no type that fits")
            yield own, Edges(edges.label, rows[chosen], cols[chosen], edges.ids[chosen], [])


def _places(reading: Reading, kind: EdgeType, cols: Array, ids: Array) -> Array:
    """Where in the batch these edges' sources are, in their destinations' subgraphs, or -1."""
    sources, owners = reading.nodes[kind[0]], reading.nodes[kind[2]].owners
    listed, wanted = sources.ids, reading.graph.edges(kind)[0][ids]
    if owners is not None and sources.owners is not None:
        width = reading.graph.schema.num_nodes[kind[0]]
        listed, wanted = pair_codes(sources.owners, listed, width), pair_codes(owners[cols], wanted, width)
    codes, firsts = np.unique(listed, return_index=True)
    at = np.searchsorted(codes, wanted)
    return np.where(np.append(codes, -1)[at] == wanted, np.append(firsts, -1)[at], -1)


def _check_induced(reading: Reading, kind: EdgeType, edges: Edges) -> Iterator[Violation]:
    cols, ids = reading.eligible[kind].listed(np.arange(len(reading.nodes[kind[2]].ids)))
    inside, width = _places(reading, kind, cols, ids) >= 0, max(1, reading.graph.schema.num_edges[kind])
    due, got = np.sort(pair_codes(cols[inside], ids[inside], width)), np.sort(pair_codes(edges.col, edges.ids, width))
    if not np.array_equal(due, got):
        src, dst = reading.graph.edges(kind)
        missing = [f": {src[edge]}>{dst[edge]} is missing" for edge in np.setdiff1d(due, got)[:1] % width]
        yield Violation("induced", f"{edges.label}it has {len(got):,} edges, not {len(due):,}{''.join(missing)}")


def _check_both_ways(reading: Reading, kind: EdgeType, edges: Edges) -> Iterator[Violation]:
    sources, destinations = reading.nodes[kind[0]].ids, reading.nodes[kind[2]].ids
    codes, back = (
        np.sort(edges.row * len(destinations) + edges.col),
        reading.spec.reverse_of(reading.graph.schema, kind),
    )
    problems = {"is there twice": codes[1:][codes[1:] == codes[:-1]]}
    if back is not None:
        mirrors = reading.edges[back].col * len(destinations) + reading.edges[back].row
        problems["has no mirror image"] = codes[~np.isin(codes, mirrors)]
    for problem, wrong in problems.items():
        if len(wrong):
            row, col = divmod(wrong[0], len(destinations))
            yield Violation("bidirectional", f"{edges.label}edge {sources[row]}>{destinations[col]} {problem}")


def _check_near(reading: Reading) -> Iterator[Violation]:
    """Every node is within the hops of a seed, and there are no more than the fanouts can give."""
    spec, fanouts = reading.spec, reading.spec.fanouts_by_type(reading.graph.schema)
    near = {name: np.arange(len(own.ids)) < len(reading.seed_nodes[name]) for name, own in reading.nodes.items()}
    most = frontier = {name: float(len(ids)) for name, ids in reading.seed_nodes.items()}
    for hop in range(spec.num_hops):
        before, added = {name: own.copy() for name, own in near.items()}, dict.fromkeys(near, 0.0)
        for kind, edges in reading.edges.items():
            fanout = fanouts[kind][hop]
            near[kind[0]][edges.row[before[kind[2]][edges.col]]] = True
            added[kind[0]] += min(1e30, frontier[kind[2]] * (fanout if fanout >= 0 else reading.graph.num_edges))
        most = {name: count + added[name] for name, count in most.items()}
        frontier = most if spec.frontier == "all" else added
    for name, own in reading.nodes.items():
        if not near[name].all():
            yield Violation("stray-node", f"{own.label}node {own.ids[near[name].argmin()]} is too far from any seed")
        elif len(own.ids) > most[name]:
            yield Violation(
                "fanout", f"{own.label}it has {len(own.ids):,} nodes, and the fanouts give {most[name]:,.0f}"
            )


def _check_enough(reading: Reading) -> Iterator[Violation]:
    """The seeds have as many neighbours as their draws must give. Hops that take all make later nodes as sure."""
    spec, fanouts = reading.spec, reading.spec.fanouts_by_type(reading.graph.schema)
    frontier = reached = {name: np.arange(len(ids)) for name, ids in reading.seed_nodes.items()}
    for hop in range(spec.num_hops):
        found = {name: [own] for name, own in reached.items()}
        for kind, edges in reading.edges.items():
            fanout, own = fanouts[kind][hop], reading.nodes[kind[2]]
            cols, ids = reading.eligible[kind].listed(frontier[kind[2]][: None if fanout else 0])
            width = max(1, reading.graph.schema.num_nodes[kind[0]])
            pairs = np.unique(pair_codes(cols, reading.graph.edges(kind)[0][ids], width))
            present = pairs[np.isin(pairs, pair_codes(edges.col, reading.nodes[kind[0]].ids[edges.row], width))]
            degrees, distinct, got = (
                np.bincount(each.astype(np.int64), minlength=len(own.ids))
                for each in (cols, pairs // width, present // width)
            )
            drawn = degrees if fanout < 0 else np.minimum(degrees, 1 if spec.replace else fanout)
            due = np.maximum(drawn - (degrees - distinct), degrees > 0)  # parallel edges lead to one neighbour
            if (wrong := got < due).any():
                at = int(wrong.argmax())
                has = f"{got[at]} of its neighbours, and must have at least {due[at]}"
                yield Violation("fanout", f"{edges.label}node {own.ids[at]} has {has}")
                return
            found[kind[0]].append(_places(reading, kind, cols, ids))
        if any(hops[hop] > 0 for hops in fanouts.values()):
            return
        earlier, reached = reached, {name: np.unique(np.concatenate(own)) for name, own in found.items()}
        frontier = (
            reached
            if spec.frontier == "all"
            else {name: np.setdiff1d(reached[name], earlier[name]) for name in reached}
        )
