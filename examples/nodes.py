"""Node classification. `python nodes.py 0 1 2` prints the test accuracy for each seed."""

import sys

import torch
from planted import CLASSES, WIDTH, communities
from torch_geometric.nn import GraphSAGE

from hopbench.pyg import NeighborLoader  # in place of: from torch_geometric.loader import NeighborLoader


def accuracy(seed: int) -> float:
    torch.manual_seed(seed)
    data, model = communities(), GraphSAGE(WIDTH, 32, num_layers=2, out_channels=CLASSES)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    train_loader = NeighborLoader(data, [6, 4], input_nodes=data.train_mask, batch_size=128, shuffle=True)
    for _ in range(3):
        for batch in train_loader:
            # With the counts for each hop, every layer works only on the nodes that later layers need.
            out = model(
                batch.x,
                batch.edge_index,
                num_sampled_nodes_per_hop=batch.num_sampled_nodes,
                num_sampled_edges_per_hop=batch.num_sampled_edges,
            )
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(out[: batch.batch_size], batch.y[: batch.batch_size]).backward()
            optimiser.step()

    with torch.no_grad():
        right = [
            (model(batch.x, batch.edge_index).argmax(dim=1) == batch.y)[: batch.batch_size]
            for batch in NeighborLoader(data, [6, 4], input_nodes=~data.train_mask, batch_size=512)
        ]
    return torch.cat(right).float().mean().item()


if __name__ == "__main__":
    print(*(f"{accuracy(int(seed)):.4f}" for seed in sys.argv[1:] or ["0"]))
