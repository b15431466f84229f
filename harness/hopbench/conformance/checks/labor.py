"""LABOR: each edge is kept with probability fanout / degree, by one random value that its source has for the hop."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from hopbench.conformance.case import Case, homogeneous, random_case, star_edges
from hopbench.conformance.checks.joint import expect_jointly_uniform
from hopbench.conformance.context import CheckContext, CheckFailedError
from hopbench.conformance.oracle_cases import random_cases, validate_batches
from hopbench.oracle.significance import percent
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.sampling.algorithms import LABOR_EXACT
from hopsampler.sampling.batch import Batch

_NUM_EDGES = 100_000
# Pairs of (in-degree, fanout).
_SIZES = ((4, 3), (8, 1), (40, 10), (300, 15), (5_000, 25))


def batches(context: CheckContext) -> None:
    """Random graphs: homogeneous, heterogeneous, with parallel edges, with fanouts of -1 and 0, and with seed links."""
    linked = random_case(2, num_nodes=30, num_edges=200, fanouts=[3, 2])
    cases = [
        *random_cases(8),
        *random_cases(4, simple=False),
        *random_cases(4, heterogeneous=True),
        *(random_case(1, num_nodes=20, num_edges=100, fanouts=fanouts) for fanouts in ([-1, 2], [2, 0])),
        replace(linked, seeds={EDGE: linked.edges[EDGE][:8]}),
    ]
    validate_batches(context, cases)


def sharing(context: CheckContext) -> None:
    """Seeds with the same neighbors keep the same ones, in any order of edges. With fewer, they keep those and more."""
    random = np.random.RandomState(0)
    seeds = np.arange(64)
    alike = random.permutation(star_edges(seeds, len(seeds), 200))
    nested = np.concatenate([star_edges(seeds[[seed]], len(seeds), 20 + 5 * seed) for seed in seeds.tolist()])
    cases = [
        homogeneous("2>0 3>0 4>0 4>1 3>1 2>1", [0, 1], [1]),
        homogeneous(alike, seeds, [10], summary="64 seeds with the same 200 neighbors"),
        homogeneous(nested, seeds, [10], summary="64 seeds, each with the neighbors of the one before and 5 more"),
    ]
    validate_batches(context, cases, batches_per_case=20, each_frontier=False)


def _separate_stars(degree: int, fanouts: list[int]) -> Case:
    """Seeds that have no neighbor in common, so that their draws are independent. An edge's id tells its place."""
    num_seeds = _NUM_EDGES // degree
    edge_ids = np.arange(num_seeds * degree)
    summary = f"{num_seeds:,} seeds, each with {degree:,} neighbors of its own"
    edges = np.stack([num_seeds + edge_ids, edge_ids // degree], axis=1)
    return homogeneous(edges, np.arange(num_seeds), fanouts, summary=summary)


def _kept(context: CheckContext, case: Case, sampled: Iterable[Batch], hop: int = 0) -> Array:
    """For each batch, whether each edge of the graph was kept at this hop."""
    masks = []
    for batch in sampled:
        edges = context.read(case, batch)[1][EDGE]
        masks.append(np.bincount(edges.ids[edges.hop_slice(hop)], minlength=len(case.edges[EDGE])) > 0)
    return np.stack(masks)


def _kept_by_row(context: CheckContext, degree: int, fanout: int, num_batches: int) -> Array:
    case = _separate_stars(degree, [fanout])
    return _kept(context, case, context.batches(case, num_batches)).reshape(-1, degree)


def inclusion(context: CheckContext) -> None:
    """Every edge, wherever it is in its row, is kept with probability fanout / degree."""
    context.require_rules("distribution")
    for degree, fanout in _SIZES:
        kept = _kept_by_row(context, degree, fanout, 10 if degree < 100 else 40)
        context.expect("an edge kept", kept.sum(), kept.size, fanout / degree, "cases")
        for quarter, part in enumerate(np.split(kept, 4, axis=1), 1):
            context.expect(
                f"an edge of the row's quarter {quarter} kept", part.sum(), part.size, fanout / degree, "cases"
            )
        counts = kept.sum(axis=0)
        if (place := context.most_surprising(counts, len(kept), fanout / degree)) is not None:
            expected = f"neighbor {place + 1} of {degree:,} in {percent(fanout / degree)} of samples"
            raise CheckFailedError(expected, percent(counts[place] / len(kept)))


def joint(context: CheckContext) -> None:
    """Different neighbors have independent values, also if their ids are close or a power of two apart."""
    context.require_rules("distribution")
    for degree, fanout in ((8, 3), (40, 10), (256, 25)):
        kept = _kept_by_row(context, degree, fanout, 5)
        if context.algorithm == LABOR_EXACT:
            if (kept.sum(axis=1) != fanout).any():
                raise CheckFailedError(f"{fanout} edges for each seed", "another number")
            expect_jointly_uniform(context, kept.nonzero()[1].reshape(-1, fanout), degree, replace=False)
            continue
        for gap in (1, 2, 4, degree // 2):
            first, second = kept.reshape(-1, 2, gap).swapaxes(0, 1)
            event = f"both of two neighbors kept whose ids are {gap} apart"
            context.expect(event, (first & second).sum(), first.size, (fanout / degree) ** 2, "cases")


def _expect_independent(context: CheckContext, first: Array, second: Array, whose: str) -> None:
    """What `first` kept is no likelier to be in `second` than any edge is."""
    if first.any():
        context.expect(f"an edge kept again {whose}", second[first].sum(), first.sum(), 1 / 4, "cases")


def streams(context: CheckContext) -> None:
    """The values are new in each batch and at each hop."""
    context.require_rules("stream")
    case = _separate_stars(8, [2])
    for first, second in combinations(_kept(context, case, context.batches(case, 4)), 2):
        _expect_independent(context, first, second, "by a later batch")

    # Node 0 reaches node 1 at the first hop, and both have the same other neighbors.
    degree = 20_000
    leaves = star_edges(np.arange(2), 2, degree)
    edges = np.concatenate([leaves[: degree - 1], [[1, 0]], leaves[degree:]])
    summary = f"a seed with {degree:,} neighbors, one of which has the others as its own"
    case = homogeneous(edges, [0], [degree // 4] * 2, summary=summary)
    sampled = list(context.batches(case, 40))
    first_hops, second_hops = (_kept(context, case, sampled, hop) for hop in (0, 1))
    reached = first_hops[:, degree - 1]
    _expect_independent(context, first_hops[reached, : degree - 1], second_hops[reached, degree:-1], "at the next hop")


def workers(context: CheckContext) -> None:
    """Workers and epochs draw different values."""
    context.require_rules("stream")
    seeds = np.arange(500)
    case = replace(_separate_stars(8, [2]), seeds={NODE: np.tile(seeds, 4)})
    case = replace(case, summary=f"the same {len(seeds)} seeds in each batch, each with 8 neighbors of its own")
    method = "fork" if "fork" in context.start_methods else None
    first_epoch, second_epoch = context.epochs(case, len(seeds), workers=2, start_method=method, count=2)
    for first, second in combinations(_kept(context, case, first_epoch + second_epoch), 2):
        _expect_independent(context, first, second, "by another batch of two epochs")
