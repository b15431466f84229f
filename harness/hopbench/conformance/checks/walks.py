"""Random walks: every step is an edge, and is taken with its transition probability, given the steps before it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations, product
from typing import Any, cast

import numpy as np

from hopbench.conformance.case import Case, homogeneous, parse_edges, star_edges
from hopbench.conformance.context import CheckContext, CheckFailedError
from hopbench.conformance.oracle_cases import random_cases, validate_batches
from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.walk_audit import WalkAudit
from hopbench.oracle.walks import ParsedWalks
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.sampling.algorithms import WalkSpec

_LENGTH = 6
_WALKS_PER_NODE = 2_000
_BIASES = ((0.5, 2), (4, 0.25), (0.25, 0.5), (2, 4), (1, 30))
# Two triangles that share an edge, with a tail. Node2vec's three kinds of step all occur.
_SMALL_GRAPH = "0>1 0>2 1>2 1>3 2>3 3>4 0>4 4>5"
_METAPATH = (("a", "r", "b"), ("b", "s", "a"), ("a", "r", "a"))


def _spec(context: CheckContext, case: Case) -> WalkSpec:
    return cast(WalkSpec, context.spec(case))


def read_walks(context: CheckContext, case: Case, batch: Any) -> Array:
    try:
        return ParsedWalks.parse(case.graph, _spec(context, case), None, batch).walks
    except MalformedError as error:
        raise CheckFailedError.from_violation(error.violation) from None


def _walk_case(case: Case, length: int = _LENGTH, **options: Any) -> Case:
    case = replace(case, fanouts=(), options={"length": length, **options})
    return case.with_random("weight", 0, 5) if options.get("weighted") else case


def _both_ways(edges: Array) -> Array:
    return np.concatenate([edges, edges[:, ::-1]])


def steps(context: CheckContext) -> None:
    """Walks on graphs with dead ends, self-loops and parallel edges, of 1 to 100 steps, from repeated seeds too."""
    graphs = [homogeneous("0>1 1>2", [0, 2, 0], ()), *random_cases(6), *random_cases(3, simple=False)]
    cases = [_walk_case(graph, p=p, q=q) for p, q in ((1, 1), (0.5, 2)) for graph in graphs]
    cases += [_walk_case(graphs[5], length) for length in (1, 100)]
    validate_batches(context, cases)


def zero_weights(context: CheckContext) -> None:
    """No step takes an edge of weight 0, and a node that has only such edges is a dead end."""
    validate_batches(context, [_walk_case(case, weighted=True) for case in random_cases(4)])


def metapaths(context: CheckContext) -> None:
    """Each step takes its own edge type, uniformly, and a long walk repeats the metapath."""
    graphs = list(random_cases(4, heterogeneous=True))
    cases = [_walk_case(graph, length, metapath=_METAPATH) for graph in graphs for length in (3, 7)]
    validate_batches(context, cases)
    _audit(context, replace(cases[-1], summary="a random graph of three node types"))


def _audit(context: CheckContext, case: Case) -> None:
    audit = WalkAudit(case.graph, _spec(context, case))
    for number, batch in enumerate(context.batches(case, 6)):
        context.expect_none(context.violations(case, batch))
        audit.add(batch, f"batch {number}")
    context.comparisons += len(audit.tallies)
    context.expect_none(audit.violations())


def _hubs(**options: Any) -> Case:
    """Samplers often treat long rows differently."""
    spokes = np.concatenate([star_edges(np.arange(2), 2, 600), [[0, 1]]])
    rim = np.stack([np.arange(2, 601), np.arange(3, 602)], axis=1)
    edges = np.random.RandomState(0).permutation(_both_ways(np.concatenate([spokes, rim])))
    summary = "two hubs with the same 600 neighbors, which form a path"
    return _walk_case(homogeneous(edges, np.arange(602), (), summary=summary), **options)


def _small(edges: Array, **options: Any) -> Case:
    edges = np.random.RandomState(0).permutation(edges)
    seeds = np.tile(np.arange(edges.max() + 1), _WALKS_PER_NODE)
    summary = f"edges {' '.join(f'{src}>{dst}' for src, dst in edges)}; {_WALKS_PER_NODE:,} walks from each node"
    case = _walk_case(homogeneous(edges, seeds, (), summary=summary), **options)
    if options.get("weighted"):
        weights = np.arange(len(edges)) % 5 + 1
        return replace(case, values={"weight": {EDGE: weights}}, summary=f"{summary}; weights 1 to 5 in turn")
    return case


def _expect_transitions(context: CheckContext, case: Case) -> None:
    """Compare each step's frequency, given the node before, with its probability. The first step has no such node."""
    num_nodes = case.num_nodes[NODE]
    weights = np.zeros((num_nodes, num_nodes))
    np.add.at(weights, tuple(case.edges[EDGE].T), case.values["weight"][EDGE] if case.values else 1)
    counts = np.zeros((num_nodes + 1, num_nodes, num_nodes), np.int64)  # by the node before, which may be -1
    for batch in context.batches(case, 2):
        context.expect_none(context.violations(case, batch))
        walks = np.pad(read_walks(context, case, batch), ((0, 0), (1, 0)), constant_values=-1)
        triples = np.stack([walks[:, :-2], walks[:, 1:-1], walks[:, 2:]])
        np.add.at(counts, tuple(triples[:, triples[2] >= 0]), 1)
    context.require_rules("distribution")
    for previous, node in product(range(-1, num_nodes), range(num_nodes)):
        if not (trials := counts[previous, node].sum()):
            continue
        chances, unit = weights[node].copy(), f"the first steps from node {node}"
        if previous >= 0:
            divisors = np.where(weights[previous] > 0, 1.0, case.options.get("q", 1))
            divisors[previous] = case.options.get("p", 1)
            chances, unit = chances / divisors, f"the steps after {previous}>{node}"
        for target in np.flatnonzero(chances):
            context.expect(
                f"node {target}", counts[previous, node, target], trials, chances[target] / chances.sum(), unit
            )


