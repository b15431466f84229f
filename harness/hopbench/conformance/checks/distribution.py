"""Distribution: all neighbors, and all subsets of neighbors, are equally likely.

A row is the list of one node's in-edges. Rows are tested from small to large, so that the first failure is on the
smallest input.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement

import numpy as np

from hopbench.conformance.context import CheckContext
from hopbench.conformance.row_samples import DEGREE, sample_rows, sample_two_edge_types, sample_two_hops
from hopsampler.graph.arrays import Array

# Pairs of (in-degree, fanout). Samplers switch algorithms depending on the fanout and on its ratio to the in-degree.
_NEIGHBOR_SIZES = ((2, 1), (4, 2), (10, 3), (10, 9), (100, 5), (100, 70), (300, 25))
_SUBSET_SIZES = ((4, 2), (5, 3), (7, 3))
_MULTISET_SIZES = ((2, 2), (3, 2), (2, 5), (5, 3))
# These lie on both sides of 2**15 and 2**16, where generators with few bits go wrong.
_HUB_DEGREES = (1_000, 40_000, 100_000)
_HUB_FANOUT = 25
_HUB_SAMPLES = 8_000


def expect_uniform(context: CheckContext, positions: Array, degree: int, replace: bool) -> None:
    """Test how often each neighbor was drawn. The last axis of `positions` holds one sample."""
    counts = np.bincount(positions.ravel(), minlength=degree)
    fanout = positions.shape[-1]
    trials = positions.size if replace else positions.size // fanout
    probability = 1 / degree if replace else fanout / degree
    unit = "draws" if replace else "samples"
    largest_deviation_first = np.argsort(-abs(counts - counts.mean()), kind="stable")
    for position in largest_deviation_first:
        context.expect(f"neighbor {position + 1} of {degree}", counts[position], trials, probability, unit)


def neighbors(context: CheckContext, replace: bool = False) -> None:
    """Each neighbor of a row of 2 to 300 edges is drawn equally often."""
    # A single row comes first. A backend may order each row differently, which would average a bias out over many.
    single_row = sample_rows(context, degree=3, fanout=1, replace=replace, num_samples=600, max_seeds=1)
    expect_uniform(context, single_row, 3, replace)
    for degree, fanout in _NEIGHBOR_SIZES:
        expect_uniform(context, sample_rows(context, degree, fanout, replace), degree, replace)


def subsets(context: CheckContext, replace: bool = False) -> None:
    """Each subset of a small row is drawn as often as it should be."""
    for degree, fanout in _MULTISET_SIZES if replace else _SUBSET_SIZES:
        samples = np.sort(sample_rows(context, degree, fanout, replace).reshape(-1, fanout))
        counts = Counter(map(tuple, samples.tolist()))
        for subset, probability in _subset_probabilities(degree, fanout, replace):
            event = f"neighbors {', '.join(str(position + 1) for position in subset)} of {degree}"
            context.expect(event, counts[subset], len(samples), probability, "samples")


def _subset_probabilities(degree: int, fanout: int, replace: bool) -> Iterator[tuple[tuple[int, ...], float]]:
    if replace:
        for multiset in combinations_with_replacement(range(degree), fanout):
            orderings = math.factorial(fanout) // math.prod(map(math.factorial, Counter(multiset).values()))
            yield multiset, orderings / degree**fanout
    else:
        for subset in combinations(range(degree), fanout):
            yield subset, 1 / math.comb(degree, fanout)


def hubs(context: CheckContext, replace: bool = False) -> None:
    """Rows of 1,000 to 100,000 edges are covered evenly, both by all samples together and by each sample."""
    for degree in _HUB_DEGREES:
        samples = sample_rows(context, degree, _HUB_FANOUT, replace, _HUB_SAMPLES).reshape(-1, _HUB_FANOUT)
        _expect_even_coverage(context, samples, degree, replace)
        from_first_half = (samples < degree // 2).sum(axis=1)
        for num_draws, count in enumerate(np.bincount(from_first_half, minlength=_HUB_FANOUT + 1)):
            probability = _first_half_probability(num_draws, degree, replace)
            event = f"exactly {num_draws} draws from the first half"
            context.expect(event, count, len(samples), probability, "samples")


def _expect_even_coverage(context: CheckContext, samples: Array, degree: int, replace: bool) -> None:
    draws = samples.ravel()
    context.expect("the first half of the neighbors", (draws < degree // 2).sum(), len(draws), 1 / 2)
    for tenth, count in enumerate(np.bincount(10 * draws // degree, minlength=10), 1):
        context.expect(f"decile {tenth} of the neighbors", count, len(draws), 1 / 10)
    for remainder, count in enumerate(np.bincount(draws % 8, minlength=8)):
        context.expect(f"neighbors at positions equal to {remainder} modulo 8", count, len(draws), 1 / 8)
    miss_probability = (1 - 1 / degree) ** len(draws) if replace else (1 - _HUB_FANOUT / degree) ** len(samples)
    context.expect("no draw at all", degree - len(np.unique(draws)), degree, miss_probability, "neighbors")


def _first_half_probability(num_draws: int, degree: int, replace: bool) -> float:
    """The probability that a hub's sample has exactly `num_draws` from the first half: binomial or hypergeometric."""
    if replace:
        return float(math.comb(_HUB_FANOUT, num_draws) / 2**_HUB_FANOUT)
    ways = math.comb(degree // 2, num_draws) * math.comb(degree // 2, _HUB_FANOUT - num_draws)
    return ways / math.comb(degree, _HUB_FANOUT)


def later_hops(context: CheckContext) -> None:
    """Draws at the second hop are uniform."""
    _, *second_hop = sample_two_hops(context).values()
    for positions in second_hop:
        expect_uniform(context, positions[..., None], DEGREE, replace=False)


def heterogeneous(context: CheckContext) -> None:
    """Draws on a heterogeneous graph are uniform within each edge type."""
    for positions in sample_two_edge_types(context):
        expect_uniform(context, positions[..., None], DEGREE, replace=False)


def threaded(context: CheckContext) -> None:
    """Draws on two threads are uniform."""
    for degree, fanout in ((3, 1), (10, 3), (100, 5)):
        expect_uniform(context, sample_rows(context, degree, fanout), degree, replace=False)
