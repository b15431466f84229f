"""Node classification with GraphSAGE.

This is an ordinary PyG script, except for the import of `NeighborLoader`.

    python nodes.py 0 1 2    # prints the test accuracy for each of these random seeds
"""

import argparse

import torch
from planted import NUM_CLASSES, NUM_FEATURES, communities
from torch.nn.functional import cross_entropy
from torch_geometric.nn import GraphSAGE

from hopbench.pyg import NeighborLoader  # in place of: from torch_geometric.loader import NeighborLoader

FANOUTS = [6, 4]  # how many neighbors to sample per node, in each hop
NUM_EPOCHS = 3


def train_epoch(model: GraphSAGE, loader: NeighborLoader, optimizer: torch.optim.Optimizer) -> None:
    model.train()
    for batch in loader:
        optimizer.zero_grad()
        # Given the counts per hop, each layer computes only the nodes that later layers need.
        logits = model(
            batch.x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        # The seed nodes come first in a batch, and only they count towards the loss.
        loss = cross_entropy(logits[: batch.batch_size], batch.y[: batch.batch_size])
        loss.backward()
        optimizer.step()


@torch.no_grad()
def evaluate(model: GraphSAGE, loader: NeighborLoader) -> float:
    """The fraction of seed nodes that are classified correctly."""
    model.eval()
    is_correct = []
    for batch in loader:
        logits = model(batch.x, batch.edge_index)[: batch.batch_size]
        is_correct.append(logits.argmax(dim=1) == batch.y[: batch.batch_size])
    return torch.cat(is_correct).float().mean().item()


def accuracy(seed: int) -> float:
    """Train a model from this random seed, and return its test accuracy."""
    torch.manual_seed(seed)
    data = communities()
    model = GraphSAGE(NUM_FEATURES, hidden_channels=32, num_layers=len(FANOUTS), out_channels=NUM_CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    train_loader = NeighborLoader(data, FANOUTS, input_nodes=data.train_mask, batch_size=128, shuffle=True)
    for _ in range(NUM_EPOCHS):
        train_epoch(model, train_loader, optimizer)

    test_loader = NeighborLoader(data, FANOUTS, input_nodes=~data.train_mask, batch_size=512)
    return evaluate(model, test_loader)


def main() -> None:
    parser = argparse.ArgumentParser(description="Node classification with GraphSAGE.")
    parser.add_argument("seeds", nargs="*", type=int, default=[0], help="random seeds, one per training run")
    print(" ".join(f"{accuracy(seed):.4f}" for seed in parser.parse_args().seeds))


if __name__ == "__main__":
    main()
