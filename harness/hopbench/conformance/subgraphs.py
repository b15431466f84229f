"""Subgraphs: disjoint, tree, induced and bidirectional batches, whole graphs, and what is gathered with them."""

from dataclasses import replace

import numpy as np

from hopbench.conformance.case import Case, edge_rows, plain, random_case
from hopbench.conformance.judging import both_kinds, judge_batches, judge_epochs
from hopbench.conformance.subject import Subject
from hopbench.graphs.schema import NODE
from hopbench.sampling.spec import WHOLE

_DIAMOND = "1>0 2>0 3>1 3>2 0>3"
_FEATURES = ("float32", (3,))


def _shaped(subject: Subject, cases: list[Case]) -> None:
    judge_batches(subject, cases)
    judge_epochs(subject, [replace(case, features=_FEATURES) for case in cases[-1:]], 4)


def disjoint(subject: Subject) -> None:
    """Each seed has a subgraph of its own, even if it is repeated."""
    options = {"disjoint": True}
    _shaped(subject, [plain(_DIAMOND, [0, 1, 0], [-1, -1], options=options), *both_kinds(4, options=options)])


def trees(subject: Subject) -> None:
    """Each edge has a source of its own."""
    options = {"subgraph": "tree"}
    _shaped(subject, [plain(_DIAMOND, [0, 1], [-1, -1], options=options), *both_kinds(4, options=options)])


def induced(subject: Subject) -> None:
    """A batch has every edge between its nodes."""
    options = {"subgraph": "induced"}
    cases = [*both_kinds(2, options=options, fanouts=[-1, -1]), *both_kinds(4, simple=False, options=options)]
    _shaped(subject, [plain(f"{_DIAMOND} 1>2", [0], [2], options=options), *cases])


def bidirectional(subject: Subject) -> None:
    """Each sampled pair is there once in each direction, in the reverse type if there is one."""
    options = {"subgraph": "bidirectional"}
    edges = {("user", "buys", "item"): edge_rows("0>0 1>0 1>1"), ("item", "rev_buys", "user"): edge_rows("0>1 1>0")}
    shop = Case(edges, {"item": 2, "user": 2}, {"item": [0]}, [2, 1], options=options)
    cases = [
        case for fanouts in ([-1, -1], [3, 2]) for case in both_kinds(3, simple=False, options=options, fanouts=fanouts)
    ]
    _shaped(subject, [plain(_DIAMOND, [0], [2, 1], options=options), shop, *(case for case in cases if not case.typed)])


def layer_wise(subject: Subject) -> None:
    """All neighbours of every node come in batches of any size. One of 10**13 is a single batch."""
    cases = [random_case(1, 40, 200, typed, fanouts=[-1], features=_FEATURES) for typed in (False, True)]
    cases = [
        replace(case, seeds={"a" if case.typed else NODE: range(40)}, summary="40 nodes, all as seeds")
        for case in cases
    ]
    for batch_size in (16, 10**13):
        judge_epochs(subject, cases, batch_size)


def attributes(subject: Subject) -> None:
    """The loader gathers the named attributes of nodes and of edges, in half precision too."""
    judge_epochs(subject, [random_case(5, 12, 30, typed, features=_FEATURES, named=True) for typed in (False, True)], 2)


def small_graphs(subject: Subject) -> None:
    """Small graphs come whole and apart, with their attributes, even if one is repeated or has no edges."""
    cases = []
    for typed in (False, True):
        members = [
            random_case(number, 2 + number % 5, 3 * (number % 4), typed, features=_FEATURES, named=True)
            for number in range(9)
        ]
        seeds, summary = (
            {NODE: np.array([3, 0, 8, 3, 4, 7, 1])},
            f"nine small {'typed ' * typed}graphs; seeds 3 0 8 3 4 7 1",
        )
        cases.append(replace(members[0], members=members, seeds=seeds, options={"subgraph": WHOLE}, summary=summary))
    judge_epochs(subject, cases, 4)
