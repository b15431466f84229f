"""A large batch that follows a like one is drawn straight into its output, which must change nothing."""

import numpy as np
import pytest

import hopbench as hb
from hopbench.sampling.buffers import BufferPool
from hopkernels.cpu.sampler import CpuSampler
from hopkernels.cpu.small import SMALL
from support.graphs import fingerprint

SEEDS = 1000


@pytest.fixture(scope="module")
def banded():
    """The first `SEEDS` nodes have 100 in-edges each, the next as many have 300, and the last have 2."""
    targets = np.repeat(np.arange(3 * SEEDS), np.repeat([100, 300, 2], SEEDS))
    return hb.Graph.from_edges(np.random.default_rng(0).integers(0, 3 * SEEDS, len(targets)), targets)


def fresh(sampler, seeds, key):
    spec = sampler.spec
    return fingerprint(hb.NeighborSampler(sampler.graph, spec.fanouts, spec.replace, spec.frontier).sample(seeds, key))


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"frontier": "all"}], ids=str)
@pytest.mark.parametrize("fanouts", [[80], [20, 60], [5, 0, 9, 70], [200, -1]], ids=str)
def test_held_batches_are_those_of_a_new_sampler(banded, fanouts, options, monkeypatch):
    frontier = {"frontier": "all"} if 0 in fanouts else {}
    sampler, seeds = hb.NeighborSampler(banded, fanouts, **options | frontier), np.arange(SEEDS)
    assert len(sampler.sample(seeds).edge) > SMALL
    with monkeypatch.context() as patch:
        patch.delattr(CpuSampler, "_draw_by_hops")
        batches = [sampler.sample(seeds, key) for key in range(3)]
    assert [fingerprint(batch) for batch in batches] == [fresh(sampler, seeds, key) for key in range(3)]


def test_batches_may_grow_shrink_and_change_their_number_of_seeds(banded):
    sampler = hb.NeighborSampler(banded, [-1])
    for key, (band, count) in enumerate(
        [(0, 1000), (0, 1000), (1, 1000), (1, 1000), (0, 1000), (0, 900), (2, 900)] * 2
    ):
        seeds = band * SEEDS + np.arange(count)
        assert fingerprint(sampler.sample(seeds, key)) == fresh(sampler, seeds, key)


def test_a_bad_seed_is_still_explained(banded):
    sampler, seeds = hb.NeighborSampler(banded, [-1]), np.arange(SEEDS)
    sampler.sample(seeds)
    with pytest.raises(hb.InputError, match="seed -1 is out of range"):
        sampler.sample(seeds - 1)
    assert fingerprint(sampler.sample(seeds, 1)) == fresh(sampler, seeds, 1)


def test_it_does_without_the_spare_room(banded, monkeypatch):
    sampler, seeds, take = hb.NeighborSampler(banded, [-1]), np.arange(SEEDS), BufferPool.take
    needed = 24 * len(sampler.sample(seeds).edge)

    def take_no_more(pool, size):
        if size > needed:
            raise hb.ResourceError("no room")
        return take(pool, size)

    monkeypatch.setattr(BufferPool, "take", take_no_more)
    assert fingerprint(sampler.sample(seeds, 1)) == fresh(sampler, seeds, 1)
