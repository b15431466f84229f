import pytest
import torch
from torch_geometric.data import Data, HeteroData

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")


@pytest.fixture
def data():
    torch.manual_seed(0)
    return Data(
        x=torch.randn(50, 4),
        edge_index=torch.randint(50, (2, 400)),
        edge_attr=torch.randn(400, 2).bfloat16(),
        y=torch.arange(50),
        edge_time=torch.randint(100, (400,)),
        edge_weight=torch.arange(400.0) % 2,
        names=[f"n{node}" for node in range(50)],
        title="a graph",
    )


@pytest.fixture
def shop():
    torch.manual_seed(0)
    shop, ends = HeteroData(), torch.stack([torch.randint(30, (200,)), torch.randint(20, (200,))])
    shop["user"].update({"x": torch.randn(30, 3), "y": torch.arange(30), "time": torch.arange(30)})
    shop["item"].num_nodes = 20
    shop[BUYS].update({"edge_index": ends, "edge_attr": torch.arange(200)})
    shop[BOUGHT].edge_index = ends.flip(0)
    return shop
