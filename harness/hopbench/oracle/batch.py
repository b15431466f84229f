"""`check_batch` validates one batch against the sampling rules.

Everything is compared with the input edge list. The indexes that samplers read are not used, so a bug in building
an index shows up here too.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.oracle.attributes import check_attributes
from hopbench.oracle.batch_arrays import MalformedError, Nodes, read_array
from hopbench.oracle.conversion.any_batch import converted
from hopbench.oracle.edges import pair_codes
from hopbench.oracle.hops import check_hops
from hopbench.oracle.links import check_links
from hopbench.oracle.parsed_batch import ParsedBatch, claimed_times, read_claimed_seeds
from hopbench.oracle.small_graphs import check_small_graphs
from hopbench.oracle.subgraphs import check_subgraph
from hopbench.oracle.violation import Violation, unwaived, waived_rules
from hopbench.oracle.walks import ParsedWalks, check_walks
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph, require_graph
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.gpu_seeds import on_host
from hopsampler.sampling.seeds import read_seeds
from hopsampler.sampling.spec import WHOLE, Spec, require_spec


def check_batch(
    graph: Graph,
    spec: Spec,
    seeds: Any,
    batch: Any,
    ordered: bool = False,
    seed_time: Any = None,
    waive: Collection[str] = (),
) -> list[Violation]:
    """Return the rules that `batch` violates as a sample of `seeds`. The list is empty if the batch is correct.

    `ordered` adds two rules that only the native sampler promises: nodes are in order of first appearance, and edges
    from a repeated seed point to its first copy. Without `seed_time`, the times stored in the batch are trusted.
    `batch` may also be PyG's `Data`, DGL's blocks or its loader's tuple, or GraphBolt's `MiniBatch`.
    A malformed batch gives a violation, and never raises. The rules that `waive` names are not applied.
    """
    require_spec(spec).fanouts_by_type(require_graph(graph).schema)
    waived = waived_rules(waive)
    seeds, seed_time = on_host(seeds, seed_time)
    # Invalid seeds are the caller's mistake and raise. Invalid times are the batch's, and are a violation.
    like = read_seeds(graph, replace(spec, temporal=None, strict_time=False, window=None), seeds, seed_time)
    try:
        if isinstance(spec, WalkSpec):
            return violations_of(ParsedWalks.parse(graph, spec, like, batch), ordered, waived)
        spec, batch = converted(graph, spec, like, batch)
        if seed_time is None and getattr(batch, "seed_time", None) is not None:
            parsed_seeds = read_claimed_seeds(graph, spec, seeds, claimed_times(batch))
        else:
            parsed_seeds = read_seeds(graph, spec, seeds, seed_time)
        return violations_of(ParsedBatch.parse(graph, spec, parsed_seeds, batch), ordered, waived)
    except MalformedError as error:
        return [error.violation]


def violations_of(parsed: ParsedBatch | ParsedWalks, ordered: bool, waived: Collection[str] = ()) -> list[Violation]:
    """Apply every rule of its algorithm to a parsed batch. May raise MalformedError."""
    if isinstance(parsed, ParsedWalks):
        return unwaived(check_walks(parsed), waived)
    spec = parsed.spec
    if spec.subgraph == WHOLE:
        return unwaived([*check_small_graphs(parsed), *check_attributes(parsed)], waived)
    if violations := unwaived(seed_violations(parsed), waived):
        return violations
    violations = list(_check_seed_times(parsed))
    for node_type, nodes in parsed.nodes.items():
        seeds = parsed.seed_nodes[node_type]
        violations += _check_seeds_first(nodes, seeds)
        if spec.subgraph != "tree":
            violations += _check_unique(nodes, len(seeds), parsed.graph.schema.num_nodes[node_type])
    if spec.by_hop:
        violations += check_hops(parsed, ordered)
    elif not unwaived(violations, waived):
        violations += check_subgraph(parsed)
    return unwaived([*violations, *check_attributes(parsed)], waived)


def seed_violations(parsed: ParsedBatch) -> list[Violation]:
    """Validate the seed links and the disjoint subgraphs. If they are wrong, a node's eligible edges are unknown."""
    if parsed.seeds.relation is not None and (violations := list(check_links(parsed))):
        return violations
    return list(_check_disjoint(parsed)) if parsed.spec.disjoint else []


