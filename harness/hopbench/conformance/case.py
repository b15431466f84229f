"""A case: a graph, seeds and a spec, in a form that can be shrunk and put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hopbench.errors import counted
from hopbench.graphs.arrays import Array
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.graphs.parts import Parts
from hopbench.graphs.schema import EDGE, NODE, EdgeType
from hopbench.sampling.seeds import Links
from hopbench.sampling.spec import Spec

_MOST_SHOWN = 24


@dataclass(frozen=True, eq=False)
class Case:
    """It is typed unless its one node type is `NODE`."""

    edges: Mapping[EdgeType, Array]  # rows of (source, destination)
    num_nodes: Mapping[str, int]
    seeds: Mapping[Any, Any]  # ids by node type, or rows of links under one edge type
    fanouts: Any
    replace: bool = False
    frontier: str | None = None  # None stands for the backend's first
    features: tuple[str, tuple[int, ...]] | None = None  # the type and the shape of one node's
    summary: str = ""  # says what the graph and the seeds are, where a list would be too long
    options: Mapping[str, Any] = field(default_factory=dict)  # of the spec
    values: Mapping[str, Mapping[Any, Array]] = field(default_factory=dict)  # weight, time and node_time, by type
    seed_times: Mapping[Any, Array] | None = None  # by the keys of `seeds`
    labelled: bool = False  # whether the links have labels
    named: bool = False  # whether there are named attributes
    members: Sequence["Case"] = ()  # if it is a collection, whose graphs the seeds then are

    @property
    def typed(self) -> bool:
        return list(self.num_nodes) != [NODE]

    @cached_property
    def graph(self) -> Graph:
        if self.members:
            count = len(self.members)
            attrs = {"y": np.arange(count), "pair": np.arange(2 * count, dtype=np.float32).reshape(count, 2)}
            return GraphCollection.from_graphs([member.graph for member in self.members], attrs)
        attributes: dict[str, Any] = {**self.values}
        if self.features:  # the last of several types has none
            featured = list(self.num_nodes.items())[: max(1, len(self.num_nodes) - 1)]
            attributes["features"] = {
                name: _rows(count, *self.features, at) for at, (name, count) in enumerate(featured)
            }
        if self.named:
            attributes["node_attrs"] = {
                name: {"y": _rows(count, "int64", (), 7), "half": _rows(count, "float16", (2,), 3)}
                for name, count in self.num_nodes.items()
            }
            attributes["edge_attrs"] = {
                kind: {"y": _rows(len(rows), "float32", (2,), at)} for at, (kind, rows) in enumerate(self.edges.items())
            }
        ends = {kind: (rows[:, 0], rows[:, 1]) for kind, rows in self.edges.items()}
        return Graph.from_parts(Parts(self.typed, ends, self.num_nodes, attributes))

    @property
    def link_type(self) -> EdgeType | None:
        return next((kind for kind in self.seeds if isinstance(kind, tuple)), None)

    @property
    def given_seeds(self) -> Any:
        """The seeds as `sample` takes them."""
        seeds = {name: np.array(ids, np.int64) for name, ids in self.seeds.items()}
        if kind := self.link_type:
            src, dst = seeds[kind].T.copy()
            return Links(src, dst, 1 + src + 2 * dst if self.labelled else None, kind if self.typed else None)
        return seeds if self.typed and not self.members else seeds[NODE]

    @property
    def given_times(self) -> Any:
        """`seed_time` as `sample` takes it."""
        if self.seed_times is None or (self.typed and not self.link_type):
            return self.seed_times
        return next(iter(self.seed_times.values()))

    def with_random(self, name: str, lowest: int, end: int) -> "Case":
        """This case with whole numbers from `lowest` to under `end` as its seed_time, or as one of `values`."""
        owners: Mapping[Any, Any] = self.seeds if name == "seed_time" else self.edges
        sizes = self.num_nodes if name == "node_time" else {key: len(own) for key, own in owners.items()}
        random = np.random.RandomState(len(name) + sum(sizes.values()))
        drawn = {key: random.randint(lowest, end, size) for key, size in sizes.items()}
        return (
            replace(self, seed_times=drawn)
            if name == "seed_time"
            else replace(self, values={**self.values, name: drawn})
        )

    def spec(self, frontier: str) -> Spec:
        gathers = self.features is not None or self.named
        return Spec(self.fanouts, self.replace, self.frontier or frontier, features=gathers, **self.options)

    def __str__(self) -> str:
        by_type = self.fanouts if isinstance(self.fanouts, dict) else {(): self.fanouts}
        fanouts = ", ".join(f"{_shown(hops, ',')} {' '.join(kind)}".strip() for kind, hops in by_type.items())
        parts = [self.summary or self._listed()]
        parts += [f"fanouts {fanouts}" + " with replacement" * self.replace] * (not self.members)
        parts += [f"frontier {self.frontier}"] * bool(self.frontier)
        parts += [f"{name}={value!r}" for name, value in self.options.items() if value]
        if self.features:
            parts.append(f"{self.features[0]} features of shape {self.features[1]}")
        return "; ".join(parts + ["named attributes"] * self.named)

    def _listed(self) -> str:
        def label(key: Any) -> str:
            return f"{key if isinstance(key, str) else ' '.join(key)} " * self.typed

        def pairs(rows: Array) -> str:
            return _shown([f"{u}>{v}" for u, v in rows])

        nodes = (counted(count, f"{label(name)}node") for name, count in self.num_nodes.items())
        edges = (f"{label(kind)}edges {pairs(rows)}" for kind, rows in self.edges.items())
        seeds = (
            f"{label(key)}seed links {pairs(own)}" if self.link_type else f"{label(key)}seeds {_shown(own)}"
            for key, own in self.seeds.items()
        )
        values = (
            f"{label(key)}{name.replace('_', ' ')}s {_shown(own)}"
            for name, by_type in {**self.values, "seed_time": self.seed_times or {}}.items()
            for key, own in by_type.items()
        )
        return "; ".join([", ".join(nodes), *edges, *seeds, *values])


def _rows(count: int, dtype: str, shape: tuple[int, ...], first: int) -> Array:
    return (first + np.arange(count * np.prod(shape, dtype=int))).reshape(count, *shape).astype(dtype)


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
