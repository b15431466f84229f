"""A sampler's first batch takes the general route, and later ones the fused route, which must change nothing."""

import platform
import subprocess
import sys

import numpy as np
import pytest
import torch

import hopbench as hb
from hopkernels.cpu.fused import MAX_EDGES
from hopkernels.cpu.sampler import CpuSampler
from support.graphs import fingerprint


def used(graph, *arguments, **options):
    sampler = hb.NeighborSampler(graph, *arguments, features=False, **options)
    sampler.sample({"paper": [0]} if graph.typed else [0])
    return sampler


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"frontier": "all"}], ids=str)
@pytest.mark.parametrize("fanouts", [[0], [4], [5, -1], [3, 0, 2]], ids=str)
def test_it_gives_what_a_new_sampler_does(tiny, typed, fanouts, options, monkeypatch):
    ids = np.array([5, 9, 5, 300])
    for graph, seeds in ((tiny, ids), (tiny, ids[:0]), (typed, {"author": ids, "paper": ids[:2]})):
        expected = hb.NeighborSampler(graph, fanouts, features=False, **options).sample(seeds, 7)
        sampler = used(graph, fanouts, **options)
        for key in (7, 8):  # its workspace grows to fit
            sampler.sample(seeds, key)
        with monkeypatch.context() as patch:
            patch.delattr(CpuSampler, "_draw_by_hops")
            batch = sampler.sample(seeds, 7)
            sampler.sample(seeds, 8)  # must not write over the batch
        assert fingerprint(batch) == fingerprint(expected)
        assert (batch.key, batch.frontier) == (expected.key, expected.frontier)


def test_seeds_of_any_form_give_the_same(tiny):
    sampler, ids = used(tiny, [3, 2]), np.arange(0, 40, 2)
    expected = fingerprint(hb.NeighborSampler(tiny, [3, 2], features=False).sample(ids, -1))
    forms = [ids, torch.tensor(ids), torch.arange(40)[::2], np.arange(40)[::2], ids.astype(">i8"), ids.tolist()]
    for seeds in [*forms, ids.astype(np.int32), ids.astype(np.uint64)]:
        assert [fingerprint(sampler.sample(seeds, key)) for key in (-1, 2**64 - 1)] == [expected] * 2


@pytest.mark.parametrize(
    ("seeds", "key", "message"),
    [
        (np.array([0, 2000]), 0, "seed 2000 is out of range"),
        (np.array([-1]), 0, "seed -1 is out of range"),
        (np.zeros((2, 1), np.int64), 0, "one-dimensional"),
        (np.zeros(2), 0, "must be integers"),
        (torch.zeros(2, requires_grad=True), 0, "must be integers"),
        (np.array([0]), 2**64, "key"),
    ],
)
def test_bad_input_is_still_explained(tiny, seeds, key, message):
    with pytest.raises(hb.InputError, match=message):
        used(tiny, [3, 2]).sample(seeds, key)


@pytest.mark.parametrize(
    ("count", "fanouts"), [(4 * MAX_EDGES, [1]), (MAX_EDGES + 1, [1]), (2000, [-1] * 5), (200, [900])]
)
def test_a_large_batch_may_follow(tiny, count, fanouts):
    seeds, options = np.arange(count) % 2000, {"replace": True, "frontier": "all"}
    expected = hb.NeighborSampler(tiny, fanouts, features=False, **options).sample(seeds)
    assert max(len(expected.node), len(expected.edge)) > MAX_EDGES
    assert fingerprint(used(tiny, fanouts, **options).sample(seeds)) == fingerprint(expected)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("options", [{}, {"frontier": "all", "replace": True}], ids=str)
def test_the_general_route_takes_over_at_any_hop(tiny, typed, options, threads, monkeypatch):
    monkeypatch.setattr("hopkernels.cpu.sampler._MIN_EDGES_PER_HELPER", 500)
    monkeypatch.setattr("hopkernels.cpu.sampler._MIN_RESERVED_EDGES", 100)
    random = np.random.default_rng(0)
    for graph in (tiny, typed):
        sampler = hb.NeighborSampler(graph, [6, 5, 4], threads=threads, **options)
        batches, expected = [], []
        for key, count in enumerate([1, 1, 3, 3, 40, 40, 40, 2, 300, 300, 300, 0, 2000, 2000, 2000, 40, 40]):
            ids = random.integers(0, 300, count)
            seeds = {"paper": ids, "author": ids[::2]} if graph.typed else ids
            batches.append(sampler.sample(seeds, key))
            expected.append(hb.NeighborSampler(graph, [6, 5, 4], **options).sample(seeds, key))
        assert list(map(fingerprint, batches)) == list(map(fingerprint, expected))


def test_a_subclass_is_never_passed_by(tiny):
    class Fixed(hb.NeighborSampler):
        def sample_packed(self, seeds, key, out):
            return super().sample_packed(seeds, 5, out)

    sampler = Fixed(tiny, [3], features=False)
    assert [sampler.sample(np.arange(4), key).key for key in range(3)] == [5, 5, 5]


FAULTS = """
import resource, numpy as np, hopbench as hb
sampler = hb.NeighborSampler(hb.load_graph("arxiv-like@0.02"), [15, 10, 5], frontier="all", features=False)
for _ in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(20):
        [sampler.sample(np.arange(1024), key) for key in range(3)]
print((resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) // 60)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's malloc")
def test_it_faults_no_fresh_pages_in():
    hb.load_graph("arxiv-like@0.02")  # here, since generating it frees large blocks too
    assert int(subprocess.check_output([sys.executable, "-c", FAULTS])) < 5
