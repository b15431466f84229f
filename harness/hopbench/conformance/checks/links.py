"""Links: seed links keep their labels, negatives follow the options, and the link being predicted does not leak."""

from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from hopbench.conformance.case import Case, homogeneous, parse_edges
from hopbench.conformance.context import CheckContext, CheckFailedError
from hopbench.conformance.oracle_cases import medium_cases, mixed_random_cases, validate_batches, validate_epochs
from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.parsed_batch import ParsedBatch
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EDGE
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.seeds import read_seeds
from hopsampler.sampling.spec import Negatives, Spec

_BUYS = ("user", "buys", "item")
_REV_BUYS = ("item", "rev_buys", "user")
_NEGATIVE_MODES = ("triplet", "binary")


def _link_case(edges: str, links: str, fanouts: list[int], **options: Any) -> Case:
    return replace(homogeneous(edges, [], fanouts, options=options), seeds={EDGE: parse_edges(links)})


def _ring(size: int, **options: Any) -> Case:
    edges = " ".join(f"{node}>{(node + 1) % size}" for node in range(size))
    summary = f"a ring of {size} nodes, with every edge as a seed link"
    return replace(_link_case(edges, edges, [1], **options), summary=summary)


def _random_link_cases(link_labels: bool = False, fanouts: Any = None, **options: Any) -> list[Case]:
    """The seed links are edges of the graph, since some backends accept no others.

    The heterogeneous cases alternate between links within one node type and links between two.
    """
    settings = {"fanouts": fanouts} if fanouts else {}
    cases = []
    for number, case in enumerate(mixed_random_cases(3, simple=False, **settings)):
        case_options = dict(options)
        link_type = EDGE
        if case.heterogeneous:
            case_options["reverse_types"] = {("a", "r", "b"): ("b", "s", "a")}
            link_type = ("a", "r", "b") if number % 2 else ("a", "r", "a")
        edges = case.edges[link_type]
        links = np.unique(edges[: 1 + len(edges) // 8], axis=0)[::-1]
        cases.append(replace(case, seeds={link_type: links}, link_labels=link_labels, options=case_options))
    return cases


def pairs(context: CheckContext) -> None:
    """A batch has its seed links and their labels, and its seed nodes are their endpoints."""
    chain = _link_case("1>0 2>1", "1>0", [2])
    validate_batches(context, [chain, *_random_link_cases(), *_random_link_cases(link_labels=True)])
    validate_epochs(context, medium_cases(_random_link_cases(link_labels=True)), batch_size=8)


def negatives(context: CheckContext) -> None:
    """There are as many negatives as were requested, and a triplet negative keeps its link's source."""
    settings = [Negatives(amount, mode) for mode in _NEGATIVE_MODES for amount in (1, 5)]
    settings.append(Negatives(0.5, "binary"))
    cases = []
    for setting in settings:
        cases += [_ring(200, negatives=setting), *_random_link_cases(negatives=setting)[2::2]]
    validate_batches(context, cases)

    loader_cases = []
    for mode in _NEGATIVE_MODES:
        loader_cases += medium_cases(_random_link_cases(negatives=Negatives(5, mode)))
    validate_epochs(context, loader_cases, batch_size=8)


def strict_negatives(context: CheckContext) -> None:
    """Strict negatives are not edges, and the requested number is returned even if only one pair is free."""
    almost_complete = " ".join(f"{src}>{dst}" for src, dst in permutations(range(4), 2) if (src, dst) != (0, 3))
    cases = []
    for mode in _NEGATIVE_MODES:
        cases.append(_ring(200, negatives=Negatives(5, mode, strict=True)))
        cases += medium_cases(_random_link_cases(negatives=Negatives(2, mode, strict=True)))
        cases.append(_link_case(almost_complete, "0>1", [1], negatives=Negatives(1, mode, strict=True)))
    validate_batches(context, cases)


def negative_draws(context: CheckContext) -> None:
    """The random endpoints of negatives are uniform over the nodes."""
    size = 8
    negatives_per_link = 250
    num_batches = 25
    num_negatives = size * negatives_per_link * num_batches
    rings = [_ring(size, negatives=Negatives(negatives_per_link, mode)) for mode in _NEGATIVE_MODES]
    for case in context.runnable(rings):
        spec = context.spec(case)
        src, dst = np.hstack([_read_pairs(case, spec, batch)[:, size:] for batch in context.batches(case, num_batches)])
        for code, count in enumerate(np.bincount(src * size + dst, minlength=size**2)):
            context.expect(f"the pair {code // size}>{code % size}", count, num_negatives, 1 / size**2, "negatives")


def _read_pairs(case: Case, spec: Spec, batch: Batch) -> Array:
    """Return the seed links and then the negatives, as a row of sources and a row of destinations."""
    seeds = read_seeds(case.graph, spec, case.seeds_argument)
    try:
        return np.array(ParsedBatch.parse(case.graph, spec, seeds, batch).pairs)
    except MalformedError as error:
        raise CheckFailedError.from_violation(error.violation) from None


def seed_links(context: CheckContext) -> None:
    """An excluded link and its reverse are absent at every hop, and no other edge is missing."""
    triangle = "0>1 1>0 1>2 2>1 2>0 0>2"
    triangles = [_link_case(triangle, "0>1", [-1, -1], exclude=exclude) for exclude in ("reverse", "self")]
    shop = Case(
        edges={_BUYS: parse_edges("0>0 0>1"), _REV_BUYS: parse_edges("0>0 1>0")},
        num_nodes={"item": 2, "user": 1},
        seeds={_BUYS: parse_edges("0>0")},
        fanouts=[-1, -1],
        options={"exclude": "reverse"},
    )
    validate_batches(context, [*triangles, shop, *_random_link_cases(fanouts=[-1, -1], exclude="reverse")])
    validate_epochs(context, medium_cases(_random_link_cases(fanouts=[-1], exclude="reverse")), batch_size=8)


def excluded_fanout(context: CheckContext) -> None:
    """An excluded link is removed before drawing, so the fanout is still filled."""
    # A backend that removes the link after drawing passes whenever it does not draw it, so the star is tried twice.
    star = _link_case("1>0 2>0 3>0", "1>0", [2], exclude="self")
    validate_batches(context, [star, star, *_random_link_cases(exclude="reverse")])
