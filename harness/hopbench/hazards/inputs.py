"""The scenarios' graphs. They are made in the child, as a user's script makes its own."""

import numpy as np

from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.hazards.stage import Work
from hopbench.sampling.spec import WHOLE, Spec

BUYS = ("account", "buys", "item")


def plain_graph(num_nodes: int = 2_000, width: int = 32) -> Graph:
    random = np.random.default_rng(0)
    src, dst = random.integers(num_nodes, size=(2, 12 * num_nodes))
    return Graph.from_edges(src, dst, num_nodes, features=random.random((num_nodes, width), np.float32))


def purchases(with_reverse: bool) -> Graph:
    """98 accounts, 27 items and 264 distinct edges from accounts to items."""
    random = np.random.default_rng(0)
    accounts, items = np.divmod(random.choice(98 * 27, 264, replace=False), 27)
    edges = {BUYS: (accounts, items)} | ({("item", "bought-by", "account"): (items, accounts)} if with_reverse else {})
    counts = {"account": 98, "item": 27}
    features = {name: random.random((count, 8), np.float32) for name, count in counts.items()}
    return Graph.from_typed_edges(edges, counts, features=features)


def node_work(batches: int = 16, batch_size: int = 64) -> Work:
    graph = plain_graph()
    return Work(graph, Spec([10, 10]), np.arange(batches * batch_size) % graph.num_nodes, batch_size)


def small_graph_work(count: int) -> Work:
    """Graphs of 5 to 20 nodes with features, in batches of 32."""
    random = np.random.default_rng(0)
    sizes = random.integers(5, 21, count)
    owners = np.repeat(np.arange(count), 2 * sizes)
    src, dst = random.integers(sizes[owners], size=(2, len(owners))) + (sizes.cumsum() - sizes)[owners]
    packed = Graph.from_edges(src, dst, int(sizes.sum()), features=random.random((sizes.sum(), 7), np.float32))
    return Work(GraphCollection.from_packed(packed, sizes, 2 * sizes), Spec((), subgraph=WHOLE), np.arange(count), 32)
