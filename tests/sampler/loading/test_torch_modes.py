"""Validating under one of torch's modes and then training without it, or the other way round, on the CPU."""

from contextlib import nullcontext

import pytest
import torch
from torch_geometric.data import Data

import hopbench as hb
from hopbench.pyg import LinkNeighborLoader, NeighborLoader
from support.graphs import plain
from support.torch_modes import assert_trainable, in_each_mode


@in_each_mode
@pytest.mark.parametrize(("workers", "start_method"), [(0, None), (1, "thread"), (1, "fork")])
def test_a_loader_gives_the_same_batches_in_any_mode(tiny, first, second, workers, start_method):
    def loader(**options):
        return hb.Loader(hb.NeighborSampler(tiny, [3, 2]), range(12), 4, **options)

    reference = loader()
    with first():
        tested = loader(num_workers=workers, start_method=start_method)
    with tested:
        for mode in (first, second):
            with mode():
                batches = list(tested)
            assert [plain(batch) for batch in batches] == [plain(batch) for batch in reference]
            if mode is nullcontext:
                assert_trainable(batches[0].x)


def node_loader(data):
    return NeighborLoader(data, [3], data.train_mask, batch_size=8, shuffle=True)


def loader_of_every_node(data):
    return NeighborLoader(data, [3], batch_size=8)


def link_loader(data):
    links = {"edge_label_index": data.edge_index[:, :12], "edge_label": [0.0] * 12, "input_id": list(range(12))}
    return LinkNeighborLoader(data, [3], **links, neg_sampling_ratio=2.0, disjoint=True, batch_size=4)


@in_each_mode
@pytest.mark.parametrize("make_loader", [node_loader, loader_of_every_node, link_loader])
def test_the_pyg_loaders_give_the_same_batches_in_any_mode(first, second, make_loader):
    data = Data(torch.rand(30, 4).half(), torch.randint(30, (2, 200)), train_mask=torch.arange(30) % 2 == 0)

    def epoch(loader):
        torch.manual_seed(0)
        return list(loader)

    def described(batches):
        tensors = [item for batch in batches for item in batch if torch.is_tensor(item[1])]
        return [(name, tensor.dtype, tensor.device, tensor.tolist()) for name, tensor in tensors]

    expected = described(epoch(make_loader(data)))
    with first():
        loader = make_loader(data)
    for mode in (first, second):
        with mode():
            batches = epoch(loader)
        assert described(batches) == expected
        if mode is nullcontext:
            assert_trainable(batches[0].x)
