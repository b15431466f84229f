"""A case: a graph, seeds and a spec, in a form that can be shrunk and put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hopbench.errors import counted
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EDGE, NODE, EdgeType
from hopbench.sampling.spec import Spec

_MOST_SHOWN = 24


@dataclass(frozen=True, eq=False)
class Case:
    """It is typed unless its one node type is `NODE`."""

    edges: Mapping[EdgeType, Array]  # rows of (source, destination)
    num_nodes: Mapping[str, int]
    seeds: Mapping[str, Sequence[int] | Array]
    fanouts: Any
    replace: bool = False
    frontier: str | None = None  # None stands for the backend's first
    features: tuple[str, tuple[int, ...]] | None = None  # the type and the shape of one node's
    summary: str = ""  # says what the graph and the seeds are, where a list would be too long

    @property
    def typed(self) -> bool:
        return list(self.num_nodes) != [NODE]

    @cached_property
    def graph(self) -> Graph:
        ends = {kind: (rows[:, 0], rows[:, 1]) for kind, rows in self.edges.items()}
        features = {}
        if self.features:  # the last of several types has none
            dtype, shape = self.features
            for number, (name, count) in enumerate(list(self.num_nodes.items())[: max(1, len(self.num_nodes) - 1)]):
                features[name] = (
                    (number + np.arange(count * np.prod(shape, dtype=int))).reshape(count, *shape).astype(dtype)
                )
        if self.typed:
            return Graph.from_typed_edges(ends, self.num_nodes, features=features)
        return Graph.from_edges(*ends[EDGE], self.num_nodes[NODE], features=features.get(NODE))

    @property
    def given_seeds(self) -> Any:
        """The seeds as `sample` takes them."""
        seeds = {name: np.array(ids, np.int64) for name, ids in self.seeds.items()}
        return seeds if self.typed else seeds[NODE]

    def spec(self, frontier: str) -> Spec:
        return Spec(self.fanouts, self.replace, self.frontier or frontier, features=self.features is not None)

    def __str__(self) -> str:
        by_type = self.fanouts if isinstance(self.fanouts, dict) else {(): self.fanouts}
        fanouts = ", ".join(f"{_shown(hops, ',')} {' '.join(kind)}".strip() for kind, hops in by_type.items())
        parts = [self.summary or self._listed(), f"fanouts {fanouts}" + " with replacement" * self.replace]
        parts += [f"frontier {self.frontier}"] * bool(self.frontier)
        if self.features:
            parts.append(f"{self.features[0]} features of shape {self.features[1]}")
        return "; ".join(parts)

    def _listed(self) -> str:
        def label(*names: str) -> str:
            return f"{' '.join(names)} " * self.typed

        nodes = (counted(count, f"{label(name)}node") for name, count in self.num_nodes.items())
        edges = (f"{label(*kind)}edges {_shown([f'{u}>{v}' for u, v in rows])}" for kind, rows in self.edges.items())
        seeds = (f"{label(name)}seeds {_shown(ids)}" for name, ids in self.seeds.items())
        return "; ".join([", ".join(nodes), *edges, *seeds])


def _shown(values: Any, separator: str = " ") -> str:
    rest = f" and {len(values) - _MOST_SHOWN:,} more" if len(values) > _MOST_SHOWN else ""
    return (separator.join(map(str, values[:_MOST_SHOWN])) or "none") + rest


def edge_rows(text: str) -> Array:
    """From `1>0 2>0`."""
    return np.array([edge.split(">") for edge in text.split()], np.int64).reshape(-1, 2)


def plain(
    edges: str | Array, seeds: Sequence[int] | Array, fanouts: Sequence[int], nodes: int = 0, **more: Any
) -> Case:
    """A homogeneous case. It has as many nodes as its edges need, or `nodes` if that is more."""
    rows = edge_rows(edges) if isinstance(edges, str) else edges
    return Case({EDGE: rows}, {NODE: max(nodes, int(rows.max(initial=0)) + 1)}, {NODE: seeds}, fanouts, **more)


def fans(centres: Array, first_leaf: int, degree: int) -> Array:
    """Edges to each of `centres` from the same `degree` leaves, so that a source says its place in the row."""
    return np.stack([np.tile(first_leaf + np.arange(degree), len(centres)), np.repeat(centres, degree)], axis=1)


def stars(count: int, degree: int, fanout: int, replace: bool = False) -> Case:
    """`count` seeds with `degree` in-edges each. The neighbour at place p is node `count` + p."""
    seeds = np.arange(count)
    summary = f"a node with {degree:,} in-edges" + f", {count:,} such seeds a batch" * (count > 1)
    return plain(fans(seeds, count, degree), seeds, [fanout], replace=replace, summary=summary)


def random_case(number: int, nodes: int, edges: int, typed: bool = False, simple: bool = True, **more: Any) -> Case:
    """A seeded random case with skewed degrees and distinct seeds. `simple` rules out loops and parallel edges."""
    random = np.random.RandomState(number)
    counts = {"a": nodes, "b": nodes // 2 + 1, "c": nodes + 1} if typed else {NODE: nodes}
    kinds = (
        [("a", "r", "a"), ("a", "r", "b"), ("b", "r", "a"), ("b", "s", "a"), ("c", "r", "b"), ("a", "r", "c")]
        if typed
        else [EDGE]
    )
    rows = {}
    for kind in kinds:
        sources, destinations = random.randint(counts[kind[0]], size=edges), counts[kind[2]] * random.rand(edges) ** 2
        own = np.stack([sources, destinations.astype(np.int64)], axis=1)
        if simple:
            own = random.permutation(np.unique(own[(own[:, 0] != own[:, 1]) | (kind[0] != kind[2])], axis=0))
        rows[kind] = own
    hops = random.randint(1, 4)
    fanouts = {kind: random.choice([1, 2, 3, 5], hops).tolist() for kind in kinds}
    seeds = random.permutation(nodes)[: random.randint(1, 2 + nodes // 3)]
    settings: dict[str, Any] = {"fanouts": fanouts if typed and number % 2 else fanouts[kinds[0]]} | more
    return Case(rows, counts, {kinds[0][2]: seeds}, **settings)
