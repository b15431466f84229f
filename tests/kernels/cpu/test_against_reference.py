from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hopbench as hb
from hopkernels.cpu import plan, uniform, workspace
from hopkernels.cpu.intrinsics import PREFETCH_THRESHOLD
from hopsampler.graph import index
from hopsampler.graph.generators import with_random
from support import reference
from support.graphs import fingerprint, plain, star
from support.quick_mode import QUICK
from support.strategies import special_workloads, workloads

pytestmark = pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")


def assert_right(sampler, seeds, key, seed_time=None):
    batch = sampler.sample(seeds, key, seed_time)
    expected = reference.sample(sampler.graph, sampler.spec, seeds, key, seed_time, batch)
    got = plain(batch)
    assert {name: got[name] for name in expected} == expected
    assert hb.check_batch(sampler.graph, sampler.spec, seeds, batch, True, seed_time) == []


@settings(max_examples=100 if QUICK else 300)
@given(special_workloads())
def test_any_mix_of_rules_matches_the_reference_and_the_oracle(workload):
    graph, arguments, seeds, seed_time = workload
    sampler = hb.NeighborSampler(graph, **arguments)
    for key in range(2):
        assert_right(sampler, seeds, key, seed_time)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("fanout", "excluded"), [(5, 0), (150, 0), (299, 3), (40, 120)])
def test_long_weighted_rows_with_many_edges_gone(replace, fanout, excluded):
    weights = np.random.RandomState(0).lognormal(0, 12, 400) * (np.arange(400) % 9 > 0)
    sampler = hb.NeighborSampler(
        star(400).with_attributes(weight=weights), [fanout], replace, weighted=True, exclude="self"
    )
    assert_right(sampler, hb.Links([0, *range(2, 2 + 3 * excluded, 3)], [0] * (1 + excluded)), key=3)


@pytest.mark.parametrize(
    "rules",
    [
        {"weighted": True},
        {"temporal": "last", "window": 600_000},
        {"temporal": True, "weighted": True, "subgraph": "induced"},
        {"subgraph": "induced"},
        {"subgraph": "bidirectional"},
        {"subgraph": "tree", "frontier": "all"},
    ],
    ids=str,
)
def test_thread_counts_agree_under_every_rule(typed, rules, monkeypatch):
    monkeypatch.setattr("hopkernels.cpu.sampler._MIN_EDGES_PER_HELPER", 1)
    graph, kind = with_random(with_random(typed, "weight", 0), "time", 0), ("author", "writes", "paper")
    links = hb.Links(*(ids[:300] for ids in graph.edges(kind)), edge_type=kind)
    times = np.arange(300) * 3000 if "temporal" in rules else None
    one, three = (hb.NeighborSampler(graph, [6, 4], threads=n, negatives=1, exclude="reverse", **rules) for n in (1, 3))
    batch = three.sample(links, 1, times)
    assert fingerprint(batch) == fingerprint(one.sample(links, 1, times))
    assert sum(map(len, batch.edge.values())) > 8 * plan.BLOCK_EDGES
    assert hb.check_batch(graph, one.spec, links, batch, True, times) == []


@given(workloads(), st.integers(0, 2**64 - 2))
def test_any_workload_matches_the_reference_and_the_oracle(workload, key):
    graph, arguments, seeds = workload
    sampler = hb.NeighborSampler(graph, **arguments)
    assert_right(sampler, seeds, key)
    assert_right(sampler, seeds, key + 1)  # in a workspace that has been used


@given(workloads())
def test_the_hash_table_of_very_large_graphs_gives_the_same(workload):
    graph, arguments, seeds = workload
    with patch.object(workspace, "DENSE_LIMIT", -1):
        sampler = hb.NeighborSampler(graph, **arguments)
        for key in range(2):
            assert_right(sampler, seeds, key)


