"""Drawing many samples from rows of a known size, as the places in the row that were picked."""

from collections.abc import Iterator

import numpy as np

from hopbench.checks.violation import RULES
from hopbench.conformance.case import Case, fans, plain, stars
from hopbench.conformance.subject import Subject, UnmetError
from hopbench.graphs.arrays import Array
from hopbench.graphs.schema import EDGE, NODE, EdgeType

ROWS = 100_000
_MOST_DRAWS = 300_000
_MOST_SEEDS = 2_500
_MOST_EDGES = 2_000_000
_FEWEST_BATCHES = 10
# The in-degree in the cases with several hops or edge types.
DEGREE = 8


def hop_edges(subject: Subject, case: Case, batches: int) -> Iterator[dict[tuple[EdgeType, int], tuple[Array, Array]]]:
    """Each batch's (sources, destinations) as the graph's ids, by edge type and hop, sorted by destination."""
    for batch in subject.batches(case, batches):
        (nodes, edges), found = subject.read(case, batch), {}
        for kind, own in edges.items():
            for hop in range(len(own.per_hop)):
                sources = nodes[kind[0]].ids[own.row[own.of_hop(hop)]]
                destinations = nodes[kind[2]].ids[own.col[own.of_hop(hop)]]
                order = np.argsort(destinations, kind="stable")
                found[kind, hop] = (sources[order], destinations[order])
        yield found


def places(picked: Array, rows: Array, count: int, fanout: int, degree: int) -> Array:
    """`picked` as one row a node, if `rows` gives each of `count` nodes its fanout and all picks are real."""
    if not np.array_equal(rows, np.repeat(np.arange(count), fanout)):
        raise UnmetError(RULES["fanout"], f"{len(rows):,} edges, which are not {fanout} for each of {count:,} nodes")
    if picked.min() < 0 or picked.max() >= degree:
        raise UnmetError(RULES["real-edge"], "an edge from a node that is no neighbour")
    return picked.reshape(count, fanout)


def star_places(
    subject: Subject, degree: int, fanout: int, replace: bool = False, rows: int = ROWS, seeds: int = _MOST_SEEDS
) -> Array:
    """About `rows` samples of a row of `degree` edges, by batch, seed and draw."""
    rows = min(rows, _MOST_DRAWS // fanout)
    count = min(seeds, _MOST_EDGES // degree, rows // _FEWEST_BATCHES)
    return case_places(subject, stars(count, degree, fanout, replace), -(-rows // count), degree)


def case_places(subject: Subject, case: Case, batches: int, degree: int) -> Array:
    """The samples of a case that `stars` made, by batch, seed and draw."""
    count, (fanout,) = len(case.seeds[NODE]), case.fanouts
    drawn = (edges[EDGE, 0] for edges in hop_edges(subject, case, batches))
    return np.stack([places(sources - count, centres, count, fanout, degree) for sources, centres in drawn])


def tree_places(subject: Subject) -> dict[str, Array]:
    """The one pick of each seed, of the node that it picked, and of the seed again if hop 2 expands it.

    Each is by batch and seed.
    """
    count, middles = _MOST_SEEDS, np.arange(_MOST_SEEDS * DEGREE)
    first_leaf = count + len(middles)
    edges = np.concatenate(
        [np.stack([count + middles, middles // DEGREE], axis=1), fans(count + middles, first_leaf, DEGREE)]
    )
    case = plain(edges, np.arange(count), [1, 1], summary=f"{count:,} trees with {DEGREE} in-edges a node")
    found: dict[str, list[Array]] = {}
    for batch in hop_edges(subject, case, ROWS // count):
        (sources, seeds), (later, expanded) = batch[EDGE, 0], batch[EDGE, 1]
        again = expanded < count
        picks = {
            "the seed's pick": ((sources - count) % DEGREE, seeds),
            "its neighbour's pick": (later[~again] - first_leaf, (expanded[~again] - count) // DEGREE),
        }
        if subject.spec(case).frontier == "all":
            picks["the seed's pick at hop 2"] = ((later[again] - count) % DEGREE, expanded[again])
        for name, (picked, rows) in picks.items():
            found.setdefault(name, []).append(places(picked, rows, count, 1, DEGREE).ravel())
    return {name: np.stack(parts) for name, parts in found.items()}


def typed_places(subject: Subject) -> list[Array]:
    """For each of two edge types, the one pick by batch and seed."""
    count, kinds = _MOST_SEEDS, [(source, "to", "seed") for source in "ab"]
    summary = f"a node with {DEGREE} in-edges from each of two node types, {count:,} such seeds a batch"
    edges = dict.fromkeys(kinds, fans(np.arange(count), 0, DEGREE))
    case = Case(edges, {"a": DEGREE, "b": DEGREE, "seed": count}, {"seed": np.arange(count)}, [1], summary=summary)
    batches = list(hop_edges(subject, case, ROWS // count))
    return [np.stack([places(*batch[kind, 0], count, 1, DEGREE).ravel() for batch in batches]) for kind in kinds]
