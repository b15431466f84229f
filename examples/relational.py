"""Predicts which customers will return a purchase, on a database as RelBench builds it for PyG.

The graph is heterogeneous and temporal, and its features are `TensorFrame`s. Only the first import below differs from
a PyG script. It needs `pip install pytorch-frame`.
"""

from hopbench.pyg import NeighborLoader  # isort: skip

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_frame import TensorFrame, stype
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero

NUM_CUSTOMERS, NUM_PRODUCTS, NUM_ORDERS, NUM_DAYS = 2000, 200, 30_000, 100
NUM_COLUMNS, WIDTH = 4, 16


def table(columns: torch.Tensor) -> TensorFrame:
    return TensorFrame({stype.numerical: columns}, {stype.numerical: [f"column{n}" for n in range(NUM_COLUMNS)]})


def database() -> tuple[HeteroData, torch.Tensor, torch.Tensor]:
    """The graph, and each customer's prediction day and label, which follows the products bought by that day."""
    generator = torch.Generator().manual_seed(0)
    customer = torch.randint(NUM_CUSTOMERS, (NUM_ORDERS,), generator=generator)
    product = torch.randint(NUM_PRODUCTS, (NUM_ORDERS,), generator=generator)
    day = torch.randint(NUM_DAYS, (NUM_ORDERS,), generator=generator)

    data = HeteroData()
    for name, num_rows in (("customer", NUM_CUSTOMERS), ("product", NUM_PRODUCTS), ("order", NUM_ORDERS)):
        data[name].tf = table(torch.randn(num_rows, NUM_COLUMNS, generator=generator))
    data["order"].time = day
    for name, foreign_key in (("customer", customer), ("product", product)):
        edge_index = torch.stack([torch.arange(NUM_ORDERS), foreign_key])
        data["order", f"f2p_{name}", name].edge_index = edge_index
        data[name, f"rev_f2p_{name}", "order"].edge_index = edge_index.flip(0)

    prediction_day = torch.randint(NUM_DAYS // 3, NUM_DAYS, (NUM_CUSTOMERS,), generator=generator)
    fragility = data["product"].tf.feat_dict[stype.numerical][product, 0]
    is_known = day <= prediction_day[customer]
    label = torch.zeros(NUM_CUSTOMERS).index_add(0, customer[is_known], fragility[is_known]) > 0
    return data, prediction_day, label.float()


def main(seed: int = 0) -> float:
    data, prediction_day, label = database()
    torch.manual_seed(seed)

    def loader_of(customers: torch.Tensor, shuffle: bool) -> NeighborLoader:
        def add_labels(batch: HeteroData) -> HeteroData:
            batch["customer"].y = label[customers[batch["customer"].input_id]]
            return batch

        return NeighborLoader(
            data,
            num_neighbors=[16, 2],
            input_nodes=("customer", customers),
            input_time=prediction_day[customers],
            time_attr="time",
            transform=add_labels,
            batch_size=128,
            shuffle=shuffle,
        )

    train_customers, test_customers = torch.arange(NUM_CUSTOMERS).chunk(2)
    model = to_hetero(GraphSAGE(NUM_COLUMNS, WIDTH, num_layers=2, out_channels=1), data.metadata())

    def predict(batch: HeteroData) -> torch.Tensor:
        features = {name: frame.feat_dict[stype.numerical] for name, frame in batch.tf_dict.items()}
        logits: torch.Tensor = model(features, batch.edge_index_dict)["customer"]
        return logits[: batch["customer"].batch_size, 0]

    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    train_loader = loader_of(train_customers, shuffle=True)
    for _ in range(6):
        for batch in train_loader:
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(predict(batch), batch["customer"].y).backward()
            optimizer.step()

    with torch.no_grad():
        hits = [(predict(batch) > 0) == batch["customer"].y for batch in loader_of(test_customers, shuffle=False)]
    return torch.cat(hits).float().mean().item()


if __name__ == "__main__":
    print(f"test accuracy: {main():.3f}")
