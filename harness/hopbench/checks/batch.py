"""`check_batch`: whether one batch obeys the sampling rules.

Everything is judged against the edge list as it was given. The indexes that samplers read are not used,
so a fault in building one shows up here too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.checks.attributes import check_attributes
from hopbench.checks.edges import pair_codes
from hopbench.checks.form import MalformedError, Nodes, read_array
from hopbench.checks.hops import check_hops
from hopbench.checks.links import check_links
from hopbench.checks.reading import Reading, claimed_seeds, claimed_times
from hopbench.checks.reshaped import check_reshaped
from hopbench.checks.violation import Violation
from hopbench.checks.whole import check_whole
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph, require_graph
from hopbench.sampling.gpu_seeds import on_host
from hopbench.sampling.seeds import read_seeds
from hopbench.sampling.spec import WHOLE, Spec, require_spec


def check_batch(
    graph: Graph, spec: Spec, seeds: Any, batch: Any, ordered: bool = False, seed_time: Any = None
) -> list[Violation]:
    """The rules that `batch` breaks as a sample of `seeds`. Empty when it is right.

    `ordered` adds what only the native sampler promises: nodes in order of first appearance, and edges
    from a repeated seed pointing to its first copy. With no `seed_time`, the batch's own is trusted.
    A malformed batch is a violation, never an error.
    """
    require_spec(spec).fanouts_by_type(require_graph(graph).schema)
    seeds, seed_time = on_host(seeds, seed_time)
    try:
        if seed_time is None and getattr(batch, "seed_time", None) is not None:
            untimed = replace(spec, temporal=None, strict_time=False, window=None)
            read_seeds(graph, untimed, seeds)  # raises for the caller's faults
            given = claimed_seeds(graph, spec, seeds, claimed_times(batch))
        else:
            given = read_seeds(graph, spec, seeds, seed_time)
        return violations_of(Reading.of(graph, spec, given, batch), ordered)
    except MalformedError as error:
        return [error.violation]


def violations_of(reading: Reading, ordered: bool) -> list[Violation]:
    """Raises MalformedError."""
    spec = reading.spec
    if spec.subgraph == WHOLE:
        return [*check_whole(reading), *check_attributes(reading)]
    if doubts := doubts_about_seeds(reading):
        return doubts
    found = list(_check_times(reading))
    for name, own in reading.nodes.items():
        found += _check_seeds(own, reading.seed_nodes[name])
        if spec.subgraph != "tree":
            found += _check_unique(own, len(reading.seed_nodes[name]), reading.graph.schema.num_nodes[name])
    if spec.by_hop:
        found += check_hops(reading, ordered)
    elif not found:
        found += check_reshaped(reading)
    return [*found, *check_attributes(reading)]


def doubts_about_seeds(reading: Reading) -> list[Violation]:
    """Until these are settled, it is not known which edges a node may have."""
    of_links = [] if reading.seeds.relation is None else list(check_links(reading))
    return of_links or list(_check_subgraphs(reading) if reading.spec.disjoint else ())


def _check_subgraphs(reading: Reading) -> Iterator[Violation]:
    owners, first = {name: np.asarray(own.owners) for name, own in reading.nodes.items()}, 0
    total = sum(map(len, reading.seed_nodes.values()))
    for name, seeds in reading.seed_nodes.items():
        own, label = owners[name], reading.nodes[name].label
        if not np.array_equal(own[: len(seeds)], first + np.arange(len(seeds))) or own.max(initial=-1) >= total:
            yield Violation("disjoint", f"{label}batch does not number one subgraph for each of the {total} seeds")
        first += len(seeds)
    for kind, edges in reading.edges.items():
        heads, tails = owners[kind[0]][edges.row], owners[kind[2]][edges.col]
        if (wrong := heads != tails).any():
            at = int(wrong.argmax())
            yield Violation("disjoint", f"{edges.label}an edge runs from subgraph {heads[at]} to subgraph {tails[at]}")


def _check_times(reading: Reading) -> Iterator[Violation]:
    """A batch need not state its seeds' times, but those that it states must be right."""
    seeds, stated = reading.seeds, getattr(reading.batch, "seed_time", None)
    if seeds.time is None or stated is None:
        return
    pieces = [stated[name] for name in reading.nodes if name in stated] if isinstance(stated, Mapping) else [stated]
    got = [time for own in pieces for time in read_array(own, "seed_time").ravel().tolist()]
    due = seeds.time if seeds.relation is None or len(got) == len(seeds) else seeds.time[reading.links_of_pairs]
    if got != due.tolist():
        yield Violation("seeds-first", "seed_time is not the times of the seeds")


def _check_seeds(nodes: Nodes, seeds: Array) -> Iterator[Violation]:
    if len(nodes.ids) < len(seeds):
        yield Violation("seeds-first", f"{nodes.label}{len(seeds)} seeds gave only {len(nodes.ids)} nodes")
    elif (wrong := nodes.ids[: len(seeds)] != seeds).any():
        at = int(wrong.argmax())
        yield Violation("seeds-first", f"{nodes.label}node[{at}] is {nodes.ids[at]}, not seed {seeds[at]}")


def _check_unique(nodes: Nodes, num_seeds: int, size: int) -> Iterator[Violation]:
    codes = nodes.ids if nodes.owners is None else pair_codes(nodes.owners, nodes.ids, size)
    codes = np.sort(np.concatenate([np.unique(codes[:num_seeds]), codes[num_seeds:]]))
    if (repeated := codes[1:] == codes[:-1]).any():
        yield Violation("unique-nodes", f"{nodes.label}node {codes[repeated.argmax()] % size} is listed twice")
