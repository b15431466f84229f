"""Weights: an edge is drawn in proportion to its weight, and never if that is 0."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from hopbench.conformance.case import Case, stars
from hopbench.conformance.draws import case_places
from hopbench.conformance.judging import both_kinds, judge_batches, judge_epochs
from hopbench.conformance.subject import Subject
from hopbench.graphs.schema import EDGE

_WEIGHTED = {"weighted": True}
# Few, since some backends take tens of microseconds over each weighted row.
_SEEDS, _BATCHES = 1_000, 20


def _stars(count: int, weights: Sequence[float], fanout: int, mode: bool = False) -> Case:
    case = stars(count, len(weights), fanout, mode)
    shown = ", ".join(map(str, weights)) if len(weights) < 10 else f"{weights[0]} to {weights[-1]}"
    values = {"weight": {EDGE: np.tile(weights, count)}}
    return replace(case, values=values, options=_WEIGHTED, summary=f"{case.summary}; weights {shown}" * (count > 1))


def _randoms(lightest: int, **settings: object) -> list[Case]:
    return [case.with_random("weight", lightest, 4) for case in both_kinds(3, options=_WEIGHTED, **settings)]


def weighted(subject: Subject) -> None:
    """Weighted batches have real edges, as many as the fanout, with and without replacement."""
    judge_batches(subject, [_stars(1, [1, 2, 3], 2), *_randoms(1), *_randoms(1, replace=True)])
    judge_epochs(subject, _randoms(1)[3::4], 4)


def zero_weights(subject: Subject) -> None:
    """An edge of weight 0 is never drawn, even if the row is then shorter than the fanout."""
    cases = [_stars(1, [0, 1, 0, 3], fanout, mode) for fanout, mode in ((3, False), (1, False), (3, True), (-1, False))]
    judge_batches(subject, [*cases, *_randoms(0), *_randoms(0, replace=True)])


def draws(subject: Subject, mode: bool = False) -> None:
    """Without replacement, each draw is in proportion to the weights of the edges that are left."""
    for weights, fanout in (([1, 3], 1), ([1, 2, 3, 4], 2), ([1, 1, 2, 50, 900], 3)):
        drawn = np.sort(case_places(subject, _stars(_SEEDS, weights, fanout, mode), _BATCHES, len(weights)))
        counts = Counter(map(tuple, drawn.reshape(-1, fanout).tolist()))
        for subset, share in _shares(weights, fanout, mode).items():
            what = f"neighbours {', '.join(str(place + 1) for place in subset)}"
            subject.expect(what, counts[subset], _SEEDS * _BATCHES, share, "samples")
    rising = np.arange(1, 301)
    drawn = case_places(subject, _stars(_SEEDS, rising.tolist(), 5 if mode else 1, mode), _BATCHES, len(rising))
    for tenth, count in enumerate(np.bincount(drawn.ravel() // 30, minlength=10)):
        subject.expect(
            f"tenth {tenth + 1} of the row", count, drawn.size, rising[30 * tenth :][:30].sum() / rising.sum()
        )


def _shares(weights: Sequence[float], fanout: int, mode: bool) -> dict[tuple[int, ...], float]:
    """The chance of each sample, in ascending order."""
    shares: dict[tuple[int, ...], float] = {}
    for order in np.ndindex(*[len(weights)] * fanout) if mode else permutations(range(len(weights)), fanout):
        taken = [weights[place] for place in order]
        chance = math.prod(own / (sum(weights) - (0 if mode else sum(taken[:at]))) for at, own in enumerate(taken))
        shares[tuple(sorted(order))] = shares.get(tuple(sorted(order)), 0) + chance
    return shares
