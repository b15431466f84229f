"""Structure: batches of ordinary and awkward inputs, put through the oracle."""

from dataclasses import replace
from itertools import product

from hopbench.conformance.case import Case, edge_rows, plain, random_case
from hopbench.conformance.judging import judge_batches, judge_epochs, randoms
from hopbench.conformance.subject import Subject

_STAR = "1>0 2>0 3>0"


def ordinary(subject: Subject) -> None:
    """Random graphs, one to three hops. A row of ten gives nine different edges."""
    ten = " ".join(f"{leaf}>0" for leaf in range(1, 11))
    judge_batches(subject, [plain(_STAR, [0], [2]), plain(ten, [0], [9]), *randoms(16)])


def replacement(subject: Subject) -> None:
    """With replacement, a row gives exactly the fanout, even if it is shorter."""
    judge_batches(subject, [plain("1>0", [0], [3], replace=True), *randoms(8, replace=True)])


def all_neighbours(subject: Subject) -> None:
    """Fanout -1 takes each in-edge once, with or without replacement."""
    judge_batches(subject, [plain(_STAR, [0], [-1], replace=True), *randoms(6, fanouts=[-1, -1])])


def zero_fanout(subject: Subject) -> None:
    """Fanout 0 takes nothing, at the first hop or a later one."""
    judge_batches(subject, [plain("1>0 2>1", [0], fanouts) for fanouts in ([0], [1, 0], [0, 1])])


def parallel_edges(subject: Subject) -> None:
    """Parallel edges and self-loops are kept, each with its own id, in input that is not sorted."""
    judge_batches(
        subject, [plain("2>0 3>1 1>0 2>0", [0], [-1]), plain("0>0 0>0", [0], [2, 2]), *randoms(8, simple=False)]
    )


def empty_rows(subject: Subject) -> None:
    """A seed with no in-edges is a batch of that seed alone."""
    seeds = ([2], [2, 1, 0])
    judge_batches(subject, [plain("0>1", own, [2, 2], 3, replace=mode) for own, mode in product(seeds, (True, False))])


def no_seeds(subject: Subject) -> None:
    """No seeds give an empty batch, with a count for every hop."""
    judge_batches(subject, [plain(_STAR, [], [2, 2])])


def no_edges(subject: Subject) -> None:
    """A graph with no edges gives the seeds."""
    judge_batches(subject, [plain("", [1, 0], [2, 2], 3)])


def repeated_seeds(subject: Subject) -> None:
    """Each copy of a seed is listed and sampled."""
    judge_batches(subject, [plain(_STAR, [0, 0, 1], [-1]), plain("1>0 2>1 0>2", [1, 0, 1], [1, 1])])


def typed(subject: Subject) -> None:
    """Typed graphs, with one fanout for all edge types and with one for each."""
    judge_batches(subject, [*randoms(10, typed=True), *randoms(2, typed=True, replace=True)])


def empty_types(subject: Subject) -> None:
    """An edge type with no edges, and a node type that the batch does not reach."""
    edges = {("a", "r", "a"): edge_rows("1>0"), ("b", "r", "a"): edge_rows(""), ("c", "r", "c"): edge_rows("0>0")}
    judge_batches(subject, [Case(edges, {"a": 2, "b": 1, "c": 1}, {"a": [0]}, [2, 2])])


def sink_types(subject: Subject) -> None:
    """Seeds of a type that no edge type starts from, as in a graph with no reverse edges."""
    judge_batches(
        subject, [Case({("user", "buys", "item"): edge_rows("0>0")}, {"item": 1, "user": 1}, {"item": [0]}, [1, 1])]
    )


def source_types(subject: Subject) -> None:
    """A node type that no edge type leads to, whose nodes must last from hop to hop. On one thread and on two."""
    buys, resembles = ("user", "buys", "item"), ("item", "resembles", "item")
    edges = {buys: edge_rows("0>0"), resembles: edge_rows("0>0")}
    for subject.threads in (1, 2):
        judge_batches(subject, [Case(edges, {"item": 1, "user": 1}, {"item": [0]}, {buys: [1, 0], resembles: [1, 1]})])


def mixed_seeds(subject: Subject) -> None:
    """Seeds of two types in one batch."""
    judge_batches(subject, [replace(random_case(3, 6, 12, typed=True), seeds={"a": [1, 0], "b": [0]})])


def features(subject: Subject) -> None:
    """The loader's features are the nodes' own, in several types and shapes."""
    forms = [("float32", (3,)), ("float16", (1,)), ("int64", ())]
    judge_epochs(
        subject, [random_case(5, 12, 30, kind, features=form) for form, kind in product(forms, (False, True))], 2
    )


def epoch(subject: Subject) -> None:
    """Each seed comes once an epoch, with a short last batch, and batches stay valid while they are held."""
    ring = " ".join(f"{(node + 1) % 7}>{node}" for node in range(7))
    for workers in (0, 2)[: 1 + bool(subject.start_methods)]:
        judge_epochs(subject, [plain(ring, [4, 2, 6, 0, 1], [1], features=("float32", (2,)))], 2, workers)


def seed_order(subject: Subject) -> None:
    """With no shuffle, seeds come in the given order at any worker count."""
    case = plain("1>0", range(64), [1], 64, summary="seeds 0 to 63")
    for workers in (0, 4):
        judge_epochs(subject, [case], 4, workers, in_order=True)


def threaded(subject: Subject) -> None:
    """Random graphs on two threads, where a backend may use another kernel."""
    judge_batches(subject, [*randoms(6), *randoms(2, replace=True), *randoms(2, typed=True)])
