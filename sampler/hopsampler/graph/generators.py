"""Seeded random graphs with the sizes of well-known datasets, and skewed degrees.

Each node gets a log-normal weight, and each endpoint of an edge is drawn in proportion to those weights. That gives
hubs and many low-degree nodes. Only one graph has communities, so the others have less locality than real ones. Edges
come in random order. Only the random streams that NumPy keeps stable are used, so upgrading NumPy does not change a
graph. The order of the draws in this module is part of every graph's definition.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopsampler.errors import InputError, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.graph.schema import EDGE, NODE, EdgeType
from hopsampler.system.limits import require_memory

# Part of a cached graph's file name. Increase it whenever the same arguments would give a different graph.
VERSION = 1
# In a graph with communities: the share of links that are made to stay inside one, and how far its features are from 0.
_SHARE_INSIDE, _SIGNAL = 0.5, 0.12


@dataclass(frozen=True)
class Shape:
    """The sizes of a built-in graph, and the fanouts and seed type that are commonly used with it."""

    nodes: dict[str, int]
    links: dict[EdgeType, int]  # each link becomes an edge and its reverse
    feature_width: int
    fanouts: tuple[int, ...]
    skew: float  # the standard deviation of the log of a node's weight
    seed_type: str = NODE  # also the only node type that has features
    graphs: int = 0  # the number of small graphs in a collection, or 0 for a single graph
    communities: int = 0  # how many there are, each with a class of its own. 0 for a graph with no labels

    def scaled(self, scale: float) -> "Shape":
        """This shape with `scale` times as many nodes and edges, so that the mean degree stays the same."""
        if isinstance(scale, bool) or not isinstance(scale, int | float) or not 0 < scale <= 1e6:
            raise InputError(f"scale must be a number above 0, such as 0.1 or 10, not {quote(scale)}")
        return replace(
            self,
            nodes={node_type: max(2, round(count * scale)) for node_type, count in self.nodes.items()},
            links={edge_type: max(1, round(count * scale)) for edge_type, count in self.links.items()},
            graphs=max(1, round(self.graphs * scale)) if self.graphs else 0,
        )


SHAPES = {
    "tiny": Shape({NODE: 2_000}, {EDGE: 10_000}, feature_width=16, fanouts=(10, 5), skew=1.0),
    "arxiv-like": Shape({NODE: 169_343}, {EDGE: 1_166_243}, feature_width=128, fanouts=(15, 10, 5), skew=1.3),
    "products-like": Shape({NODE: 2_449_029}, {EDGE: 61_859_140}, feature_width=100, fanouts=(15, 10, 5), skew=1.2),
    "reddit-like": Shape({NODE: 232_965}, {EDGE: 57_307_946}, feature_width=602, fanouts=(25, 10), skew=1.0),
    "mag-like": Shape(
        nodes={"paper": 736_389, "author": 1_134_649, "institution": 8_740, "field": 59_965},
        links={
            ("author", "writes", "paper"): 7_145_660,
            ("author", "affiliated_with", "institution"): 1_043_998,
            ("paper", "cites", "paper"): 5_416_271,
            ("paper", "has_topic", "field"): 7_505_078,
        },
        feature_width=128,
        fanouts=(25, 10),
        skew=1.2,
        seed_type="paper",
    ),
    "molhiv-like": Shape(
        {NODE: 1_049_163}, {EDGE: 1_129_688}, feature_width=9, fanouts=(10, 5), skew=0.4, graphs=41_127
    ),
    "communities": Shape(
        {NODE: 100_000}, {EDGE: 2_000_000}, feature_width=32, fanouts=(10, 10), skew=1.5, communities=16
    ),
}


def generate(shape: Shape, seed: int) -> Graph:
    """Generate the graph of this shape and seed."""
    feature_shape = (shape.nodes[shape.seed_type], shape.feature_width)
    peak_bytes = 72 * sum(shape.links.values()) + 32 * sum(shape.nodes.values()) + 8 * math.prod(feature_shape)
    require_memory(peak_bytes, "generating this graph", "use a smaller scale")

    random = np.random.RandomState(seed)
    if shape.graphs:
        return _generate_collection(shape, random, _random_features(seed, feature_shape))
    if shape.communities:
        return _generate_communities(shape, random, _random_features(seed, feature_shape))
    edges = _random_edges(shape, random)
    features = _random_features(seed, feature_shape)
    if shape.seed_type == NODE:
        src, dst = edges[EDGE]
        return Graph.from_edges(src, dst, num_nodes=shape.nodes[NODE], features=features)
    return Graph.from_typed_edges(edges, shape.nodes, features={shape.seed_type: features})


def _random_edges(shape: Shape, random: np.random.RandomState) -> dict[EdgeType, tuple[Array, Array]]:
    """Every link in both directions. Between two different node types, the reverse edges get a `rev_` edge type."""
    node_weights = {node_type: random.lognormal(0, shape.skew, count) for node_type, count in shape.nodes.items()}
    edges = {}
    for (src_type, relation, dst_type), count in shape.links.items():
        src = _random_endpoints(random, node_weights[src_type], count)
        dst = _random_endpoints(random, node_weights[dst_type], count)
        if src_type == dst_type:
            src, dst = np.concatenate([src, dst]), np.concatenate([dst, src])
        else:
            edges[dst_type, f"rev_{relation}", src_type] = (dst, src)
        edges[src_type, relation, dst_type] = (src, dst)
    return edges


def _generate_collection(shape: Shape, random: np.random.RandomState, features: Array) -> GraphCollection:
    """Molecule-like graphs: log-normal sizes, uniform undirected edges with three features, and a binary label."""
    size_weights = random.lognormal(0, shape.skew, shape.graphs)
    node_counts = 1 + random.multinomial(shape.nodes[NODE] - shape.graphs, size_weights / size_weights.sum())
    link_counts = random.multinomial(shape.links[EDGE], node_counts / node_counts.sum())

    # One row per link, which holds two nodes of the link's graph.
    first_nodes = np.repeat(node_counts.cumsum() - node_counts, link_counts)
    graph_sizes = np.repeat(node_counts, link_counts)
    links = first_nodes[:, None] + (random.rand(len(first_nodes), 2) * graph_sizes[:, None]).astype(np.int64)
    bonds = random.rand(len(links), 3).astype(np.float32)

    graph = Graph.from_edges(
        src=links.ravel(),
        dst=links[:, ::-1].ravel(),
        features=features,
        edge_attrs={"bond": np.repeat(bonds, 2, axis=0)},
    )
    labels = random.randint(2, size=shape.graphs)
    return GraphCollection.from_packed(graph, node_counts, 2 * link_counts, graph_attrs={"y": labels})


def _generate_communities(shape: Shape, random: np.random.RandomState, noise: Array) -> Graph:
    """A node's class is its community. Its features say little of it, so a model must average over its neighbors."""
    num_nodes, num_links = shape.nodes[NODE], shape.links[EDGE]
    weights = random.lognormal(0, shape.skew, num_nodes)
    classes = random.randint(shape.communities, size=num_nodes)
    src, dst = _random_endpoints(random, weights, num_links), _random_endpoints(random, weights, num_links)
    is_inside = random.rand(num_links) < _SHARE_INSIDE
    for community in np.unique(classes):
        members, links = np.flatnonzero(classes == community), is_inside & (classes[src] == community)
        dst[links] = members[_random_endpoints(random, weights[members], int(links.sum()))]
    centers = random.choice(np.array([-_SIGNAL, _SIGNAL], np.float32), (shape.communities, shape.feature_width))
    splits = np.digitize(random.rand(num_nodes), [0.6, 0.8])
    masks = {f"{name}_mask": splits == number for number, name in enumerate(("train", "val", "test"))}
    return Graph.from_edges(
        np.concatenate([src, dst]),
        np.concatenate([dst, src]),
        num_nodes,
        features=noise + centers[classes],
        node_attrs={"y": classes, **masks},
    )