def transitions(context: CheckContext, weighted: bool = False) -> None:
    """A step is uniform, or in proportion to the weights, whatever the step before. Parallel edges count each."""
    edges = _both_ways(parse_edges(_SMALL_GRAPH))
    for of_graph in (edges, np.concatenate([edges, edges[:3]])):
        _expect_transitions(context, _small(of_graph, weighted=weighted))
    _audit(context, _hubs(weighted=weighted))


def node2vec(context: CheckContext, weighted: bool = False) -> None:
    """On undirected graphs, a step back has the bias 1/p, and a step away from the node before has 1/q."""
    for p, q in _BIASES:
        _expect_transitions(context, _small(_both_ways(parse_edges(_SMALL_GRAPH)), p=p, q=q, weighted=weighted))
    for p, q in _BIASES[:2]:
        _audit(context, _hubs(p=p, q=q, weighted=weighted))


def node2vec_directed(context: CheckContext) -> None:
    """A candidate is near the node before if that node has an edge to it: the paper's distance from t to x."""
    _expect_transitions(context, _small(parse_edges("0>1 1>2 1>3 0>2 3>0 2>0"), p=1, q=4))


def _complete_graph(num_walks: int, **options: Any) -> Case:
    """Every step has the same four choices, so that two independent ones agree a quarter of the time."""
    edges = star_edges(np.arange(4), 0, 4)
    summary = f"4 nodes with all 16 edges; {num_walks:,} walks from node 0"
    return _walk_case(homogeneous(edges, [0] * num_walks, (), summary=summary), **options)


def _stream_cases(context: CheckContext, num_walks: int) -> Iterable[Case]:
    # No node is far from another, so q changes nothing but the code that runs.
    return context.runnable([_complete_graph(num_walks), _complete_graph(num_walks, q=2)])


def _expect_independent(context: CheckContext, first: Array, second: Array, whose: str) -> None:
    for step in (1, _LENGTH):
        num_equal = (first[:, step] == second[:, step]).sum()
        context.expect(f"the same node at step {step} as {whose}", num_equal, len(first), 1 / 4, "walks")


def streams(context: CheckContext) -> None:
    """Walks are independent of others in their batch, near or far, and of those in the next batch."""
    context.require_rules("stream")
    for case in _stream_cases(context, 8_192):
        first, second = (read_walks(context, case, batch) for batch in context.batches(case, 2))
        _expect_independent(context, first, second, "the walk in the next batch")
        _expect_independent(context, first[1:], second[:-1], "the walk before it in the next batch")
        for gap in (1, 2, 64, 1_024, 4_096):
            earlier, later = first.reshape(-1, 2, gap, 1 + _LENGTH).swapaxes(0, 1).reshape(2, -1, 1 + _LENGTH)
            _expect_independent(context, earlier, later, f"the walk {gap:,} positions later")


def workers(context: CheckContext) -> None:
    """Workers and epochs draw different walks."""
    context.require_rules("stream")
    method = "fork" if "fork" in context.start_methods else None
    for case in _stream_cases(context, 2_000):
        first_epoch, second_epoch = context.epochs(case, 500, workers=2, start_method=method, count=2)
        for first, second in combinations(
            (read_walks(context, case, batch) for batch in first_epoch + second_epoch), 2
        ):
            _expect_independent(context, first, second, "the walk in another batch of two epochs")
