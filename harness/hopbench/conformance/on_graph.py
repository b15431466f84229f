"""The checks of `hopbench check --graph`: those whose input can be a user's graph, under their usual names."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hopbench.conformance.case import Case
from hopbench.conformance.checks.joint import expect_jointly_uniform
from hopbench.conformance.context import CheckContext, NotApplicableError
from hopbench.conformance.oracle_cases import validate_batches, validate_epochs
from hopbench.conformance.suite import Check
from hopbench.oracle.audits import audit_of
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType
from hopsampler.graph.times import is_timed
from hopsampler.sampling.algorithms import WALK
from hopsampler.sampling.seeds import read_seeds
from hopsampler.sampling.spec import NEIGHBOR, Negatives, Spec

_NUM_SEEDS = 256
_WALK_LENGTH = 20
_ENOUGH_DRAWS, _MAX_BATCHES = 400_000, 60


@dataclass(frozen=True, eq=False)
class _GraphCase(Case):
    """A case on a graph that exists already. Its `edges` are empty, and it is never shrunk."""

    given_graph: Any = None
    gathers: bool = False

    @cached_property
    def graph(self) -> Graph:
        graph: Graph = self.given_graph
        return graph

    @property
    def heterogeneous(self) -> bool:
        return self.graph.typed

    def spec(self, default_frontier: str, algorithm: str = NEIGHBOR, **fixed_options: Any) -> Spec:
        return replace(super().spec(default_frontier, algorithm, **fixed_options), features=self.gathers)


class UserGraph:
    """Makes cases whose seeds are the graph's extremes: hubs, nodes with few in-edges, the last ids, and others."""

    def __init__(self, graph: Graph, name: str, fanouts: Sequence[int], flags: Sequence[str] = ()) -> None:
        self.graph, self.name, self.fanouts = graph, name, list(fanouts)
        self.flags = flags  # those that name it in a command

    @cached_property
    def main_type(self) -> EdgeType:
        return max(self.graph.edge_types, key=self.graph.schema.num_edges.__getitem__)

    @cached_property
    def degrees(self) -> Array:
        return self.graph.in_degrees(self.main_type)

    @cached_property
    def seeds(self) -> Array:
        by_degree = np.argsort(self.degrees, kind="stable")
        others = np.random.RandomState(0).permutation(len(by_degree))[:_NUM_SEEDS]
        chosen = np.concatenate([by_degree[:-9:-1], by_degree[:8], np.arange(len(by_degree))[-8:], others])
        return np.array(list(dict.fromkeys(chosen.tolist()))[:_NUM_SEEDS])

    def case(self, seeds: Any = None, fanouts: Any = None, **settings: Any) -> Case:
        seeds = self.seeds if seeds is None else seeds
        are_links = np.ndim(seeds) == 2
        key = self.main_type if are_links else self.main_type[2]
        summary = f"{self.name}; {len(seeds)} {'seed links' if are_links else 'seeds'}"
        settings = {"given_graph": self.graph, "summary": summary, **settings}
        return _GraphCase({}, self.graph.schema.num_nodes, {key: seeds}, fanouts or self.fanouts, **settings)

    def link_case(self, **options: Any) -> Case:
        src, dst = self.graph.edges(self.main_type)
        chosen = np.random.RandomState(0).permutation(len(src))[: _NUM_SEEDS // 4]
        return self.case(np.stack([src[chosen], dst[chosen]], axis=1), options=options)

    def walk_case(self, **options: Any) -> Case:
        if self.graph.typed:
            raise NotApplicableError("walks on a heterogeneous graph need a metapath")
        return self.case(options={"length": _WALK_LENGTH, **options})

    def timed_case(self, **options: Any) -> Case:
        graph = self.graph
        by_type = (*map(graph.times, graph.edge_types), *map(graph.node_times, graph.node_types))
        times = np.concatenate([of_type for of_type in by_type if of_type is not None])
        seed_times = np.random.RandomState(0).choice(times, len(self.seeds))
        return self.case(options=options, seed_times={self.main_type[2]: seed_times})


def _batches_are_valid(make_case: Callable[[UserGraph], Case], context: CheckContext, graph: UserGraph) -> None:
    validate_batches(context, [make_case(graph)], batches_per_case=2)


def _draws_are_unbiased(make_case: Callable[[UserGraph], Case], context: CheckContext, graph: UserGraph) -> None:
    case = make_case(graph)
    spec, seeds, times = context.spec(case), case.seeds_argument, case.seed_time_argument
    audit = audit_of(case.graph, spec, read_seeds(case.graph, spec, seeds, times))
    num_draws = 0
    for number, batch in enumerate(context.batches(case, _MAX_BATCHES)):
        context.expect_none(context.violations(case, batch))
        audit.add(batch, f"batch {number}")
        if context.algorithm == WALK:
            num_draws += len(case.seeds_argument) * _WALK_LENGTH
        else:
            num_draws += sum(len(edges.ids) for edges in context.read(case, batch)[1].values())
        if num_draws > _ENOUGH_DRAWS:
            break
    context.expect_none(audit.violations())


def _largest_hub(context: CheckContext, graph: UserGraph) -> None:
    context.require_independent_rows()
    hub, fanout = int(graph.degrees.argmax()), 10
    if (degree := int(graph.degrees[hub])) <= 2 * fanout:
        raise NotApplicableError(f"no node of the graph has more than {2 * fanout} in-edges")
    case = graph.case([hub], [fanout], summary=f"{graph.name}; the node with the most in-edges, {hub} with {degree:,}")
    row = np.flatnonzero(graph.graph.edges(graph.main_type)[1] == hub)
    samples = []
    for batch in context.batches(case, 1_000):
        edge_ids = context.read(case, batch)[1][graph.main_type].ids
        if len(edge_ids) != fanout or not np.isin(edge_ids, row).all():
            context.expect_none(context.violations(case, batch))
        samples.append(np.searchsorted(row, edge_ids))
    expect_jointly_uniform(context, np.stack(samples), degree, replace=False)


def _features(context: CheckContext, graph: UserGraph) -> None:
    stored = graph.graph if "attributes" in context.backend.abilities else graph.graph.without_named_attributes()
    validate_epochs(context, [graph.case(gathers=True, given_graph=stored)], batch_size=100)


def _epoch(context: CheckContext, graph: UserGraph) -> None:
    for workers in (0, 2) if context.start_methods else (0,):
        validate_epochs(context, [graph.case()], batch_size=100, workers=workers)


def _worker_streams(start_method: str, context: CheckContext, graph: UserGraph) -> None:
    seeds = graph.seeds[:32]
    case = graph.case(np.tile(seeds, 4), summary=f"{graph.name}; the same {len(seeds)} seeds in each batch")
    audit = audit_of(case.graph, context.spec(case))
    for epoch, batches in enumerate(context.epochs(case, len(seeds), 2, start_method, count=2)):
        for number, batch in enumerate(batches):
            audit.add(batch, f"batch {number} of epoch {epoch}", tally=False)
    context.expect_none(audit.violations())


def _valid(make_case: Callable[[UserGraph], Case]) -> Callable[[CheckContext, UserGraph], None]:
    return partial(_batches_are_valid, make_case)


def _unbiased(make_case: Callable[[UserGraph], Case]) -> Callable[[CheckContext, UserGraph], None]:
    return partial(_draws_are_unbiased, make_case)


GRAPH_CHECKS: dict[str, Callable[[CheckContext, UserGraph], None]] = {
    "ordinary": _valid(UserGraph.case),
    "replacement": _valid(lambda graph: graph.case(replace=True)),
    "all-neighbours": _valid(lambda graph: graph.case(fanouts=[-1])),
    "repeated-seeds": _valid(lambda graph: graph.case(np.tile(graph.seeds[:16], 2))),
    "features": _features,
    "epoch": _epoch,
    "threaded": _valid(UserGraph.case),
    "neighbours": _unbiased(UserGraph.case),
    "neighbours-replace": _unbiased(lambda graph: graph.case(replace=True)),
    "hubs": _largest_hub,
    "workers-fork": partial(_worker_streams, "fork"),
    "workers-thread": partial(_worker_streams, "thread"),
    "weighted": _valid(lambda graph: graph.case(options={"weighted": True})),
    "weighted-draws": _unbiased(lambda graph: graph.case(options={"weighted": True})),
    "time-bound": _valid(lambda graph: graph.timed_case(temporal="uniform")),
    "most-recent": _valid(lambda graph: graph.timed_case(temporal="last")),
    "timed-draws": _unbiased(lambda graph: graph.timed_case(temporal="uniform")),
    "link-pairs": _valid(UserGraph.link_case),
    "negatives": _valid(lambda graph: graph.link_case(negatives=Negatives(2))),
    "excluded-fanout": _valid(lambda graph: graph.link_case(exclude="self")),
    "disjoint": _valid(lambda graph: graph.case(graph.seeds[:32], options={"disjoint": True})),
    "induced": _valid(lambda graph: graph.case(graph.seeds[:32], options={"subgraph": "induced"})),
    "labor-batches": _valid(UserGraph.case),
    "labor-inclusion": _unbiased(UserGraph.case),
    "walk-steps": _valid(UserGraph.walk_case),
    "walk-draws": _unbiased(UserGraph.walk_case),
    "node2vec-draws": _unbiased(lambda graph: graph.walk_case(p=0.5, q=2)),
}


def applicable(checks: Sequence[Check], graph: Graph, named: Collection[str]) -> list[Check]:
    """Those of `checks` that can run on this graph. It is an error if one that was `named` cannot."""
    if not graph.num_edges:
        raise InputError("the graph has no edges, so there is nothing to sample: name another")
    reasons = {
        "weights": None if any(graph.weights(name) is not None for name in graph.edge_types) else "needs --weight",
        "time": None if any(is_timed(graph, name) for name in graph.edge_types) else "needs --time",
    }
    own_input = "has its own input"
    why_not = {check: reasons.get(check.group) if check.name in GRAPH_CHECKS else own_input for check in checks}
    chosen = [check for check, reason in why_not.items() if not reason]
    for name in named:
        if all(name not in (check.name, check.group) for check in chosen):
            reason = next(reason for check, reason in why_not.items() if name in (check.name, check.group))
            raise InputError(f"the check {name} {reason}, so it cannot run on this graph: leave it out")
    return chosen
