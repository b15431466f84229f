"""LABOR and random walks give the same batches on both devices."""

import random

import pytest

import hopbench as hb
from hopkernels.cuda import jit
from support.algorithms import labor_workload, walk_workload
from support.graphs import plain

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.usefixtures("sanitizer"),
    pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning"),
]


@pytest.mark.parametrize("case", range(8 if jit.INTERPRETED else 60))
@pytest.mark.parametrize("make_workload", [labor_workload, walk_workload])
def test_any_options_match_the_cpu_and_the_oracle(make_workload, case):
    rng = random.Random(case)
    on_cpu, seeds = make_workload(rng)
    on_gpu = on_cpu.to("cuda", rng.choice(["pinned", "cuda-graph", "cuda"]))
    for _ in range(1 if jit.INTERPRETED else 3):  # the later ones repeat recorded launches
        key = rng.getrandbits(64)
        batch = on_gpu.sample(seeds, key)
        assert plain(batch) == plain(on_cpu.sample(seeds, key))
        assert hb.check_batch(on_gpu.graph, on_gpu.spec, seeds, batch, ordered=True) == []


@pytest.mark.parametrize("sampler_class", [hb.LaborSampler, hb.RandomWalkSampler])
def test_a_loader_gives_the_same_epoch_on_both_devices(tiny, sampler_class):
    sampler = sampler_class(tiny, [2] if sampler_class is hb.LaborSampler else 3)
    epochs = [
        list(map(plain, hb.Loader(sampler, range(20), 8, shuffle=True, seed=3, **placed)))
        for placed in ({}, {"device": "cuda", "placement": "cuda"})
    ]
    assert epochs[0] == epochs[1]