@pytest.mark.parametrize("dense_limit", [-1, workspace.DENSE_LIMIT])
def test_batches_that_grow_shrink_and_wrap_the_tables_base(tiny, monkeypatch, dense_limit):
    monkeypatch.setattr(workspace, "DENSE_LIMIT", dense_limit)
    monkeypatch.setattr(workspace, "MAX_INDEX", 5_000)
    sampler = hb.NeighborSampler(tiny, [4, 3])
    for key, size in enumerate([1, 300, 0, 2, 900, 900, 900, 900, 5, 900]):
        assert_right(sampler, np.arange(size) * 2, key)


@pytest.mark.parametrize("degree", [uniform.LANE_FANOUT + 1, uniform.LANE_FANOUT + 2, 20_000])
@pytest.mark.parametrize("fanout", [1, 25, uniform.LANE_FANOUT, uniform.LANE_FANOUT + 1, 4_000, 10**9])
def test_hubs_and_large_fanouts(degree, fanout):
    assert_right(hb.NeighborSampler(star(degree), [fanout]), [0, 0], key=fanout)


@pytest.mark.parametrize("frontier", ["new", "all"])
@pytest.mark.parametrize("replace", [False, True])
def test_many_blocks_on_several_threads(typed, frontier, replace, monkeypatch):
    monkeypatch.setattr("hopkernels.cpu.sampler._MIN_EDGES_PER_HELPER", 1)
    sampler = hb.NeighborSampler(typed, [8, 6], replace, frontier, threads=3)
    assert_right(sampler, {"paper": np.arange(700), "author": np.arange(300)}, key=5)


@pytest.mark.parametrize("dense_limit", [-1, workspace.DENSE_LIMIT])
def test_blocks_of_every_length_on_a_graph_that_is_prefetched(monkeypatch, dense_limit):
    monkeypatch.setattr(workspace, "DENSE_LIMIT", dense_limit)
    degrees = [*range(130), PREFETCH_THRESHOLD]
    sources = np.random.default_rng(0).integers(0, 200, sum(degrees))
    destinations = np.repeat(np.arange(131), degrees)
    sampler = hb.NeighborSampler(hb.Graph.from_edges(sources, destinations, 200), [-1])
    for seed in range(130):
        batch, edge_ids = sampler.sample([seed]), np.flatnonzero(destinations == seed)
        assert batch.node.tolist() == list(dict.fromkeys([seed, *sources[edge_ids]]))
        assert batch.node[batch.row].tolist() == sources[edge_ids].tolist()
        assert (batch.edge.tolist(), batch.col.tolist()) == (edge_ids.tolist(), [0] * seed)


@pytest.mark.parametrize("fanout", [3, 8, 9, 17])
def test_rows_that_are_mostly_empty(fanout):
    rng = np.random.default_rng(fanout)
    targets = np.repeat(rng.choice(3000, 60, replace=False), rng.integers(1, 25, 60))
    graph = hb.Graph.from_edges(rng.integers(0, 3000, len(targets)), targets, 3000)
    assert_right(hb.NeighborSampler(graph, [fanout]), np.arange(3000), key=2)


def test_thread_counts_agree_on_large_batches():
    graph = hb.load_graph("arxiv-like", scale=0.2)
    one, *others = (hb.NeighborSampler(graph, [15, 10, 5], threads=threads) for threads in (1, 2, 7))
    for key in range(10):
        seeds = np.arange(1024) * (key + 1)
        expected = fingerprint(one.sample(seeds, key))
        assert [fingerprint(other.sample(seeds, key)) for other in others] == [expected, expected]


def test_kernels_take_64_bit_ids_and_offsets(tiny, monkeypatch):
    monkeypatch.setattr(index, "_index_dtype", lambda count: np.dtype("<i8"))
    wide = hb.Graph.from_edges(*tiny.edges(), tiny.num_nodes)
    assert wide.index()[1].itemsize == 16
    assert_right(hb.NeighborSampler(wide, [3, 3]), np.arange(50), key=1)
