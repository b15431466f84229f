"""The graphs that the scenarios use. They are built in the child process, as a user's script would build them."""

import numpy as np

from hopbench.hazards.context import LoaderInput
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.sampling.spec import WHOLE, Spec

BUYS = ("account", "buys", "item")


def random_graph(num_nodes: int = 2_000, num_features: int = 32) -> Graph:
    random = np.random.default_rng(0)
    src, dst = random.integers(num_nodes, size=(2, 12 * num_nodes))
    return Graph.from_edges(src, dst, num_nodes, features=random.random((num_nodes, num_features), np.float32))


def purchase_graph(with_reverse: bool) -> Graph:
    """A bipartite graph with 98 accounts, 27 items and 264 distinct edges from accounts to items."""
    random = np.random.default_rng(0)
    num_nodes = {"account": 98, "item": 27}
    pairs = random.choice(num_nodes["account"] * num_nodes["item"], 264, replace=False)
    accounts, items = np.divmod(pairs, num_nodes["item"])
    edges = {BUYS: (accounts, items)}
    if with_reverse:
        edges["item", "bought-by", "account"] = (items, accounts)
    features = {node_type: random.random((count, 8), np.float32) for node_type, count in num_nodes.items()}
    return Graph.from_typed_edges(edges, num_nodes, features=features)


def node_input(num_batches: int = 16, batch_size: int = 64) -> LoaderInput:
    """Two-hop sampling of seed nodes on a small random graph."""
    graph = random_graph()
    seeds = np.arange(num_batches * batch_size) % graph.num_nodes
    return LoaderInput(graph, Spec([10, 10]), seeds, batch_size)


def small_graph_input(num_graphs: int) -> LoaderInput:
    """A collection of graphs with 5 to 20 nodes and with features, in batches of 32."""
    random = np.random.default_rng(0)
    node_counts = random.integers(5, 21, num_graphs)
    edge_counts = 2 * node_counts
    first_nodes = node_counts.cumsum() - node_counts
    graph_of_edge = np.repeat(np.arange(num_graphs), edge_counts)
    src, dst = random.integers(node_counts[graph_of_edge], size=(2, len(graph_of_edge))) + first_nodes[graph_of_edge]
    num_nodes = int(node_counts.sum())
    packed = Graph.from_edges(src, dst, num_nodes, features=random.random((num_nodes, 7), np.float32))
    collection = GraphCollection.from_packed(packed, node_counts, edge_counts)
    return LoaderInput(collection, Spec((), subgraph=WHOLE), np.arange(num_graphs), batch_size=32)
