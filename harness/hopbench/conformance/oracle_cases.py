"""Runs cases on a backend, validates the batches with the oracle, and shrinks the first case that fails."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from hopbench.conformance.case import Case, random_case
from hopbench.conformance.context import CheckContext, CheckFailedError, NotApplicableError
from hopbench.conformance.shrink import shrink
from hopbench.oracle.epoch import check_epoch
from hopbench.oracle.violation import Violation
from hopsampler.sampling.algorithms import WALK

# One sampler draws several batches of each case, since state left by one batch may corrupt the next.
_BATCHES_PER_CASE = 4


def _first_violation(context: CheckContext, case: Case, num_batches: int = _BATCHES_PER_CASE) -> Violation | None:
    for batch in context.batches(case, num_batches):
        if violations := context.violations(case, batch, context.backend.ordered):
            # An edge that is not in the graph is the easiest violation to understand, so it is preferred.
            return next((violation for violation in violations if violation.rule == "real-edge"), violations[0])
    return None


def _fails_with(failure_name: str, context: CheckContext, case: Case) -> bool:
    """Whether the case violates the rule, or raises the exception class, that has this name."""
    try:
        violation = _first_violation(context, case)
    except Exception as error:
        return type(error).__name__ == failure_name
    return violation is not None and violation.rule == failure_name


def validate_batches(
    context: CheckContext, cases: Iterable[Case], batches_per_case: int = _BATCHES_PER_CASE, each_frontier: bool = True
) -> None:
    """Validate the backend's sampler on each case that it supports, under each of its frontier rules or its first."""
    frontiers = context.backend.frontiers[: None if each_frontier and context.algorithm != WALK else 1]
    for case, frontier in product(context.runnable(cases), frontiers):
        _validate_case(context, replace(case, frontier=frontier) if len(frontiers) > 1 else case, batches_per_case)


def _validate_case(context: CheckContext, case: Case, num_batches: int) -> None:
    """If the case fails, raise the failure of the smallest case that fails in the same way."""
    try:
        violation = _first_violation(context, case, num_batches)
        if violation is None:
            return
        failure: Exception = CheckFailedError.from_violation(violation)
        failure_name = violation.rule
    except NotApplicableError:
        raise
    except Exception as error:
        failure = error
        failure_name = type(error).__name__
    if case.summary:
        raise failure
    original_input = context.input
    smallest = shrink(case, partial(_fails_with, failure_name, context))
    if violation := _first_violation(context, smallest):
        raise CheckFailedError.from_violation(violation)
    # The failure is intermittent, so the original one is reported.
    context.announce(original_input)
    raise failure


def validate_epochs(
    context: CheckContext, cases: Iterable[Case], batch_size: int, workers: int = 0, in_order: bool = False
) -> None:
    """Validate two epochs of the backend's loader on each case that it supports."""
    for case in context.runnable(cases):
        spec = context.spec(case)
        seeds = case.seeds_argument
        for batches in context.epochs(case, batch_size, workers, count=2):
            violations = check_epoch(
                case.graph,
                spec,
                seeds,
                batches,
                batch_size,
                shuffle=not in_order,
                ordered=context.backend.ordered,
                seed_time=case.seed_time_argument,
                waive=context.backend.waives,
            )
            if violations:
                raise CheckFailedError.from_violation(violations[0])


def _small_sizes(count: int) -> list[tuple[int, int]]:
    """Return `count` growing pairs of (nodes, edges)."""
    return [(3 + number, 4 + 5 * number) for number in range(count)]


def random_cases(num_small: int, **settings: Any) -> Iterator[Case]:
    """Yield `num_small` small cases and then a large one. `settings` go to `random_case`."""
    for number, (num_nodes, num_edges) in enumerate([*_small_sizes(num_small), (1_500, 8_000)]):
        yield random_case(number, num_nodes, num_edges, **settings)


def mixed_random_cases(num_small: int, **settings: Any) -> list[Case]:
    """Return `num_small` small homogeneous cases and a medium one, and then the same for heterogeneous graphs.

    There is no large case, because some frameworks are slow with the options that these cases are used for.
    """
    sizes = [*_small_sizes(num_small), (60, 400)]
    return [
        random_case(number, num_nodes, num_edges, heterogeneous, **settings)
        for heterogeneous in (False, True)
        for number, (num_nodes, num_edges) in enumerate(sizes)
    ]


def medium_cases(mixed: list[Case]) -> list[Case]:
    """Pick the medium homogeneous and the medium heterogeneous case from a result of `mixed_random_cases`."""
    return [mixed[len(mixed) // 2 - 1], mixed[-1]]
