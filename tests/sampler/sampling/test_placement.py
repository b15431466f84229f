from itertools import product

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import hopbench as hb
from hopsampler.options import START_METHODS
from hopsampler.sampling.placement import INHERITED, NOT_STARTED, PLACEMENTS, STARTED, Sizes, placement_problem
from support.processes import python

PLACES = ("host", "pinned", "cuda:0", "cuda:1")
SEEDS = ((), ("cuda:0",), ("cuda:1",), ("cuda:0", "cuda:1"))
GB = 10**9

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="it is about a machine with no GPU")


def faults(seeds, graph, features, workers, start_method, cuda, batches, sizes):
    """For each fault of a configuration, words that its refusal must have: the cause, and then the fix."""
    gpus = {place for place in (*seeds, graph, features, batches) if place not in ("host", "pinned")}
    on_card = sum(size for size, place in ((3 * GB, graph), (5 * GB, features)) if place in gpus)
    processes = graph != "host" and workers > 0 and start_method in ("fork", "spawn", "forkserver")
    found = {
        ("two GPUs, cuda:0 and cuda:1", "device='cuda:0'"): len(gpus) == 2,
        ("pageable", ".cpu()"): seeds and graph == "host",
        ("no one device reads both", "'pinned'"): [graph, features].count("host") == 1,
        ("was forked after CUDA had started", "'spawn'"): cuda == "inherited" and (gpus or graph == "pinned"),
        ("CUDA has started", "'thread'"): processes and start_method == "fork" and cuda == "started",
        ("placing the graph starts CUDA", "'thread'"): processes and start_method == "fork" and cuda != "started",
        ("a CUDA context", "'cpu-to-cuda'"): processes and start_method != "fork",
        ("GB free", "'pinned'"): sizes and graph in gpus and sizes.free < 3 * GB,
        ("GB free", "'cuda-graph'"): sizes and on_card > sizes.free and (graph not in gpus or sizes.free >= 3 * GB),
    }
    return [words for words, holds in found.items() if holds]


def test_every_combination_is_allowed_or_refused_with_its_cause_and_fix():
    cards = (None, *(Sizes(3 * GB, 5 * GB, free * GB) for free in (2, 3, 7, 8)))
    axes = (
        SEEDS,
        PLACES,
        PLACES,
        (0, 1, 4),
        (*START_METHODS, None),
        (NOT_STARTED, STARTED, INHERITED),
        ("host", "cuda:0", "cuda:1"),
        cards,
    )
    seen = set()
    for setup in product(*axes):
        if setup[3] and setup[4] is None:
            continue
        reason, due = placement_problem(*setup), faults(*setup)
        named = [words for words in due if reason and all(word in reason for word in words)]
        assert bool(reason) == bool(due) == bool(named), (setup, reason)
        seen.update(named)
    assert len(seen) == 9


def test_every_placement_works_with_threads_and_cpu_sampling_with_any_workers():
    for own, method, cuda in product(PLACEMENTS.values(), START_METHODS, ("not started", "started")):
        works = placement_problem((), own.graph, own.features, 2, method, cuda, own.batches) is None
        assert works == (method == "thread" or own.name in ("cpu", "cpu-to-cuda"))


@pytest.fixture
def on_gpu():
    """Tensors that say that they are on a GPU, and hold nothing."""
    pytest.importorskip("torch", "2.3", "older versions cannot fake a device that they lack")
    with FakeTensorMode():
        return [torch.empty(2, dtype=torch.int64, device=f"cuda:{number}") for number in range(2)]


def test_seeds_on_a_gpu_are_refused_in_every_form_while_the_graph_is_pageable(tiny, typed, on_gpu):
    ids, writes = on_gpu[0], ("author", "writes", "paper")
    for graph, seeds, time in (
        (tiny, ids, None),
        (tiny, [0, 1], ids),
        (tiny, hb.Links([0, 1], ids), None),
        (typed, {"paper": ids}, None),
        (typed, {writes: ([0, 1], ids)}, None),
    ):
        sampler = hb.NeighborSampler(graph, [2])
        with pytest.raises(hb.InputError, match=r"seeds are on cuda:0 and the graph is in pageable.*'pinned'"):
            sampler.sample(seeds, seed_time=time)
        with pytest.raises(hb.InputError, match="pageable"):
            hb.Loader(sampler, seeds, seed_time=time, placement="cpu-to-cuda")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"placement": "cuda", "num_workers": 2, "start_method": "fork"}, "forked workers.*'thread'"),
        ({"placement": "pinned", "num_workers": 2}, "each spawn worker"),
        ({"placement": "moon"}, "unknown placement 'moon'"),
        ({"placement": "cuda", "device": "cpu"}, "does not go with"),
        ({"placement": "cpu", "device": "cuda"}, "does not go with"),
        ({"device": 0}, "unknown device"),
    ],
)
def test_a_loader_refuses_before_it_looks_for_a_gpu(tiny, arguments, message):
    with pytest.raises(hb.InputError, match=message):
        hb.Loader(hb.NeighborSampler(tiny, [2]), **arguments)


def test_other_refusals(tiny, on_gpu):
    with pytest.raises(hb.InputError, match="two GPUs, cuda:0 and cuda:1"):
        hb.Loader(hb.NeighborSampler(tiny, [2]), on_gpu[1], placement="cuda", device="cuda:0")
    with pytest.raises(hb.InputError, match="give it to the Loader"):
        hb.NeighborSampler(tiny, [2], placement="cpu-to-cuda")
    graphs = hb.load_graph("molhiv-like", scale=0.001)
    with pytest.raises(hb.InputError, match=r"GraphBatcher cannot sample on a GPU.*'cpu-to-cuda'"):
        hb.Loader(graphs, placement="cuda")
    with pytest.raises(hb.InputError, match="cpu-to-cuda"):
        hb.GraphBatcher(graphs, device="cuda")


@without_gpu
@pytest.mark.parametrize("placement", [name for name in PLACEMENTS if name != "cpu"])
def test_nothing_falls_back_to_the_cpu(tiny, placement, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(hb.NoDeviceError, match=r"^no CUDA device"):
        hb.Loader(hb.NeighborSampler(tiny, [2]), placement=placement)
    with pytest.raises(hb.NoDeviceError, match="TRITON_INTERPRET=1"):
        hb.NeighborSampler(tiny, [2], device=torch.device("cuda"))


def test_the_cpu_path_imports_no_triton_and_its_absence_is_explained(tmp_path):
    code = """
        import os, sys
        import hopbench as hb
        sampler = hb.NeighborSampler(hb.load_graph("tiny"), [2])
        assert len(list(hb.Loader(sampler, range(9), 3, num_workers=1, start_method="thread"))) == 3
        assert not [name for name in sys.modules if name.startswith(("triton", "hopkernels.cuda"))]
        sys.modules["triton"], os.environ["TRITON_INTERPRET"] = None, "1"
        assert len(list(hb.Loader(sampler, range(9), 3, placement="cpu-to-cuda"))) == 3
        sampler.to("cuda")
    """
    last_line = python(tmp_path, code).stderr.splitlines()[-1]
    assert "needs Triton 3.6 or later, and this Python has none" in last_line
    assert "pip install '.[cuda]'" in last_line
