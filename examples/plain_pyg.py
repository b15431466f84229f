"""An ordinary PyG training script that knows nothing of hopbench, to try `hopbench profile` on.

hopbench profile -- python plain_pyg.py
"""

import argparse
import time

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

NUM_CLASSES = 8


def random_graph(num_nodes: int, num_features: int) -> Data:
    return Data(
        x=torch.randn(num_nodes, num_features),
        y=torch.randint(NUM_CLASSES, (num_nodes,)),
        edge_index=torch.randint(num_nodes, (2, 20 * num_nodes)),
        train_mask=torch.rand(num_nodes) < 0.2,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=25_000)
    parser.add_argument("--features", type=int, default=4)
    parser.add_argument("--hidden", type=int, default=16, help="the width of the model")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--workers", type=int, default=0)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    data = random_graph(arguments.nodes, arguments.features)
    loader = NeighborLoader(
        data, [15, 10], data.train_mask, batch_size=256, shuffle=True, num_workers=arguments.workers
    )
    model = GraphSAGE(arguments.features, arguments.hidden, num_layers=2, out_channels=NUM_CLASSES)
    optimizer = torch.optim.Adam(model.parameters())
    for epoch in range(arguments.epochs):
        start = time.perf_counter()
        for batch in loader:
            logits = model(
                batch.x,
                batch.edge_index,
                num_sampled_nodes_per_hop=batch.get("num_sampled_nodes"),
                num_sampled_edges_per_hop=batch.get("num_sampled_edges"),
            )
            loss = cross_entropy(logits[: batch.batch_size], batch.y[: batch.batch_size])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.6f} in {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    main()
