import os
import random

import numpy as np
import pytest
import torch

import hopbench as hb
from hopkernels.cuda import hop_launches, jit, launch, sampler_config, uniform, weighted
from hopsampler.graph import index
from hopsampler.graph.generators import with_random
from support.graphs import fingerprint, plain, star
from support.quick_mode import QUICK
from support.workloads import special_workload, workload

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.usefixtures("sanitizer"),
    pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning"),
]

CASES = int(os.environ.get("HOPBENCH_TEST_CASES", 40 if jit.INTERPRETED else 200 if QUICK else 600))


def assert_same(on_gpu, seeds, key=0, seed_time=None):
    batch = on_gpu.sample(seeds, key, seed_time)
    assert plain(batch) == plain(on_gpu.to("cpu").sample(seeds, key, seed_time))
    assert hb.check_batch(on_gpu.graph, on_gpu.spec, seeds, batch, True, seed_time) == []
    return batch


@pytest.mark.parametrize("case", range(CASES))
def test_any_mix_of_rules_matches_the_cpu_and_the_oracle(case, monkeypatch):
    """The thresholds are lowered at random, so that small graphs take the paths of large ones."""
    rng = random.Random(case)
    for module, name in (
        (sampler_config, "DENSE_LIMIT"),
        (hop_launches, "MAX_UNCOUNTED_EDGES"),
        (uniform, "FEW_DRAWS"),
    ):
        if rng.random() < 0.3:
            monkeypatch.setattr(module, name, 0)
    while True:  # a case takes the interpreter so long that few should go to batches with next to no edges
        graph, arguments, seeds, seed_time = special_workload(rng) if case % 4 else (*workload(rng), None)
        edges = hb.NeighborSampler(graph, **arguments).sample(seeds, 0, seed_time).edge
        if 8 * (case % 7 > 0) <= sum(map(len, edges.values() if graph.typed else [edges])) <= 1500:
            break
    sampler = hb.NeighborSampler(graph, **arguments, placement=rng.choice(["pinned", "cuda-graph", "cuda"]))
    for _ in range(1 if jit.INTERPRETED else 4):  # the later ones repeat recorded launches
        assert_same(sampler, seeds, rng.getrandbits(64), seed_time)


@pytest.mark.parametrize(
    "rules",
    [
        {"frontier": "all"},
        {"replace": True, "subgraph": "bidirectional"},
        {"weighted": True, "subgraph": "induced"},
        {"temporal": "last", "window": 600_000},
        {"temporal": True, "strict_time": True, "weighted": True, "replace": True},
        {"subgraph": "tree"},
    ],
    ids=str,
)
def test_typed_links_with_exclusion_over_many_programs(typed, rules):
    graph, kind = with_random(with_random(typed, "weight", 0), "time", 0), ("author", "writes", "paper")
    count = 6 if jit.INTERPRETED else 1000 if torch.cuda.is_available() else 100
    links = hb.Links(*(ids[:count] for ids in graph.edges(kind)), edge_type=kind)
    times = 10**6 - np.arange(count) * 900 if "temporal" in rules else None
    fanouts = {
        edge_type: [4, 3 * (edge_type[0] != "paper" or edge_type[2] == "paper")] for edge_type in graph.edge_types
    }
    sampler = hb.NeighborSampler(graph, fanouts, negatives=1, exclude="reverse", device="cuda", **rules)
    assert sum(map(len, assert_same(sampler, links, 1, times).edge.values())) > launch.DEFAULT_BLOCK


@pytest.mark.parametrize(
    ("degree", "fanout"), [(40_000, 25), (33, 32), (34, 33), (5_000, 700), (1_001, 1_000), (900, -1), (900, 10**9)]
)
def test_hubs_and_large_fanouts(degree, fanout):
    assert_same(hb.NeighborSampler(star(degree), [fanout], device="cuda"), [0, 0], key=fanout)


@pytest.mark.parametrize(
    ("fanout", "excluded", "replace", "many_draws"), [(5, 0, False, 0), (35, 9, False, 256), (150, 120, True, 256)]
)
def test_skewed_weights_with_many_edges_gone(fanout, excluded, replace, many_draws, monkeypatch):
    monkeypatch.setattr(weighted, "MANY_DRAWS", many_draws)
    weights = np.random.RandomState(0).lognormal(0, 12, 400) * (np.arange(400) % 9 > 0)
    graph = star(400).with_attributes(weight=weights)
    sampler = hb.NeighborSampler(graph, [fanout], replace, weighted=True, exclude="self", device="cuda")
    assert_same(sampler, hb.Links([0, *range(2, 2 + 3 * excluded, 3)], [0] * (1 + excluded)), key=3)


