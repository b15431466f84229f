"""Time: no edge from the future at any hop, and an even choice among the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.conformance.case import Case, plain, stars
from hopbench.conformance.distribution import each_neighbour
from hopbench.conformance.draws import case_places
from hopbench.conformance.judging import both_kinds, judge_batches, judge_epochs
from hopbench.conformance.subject import Subject
from hopbench.graphs.schema import EDGE, NODE

# So few that ties are common.
_TIMES = 10
# Backends differ in whether they keep ties and merge nodes. Each is judged on the ways that it has.
_WAYS = [{"strict_time": strict, "subgraph": shape} for strict in (False, True) for shape in ("directional", "tree")]


def _timed(case: Case, times: Any, seed_time: Any, **options: Any) -> Case:
    values, seed_times = {"time": {EDGE: np.array(times)}}, {NODE: np.array(seed_time)}
    return replace(case, options={"temporal": "uniform", **options}, values=values, seed_times=seed_times)


def _randoms(field: str = "time", mode: bool = False, **options: Any) -> list[Case]:
    return [
        case.with_random(field, 0, _TIMES).with_random("seed_time", 0, _TIMES)
        for way in _WAYS
        for case in both_kinds(2, replace=mode, options={"temporal": "uniform", **way, **options})
    ]


def bound(subject: Subject) -> None:
    """Edges at the seed's time are kept, or dropped if it is strict. The seed's time holds at every hop."""
    star, chain = plain("1>0 2>0 3>0", [0], [-1]), plain("1>0 2>1 3>1 4>1", [0], [-1, -1])
    cases = [
        _timed(case, times, [5], **way) for case, times in ((star, [4, 5, 6]), (chain, [1, 4, 5, 6])) for way in _WAYS
    ]
    judge_batches(subject, [*cases, *_randoms(), *_randoms(mode=True)[2::3]])
    judge_epochs(subject, _randoms()[2::3], 4)


def window(subject: Subject) -> None:
    """Edges from before the window are left out."""
    judge_batches(
        subject, [_timed(plain("1>0 2>0 3>0", [0], [-1]), [2, 3, 4], [5], window=2), *_randoms(window=3)[::2]]
    )


def most_recent(subject: Subject) -> None:
    """Each node gets its latest edges that are not from the future."""
    star = _timed(plain("1>0 2>0 3>0 4>0", [0], [2]), [3, 9, 1, 4], [5], temporal="last")
    judge_batches(subject, [star, *_randoms(temporal="last")])


def node_times(subject: Subject) -> None:
    """Where nodes have times, no edge comes from a node of the future."""
    judge_batches(subject, _randoms("node_time"))


def draws(subject: Subject) -> None:
    """The edges that a seed may see are drawn equally often."""
    count, cases = 1_000, []
    for visible, fanout in ((3, 1), (10, 3), (100, 5)):
        case = stars(count, 2 * visible, fanout)
        # Those at odd places are in the future, and the others are not in order of time.
        times = np.tile([(place * 7 % 11) + 100 * (place % 2) for place in range(2 * visible)], count)
        case = replace(case, summary=f"{case.summary}; every other edge is from the future")
        cases += [_timed(case, times, [50] * count, **way) for way in _WAYS[::3]]
    for case in subject.runnable(cases):
        drawn = case_places(subject, case, 30, degree := len(case.edges[EDGE]) // count)
        subject.expect("an edge from the future", (drawn % 2).sum(), drawn.size, 0)
        each_neighbour(subject, drawn // 2, degree // 2, replace=False)
