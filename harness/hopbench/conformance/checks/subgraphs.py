"""Subgraphs: disjoint, tree, induced and bidirectional batches, batches of whole graphs, and their attributes."""

from dataclasses import replace

import numpy as np

from hopbench.conformance.case import Case, homogeneous, parse_edges, random_case
from hopbench.conformance.context import CheckContext
from hopbench.conformance.oracle_cases import mixed_random_cases, validate_batches, validate_epochs
from hopsampler.graph.schema import NODE
from hopsampler.sampling.spec import WHOLE

_DIAMOND = "1>0 2>0 3>1 3>2 0>3"
_FEATURES = ("float32", (3,))


def _validate_sampler_and_loader(context: CheckContext, cases: list[Case]) -> None:
    """Validate the sampler on all cases, and the loader on the last one, with features."""
    validate_batches(context, cases)
    validate_epochs(context, [replace(cases[-1], features=_FEATURES)], batch_size=4)


def disjoint(context: CheckContext) -> None:
    """Each seed has a separate subgraph, even if it is repeated."""
    options = {"disjoint": True}
    diamond = homogeneous(_DIAMOND, [0, 1, 0], [-1, -1], options=options)
    _validate_sampler_and_loader(context, [diamond, *mixed_random_cases(4, options=options)])


def trees(context: CheckContext) -> None:
    """Each edge has a separate copy of its source node."""
    options = {"subgraph": "tree"}
    diamond = homogeneous(_DIAMOND, [0, 1], [-1, -1], options=options)
    _validate_sampler_and_loader(context, [diamond, *mixed_random_cases(4, options=options)])


def induced(context: CheckContext) -> None:
    """A batch has every edge between its nodes."""
    options = {"subgraph": "induced"}
    cases = [
        homogeneous(f"{_DIAMOND} 1>2", [0], [2], options=options),
        *mixed_random_cases(2, options=options, fanouts=[-1, -1]),
        *mixed_random_cases(4, simple=False, options=options),
    ]
    _validate_sampler_and_loader(context, cases)


def bidirectional(context: CheckContext) -> None:
    """Each sampled pair appears once in each direction, in the reverse edge type if there is one."""
    options = {"subgraph": "bidirectional"}
    shop = Case(
        edges={
            ("user", "buys", "item"): parse_edges("0>0 1>0 1>1"),
            ("item", "rev_buys", "user"): parse_edges("0>1 1>0"),
        },
        num_nodes={"item": 2, "user": 2},
        seeds={"item": [0]},
        fanouts=[2, 1],
        options=options,
    )
    cases = [homogeneous(_DIAMOND, [0], [2, 1], options=options), shop]
    for fanouts in ([-1, -1], [3, 2]):
        mixed = mixed_random_cases(3, simple=False, options=options, fanouts=fanouts)
        cases += [case for case in mixed if not case.heterogeneous]
    _validate_sampler_and_loader(context, cases)


def layer_wise(context: CheckContext) -> None:
    """All neighbors of all nodes can be loaded at any batch size. A size of 10**13 gives a single batch."""
    cases = []
    for heterogeneous, seed_type in ((False, NODE), (True, "a")):
        case = random_case(1, 40, 200, heterogeneous, fanouts=[-1], features=_FEATURES)
        cases.append(replace(case, seeds={seed_type: range(40)}, summary="40 nodes, all as seeds"))
    for batch_size in (16, 10**13):
        validate_epochs(context, cases, batch_size)


def attributes(context: CheckContext) -> None:
    """The loader gathers the named attributes of nodes and edges, also in half precision."""
    cases = [
        random_case(5, 12, 30, heterogeneous, features=_FEATURES, named_attributes=True)
        for heterogeneous in (False, True)
    ]
    validate_epochs(context, cases, batch_size=2)


def small_graphs(context: CheckContext) -> None:
    """Small graphs are batched whole and unconnected, with their attributes, even if one repeats or has no edges."""
    cases = []
    for heterogeneous in (False, True):
        members = [
            random_case(
                number,
                num_nodes=2 + number % 5,
                num_edges=3 * (number % 4),
                heterogeneous=heterogeneous,
                features=_FEATURES,
                named_attributes=True,
            )
            for number in range(9)
        ]
        noun = "heterogeneous graphs" if heterogeneous else "graphs"
        collection = replace(
            members[0],
            members=members,
            seeds={NODE: np.array([3, 0, 8, 3, 4, 7, 1])},
            options={"subgraph": WHOLE},
            summary=f"nine small {noun}; seeds 3 0 8 3 4 7 1",
        )
        cases.append(collection)
    validate_epochs(context, cases, batch_size=4)
