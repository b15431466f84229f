import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

import hopbench as hb
from hopsampler.loading.pipeline import pickle_for_workers
from hopsampler.sampling.buffer_pool import BufferPool
from support.graphs import fingerprint, plain, star

BUYS, SELLS = ("user", "buys", "item"), ("shop", "sells", "item")


@pytest.fixture
def shop():
    edges = {BUYS: ([0, 1, 2], [0, 0, 1]), SELLS: ([0], [0])}
    return hb.Graph.from_typed_edges(edges, {"user": 3, "item": 3, "shop": 1}, features={"user": [[1.0], [2], [3]]})


def test_edge_ids_are_input_rows_and_parallel_edges_are_kept():
    batch = hb.NeighborSampler(hb.Graph.from_edges([2, 3, 1, 2], [0, 1, 0, 0]), [-1]).sample([0])
    assert plain(batch) == {
        "node": [0, 2, 1],
        "row": [1, 2, 1],
        "col": [0, 0, 0],
        "edge": [0, 2, 3],
        "num_sampled_nodes": [1, 2],
        "num_sampled_edges": [3],
    }


def test_repeated_seeds_are_each_sampled():
    batch = hb.NeighborSampler(star(3), [-1]).sample([0, 0, 1])
    assert batch.node.tolist() == [0, 0, 1, 2, 3]
    assert batch.row.tolist() == [2, 3, 4, 2, 3, 4]
    assert batch.col.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_seed_with_no_edges_gets_none_with_replacement():
    batch = hb.NeighborSampler(hb.Graph.from_edges([0], [1], 3), [4], replace=True).sample([2])
    assert (batch.node.tolist(), batch.edge.tolist()) == ([2], [])


@pytest.mark.parametrize(("graph", "seeds"), [(star(3), []), (hb.Graph.from_edges([], [], 2), [1])])
def test_an_empty_batch_has_integer_arrays_and_every_count(graph, seeds):
    batch = hb.NeighborSampler(graph, [2, 2]).sample(seeds)
    assert {field.dtype for field in (batch.node, batch.row, batch.col, batch.edge)} == {torch.int64}
    assert (batch.num_sampled_nodes, batch.num_sampled_edges) == ([len(seeds), 0, 0], [0, 0])


def test_the_frontier_rules():
    path = hb.Graph.from_edges([1, 2], [0, 1])
    assert hb.NeighborSampler(path, [1, 1], frontier="new").sample([0]).edge.tolist() == [0, 1]
    assert hb.NeighborSampler(path, [1, 1], frontier="all").sample([0]).edge.tolist() == [0, 0, 1]


def test_a_typed_batch_has_every_type(shop):
    batch = plain(hb.NeighborSampler(shop, {BUYS: [-1], SELLS: [0]}).sample({"item": [0]}))
    assert batch["node"] == {"item": [0], "shop": [], "user": [0, 1]}
    assert batch["edge"] == {SELLS: [], BUYS: [0, 1]}
    assert batch["x"] == {"user": [[1.0], [2.0]]}
    assert batch["num_sampled_nodes"] == {"item": [1, 0], "shop": [0, 0], "user": [0, 2]}


def test_seeds_that_no_edge_leads_to_get_a_warning(shop):
    with pytest.warns(hb.HopbenchWarning, match="reverse edges") as caught:
        batch = hb.NeighborSampler(shop, [2]).sample({"shop": [0]})
    assert caught[0].filename == __file__
    assert not any(map(len, batch.edge.values()))


def test_the_stream_is_pinned(tiny):
    """If this fails, saved states would resume into other batches: raise stream.VERSION."""
    assert hb.NeighborSampler(star(1000), [5]).sample([0], key=7).edge.tolist() == [897, 580, 517, 827, 99]
    assert hb.NeighborSampler(star(9000), [3], replace=True).sample([0, 0], key=-1).edge.tolist() == [
        6768,
        8619,
        4795,
        7274,
        26,
        6293,
    ]
    batch = next(iter(hb.Loader(hb.NeighborSampler(tiny, [2]), range(100), 3, shuffle=True, seed=1)))
    assert batch.node.tolist() == [87, 1, 44, 1027, 1640, 327, 1102, 1542, 1375]


