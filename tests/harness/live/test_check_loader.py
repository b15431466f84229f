"""`check_loader` on hopbench's own loader. The frameworks' loaders are tested with the peers."""

import pytest
import torch

import hopbench as hb
from support import broken_samplers


def loader_of(backend, graph, **options):
    return hb.Loader(backend().sampler(graph, hb.Spec([4, 3])), range(500), batch_size=100, **options)


def test_a_correct_loader_keeps_its_position_and_its_transform(tiny):
    loader = hb.Loader(hb.NeighborSampler(tiny, [4, 3]), batch_size=300, shuffle=True, transform=lambda batch: "mine")
    assert next(iter(loader)) == "mine"
    state = loader.state_dict()
    assert hb.check_loader(loader, max_batches=20) == []
    assert (loader.state_dict(), next(iter(loader))) == (state, "mine")


def test_heterogeneous_links(typed):
    edge_type = ("author", "writes", "paper")
    src, dst = typed.edges(edge_type)
    sampler = hb.NeighborSampler(typed, [3, 2], negatives=2, exclude="reverse")
    loader = hb.Loader(sampler, hb.Links(src[:90], dst[:90], edge_type=edge_type), batch_size=40, drop_last=True)
    assert hb.check_loader(loader, max_batches=5) == []


@pytest.mark.parametrize(
    ("backend", "rule"),
    [
        (broken_samplers.ShiftedEdgeIds, "edge-id"),
        (broken_samplers.RolledFeatures, "features"),
        (broken_samplers.FloydOffByOne, "distribution"),
        (broken_samplers.IgnoresTheKey, "stream"),
    ],
)
def test_a_broken_sampler_is_caught_and_has_a_fix(tiny, backend, rule):
    first, *_ = hb.check_loader(loader_of(backend, tiny))
    assert (first.rule, bool(first.fix)) == (rule, True)


@pytest.mark.parametrize("loader", [[1, 2], torch.utils.data.DataLoader(range(3)), None])
def test_what_cannot_be_judged_is_an_error(loader):
    with pytest.raises(hb.InputError, match=r"cannot be judged, since \w+ is not a neighbor loader"):
        hb.check_loader(loader)
