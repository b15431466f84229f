"""Time: no hop draws an edge from the future, and the choice among the other edges is uniform."""

from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.conformance.case import Case, homogeneous, stars
from hopbench.conformance.checks.distribution import expect_uniform
from hopbench.conformance.context import CheckContext
from hopbench.conformance.oracle_cases import mixed_random_cases, validate_batches, validate_epochs
from hopbench.conformance.row_samples import sample_stars
from hopsampler.graph.schema import EDGE, NODE

# Random times take few distinct values, so that ties are common.
_NUM_TIMES = 10
# Backends differ in whether they keep ties and whether they merge nodes. Each runs the variants that it supports.
_VARIANTS: list[dict[str, Any]] = [
    {"strict_time": False, "subgraph": "directional"},
    {"strict_time": False, "subgraph": "tree"},
    {"strict_time": True, "subgraph": "directional"},
    {"strict_time": True, "subgraph": "tree"},
]


def _with_times(case: Case, edge_times: Any, seed_times: Any, **options: Any) -> Case:
    return replace(
        case,
        options={"temporal": "uniform", **options},
        values={"time": {EDGE: np.array(edge_times)}},
        seed_times={NODE: np.array(seed_times)},
    )


def _random_timed_cases(time_field: str = "time", with_replacement: bool = False, **options: Any) -> list[Case]:
    """For each variant, and for both kinds of graph, return two small cases and a medium one."""
    return [
        case.with_random(time_field, 0, _NUM_TIMES).with_random("seed_time", 0, _NUM_TIMES)
        for variant in _VARIANTS
        for case in mixed_random_cases(
            2, replace=with_replacement, options={"temporal": "uniform", **variant, **options}
        )
    ]


def _medium_timed_cases(with_replacement: bool = False) -> list[Case]:
    return _random_timed_cases(with_replacement=with_replacement)[2::3]


def bound(context: CheckContext) -> None:
    """Edges at the seed's time are kept, unless `strict_time` is set. The seed's time applies at every hop."""
    one_hop = homogeneous("1>0 2>0 3>0", [0], [-1])
    two_hops = homogeneous("1>0 2>1 3>1 4>1", [0], [-1, -1])
    cases = [
        *(_with_times(one_hop, edge_times=[4, 5, 6], seed_times=[5], **variant) for variant in _VARIANTS),
        *(_with_times(two_hops, edge_times=[1, 4, 5, 6], seed_times=[5], **variant) for variant in _VARIANTS),
        *_random_timed_cases(),
        *_medium_timed_cases(with_replacement=True),
    ]
    validate_batches(context, cases)
    validate_epochs(context, _medium_timed_cases(), batch_size=4)


def window(context: CheckContext) -> None:
    """Edges from before the window are left out."""
    star = _with_times(homogeneous("1>0 2>0 3>0", [0], [-1]), edge_times=[2, 3, 4], seed_times=[5], window=2)
    validate_batches(context, [star, *_random_timed_cases(window=3)[::2]])


def most_recent(context: CheckContext) -> None:
    """Each node gets its latest edges that are not from the future."""
    star = homogeneous("1>0 2>0 3>0 4>0", [0], [2])
    star = _with_times(star, edge_times=[3, 9, 1, 4], seed_times=[5], temporal="last")
    validate_batches(context, [star, *_random_timed_cases(temporal="last")])


def node_times(context: CheckContext) -> None:
    """If nodes have times, no edge comes from a node that is later than the seed."""
    validate_batches(context, _random_timed_cases("node_time"))


def draws(context: CheckContext) -> None:
    """The edges that are not from the future are drawn equally often."""
    num_seeds = 1_000
    cases = []
    for num_past, fanout in ((3, 1), (10, 3), (100, 5)):
        case = stars(num_seeds, 2 * num_past, fanout)
        case = replace(case, summary=f"{case.summary}; every other edge is from the future")
        # The edges at odd positions are in the future, and the others are not sorted by time.
        row_times = [(position * 7 % 11) + 100 * (position % 2) for position in range(2 * num_past)]
        for variant in (_VARIANTS[0], _VARIANTS[-1]):
            cases.append(_with_times(case, np.tile(row_times, num_seeds), [50] * num_seeds, **variant))
    for case in context.runnable(cases):
        degree = len(case.edges[EDGE]) // num_seeds
        positions = sample_stars(context, case, num_batches=30, degree=degree)
        context.expect("an edge from the future", (positions % 2).sum(), positions.size, probability=0)
        expect_uniform(context, positions // 2, degree // 2, replace=False)
