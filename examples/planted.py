"""Small synthetic datasets for the examples, so that they need no download.

The graphs have planted communities: most edges join two nodes of the same class. A node's own features are noisy, so
a model does much better when it also looks at the node's neighbors.
"""

import torch
from torch_geometric.data import Data, HeteroData

NUM_CLASSES = 4
NUM_FEATURES = 16


def communities(num_nodes: int = 3000, signal: float = 0.5) -> Data:
    """An undirected homogeneous graph. The first half of its nodes are the training set."""
    generator = torch.Generator().manual_seed(0)
    labels = _labels(num_nodes)
    edges = _random_edges(num_src=num_nodes, num_dst=num_nodes, num_edges=6 * num_nodes, generator=generator)
    return Data(
        x=_noisy_features(labels, signal, generator),
        edge_index=torch.cat([edges, edges.flip(0)], dim=1),
        y=labels,
        train_mask=torch.arange(num_nodes) < num_nodes // 2,
    )


def papers(num_papers: int = 3000, num_authors: int = 2000) -> HeteroData:
    """A heterogeneous graph in which a paper's class shows only in the features of its authors."""
    generator = torch.Generator().manual_seed(0)
    data = HeteroData()

    labels = _labels(num_papers)
    data["paper"].x = _noisy_features(labels, signal=0, generator=generator)
    data["paper"].y = labels
    data["paper"].train_mask = torch.arange(num_papers) < num_papers // 2
    data["author"].x = _noisy_features(_labels(num_authors), signal=0.7, generator=generator)

    writes = _random_edges(num_src=num_authors, num_dst=num_papers, num_edges=8 * num_papers, generator=generator)
    data["author", "writes", "paper"].edge_index = writes
    data["paper", "rev_writes", "author"].edge_index = writes.flip(0)
    return data


def _labels(num_nodes: int) -> torch.Tensor:
    return torch.arange(num_nodes) % NUM_CLASSES


def _noisy_features(labels: torch.Tensor, signal: float, generator: torch.Generator) -> torch.Tensor:
    """One-hot labels scaled by `signal`, plus standard normal noise."""
    one_hot = torch.eye(NUM_FEATURES)[labels]
    noise = torch.randn(len(labels), NUM_FEATURES, generator=generator)
    return signal * one_hot + noise


def _random_edges(num_src: int, num_dst: int, num_edges: int, generator: torch.Generator) -> torch.Tensor:
    """Uniform random edges, of which 80% are redirected to a nearby destination of the same class as the source."""
    src = torch.randint(num_src, (num_edges,), generator=generator)
    dst = torch.randint(num_dst, (num_edges,), generator=generator)
    same_class_dst = dst - dst % NUM_CLASSES + src % NUM_CLASSES
    is_redirected = torch.rand(num_edges, generator=generator) < 0.8
    return torch.stack([src, torch.where(is_redirected, same_class_dst, dst)])