def with_random(graph: Graph, field: str, feature_width: int) -> Graph:
    """`graph` with random values in one field.

    "features" are uniform in [-1, 1), "weight" is log-normal, and "time" is a uniform integer below a million.
    """
    random = np.random.RandomState(0)
    values_by_type: dict[Any, Array] = {}
    if field == "features":
        for number, (node_type, count) in enumerate(graph.schema.num_nodes.items()):
            values_by_type[node_type] = _random_features(seed=number, shape=(count, feature_width))
    elif field == "weight":
        for edge_type, count in graph.schema.num_edges.items():
            values_by_type[edge_type] = random.lognormal(0, 1, count).astype(np.float32)
    else:
        for edge_type, count in graph.schema.num_edges.items():
            values_by_type[edge_type] = random.randint(10**6, size=count)
    if graph.typed:
        return graph.with_attributes(**{field: values_by_type})
    (values,) = values_by_type.values()
    return graph.with_attributes(**{field: values})


def _random_endpoints(random: np.random.RandomState, weights: Array, count: int) -> Array:
    """`count` node ids, drawn independently in proportion to `weights`."""
    ids = np.arange(len(weights), dtype=np.int32 if len(weights) < 2**31 else np.int64)
    endpoints = np.repeat(ids, random.multinomial(count, weights / weights.sum()))
    random.shuffle(endpoints)
    return endpoints


def _random_features(seed: int, shape: tuple[int, int]) -> Array:
    """Uniform float32 values in [-1, 1). Each takes 16 bits of the generator's raw 64-bit words."""
    count = math.prod(shape)
    num_words = (count + 3) // 4
    bits = np.random.PCG64(seed).random_raw(num_words).view(np.int16)[:count]
    values = bits.astype(np.float32)
    values /= 2**15
    return values.reshape(shape)
