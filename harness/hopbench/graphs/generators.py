"""Seeded random graphs with the sizes of well-known data sets, and skewed degrees.

Each end of an edge is drawn in proportion to a log-normal weight of its node, so there are hubs and
many small rows, but no communities: these graphs have less locality than real ones. Edges come in
random order. Only NumPy's frozen streams are used, so an upgrade does not change a graph.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopbench.errors import InputError, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EDGE, NODE, EdgeType
from hopbench.processes.limits import require_memory

# Part of a cached graph's name. Raise it when the same arguments would give another graph.
VERSION = 1


@dataclass(frozen=True)
class Shape:
    """The sizes of a built-in graph, and the workload that is usual on it."""

    nodes: dict[str, int]
    links: dict[EdgeType, int]  # each gives an edge and its reverse
    feature_width: int
    fanouts: tuple[int, ...]
    skew: float  # the standard deviation of the log of a node's weight
    seed_type: str = NODE  # also the one type that has features
    graphs: int = 0  # if it is a collection of small graphs, how many

    def scaled(self, scale: float) -> "Shape":
        """`scale` times the nodes and the edges, so the mean degree stays."""
        if isinstance(scale, bool) or not isinstance(scale, int | float) or not 0 < scale <= 1e6:
            raise InputError(f"scale must be a number above 0, such as 0.1 or 10, not {quote(scale)}")
        return replace(
            self,
            nodes={name: max(2, round(count * scale)) for name, count in self.nodes.items()},
            links={name: max(1, round(count * scale)) for name, count in self.links.items()},
            graphs=self.graphs and max(1, round(self.graphs * scale)),
        )


SHAPES = {
    "tiny": Shape({NODE: 2_000}, {EDGE: 10_000}, 16, (10, 5), skew=1.0),
    "arxiv-like": Shape({NODE: 169_343}, {EDGE: 1_166_243}, 128, (15, 10, 5), skew=1.3),
    "products-like": Shape({NODE: 2_449_029}, {EDGE: 61_859_140}, 100, (15, 10, 5), skew=1.2),
    "reddit-like": Shape({NODE: 232_965}, {EDGE: 57_307_946}, 602, (25, 10), skew=1.0),
    "mag-like": Shape(
        {"paper": 736_389, "author": 1_134_649, "institution": 8_740, "field": 59_965},
        {
            ("author", "writes", "paper"): 7_145_660,
            ("author", "affiliated_with", "institution"): 1_043_998,
            ("paper", "cites", "paper"): 5_416_271,
            ("paper", "has_topic", "field"): 7_505_078,
        },
        128,
        (25, 10),
        skew=1.2,
        seed_type="paper",
    ),
    "molhiv-like": Shape({NODE: 1_049_163}, {EDGE: 1_129_688}, 9, (10, 5), skew=0.4, graphs=41_127),
}


def generate(shape: Shape, seed: int) -> Graph:
    """The graph of this shape and seed. A reverse edge has its own type, unless both ends share one."""
    featured = (shape.nodes[shape.seed_type], shape.feature_width)
    require_memory(
        72 * sum(shape.links.values()) + 32 * sum(shape.nodes.values()) + 8 * math.prod(featured),
        "generating this graph",
        "use a smaller scale",
    )
    random = np.random.RandomState(seed)
    if shape.graphs:
        return _small_graphs(shape, random, _features(seed, featured))
    weights = {name: random.lognormal(0, shape.skew, count) for name, count in shape.nodes.items()}
    edges = {}
    for (source, relation, destination), count in shape.links.items():
        src, dst = _ends(random, weights[source], count), _ends(random, weights[destination], count)
        if source == destination:
            src, dst = np.concatenate([src, dst]), np.concatenate([dst, src])
        else:
            edges[destination, f"rev_{relation}", source] = (dst, src)
        edges[source, relation, destination] = (src, dst)
    features = _features(seed, featured)
    if shape.seed_type == NODE:
        return Graph.from_edges(*edges[EDGE], num_nodes=shape.nodes[NODE], features=features)
    return Graph.from_typed_edges(edges, shape.nodes, features={shape.seed_type: features})


def _small_graphs(shape: Shape, random: np.random.RandomState, features: Array) -> GraphCollection:
    """Graphs of log-normal sizes, with uniform edges in both directions, three numbers an edge and a class each."""
    shares = random.lognormal(0, shape.skew, shape.graphs)
    sizes = 1 + random.multinomial(shape.nodes[NODE] - shape.graphs, shares / shares.sum())
    links = random.multinomial(shape.links[EDGE], sizes / sizes.sum())
    firsts, own_sizes = np.repeat(sizes.cumsum() - sizes, links), np.repeat(sizes, links)
    pairs = firsts[:, None] + (random.rand(len(firsts), 2) * own_sizes[:, None]).astype(np.int64)
    bonds = {"bond": np.repeat(random.rand(len(pairs), 3).astype(np.float32), 2, axis=0)}
    graph = Graph.from_edges(pairs.ravel(), pairs[:, ::-1].ravel(), features=features, edge_attrs=bonds)
    return GraphCollection.from_packed(graph, sizes, 2 * links, {"y": random.randint(2, size=shape.graphs)})


def with_random(graph: Graph, field: str, feature_width: int) -> Graph:
    """The graph with log-normal weights, whole times that are uniform below a million, or uniform features."""
    random, schema = np.random.RandomState(0), graph.schema
    values: dict[Any, Array]
    if field == "features":
        values = {
            name: _features(at, (count, feature_width)) for at, (name, count) in enumerate(schema.num_nodes.items())
        }
    elif field == "weight":
        values = {kind: random.lognormal(0, 1, count).astype(np.float32) for kind, count in schema.num_edges.items()}
    else:
        values = {kind: random.randint(10**6, size=count) for kind, count in schema.num_edges.items()}
    return graph.with_attributes(**{field: values if graph.typed else values.popitem()[1]})


def _ends(random: np.random.RandomState, weights: Array, count: int) -> Array:
    """`count` node ids, drawn independently in proportion to `weights`."""
    ids = np.arange(len(weights), dtype=np.int32 if len(weights) < 2**31 else np.int64)
    ends = np.repeat(ids, random.multinomial(count, weights / weights.sum()))
    random.shuffle(ends)
    return ends


def _features(seed: int, shape: tuple[int, int]) -> Array:
    """Uniform float32 values in [-1, 1)."""
    count = math.prod(shape)
    bits = np.random.PCG64(seed).random_raw(-(-count // 4)).view(np.int16)[:count]
    values = bits.astype(np.float32)
    values /= 2**15
    return values.reshape(shape)
