"""`edge_ids=False` and `id_dtype` ask for less, and change no draw."""

import numpy as np
import pytest
import torch

import hopbench as hb

LESS = [{"edge_ids": False}, {"id_dtype": torch.int32}, {"edge_ids": False, "id_dtype": "int32"}]


def assert_same_but_for(less, batch, expected):
    dtype = torch.int32 if "id_dtype" in less else torch.int64
    assert (batch.edge is None) == ("edge_ids" in less)
    for field in ("node", "row", "col", "x") if batch.edge is None else ("node", "row", "col", "x", "edge"):
        values, expected_values = getattr(batch, field), getattr(expected, field)
        if not isinstance(values, dict):
            values, expected_values = {0: values}, {0: expected_values}
        for name, tensor in expected_values.items():
            assert tensor is None or torch.equal(values[name], tensor if field == "x" else tensor.to(dtype))
            assert tensor is None or field == "x" or values[name].dtype == dtype


@pytest.mark.parametrize("less", LESS, ids=str)
@pytest.mark.parametrize("threads", [1, 2])
def test_small_and_large_batches_on_every_route(tiny, typed, less, threads):
    for graph, fanouts in ((tiny, [3, 200]), (tiny, [-1, 9, 4]), (typed, [20, 9])):
        options = {"frontier": "all", "replace": fanouts[1] == 200}
        sampler = hb.NeighborSampler(graph, fanouts, threads=threads, **options, **less)
        for key, count in enumerate([5, 5, 5, 900, 900, 900, 0]):
            seeds = {"paper": np.arange(count) % 700} if graph.typed else np.arange(count)
            batch = sampler.sample(seeds, key)
            assert_same_but_for(less, batch, hb.NeighborSampler(graph, fanouts, **options).sample(seeds, key))
        assert not hb.check_batch(graph, sampler.spec, seeds, batch)


def test_a_row_that_is_longer_than_any_scratch_memory():
    graph = hb.Graph.from_edges(np.arange(200_000) % 50, np.zeros(200_000, int))
    sampler, less = hb.NeighborSampler(graph, [-1], edge_ids=False), {"edge_ids": False}
    for _ in range(3):
        assert_same_but_for(less, sampler.sample(np.arange(1)), hb.NeighborSampler(graph, [-1]).sample([0]))


@pytest.mark.parametrize(
    ("sampler_class", "options"),
    [(hb.NeighborSampler, {"disjoint": True}), (hb.NeighborSampler, {"subgraph": "induced"}), (hb.LaborSampler, {})],
)
def test_other_kinds_of_batches(tiny, sampler_class, options):
    batch = sampler_class(tiny, [4, 3], **options, **LESS[2]).sample(np.arange(50))
    assert_same_but_for(LESS[2], batch, sampler_class(tiny, [4, 3], **options).sample(np.arange(50)))


def test_edge_attributes_are_gathered_without_edge_ids(tiny):
    graph = tiny.with_attributes(edge_attrs={"id": np.arange(tiny.num_edges)})
    for batch, expected in zip(
        hb.Loader(hb.NeighborSampler(graph, [4, 3], **LESS[2]), range(60), 20, num_workers=1, start_method="fork"),
        hb.Loader(hb.NeighborSampler(graph, [4, 3]), range(60), 20),
        strict=True,
    ):
        assert_same_but_for(LESS[2], batch, expected)
        assert torch.equal(batch.edge_attrs["id"], expected.edge)


def test_a_saved_state_fits_a_loader_that_asks_for_less(tiny):
    state = hb.Loader(hb.NeighborSampler(tiny, [4]), range(60), 20).state_dict()
    assert hb.Loader(hb.NeighborSampler(tiny, [4], **LESS[2]), range(60), 20).state_dict() == state


@pytest.mark.parametrize("dtype", [torch.int16, np.float32, "uint32", None, 32])
def test_other_dtypes_are_refused(tiny, dtype):
    with pytest.raises(hb.InputError, match=r"id_dtype.*int32"):
        hb.NeighborSampler(tiny, [4], id_dtype=dtype)
