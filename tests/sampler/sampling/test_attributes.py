import numpy as np
import pytest
import torch

import hopbench as hb
from hopsampler.sampling.blocks import blocks_of
from support.graphs import star

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128 float8_e4m3fn"


def test_named_attributes_of_every_dtype_survive_the_store_and_a_worker(tmp_path):
    rows = {name: torch.arange(12).reshape(6, 2).to(getattr(torch, name)) for name in DTYPES.split()}
    rows["a/b"] = torch.arange(6)
    graph = star(5).with_attributes(
        features=rows["bfloat16"], node_attrs=rows, edge_attrs={name: own[1:] for name, own in rows.items()}
    )
    graph.save(tmp_path / "a.hopgraph")
    sampler = hb.NeighborSampler(hb.load_graph(tmp_path / "a.hopgraph"), [3])
    with hb.Loader(sampler, [0], num_workers=1, start_method="fork") as loader:
        (batch,) = loader
    assert batch.x.dtype == torch.bfloat16
    for name, own in rows.items():
        assert batch.node_attrs[name].dtype == batch.edge_attrs[name].dtype == own.dtype
        assert batch.node_attrs[name].tolist() == [own[node].tolist() for node in batch.node]
        assert batch.edge_attrs[name].tolist() == [own[1 + edge].tolist() for edge in batch.edge]
    assert hb.check_batch(graph, sampler.spec, [0], batch) == []
    bare = hb.NeighborSampler(graph, [3], features=False).sample([0])
    assert (bare.x, bare.node_attrs, bare.edge_attrs) == (None, None, None)


def test_a_damaged_edge_id_is_an_error_and_no_crash():
    graph = star(2).with_attributes(edge_attrs={"y": [1, 2]}, weight=[1, 1])
    entries = graph.index()[1].copy()
    entries["edge"] = 2**30
    for weighted in (False, True):
        with pytest.raises(hb.InputError, match="damaged"):
            hb.NeighborSampler(graph.with_arrays({"in_edges": entries}), [2], weighted=weighted).sample([0])


def test_mirrored_edges_need_matching_attributes_and_a_reverse_type():
    forth, back = ("a", "r", "b"), ("b", "rev_r", "a")
    graph = hb.Graph.from_typed_edges({forth: ([0], [0]), back: ([], [])}, edge_attrs={forth: {"y": [1]}})
    with pytest.raises(hb.InputError, match="differ in their edge attributes"):
        hb.NeighborSampler(graph, [1], subgraph="bidirectional")
    batch = hb.NeighborSampler(graph, [1], subgraph="bidirectional", features=False).sample({"b": [0]})
    assert {kind: own.tolist() for kind, own in batch.mirrored.items()} == {forth: [False], back: [True]}
    with pytest.warns(hb.HopbenchWarning, match="has no reverse type"):
        hb.NeighborSampler(hb.Graph.from_typed_edges({forth: ([0], [0])}), [1], subgraph="bidirectional")


@pytest.mark.parametrize("frontier", ["new", "all"])
def test_a_model_over_the_blocks_equals_one_over_the_whole_graph(tiny, frontier):
    def layer(rows, src, dst, count):
        return rows[:count].index_add(0, dst, rows[src]).tanh()

    whole = torch.tensor(tiny.features()).double()
    blocks, x = blocks_of(hb.NeighborSampler(tiny, [-1, -1], frontier=frontier).sample([5, 9]))
    (rows,) = (own.double() for own in x.values())
    for block in blocks:
        whole = layer(whole, *(torch.tensor(ids.astype(np.int64)) for ids in tiny.edges()), tiny.num_nodes)
        rows = layer(rows, *block.edges.popitem()[1], block.num_destinations.popitem()[1])
    assert torch.allclose(rows, whole[[5, 9]])


def test_blocks_need_hops_and_dgl(tiny):
    with pytest.raises(hb.InputError, match="subgraph='directional'"):
        hb.NeighborSampler(tiny, [2], subgraph="induced").sample([0]).to_dgl_blocks()
    with pytest.raises(hb.InputError, match="need DGL"):
        hb.NeighborSampler(tiny, [2]).sample([0]).to_dgl_blocks()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("width", [4, 16, 17, 100, 127])
def test_a_large_gather_is_right_whether_or_not_it_is_streamed(width, threads):
    rows = np.random.RandomState(0).rand(3_000, width).astype(np.float32)
    seeds = np.arange(2**22 // (4 * width)) * 7 % 3_000
    batch = hb.NeighborSampler(hb.Graph.from_edges([], [], features=rows), [0], threads=threads).sample(seeds)
    assert np.array_equal(batch.x, rows[seeds])
