"""Putting cases through the oracle, and shrinking the first that fails."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from hopbench.checks.batch import check_batch
from hopbench.checks.epoch import check_epoch
from hopbench.checks.violation import Violation
from hopbench.conformance.case import Case, random_case
from hopbench.conformance.shrink import shrink
from hopbench.conformance.subject import NotApplicableError, Subject, UnmetError

# Each case is drawn this many times from one sampler, since state left by one batch may spoil the next.
_DRAWS = 4


def _first_violation(subject: Subject, case: Case) -> Violation | None:
    spec, ordered = subject.spec(case), subject.backend.ordered
    for batch in subject.batches(case, _DRAWS):
        if found := check_batch(case.graph, spec, case.given_seeds, batch, ordered, case.given_times):
            return min(found, key=lambda each: each.rule != "real-edge")  # the plainest to read
    return None


def _ends_in(outcome: str, subject: Subject, case: Case) -> bool:
    """Whether a case breaks the rule, or raises the error, of this name."""
    try:
        return (violation := _first_violation(subject, case)) is not None and violation.rule == outcome
    except Exception as error:
        return type(error).__name__ == outcome


def judge_batches(subject: Subject, cases: Iterable[Case]) -> None:
    """Each case that the backend can run, from its bare sampler under each of its frontier rules."""
    frontiers = subject.backend.frontiers
    for case, frontier in product(subject.runnable(cases), frontiers):
        case = replace(case, frontier=frontier if len(frontiers) > 1 else None)
        try:
            violation = _first_violation(subject, case)
            if violation is None:
                continue
            problem: Exception = UnmetError.of(violation)
            outcome = violation.rule
        except NotApplicableError:
            raise
        except Exception as error:
            problem, outcome = error, type(error).__name__
        first_input = subject.input
        smallest = case if case.summary else shrink(case, partial(_ends_in, outcome, subject))
        if violation := _first_violation(subject, smallest):
            raise UnmetError.of(violation)
        subject.announce(first_input)  # the fault comes and goes
        raise problem


def judge_epochs(
    subject: Subject, cases: Iterable[Case], batch_size: int, workers: int = 0, in_order: bool = False
) -> None:
    """Two epochs of each case that the backend can run, from its loader."""
    for case in subject.runnable(cases):
        given, ordered = (case.graph, subject.spec(case), case.given_seeds), subject.backend.ordered
        for batches in subject.epochs(case, batch_size, workers, count=2):
            if found := check_epoch(*given, batches, batch_size, not in_order, False, ordered, case.given_times):
                raise UnmetError.of(found[0])


def randoms(count: int, **settings: Any) -> Iterator[Case]:
    """Small cases, and then a large one."""
    for number in range(count):
        yield random_case(number, 3 + number, 4 + 5 * number, **settings)
    yield random_case(count, 1_500, 8_000, **settings)


def both_kinds(count: int, **settings: Any) -> list[Case]:
    """Homogeneous cases, and then typed ones. They are smaller than `randoms` ends with, as some peers are slow."""
    sizes = [*((3 + number, 4 + 5 * number) for number in range(count)), (60, 400)]
    return [
        random_case(number, *size, typed=typed, **settings)
        for typed in (False, True)
        for number, size in enumerate(sizes)
    ]