@pytest.mark.parametrize("rules", [{}, {"disjoint": True}], ids=str)
def test_scratch_memory_serves_batches_that_grow_and_shrink(tiny, rules):
    sampler = hb.NeighborSampler(tiny, [3, 2], device="cuda", features=False, **rules)
    for key, size in enumerate([1, 60, 0, 2]):
        assert_same(sampler, np.arange(size) * 2, key)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("rules", [{}, {"disjoint": True}, {"subgraph": "bidirectional"}], ids=str)
def test_a_sequence_of_requests_of_changing_sizes_types_and_exclusions(typed, rules):
    """Recorded launches must be repeated only for a request that they fit."""
    rng, kind = random.Random(0), ("paper", "cites", "paper")
    edge_attrs = {edge_type: {"id": np.arange(count)} for edge_type, count in typed.schema.num_edges.items()}
    graph = typed.with_attributes(edge_attrs=edge_attrs)
    of_nodes = hb.NeighborSampler(graph, [3, 2], device="cuda", **rules)
    of_links = hb.NeighborSampler(graph, [3, 2], device="cuda", exclude="reverse", **rules)
    for _ in range(8):
        node_type, count = rng.choice(["paper", "author"]), rng.choice([2, 2, 60])
        for key in range(3):
            ids = rng.sample(range(500), count)
            assert_same(of_nodes, {node_type: ids}, key)
            assert_same(of_links, hb.Links(*(ends[ids] for ends in graph.edges(kind)), edge_type=kind), key)


@pytest.mark.parametrize("wide", [("<i8", "<i8"), ("<i4", "<i8")])
def test_64_bit_ids_and_offsets(tiny, wide, monkeypatch):
    monkeypatch.setattr(index, "_index_dtype", lambda count: np.dtype(wide[count > tiny.num_nodes]))
    graph = hb.Graph.from_edges(*tiny.edges(), tiny.num_nodes)
    assert graph.index()[1].itemsize > 8
    assert_same(hb.NeighborSampler(graph, [3], exclude="self", device="cuda"), hb.Links(*(e[:9] for e in tiny.edges())))


def test_times_at_the_ends_of_their_range():
    ends = [-(2**63), -(2**63) + 1, 0, 2**63 - 1]
    for rules in ({"strict_time": True}, {"window": 1}):
        sampler = hb.NeighborSampler(star(4).with_attributes(time=ends), [-1], device="cuda", **rules)
        assert_same(sampler, [0] * 4, seed_time=ends)


def test_a_graph_with_no_edge_types():
    graph = hb.Graph.from_typed_edges({}, {"user": 3})
    assert_same(hb.NeighborSampler(graph, [2], device="cuda"), {"user": [2, 0]})


def test_attributes_of_every_dtype_and_width():
    dtypes = [torch.bool, torch.uint8, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float32, torch.cdouble]
    shapes = [(), (0,), (3,), (2, 2), (1031,)]
    attrs = {
        f"{dtype} {shape}": (torch.rand(5, *shape) * 100 % 3).to(dtype)
        for i, dtype in enumerate(dtypes)
        for shape in (shapes[i % 5], shapes[(i + 2) % 5])
    }
    sampler = hb.NeighborSampler(star(4).with_attributes(node_attrs=attrs), [2], device="cuda")
    got, expected = sampler.sample([0, 3]).to("cpu"), sampler.to("cpu").sample([0, 3])
    assert fingerprint(got) == fingerprint(expected)
    for name, rows in got.node_attrs.items():
        assert (rows.dtype, rows.shape) == (attrs[name].dtype, (len(got.node), *attrs[name].shape[1:]))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("placement", ["pinned", "cuda-graph", "cuda"] if torch.cuda.is_available() else ["cuda"])
@pytest.mark.parametrize(
    ("fanouts", "rules"),
    [([15, 10, 5], {}), ([-1, -1], {}), ([100, 40], {"disjoint": True}), ([300, 5], {"weighted": True})],
    ids=str,
)
def test_full_sized_batches(placement, fanouts, rules):
    on_cpu = hb.NeighborSampler(with_random(hb.load_graph("arxiv-like"), "weight", 0), fanouts, **rules)
    on_gpu = on_cpu.to(placement=placement)
    for key in range(3):
        seeds = np.arange(512) * (key + 1)
        assert fingerprint(on_gpu.sample(seeds, key).to("cpu")) == fingerprint(on_cpu.sample(seeds, key))
