"""Random graphs whose labels are best learned from a node's neighbours, since its own features are noisy."""

import torch
from torch_geometric.data import Data, HeteroData

CLASSES, WIDTH = 4, 16


def _features(classes: torch.Tensor, signal: float, random: torch.Generator) -> torch.Tensor:
    return signal * torch.eye(WIDTH)[classes] + torch.randn(len(classes), WIDTH, generator=random)


def _edges(sources: int, destinations: int, count: int, random: torch.Generator) -> torch.Tensor:
    """Node i is of class i % CLASSES. Four edges in five stay within a class."""
    src, dst = (torch.randint(size, (count,), generator=random) for size in (sources, destinations))
    within = torch.rand(count, generator=random) < 0.8
    return torch.stack([src, torch.where(within, dst - dst % CLASSES + src % CLASSES, dst)])


def communities(nodes: int = 3000, signal: float = 0.5) -> Data:
    random, y = torch.Generator().manual_seed(0), torch.arange(nodes) % CLASSES
    edges = _edges(nodes, nodes, 6 * nodes, random)
    edge_index = torch.cat([edges, edges.flip(0)], dim=1)
    return Data(_features(y, signal, random), edge_index, y=y, train_mask=torch.arange(nodes) < nodes // 2)


def papers(count: int = 3000, authors: int = 2000) -> HeteroData:
    """A paper's own features say nothing of its class. Its authors' do."""
    random, y, data = torch.Generator().manual_seed(0), torch.arange(count) % CLASSES, HeteroData()
    data["paper"].update({"x": _features(y, 0, random), "y": y, "train_mask": torch.arange(count) < count // 2})
    data["author"].x = _features(torch.arange(authors) % CLASSES, 0.7, random)
    writes = _edges(authors, count, 8 * count, random)
    data["author", "writes", "paper"].edge_index = writes
    data["paper", "rev_writes", "author"].edge_index = writes.flip(0)
    return data