def _check_disjoint(parsed: ParsedBatch) -> Iterator[Violation]:
    subgraph_ids = {node_type: np.asarray(nodes.subgraph_ids) for node_type, nodes in parsed.nodes.items()}
    num_seeds = sum(map(len, parsed.seed_nodes.values()))
    first_subgraph = 0
    for node_type, seeds in parsed.seed_nodes.items():
        assigned = subgraph_ids[node_type]
        seeds_in_order = np.array_equal(assigned[: len(seeds)], first_subgraph + np.arange(len(seeds)))
        if not seeds_in_order or assigned.max(initial=-1) >= num_seeds:
            prefix = parsed.nodes[node_type].prefix
            yield Violation("disjoint", f"{prefix}batch does not assign one subgraph to each of the {num_seeds} seeds")
        first_subgraph += len(seeds)
    for (src_type, _, dst_type), edges in parsed.edges.items():
        src_subgraphs = subgraph_ids[src_type][edges.row]
        dst_subgraphs = subgraph_ids[dst_type][edges.col]
        crossing = src_subgraphs != dst_subgraphs
        if crossing.any():
            index = int(crossing.argmax())
            problem = f"an edge runs from subgraph {src_subgraphs[index]} to subgraph {dst_subgraphs[index]}"
            yield Violation("disjoint", edges.prefix + problem)


def _check_seed_times(parsed: ParsedBatch) -> Iterator[Violation]:
    """A batch may omit `seed_time`. If it has the field, the times must be correct."""
    seeds = parsed.seeds
    claimed = getattr(parsed.batch, "seed_time", None)
    if seeds.time is None or claimed is None:
        return
    if isinstance(claimed, Mapping):
        arrays = [claimed[node_type] for node_type in parsed.nodes if node_type in claimed]
    else:
        arrays = [claimed]
    actual = [time for array in arrays for time in read_array(array, "seed_time").ravel().tolist()]
    expected = seeds.time
    if seeds.relation is not None and len(actual) != len(seeds):  # the negatives may have their links' times too
        expected = seeds.time[parsed.links_of_pairs]
    if actual != expected.tolist():
        yield Violation("seeds-first", "seed_time does not match the times of the seeds")


def _check_seeds_first(nodes: Nodes, seeds: Array) -> Iterator[Violation]:
    if len(nodes.ids) < len(seeds):
        yield Violation("seeds-first", f"{nodes.prefix}{len(seeds)} seeds gave only {len(nodes.ids)} nodes")
        return
    wrong = nodes.ids[: len(seeds)] != seeds
    if wrong.any():
        index = int(wrong.argmax())
        yield Violation("seeds-first", f"{nodes.prefix}node[{index}] is {nodes.ids[index]}, not seed {seeds[index]}")


def _check_unique(nodes: Nodes, num_seeds: int, num_graph_nodes: int) -> Iterator[Violation]:
    """No node is listed twice in one subgraph, except that the seeds may repeat each other."""
    codes = nodes.ids if nodes.subgraph_ids is None else pair_codes(nodes.subgraph_ids, nodes.ids, num_graph_nodes)
    codes = np.sort(np.concatenate([np.unique(codes[:num_seeds]), codes[num_seeds:]]))
    repeated = codes[1:] == codes[:-1]
    if repeated.any():
        node = codes[repeated.argmax()] % num_graph_nodes
        yield Violation("unique-nodes", f"{nodes.prefix}node {node} is listed twice")
