"""A `Case` is the input of a check: a graph, seeds and sampling options, in a form that can be shrunk and printed.

Edges are written as `source>destination`, both in the checks' code and in the text of a case.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hopsampler.errors import counted
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE, EdgeType
from hopsampler.sampling.algorithms import spec_of
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import NEIGHBOR, Spec

_MAX_PRINTED_VALUES = 24
_RANDOM_EDGE_TYPES = (
    ("a", "r", "a"),
    ("a", "r", "b"),
    ("b", "r", "a"),
    ("b", "s", "a"),
    ("c", "r", "b"),
    ("a", "r", "c"),
)


@dataclass(frozen=True, eq=False)
class Case:
    """The graph is homogeneous if its only node type is `NODE`."""

    edges: Mapping[EdgeType, Array]  # rows of (source, destination)
    num_nodes: Mapping[str, int]
    seeds: Mapping[Any, Any]  # ids by node type, or rows of seed links under one edge type
    fanouts: Any
    replace: bool = False
    frontier: str | None = None  # None means the backend's first frontier rule
    features: tuple[str, tuple[int, ...]] | None = None  # the dtype and the shape of one node's features
    summary: str = ""  # describes a graph and seeds that are too large to list. Such a case is never shrunk
    options: Mapping[str, Any] = field(default_factory=dict)  # further arguments of the algorithm's spec
    values: Mapping[str, Mapping[Any, Array]] = field(default_factory=dict)  # weight, time and node_time, by type
    seed_times: Mapping[Any, Array] | None = None  # with the same keys as `seeds`
    link_labels: bool = False
    named_attributes: bool = False
    members: Sequence["Case"] = ()  # the graphs of a collection. The seeds are then graph ids
    int32_ids: bool = False  # whether the edges and the seeds are given as int32, and the backend is asked to keep that

    @property
    def heterogeneous(self) -> bool:
        return list(self.num_nodes) != [NODE]

    @property
    def _id_dtype(self) -> type[np.integer[Any]]:
        return np.int32 if self.int32_ids else np.int64

    @cached_property
    def graph(self) -> Graph:
        if self.members:
            count = len(self.members)
            graph_attrs = {"y": np.arange(count), "pair": np.arange(2 * count, dtype=np.float32).reshape(count, 2)}
            return GraphCollection.from_graphs([member.graph for member in self.members], graph_attrs)
        edges = {edge_type: rows.astype(self._id_dtype, copy=False) for edge_type, rows in self.edges.items()}
        endpoints = {edge_type: (rows[:, 0], rows[:, 1]) for edge_type, rows in edges.items()}
        return Graph.from_parts(RawGraph(self.heterogeneous, endpoints, self.num_nodes, self._attributes()))

    def _attributes(self) -> dict[str, Any]:
        attributes: dict[str, Any] = {**self.values}
        if self.features:
            dtype, shape = self.features
            node_types = list(self.num_nodes)
            if len(node_types) > 1:
                node_types.pop()  # so that one type has no features
            attributes["features"] = {
                node_type: _counting_rows(self.num_nodes[node_type], dtype, shape, start=number)
                for number, node_type in enumerate(node_types)
            }
        if self.named_attributes:
            attributes["node_attrs"] = {
                node_type: {
                    "y": _counting_rows(count, "int64", (), start=7),
                    "half": _counting_rows(count, "float16", (2,), start=3),
                }
                for node_type, count in self.num_nodes.items()
            }
            attributes["edge_attrs"] = {
                edge_type: {"y": _counting_rows(len(rows), "float32", (2,), start=number)}
                for number, (edge_type, rows) in enumerate(self.edges.items())
            }
        return attributes

    @property
    def link_type(self) -> EdgeType | None:
        return next((key for key in self.seeds if isinstance(key, tuple)), None)

    @property
    def seeds_argument(self) -> Any:
        """A fresh copy of the seeds, in the form that `sample` takes."""
        seeds = {key: np.array(ids, self._id_dtype) for key, ids in self.seeds.items()}
        if link_type := self.link_type:
            src, dst = seeds[link_type].T.copy()
            labels = 1 + src + 2 * dst if self.link_labels else None
            return Links(src, dst, labels, link_type if self.heterogeneous else None)
        return seeds if self.heterogeneous and not self.members else seeds[NODE]

    @property
    def seed_time_argument(self) -> Any:
        """`seed_time` in the form that `sample` takes."""
        if self.seed_times is None or (self.heterogeneous and not self.link_type):
            return self.seed_times
        return next(iter(self.seed_times.values()))

    def with_random(self, name: str, low: int, high: int) -> "Case":
        """Return a copy with random integers in [low, high) as its weight, time, node_time or seed_time."""
        sizes: Mapping[Any, int]
        if name == "seed_time":
            sizes = {key: len(seeds) for key, seeds in self.seeds.items()}
        elif name == "node_time":
            sizes = self.num_nodes
        else:
            sizes = {edge_type: len(rows) for edge_type, rows in self.edges.items()}
        random = np.random.RandomState(len(name) + sum(sizes.values()))
        drawn = {key: random.randint(low, high, size) for key, size in sizes.items()}
        if name == "seed_time":
            return replace(self, seed_times=drawn)
        return replace(self, values={**self.values, name: drawn})

    def spec(self, default_frontier: str, algorithm: str = NEIGHBOR, **fixed_options: Any) -> Spec:
        return spec_of(
            algorithm,
            self.fanouts,
            replace=self.replace,
            frontier=self.frontier or default_frontier,
            features=self.features is not None or self.named_attributes,
            **{**fixed_options, **self.options},
        )

    def __str__(self) -> str:
        return self.describe(with_fanouts=True)

    def describe(self, with_fanouts: bool) -> str:
        clauses = [self.summary or self._describe_data()]
        if with_fanouts and not self.members:
            clauses.append(self._describe_fanouts())
        if self.frontier:
            clauses.append(f"frontier {self.frontier}")
        clauses += [f"{name}={value!r}" for name, value in self.options.items() if value]
        if self.features:
            dtype, shape = self.features
            clauses.append(f"{dtype} features of shape {shape}")
        if self.named_attributes:
            clauses.append("named attributes")
        if self.int32_ids:
            clauses.append("int32 ids")
        return "; ".join(clauses)

    def _describe_fanouts(self) -> str:
        if isinstance(self.fanouts, dict):
            by_type = self.fanouts.items()
            text = ", ".join(f"{_format_values(hops, ',')} {' '.join(edge_type)}" for edge_type, hops in by_type)
        else:
            text = _format_values(self.fanouts, ",")
        return f"fanouts {text} with replacement" if self.replace else f"fanouts {text}"

    def _describe_data(self) -> str:
        node_counts = [counted(count, f"{self._prefix(node_type)}node") for node_type, count in self.num_nodes.items()]
        clauses = [", ".join(node_counts)]
        for edge_type, rows in self.edges.items():
            clauses.append(f"{self._prefix(edge_type)}edges {_format_edges(rows)}")
        for key, seeds in self.seeds.items():
            text = f"seed links {_format_edges(seeds)}" if self.link_type else f"seeds {_format_values(seeds)}"
            clauses.append(self._prefix(key) + text)
        for name, by_type in {**self.values, "seed_time": self.seed_times or {}}.items():
            for key, values in by_type.items():
                clauses.append(f"{self._prefix(key)}{name.replace('_', ' ')}s {_format_values(values)}")
        return "; ".join(clauses)

    def _prefix(self, key: str | EdgeType) -> str:
        """Name a node or edge type, if the graph has several."""
        if not self.heterogeneous:
            return ""
        return f"{key} " if isinstance(key, str) else f"{' '.join(key)} "


def _counting_rows(count: int, dtype: str, shape: tuple[int, ...], start: int) -> Array:
    """Return `count` rows of consecutive numbers, so that a misplaced row is noticed."""
    return (start + np.arange(count * np.prod(shape, dtype=int))).reshape(count, *shape).astype(dtype)


def _format_values(values: Any, separator: str = " ") -> str:
    text = separator.join(map(str, values[:_MAX_PRINTED_VALUES])) or "none"
    if len(values) > _MAX_PRINTED_VALUES:
        text += f" and {len(values) - _MAX_PRINTED_VALUES:,} more"
    return text


def _format_edges(rows: Array) -> str:
    return _format_values([f"{src}>{dst}" for src, dst in rows])


def parse_edges(text: str) -> Array:
    """Convert text such as `1>0 2>0` to rows of (source, destination)."""
    return np.array([edge.split(">") for edge in text.split()], np.int64).reshape(-1, 2)


def homogeneous(
    edges: str | Array, seeds: Sequence[int] | Array, fanouts: Sequence[int], num_nodes: int = 0, **fields: Any
) -> Case:
    """Build a homogeneous case. It has as many nodes as its edges need, or `num_nodes` if that is more."""
    rows = parse_edges(edges) if isinstance(edges, str) else edges
    num_nodes = max(num_nodes, int(rows.max(initial=0)) + 1)
    return Case({EDGE: rows}, {NODE: num_nodes}, {NODE: seeds}, fanouts, **fields)


def star_edges(centers: Array, first_leaf: int, degree: int) -> Array:
    """Connect the same `degree` leaves to every center, so that an edge's source tells its position in the row."""
    return np.stack([np.tile(first_leaf + np.arange(degree), len(centers)), np.repeat(centers, degree)], axis=1)


