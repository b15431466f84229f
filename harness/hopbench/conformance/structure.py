"""Structure: batches of ordinary and awkward inputs, put through the oracle."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from hopbench.checks.batch import check_batch
from hopbench.checks.epoch import check_epoch
from hopbench.checks.violation import Violation
from hopbench.conformance.case import Case, edge_rows, plain, random_case
from hopbench.conformance.shrink import shrink
from hopbench.conformance.subject import NotApplicableError, Subject, UnmetError

# Each case is drawn this many times from one sampler, since state left by one batch may spoil the next.
_DRAWS = 4
_STAR = "1>0 2>0 3>0"


def _first_violation(subject: Subject, case: Case) -> Violation | None:
    spec, ordered = subject.spec(case), subject.backend.ordered
    for batch in subject.batches(case, _DRAWS):
        if found := check_batch(case.graph, spec, case.given_seeds, batch, ordered):
            return min(found, key=lambda each: each.rule != "real-edge")  # the plainest to read
    return None


def _ends_in(outcome: str, subject: Subject, case: Case) -> bool:
    """Whether a case breaks the rule, or raises the error, of this name."""
    try:
        return (violation := _first_violation(subject, case)) is not None and violation.rule == outcome
    except Exception as error:
        return type(error).__name__ == outcome


def _judge(subject: Subject, cases: Iterable[Case]) -> None:
    frontiers = subject.backend.frontiers
    for case, frontier in product(cases, frontiers):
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
        smallest = shrink(case, partial(_ends_in, outcome, subject))
        if violation := _first_violation(subject, smallest):
            raise UnmetError.of(violation)
        subject.announce(first_input)  # the fault comes and goes
        raise problem


def _randoms(count: int, **settings: Any) -> Iterator[Case]:
    """Small cases, and then a large one."""
    for number in range(count):
        yield random_case(number, 3 + number, 4 + 5 * number, **settings)
    yield random_case(count, 1_500, 8_000, **settings)


def ordinary(subject: Subject) -> None:
    """Random graphs, one to three hops. A row of ten gives nine different edges."""
    ten = " ".join(f"{leaf}>0" for leaf in range(1, 11))
    _judge(subject, [plain(_STAR, [0], [2]), plain(ten, [0], [9]), *_randoms(16)])


def replacement(subject: Subject) -> None:
    """With replacement, a row gives exactly the fanout, even if it is shorter."""
    _judge(subject, [plain("1>0", [0], [3], replace=True), *_randoms(8, replace=True)])


def all_neighbours(subject: Subject) -> None:
    """Fanout -1 takes each in-edge once, with or without replacement."""
    _judge(subject, [plain(_STAR, [0], [-1], replace=True), *_randoms(6, fanouts=[-1, -1])])


def zero_fanout(subject: Subject) -> None:
    """Fanout 0 takes nothing, at the first hop or a later one."""
    _judge(subject, [plain("1>0 2>1", [0], fanouts) for fanouts in ([0], [1, 0], [0, 1])])


def parallel_edges(subject: Subject) -> None:
    """Parallel edges and self-loops are kept, each with its own id, in input that is not sorted."""
    _judge(subject, [plain("2>0 3>1 1>0 2>0", [0], [-1]), plain("0>0 0>0", [0], [2, 2]), *_randoms(8, simple=False)])


def empty_rows(subject: Subject) -> None:
    """A seed with no in-edges is a batch of that seed alone."""
    seeds = ([2], [2, 1, 0])
    _judge(subject, [plain("0>1", own, [2, 2], 3, replace=mode) for own, mode in product(seeds, (True, False))])


def no_seeds(subject: Subject) -> None:
    """No seeds give an empty batch, with a count for every hop."""
    _judge(subject, [plain(_STAR, [], [2, 2])])


def no_edges(subject: Subject) -> None:
    """A graph with no edges gives the seeds."""
    _judge(subject, [plain("", [1, 0], [2, 2], 3)])


def repeated_seeds(subject: Subject) -> None:
    """Each copy of a seed is listed and sampled."""
    _judge(subject, [plain(_STAR, [0, 0, 1], [-1]), plain("1>0 2>1 0>2", [1, 0, 1], [1, 1])])


def typed(subject: Subject) -> None:
    """Typed graphs, with one fanout for all edge types and with one for each."""
    _judge(subject, [*_randoms(10, typed=True), *_randoms(2, typed=True, replace=True)])


def empty_types(subject: Subject) -> None:
    """An edge type with no edges, and a node type that the batch does not reach."""
    edges = {("a", "r", "a"): edge_rows("1>0"), ("b", "r", "a"): edge_rows(""), ("c", "r", "c"): edge_rows("0>0")}
    _judge(subject, [Case(edges, {"a": 2, "b": 1, "c": 1}, {"a": [0]}, [2, 2])])


def sink_types(subject: Subject) -> None:
    """Seeds of a type that no edge type starts from, as in a graph with no reverse edges."""
    _judge(subject, [Case({("user", "buys", "item"): edge_rows("0>0")}, {"item": 1, "user": 1}, {"item": [0]}, [1, 1])])


def source_types(subject: Subject) -> None:
    """A node type that no edge type leads to, whose nodes must last from hop to hop. On one thread and on two."""
    buys, resembles = ("user", "buys", "item"), ("item", "resembles", "item")
    edges = {buys: edge_rows("0>0"), resembles: edge_rows("0>0")}
    for subject.threads in (1, 2):
        _judge(subject, [Case(edges, {"item": 1, "user": 1}, {"item": [0]}, {buys: [1, 0], resembles: [1, 1]})])


def mixed_seeds(subject: Subject) -> None:
    """Seeds of two types in one batch."""
    _judge(subject, [replace(random_case(3, 6, 12, typed=True), seeds={"a": [1, 0], "b": [0]})])


def _judge_epochs(subject: Subject, case: Case, batch_size: int, workers: int, in_order: bool = False) -> None:
    spec, seeds, ordered = subject.spec(case), case.given_seeds, subject.backend.ordered
    for batches in subject.epochs(case, batch_size, workers, count=2):
        if found := check_epoch(case.graph, spec, seeds, batches, batch_size, not in_order, ordered=ordered):
            raise UnmetError.of(found[0])


def features(subject: Subject) -> None:
    """The loader's features are the nodes' own, in several types and shapes."""
    for form, is_typed in product([("float32", (3,)), ("float16", (1,)), ("int64", ())], (False, True)):
        if subject.backend.typed or not is_typed:
            _judge_epochs(subject, random_case(5, 12, 30, is_typed, features=form), 2, 0)


def epoch(subject: Subject) -> None:
    """Each seed comes once an epoch, with a short last batch, and batches stay valid while they are held."""
    ring = " ".join(f"{(node + 1) % 7}>{node}" for node in range(7))
    for workers in (0, 2)[: 1 + bool(subject.backend.start_methods)]:
        _judge_epochs(subject, plain(ring, [4, 2, 6, 0, 1], [1], features=("float32", (2,))), 2, workers)


def seed_order(subject: Subject) -> None:
    """With no shuffle, seeds come in the given order at any worker count."""
    case = plain("1>0", range(64), [1], 64, summary="seeds 0 to 63")
    for workers in (0, 4):
        _judge_epochs(subject, case, 4, workers, in_order=True)


def threaded(subject: Subject) -> None:
    """Random graphs on two threads, where a backend may use another kernel."""
    _judge(
        subject, [*_randoms(6), *_randoms(2, replace=True), *(_randoms(2, typed=True) if subject.backend.typed else ())]
    )