@pytest.mark.parametrize(
    "seeds",
    [[3, 1], (3, 1), range(3, 0, -2), np.array([3, 1], "u1"), np.array([3, 1], ">u8"), np.array([3, 0, 1])[::2],
     torch.tensor([3, 1], dtype=torch.int16), [torch.tensor(3), torch.tensor(1)], np.array([3, 1], object)],
)  # fmt: skip
def test_seeds_of_any_integer_form(seeds):
    assert hb.NeighborSampler(star(3), [1]).sample(seeds).node.tolist() == [3, 1]


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ([3], r"seed 3 is out of range: the graph has 3 nodes \(ids 0 to 2\)"),
        ([0, -1], "seed -1 is out of range"),
        ([10**9], "seed 1000000000 is out of range"),
        ([2**64 - 1], "seed 18446744073709551615 is out of range"),
        ([-1, 2**70], f"{2**70} in seeds is out of range"),
        ([1.0], "must be integers, not float64"),
        (torch.tensor([1.5]), "must be integers, not float32"),
        (["a"], "must be integers"),
        ([None], "must be integers"),
        ([True, False], "boolean mask"),
        ([[0, 1]], r"one-dimensional, not of shape \(1, 2\)"),
        ([[0], [1, 2]], "flat list"),
        (1, "list, array or tensor"),
        (None, "list, array or tensor"),
        ({"node": [0]}, "no node types"),
        (torch.zeros(1, dtype=torch.int64, device="meta"), "must be on the CPU"),
    ],
)
def test_bad_seeds(seeds, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.NeighborSampler(star(2), [1]).sample(seeds)


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ([0], "need a node type.*'item', 'shop', 'user'"),
        ({"itme": [0]}, "unknown node type 'itme'.*'item', 'shop', 'user'"),
        ({"item": [3]}, r"seed 3 is out of range: node type 'item' has 3 nodes"),
    ],
)
def test_bad_typed_seeds(shop, seeds, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.NeighborSampler(shop, [1]).sample(seeds)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"fanouts": [bad]}, "a fanout") for bad in (-2, 1.5, "3", None, True, 2**31, [1])),
        *(({"fanouts": bad}, "one number per hop") for bad in ([], 5, "15,10", None)),
        ({"fanouts": {BUYS: [1]}}, "no fanouts for .*sells"),
        ({"fanouts": {BUYS: [1], SELLS: [1, 1]}}, "one length"),
        ({"fanouts": {BUYS: [1], "sells": [1]}}, "unknown edge type 'sells'"),
        ({"frontier": "old"}, "unknown frontier 'old': use one of 'new', 'all'"),
        ({"replace": "False"}, "True or False"),
        ({"threads": 0}, "threads must be"),
        ({"subgraph": "whole"}, "unknown subgraph"),
        ({"device": "tpu"}, "unknown device"),
        ({"graph": "tiny"}, "expected a Graph"),
    ],
)
def test_bad_arguments(shop, arguments, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.NeighborSampler(**{"graph": shop, "fanouts": [1], **arguments})


@pytest.mark.parametrize("arguments", [{"key": 1.5}, {"key": 2**64}])
def test_bad_sample_arguments(arguments):
    with pytest.raises(hb.HopbenchError, match=next(iter(arguments))):
        hb.NeighborSampler(star(2), [1]).sample([0], **arguments)


@pytest.mark.parametrize("fanouts", [[2**31 - 1], [2**31 - 1, 1]])
def test_a_batch_too_large_for_memory_is_an_error_and_the_sampler_lives_on(fanouts):
    sampler = hb.NeighborSampler(star(2), fanouts, replace=True)
    with pytest.raises(hb.ResourceError, match=r"TB of memory.*smaller fanouts"):
        sampler.sample([0] * 1000)
    assert sampler.sample([1]).node.tolist() == [1]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8", "?", ">f4"])
@pytest.mark.parametrize("shape", [(4,), (4, 0), (4, 700), (4, 2, 3)])
def test_features_keep_their_type_and_shape(dtype, shape):
    features = np.asfortranarray((np.arange(np.prod(shape)).reshape(shape) % 7).astype(dtype))
    graph = hb.Graph.from_edges([3, 1], [0, 0], features=features)
    x = hb.NeighborSampler(graph, [-1]).sample([0]).x.numpy()
    assert x.dtype.name == features.dtype.name
    assert np.array_equal(x, features[[0, 3, 1]])
    assert hb.NeighborSampler(graph, [-1], features=False).sample([0]).x is None


def test_any_view_keeps_a_batchs_memory_from_reuse():
    sampler = hb.NeighborSampler(hb.load_graph("arxiv-like", scale=0.2), [10, 10])
    batch = sampler.sample(np.arange(1024))
    views = [batch.x[5:].numpy(), batch.edge[::2], batch.node.numpy()[1:]]
    copies = copy.deepcopy(views)
    del batch
    gc.collect()
    for key in range(1, 5):
        sampler.sample(np.arange(1024) + key, key)
    assert all(np.array_equal(view, kept) for view, kept in zip(views, copies, strict=True))


def test_memory_is_reused_once_it_is_dropped():
    pool = BufferPool()
    pool.take(1 << 20)[0] = 42
    held = pool.take(1 << 20)
    assert held[0] == 42
    assert pool.take(1 << 20)[0] == 0


def test_threads_can_share_a_sampler(tiny):
    sampler = hb.NeighborSampler(tiny, [10, 10], threads=2)

    def draw(key):
        return fingerprint(sampler.sample(np.arange(1500), key))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, range(60))) == [draw(key) for key in range(60)]


def test_a_sampler_goes_to_workers_small_even_after_use(tiny):
    sampler = hb.NeighborSampler(hb.Graph.from_edges(*tiny.edges(), features=tiny.features()), [5, 5], threads=2)
    before = plain(sampler.sample([1, 2], 3))
    pickled = pickle_for_workers(sampler, "the sampler")
    assert len(pickled) < 1000
    assert plain(pickle.loads(pickled).sample([1, 2], 3)) == plain(sampler.sample([1, 2], 3)) == before


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_sampler_works_in_a_plain_torch_loader(tiny, start_method):
    sampler = hb.NeighborSampler(hb.Graph.from_edges(*tiny.edges(), features=tiny.features()), [20, 20], threads=2)
    expected = [fingerprint(sampler.sample(range(start, start + 500), 4)) for start in range(0, 2000, 500)]
    loader = torch.utils.data.DataLoader(
        range(2000), 500, collate_fn=partial(sampler.sample, key=4), num_workers=1, multiprocessing_context=start_method
    )
    assert [fingerprint(batch) for batch in list(loader)] == expected


def test_to_moves_every_tensor(shop):
    batch = hb.NeighborSampler(shop, [1]).sample({"item": [0]})
    batch.label = torch.ones(1)
    moved = batch.to("meta")
    assert {moved.label.device.type, moved.row[BUYS].device.type, moved.x["user"].device.type} == {"meta"}
    assert batch.label.device.type == "cpu"
