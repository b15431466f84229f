"""Node classification on a heterogeneous graph of papers and authors.

This is an ordinary PyG script, except for the import of `NeighborLoader`.

    python typed.py 0 1 2    # prints the test accuracy for each of these random seeds
"""

import argparse

import torch
from planted import NUM_CLASSES, NUM_FEATURES, papers
from torch.nn.functional import cross_entropy
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, SAGEConv

from hopbench.pyg import NeighborLoader  # in place of: from torch_geometric.loader import NeighborLoader

FANOUTS = [6, 4]  # how many neighbors to sample per node and edge type, in each hop
NUM_EPOCHS = 3


class PaperClassifier(torch.nn.Module):
    """Two GraphSAGE layers, each with separate weights per edge type."""

    def __init__(self, edge_types: list[tuple[str, str, str]], hidden_channels: int) -> None:
        super().__init__()
        self.conv1 = HeteroConv({edge_type: SAGEConv(NUM_FEATURES, hidden_channels) for edge_type in edge_types})
        self.conv2 = HeteroConv({edge_type: SAGEConv(hidden_channels, NUM_CLASSES) for edge_type in edge_types})

    def forward(self, batch: HeteroData) -> torch.Tensor:
        """The logits of the seed papers, which come first among a batch's papers."""
        hidden = self.conv1(batch.x_dict, batch.edge_index_dict)
        hidden = {node_type: rows.relu() for node_type, rows in hidden.items()}
        logits: torch.Tensor = self.conv2(hidden, batch.edge_index_dict)["paper"]
        return logits[: batch["paper"].batch_size]


def seed_labels(batch: HeteroData) -> torch.Tensor:
    labels: torch.Tensor = batch["paper"].y
    return labels[: batch["paper"].batch_size]


def train_epoch(model: PaperClassifier, loader: NeighborLoader, optimizer: torch.optim.Optimizer) -> None:
    model.train()
    for batch in loader:
        optimizer.zero_grad()
        loss = cross_entropy(model(batch), seed_labels(batch))
        loss.backward()
        optimizer.step()


@torch.no_grad()
def evaluate(model: PaperClassifier, loader: NeighborLoader) -> float:
    """The fraction of seed papers that are classified correctly."""
    model.eval()
    is_correct = [model(batch).argmax(dim=1) == seed_labels(batch) for batch in loader]
    return torch.cat(is_correct).float().mean().item()


def accuracy(seed: int) -> float:
    """Train a model from this random seed, and return its test accuracy."""
    torch.manual_seed(seed)
    data = papers()
    model = PaperClassifier(data.edge_types, hidden_channels=32)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    # On a heterogeneous graph, `input_nodes` also names the node type of the seeds.
    train_mask = data["paper"].train_mask
    train_loader = NeighborLoader(data, FANOUTS, input_nodes=("paper", train_mask), batch_size=128, shuffle=True)
    for _ in range(NUM_EPOCHS):
        train_epoch(model, train_loader, optimizer)

    test_loader = NeighborLoader(data, FANOUTS, input_nodes=("paper", ~train_mask), batch_size=512)
    return evaluate(model, test_loader)


def main() -> None:
    parser = argparse.ArgumentParser(description="Node classification on a heterogeneous graph.")
    parser.add_argument("seeds", nargs="*", type=int, default=[0], help="random seeds, one per training run")
    print(" ".join(f"{accuracy(seed):.4f}" for seed in parser.parse_args().seeds))


if __name__ == "__main__":
    main()
