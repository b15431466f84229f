"""Links: seed pairs with their labels, negatives by their rule, and no leak of the link that is being predicted."""

from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from hopbench.checks.form import MalformedError
from hopbench.checks.reading import Reading
from hopbench.conformance.case import Case, edge_rows, plain
from hopbench.conformance.judging import both_kinds, judge_batches, judge_epochs
from hopbench.conformance.subject import Subject, UnmetError
from hopbench.graphs.schema import EDGE
from hopbench.sampling.seeds import read_seeds
from hopbench.sampling.spec import Negatives

_BUYS, _BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")
_MODES = ("triplet", "binary")


def _linked(edges: str, links: str, fanouts: list[int], **options: Any) -> Case:
    return replace(plain(edges, [], fanouts, options=options), seeds={EDGE: edge_rows(links)})


def _ring(size: int, **options: Any) -> Case:
    """Every edge is a seed link."""
    edges = " ".join(f"{node}>{(node + 1) % size}" for node in range(size))
    return replace(_linked(edges, edges, [1], **options), summary=f"a ring of {size}, with every edge as a seed link")


def _randoms(labelled: bool = False, fanouts: Any = None, **options: Any) -> list[Case]:
    """Their seeds are edges, since some backends take no other links. Typed ones join one type or two."""
    cases = []
    for number, case in enumerate(both_kinds(3, simple=False, **({"fanouts": fanouts} if fanouts else {}))):
        kind = list(case.edges)[number % 2 * case.typed]
        rules = options | ({"reverse_types": {("a", "r", "b"): ("b", "s", "a")}} if case.typed else {})
        links = np.unique(case.edges[kind][: 1 + len(case.edges[kind]) // 8], axis=0)[::-1]
        cases.append(replace(case, seeds={kind: links}, labelled=labelled, options=rules))
    return cases


def pairs(subject: Subject) -> None:
    """A batch has its seed links and their labels, and its seed nodes are their ends."""
    judge_batches(subject, [_linked("1>0 2>1", "1>0", [2]), *_randoms(), *_randoms(labelled=True)])
    judge_epochs(subject, _randoms(labelled=True)[3::4], 8)


def negatives(subject: Subject) -> None:
    """There are as many negatives as were asked for, and triplets keep their source."""
    rules = [Negatives(amount, mode) for mode in _MODES for amount in (1, 5)] + [Negatives(0.5, "binary")]
    judge_batches(
        subject, [case for rule in rules for case in (_ring(200, negatives=rule), *_randoms(negatives=rule)[2::2])]
    )
    judge_epochs(subject, [case for rule in rules[1::2] for case in _randoms(negatives=rule)[3::4]], 8)


def strict_negatives(subject: Subject) -> None:
    """Strict negatives are no edges, and all that were asked for come, even if only one pair is free."""
    crowded = " ".join(f"{u}>{v}" for u, v in permutations(range(4), 2) if (u, v) != (0, 3))
    cases = []
    for mode in _MODES:
        cases += [_ring(200, negatives=Negatives(5, mode, True)), *_randoms(negatives=Negatives(2, mode, True))[3::4]]
        cases.append(_linked(crowded, "0>1", [1], negatives=Negatives(1, mode, True)))
    judge_batches(subject, cases)


def negative_draws(subject: Subject) -> None:
    """The drawn ends of negatives are uniform over the nodes."""
    size, amount, batches = 8, 250, 25
    for case in subject.runnable(_ring(size, negatives=Negatives(amount, mode)) for mode in _MODES):
        spec, drawn = subject.spec(case), []
        for batch in subject.batches(case, batches):
            try:
                drawn.append(
                    np.array(Reading.of(case.graph, spec, read_seeds(case.graph, spec, case.given_seeds), batch).pairs)
                )
            except MalformedError as error:
                raise UnmetError.of(error.violation) from None
        src, dst = np.hstack([own[:, size:] for own in drawn])
        for code, count in enumerate(np.bincount(src * size + dst, minlength=size**2)):
            subject.expect(
                f"the pair {code // size}>{code % size}", count, size * amount * batches, 1 / size**2, "negatives"
            )


def seed_links(subject: Subject) -> None:
    """An excluded link and its reverse are absent at every hop, and nothing else is."""
    triangle = "0>1 1>0 1>2 2>1 2>0 0>2"
    shop = Case(
        {_BUYS: edge_rows("0>0 0>1"), _BOUGHT: edge_rows("0>0 1>0")},
        {"item": 2, "user": 1},
        {_BUYS: edge_rows("0>0")},
        [-1, -1],
        options={"exclude": "reverse"},
    )
    cases = [_linked(triangle, "0>1", [-1, -1], exclude=which) for which in ("reverse", "self")]
    judge_batches(subject, [*cases, shop, *_randoms(fanouts=[-1, -1], exclude="reverse")])
    judge_epochs(subject, _randoms(fanouts=[-1], exclude="reverse")[3::4], 8)


def excluded_fanout(subject: Subject) -> None:
    """An excluded link is removed before drawing, so the fanout is still filled."""
    star = _linked("1>0 2>0 3>0", "1>0", [2], exclude="self")
    judge_batches(subject, [star, star, *_randoms(exclude="reverse")])