def stars(num_seeds: int, degree: int, fanout: int, replace: bool = False) -> Case:
    """Build seeds with `degree` in-edges each. The neighbor at position p is node `num_seeds` + p."""
    seeds = np.arange(num_seeds)
    summary = f"a node with {degree:,} in-edges"
    if num_seeds > 1:
        summary += f", {num_seeds:,} such seeds per batch"
    return homogeneous(star_edges(seeds, num_seeds, degree), seeds, [fanout], replace=replace, summary=summary)


def random_case(
    random_seed: int, num_nodes: int, num_edges: int, heterogeneous: bool = False, simple: bool = True, **fields: Any
) -> Case:
    """Build a random case with skewed in-degrees and distinct seeds. A `simple` graph has no loops or parallel edges.

    `fields` are those of `Case`. Without `fanouts` they are random, and with an odd `random_seed` a heterogeneous
    case has separate ones for each edge type.
    """
    random = np.random.RandomState(random_seed)
    edge_types: Sequence[EdgeType] = [EDGE]
    node_counts = {NODE: num_nodes}
    if heterogeneous:
        edge_types = _RANDOM_EDGE_TYPES
        node_counts = {"a": num_nodes, "b": num_nodes // 2 + 1, "c": num_nodes + 1}
    edges = {}
    for edge_type in edge_types:
        src_type, _, dst_type = edge_type
        src = random.randint(node_counts[src_type], size=num_edges)
        dst = (node_counts[dst_type] * random.rand(num_edges) ** 2).astype(np.int64)
        rows = np.stack([src, dst], axis=1)
        if simple:
            if src_type == dst_type:
                rows = rows[src != dst]
            rows = random.permutation(np.unique(rows, axis=0))
        edges[edge_type] = rows
    num_hops = random.randint(1, 4)
    fanouts = {edge_type: random.choice([1, 2, 3, 5], num_hops).tolist() for edge_type in edge_types}
    shuffled_nodes = random.permutation(num_nodes)
    seeds = shuffled_nodes[: random.randint(1, 2 + num_nodes // 3)]
    fields.setdefault("fanouts", fanouts if heterogeneous and random_seed % 2 else fanouts[edge_types[0]])
    _, _, seed_type = edge_types[0]
    return Case(edges, node_counts, {seed_type: seeds}, **fields)
