"""The rules for random walks: each starts at its seed, follows out-edges, and ends only at a dead end."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.oracle.batch_arrays import MalformedError, read_array
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.seeds import Seeds, read_seeds

_out_edges_cache: "WeakKeyDictionary[Graph, dict[tuple[EdgeType, bool], OutEdges]]" = WeakKeyDictionary()


class OutEdges:
    """The edges of one type that a walk may take, from the input edge list, sorted by source and then destination."""

    def __init__(self, graph: Graph, edge_type: EdgeType, weighted: bool) -> None:
        src, dst = graph.edges(edge_type)
        self._width = max(1, graph.schema.num_nodes[edge_type[2]])
        codes = src.astype(np.int64)
        codes *= self._width
        codes += dst
        self.weights = graph.weights(edge_type) if weighted else None
        if self.weights is None:
            codes.sort()
        else:
            order = np.flatnonzero(self.weights)
            order = order[np.argsort(codes[order])]
            codes, self.weights = codes[order], self.weights[order].astype(np.float64)
        self._codes = codes
        self._offsets = np.searchsorted(codes, np.arange(graph.schema.num_nodes[edge_type[0]] + 1) * self._width)

    @staticmethod
    def of(graph: Graph, edge_type: EdgeType, weighted: bool) -> "OutEdges":
        cache = _out_edges_cache.setdefault(graph, {})
        if (edge_type, weighted) not in cache:
            cache[edge_type, weighted] = OutEdges(graph, edge_type, weighted)
        return cache[edge_type, weighted]

    def rows(self, nodes: Array) -> tuple[Array, Array]:
        """The position of each node's first out-edge, and its out-degree."""
        return self._offsets[nodes], self._offsets[nodes + 1] - self._offsets[nodes]

    def targets(self, positions: Array) -> Array:
        return np.asarray(self._codes[positions] % self._width)

    def has(self, src: Array, dst: Array) -> Array:
        codes = src * self._width + dst
        return np.asarray(np.searchsorted(self._codes, codes, "right") > np.searchsorted(self._codes, codes))


@dataclass(frozen=True)
class ParsedWalks:
    """A batch of walks whose shape is right, and whose ids are in range."""

    graph: Graph
    spec: WalkSpec
    seeds: Seeds
    batch: Any
    walks: Array

    @classmethod
    def parse(cls, graph: Graph, spec: WalkSpec, seeds: Seeds | None, batch: Any) -> "ParsedWalks":
        """`batch` has `walks`, or is that tensor itself. Without `seeds`, the walks' starts are taken for them."""
        if isinstance(batch, Violation):
            raise MalformedError(batch.rule, batch.message)
        walks = read_array(getattr(batch, "walks", batch), "walks")
        if walks.dtype != np.int64 or walks.shape[1:] != (1 + spec.length,):
            raise MalformedError(
                "form", f"walks must be int64 with {1 + spec.length} columns, not {walks.dtype} of shape {walks.shape}"
            )
        step_types = spec.edge_types(graph.schema)
        num_targets = np.resize([graph.schema.num_nodes[edge_type[2]] for edge_type in step_types], spec.length)
        limits = np.append(graph.schema.num_nodes[step_types[0][0]], num_targets)
        outside = (walks >= limits) | (walks < -(np.arange(len(limits)) > 0).astype(int))
        if outside.any():
            walk, column = np.argwhere(outside)[0]
            problem = f"is {walks[walk, column]}, but there are {limits[column]:.0f} nodes in the graph"
            raise MalformedError("range", f"walks[{walk}, {column}] {problem}")
        return cls(graph, spec, read_seeds(graph, spec, walks[:, 0]) if seeds is None else seeds, batch, walks)

    def id_arrays(self) -> list[Array]:
        return [self.walks]

    def steps_by_type(self) -> Iterator[tuple[EdgeType, OutEdges, Array]]:
        """For each place in the metapath: its edge type, those edges, and the numbers of the steps that take them."""
        step_types = self.spec.edge_types(self.graph.schema)
        for place, edge_type in enumerate(step_types):
            steps = np.arange(place, self.spec.length, len(step_types))
            yield edge_type, OutEdges.of(self.graph, edge_type, self.spec.weighted), steps


def check_walks(parsed: ParsedWalks) -> Iterator[Violation]:
    walks = parsed.walks
    seeds = parsed.seeds.lists[parsed.graph.schema.node_number(parsed.spec.seed_type)]
    if len(walks) != len(seeds):
        yield Violation("seeds-first", f"{len(seeds)} seeds gave {len(walks)} walks")
    elif (wrong := walks[:, 0] != seeds).any():
        walk = wrong.argmax()
        yield Violation("seeds-first", f"walk {walk} starts at node {walks[walk, 0]}, not seed {seeds[walk]}")
    for edge_type, out_edges, steps in parsed.steps_by_type():
        yield from _check_steps(parsed, edge_type, out_edges, steps)


def _check_steps(parsed: ParsedWalks, edge_type: EdgeType, out_edges: OutEdges, steps: Array) -> Iterator[Violation]:
    src, dst = parsed.walks[:, steps], parsed.walks[:, steps + 1]
    can_go_on = (src >= 0) & (out_edges.rows(np.maximum(src, 0))[1] > 0) if src.max(initial=-1) >= 0 else src >= 0
    is_no_edge = (src >= 0) & (dst >= 0) & ~out_edges.has(src, dst)
    has_no_weight = np.zeros_like(is_no_edge)
    if out_edges.weights is not None and is_no_edge.any():
        has_no_weight = is_no_edge & OutEdges.of(parsed.graph, edge_type, weighted=False).has(src, dst)
    for rule, wrong, problem in (
        ("real-edge", is_no_edge & ~has_no_weight, "takes {0}>{1}, which is not in the graph"),
        ("zero-weight", has_no_weight, "takes {0}>{1}, which has weight 0"),
        ("dead-end", can_go_on & (dst < 0), "ends at node {0}, which has out-edges"),
        ("dead-end", (src < 0) & (dst >= 0), "goes to node {1} after its end"),
    ):
        if wrong.any():
            walk, place = np.argwhere(wrong)[0]
            found = problem.format(src[walk, place], dst[walk, place])
            yield Violation(rule, f"at step {steps[place] + 1}, walk {walk} {found}")
