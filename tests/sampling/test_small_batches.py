"""A small batch that follows another takes a shorter way, which must change nothing."""

import platform
import subprocess
import sys

import numpy as np
import pytest
import torch

import hopbench as hb
from hopkernels.cpu.sampler import CpuSampler
from hopkernels.cpu.small import SMALL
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


@pytest.mark.parametrize(("count", "fanouts"), [(4 * SMALL, [1]), (SMALL + 1, [1]), (2000, [-1] * 5), (200, [900])])
def test_a_large_batch_may_follow(tiny, count, fanouts):
    seeds, options = np.arange(count) % 2000, {"replace": True, "frontier": "all"}
    expected = hb.NeighborSampler(tiny, fanouts, features=False, **options).sample(seeds)
    assert max(len(expected.node), len(expected.edge)) > SMALL
    assert fingerprint(used(tiny, fanouts, **options).sample(seeds)) == fingerprint(expected)


def test_it_does_without_its_memory(tiny, typed, monkeypatch):
    def refuse(*_):
        raise MemoryError

    monkeypatch.setattr("hopkernels.cpu.sampler.SmallSpace", refuse)
    for graph, seeds in ((tiny, np.arange(4)), (typed, {"paper": np.arange(4)})):
        expected = hb.NeighborSampler(graph, [3], features=False).sample(seeds)
        assert fingerprint(used(graph, [3]).sample(seeds)) == fingerprint(expected)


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
