"""Node classification on a typed graph. `python typed.py 0 1 2` prints the test accuracy for each seed."""

import sys

import torch
from planted import CLASSES, WIDTH, papers
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, SAGEConv

from hopbench.pyg import NeighborLoader  # in place of: from torch_geometric.loader import NeighborLoader


def accuracy(seed: int) -> float:
    torch.manual_seed(seed)
    data, widths = papers(), ((WIDTH, 32), (32, CLASSES))
    first, second = (HeteroConv({kind: SAGEConv(*sizes) for kind in data.edge_types}) for sizes in widths)
    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.02)

    def predict(batch: HeteroData) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = {name: rows.relu() for name, rows in first(batch.x_dict, batch.edge_index_dict).items()}
        count = batch["paper"].batch_size
        return second(hidden, batch.edge_index_dict)["paper"][:count], batch["paper"].y[:count]

    mask = data["paper"].train_mask
    train_loader = NeighborLoader(data, [6, 4], input_nodes=("paper", mask), batch_size=128, shuffle=True)
    for _ in range(3):
        for batch in train_loader:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(*predict(batch)).backward()
            optimiser.step()

    with torch.no_grad():
        test_loader = NeighborLoader(data, [6, 4], input_nodes=("paper", ~mask), batch_size=512)
        right = [out.argmax(dim=1) == y for out, y in map(predict, test_loader)]
    return torch.cat(right).float().mean().item()


if __name__ == "__main__":
    print(*(f"{accuracy(int(seed)):.4f}" for seed in sys.argv[1:] or ["0"]))
