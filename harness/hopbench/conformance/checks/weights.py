"""Weights: an edge is drawn in proportion to its weight, and never if its weight is 0."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations, product

import numpy as np

from hopbench.conformance.case import Case, stars
from hopbench.conformance.context import CheckContext
from hopbench.conformance.oracle_cases import medium_cases, mixed_random_cases, validate_batches, validate_epochs
from hopbench.conformance.row_samples import sample_stars
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EDGE

_WEIGHTED = {"weighted": True}
# These are small, because some backends take tens of microseconds per weighted node.
_SEEDS = 1_000
_BATCHES = 20


def _weighted_stars(num_seeds: int, weights: Sequence[float], fanout: int, with_replacement: bool = False) -> Case:
    case = stars(num_seeds, len(weights), fanout, with_replacement)
    summary = ""  # a single star is small enough to be listed in full, and shrunk
    if num_seeds > 1:
        weights_text = ", ".join(map(str, weights)) if len(weights) < 10 else f"{weights[0]} to {weights[-1]}"
        summary = f"{case.summary}; weights {weights_text}"
    return replace(case, values={"weight": {EDGE: np.tile(weights, num_seeds)}}, options=_WEIGHTED, summary=summary)


def _random_weighted_cases(min_weight: int, with_replacement: bool = False) -> list[Case]:
    cases = mixed_random_cases(3, options=_WEIGHTED, replace=with_replacement)
    return [case.with_random("weight", min_weight, 4) for case in cases]


def weighted(context: CheckContext) -> None:
    """Weighted batches have real edges, as many as the fanout, with and without replacement."""
    cases = [
        _weighted_stars(1, [1, 2, 3], fanout=2),
        *_random_weighted_cases(min_weight=1),
        *_random_weighted_cases(min_weight=1, with_replacement=True),
    ]
    validate_batches(context, cases)
    validate_epochs(context, medium_cases(_random_weighted_cases(min_weight=1)), batch_size=4)


def zero_weights(context: CheckContext) -> None:
    """An edge of weight 0 is never drawn, even if that leaves fewer edges than the fanout."""
    weights = [0, 1, 0, 3]
    cases = [
        _weighted_stars(1, weights, fanout=3),
        _weighted_stars(1, weights, fanout=1),
        _weighted_stars(1, weights, fanout=3, with_replacement=True),
        _weighted_stars(1, weights, fanout=-1),
        *_random_weighted_cases(min_weight=0),
        *_random_weighted_cases(min_weight=0, with_replacement=True),
    ]
    validate_batches(context, cases)


def draws(context: CheckContext, with_replacement: bool = False) -> None:
    """Each draw is proportional to the weights. Without replacement, those are the weights of the remaining edges."""

    def sample(weights: Sequence[float], fanout: int) -> Array:
        case = _weighted_stars(_SEEDS, weights, fanout, with_replacement)
        return sample_stars(context, case, _BATCHES, len(weights))

    for weights, fanout in (([1, 3], 1), ([1, 2, 3, 4], 2), ([1, 1, 2, 50, 900], 3)):
        samples = np.sort(sample(weights, fanout)).reshape(-1, fanout)
        counts = Counter(map(tuple, samples.tolist()))
        for subset, probability in _subset_probabilities(weights, fanout, with_replacement).items():
            event = f"neighbors {', '.join(str(position + 1) for position in subset)}"
            context.expect(event, counts[subset], _SEEDS * _BATCHES, probability, "samples")

    rising_weights = np.arange(1, 301)
    positions = sample(rising_weights.tolist(), fanout=5 if with_replacement else 1)
    probabilities = rising_weights.reshape(10, 30).sum(axis=1) / rising_weights.sum()
    for decile, count in enumerate(np.bincount(positions.ravel() // 30, minlength=10)):
        context.expect(f"decile {decile + 1} of the neighbors", count, positions.size, probabilities[decile])


def _subset_probabilities(
    weights: Sequence[float], fanout: int, with_replacement: bool
) -> dict[tuple[int, ...], float]:
    """Return the probability of each sample, keyed by its sorted positions."""
    positions = range(len(weights))
    sequences = product(positions, repeat=fanout) if with_replacement else permutations(positions, fanout)
    probabilities: dict[tuple[int, ...], float] = defaultdict(float)
    for sequence in sequences:
        probability = 1.0
        remaining_weight = sum(weights)
        for position in sequence:
            probability *= weights[position] / remaining_weight
            if not with_replacement:
                remaining_weight -= weights[position]
        probabilities[tuple(sorted(sequence))] += probability
    return probabilities
