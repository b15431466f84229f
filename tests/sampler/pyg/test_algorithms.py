"""LABOR in the PyG drop-in."""

import pytest
import torch
from torch_geometric.data import Data

import hopbench as hb
from hopbench.pyg import LinkNeighborLoader, NeighborLoader


@pytest.fixture
def stars():
    """Nodes 0 and 1 have the same 100 neighbors."""
    edge_index = torch.stack([torch.arange(2, 102).repeat(2), torch.arange(2).repeat_interleave(100)])
    return Data(edge_index=edge_index, num_nodes=102)


def test_node_and_link_seeds_share_their_neighbors(stars):
    for loader in (
        NeighborLoader(stars, [5], input_nodes=torch.arange(2), batch_size=2, algorithm="labor-exact"),
        LinkNeighborLoader(stars, [5], edge_label_index=torch.tensor([[0], [1]]), algorithm="labor-exact"),
    ):
        (batch,) = loader
        assert (batch.num_nodes, batch.num_edges) == (7, 10)


@pytest.mark.parametrize("options", [{"algorithm": "walk"}, {"algorithm": "labor", "replace": True}], ids=str)
def test_what_labor_cannot_do_is_refused(stars, options):
    with pytest.raises(hb.InputError, match=r"(?i)labor"):
        NeighborLoader(stars, [5], **options)
