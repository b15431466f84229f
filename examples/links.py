"""Link prediction. `python links.py 0 1 2` prints, for each seed, how often a held-out link outscores a random pair."""

import sys

import torch
from planted import WIDTH, communities
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

from hopbench.pyg import LinkNeighborLoader  # in place of: from torch_geometric.loader import LinkNeighborLoader


def accuracy(seed: int) -> float:
    torch.manual_seed(seed)
    whole, model = communities(signal=2), GraphSAGE(WIDTH, 32, num_layers=2, out_channels=8)
    train_links, test_links, kept = whole.edge_index[:, : whole.num_edges // 2].tensor_split([3000, 5000], dim=1)
    data = Data(whole.x, torch.cat([kept, kept.flip(0)], dim=1))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)

    def scores(batch: Data) -> torch.Tensor:
        sources, destinations = model(batch.x, batch.edge_index)[batch.edge_label_index]
        return torch.sum(sources * destinations, dim=1)

    train_loader = LinkNeighborLoader(data, [6, 4], train_links, neg_sampling="binary", batch_size=256, shuffle=True)
    for _ in range(3):
        for batch in train_loader:
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(scores(batch), batch.edge_label).backward()
            optimiser.step()

    with torch.no_grad():
        right = [
            scores(batch)[batch.edge_label == 1] > scores(batch)[batch.edge_label == 0]
            for batch in LinkNeighborLoader(data, [6, 4], test_links, neg_sampling="binary", batch_size=1000)
        ]
    return torch.cat(right).float().mean().item()


if __name__ == "__main__":
    print(*(f"{accuracy(int(seed)):.4f}" for seed in sys.argv[1:] or ["0"]))
