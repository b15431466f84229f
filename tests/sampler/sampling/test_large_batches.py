"""A large homogeneous batch is drawn straight into memory that was reserved for it, which must change nothing."""

import numpy as np
import pytest

import hopbench as hb
from hopkernels.cpu.fused import MAX_EDGES
from hopkernels.cpu.sampler import CpuSampler
from hopsampler.sampling.buffer_pool import BufferPool
from support.graphs import fingerprint

SEEDS = 1000


@pytest.fixture(scope="module")
def banded():
    """The first `SEEDS` nodes have 100 in-edges each, the next as many have 300, and the last have 2."""
    targets = np.repeat(np.arange(3 * SEEDS), np.repeat([100, 300, 2], SEEDS))
    return hb.Graph.from_edges(np.random.default_rng(0).integers(0, 3 * SEEDS, len(targets)), targets)


def fresh(sampler, seeds, key):
    return fingerprint(hb.NeighborSampler(sampler.graph, **vars(sampler.spec)).sample(seeds, key))


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"frontier": "all"}], ids=str)
@pytest.mark.parametrize("fanouts", [[80], [20, 60], [5, 0, 9, 70], [200, -1]], ids=str)
def test_held_batches_are_those_of_a_new_sampler(banded, fanouts, options, monkeypatch):
    frontier = {"frontier": "all"} if 0 in fanouts else {}
    sampler, seeds = hb.NeighborSampler(banded, fanouts, **options | frontier), np.arange(SEEDS)
    assert len(sampler.sample(seeds).edge) > MAX_EDGES
    with monkeypatch.context() as patch:
        patch.delattr(CpuSampler, "_draw_by_hops")
        batches = [sampler.sample(seeds, key) for key in range(3)]
    assert [fingerprint(batch) for batch in batches] == [fresh(sampler, seeds, key) for key in range(3)]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("fanouts", [[-1], [-1, 3]], ids=str)
def test_batches_may_grow_shrink_and_change_their_number_of_seeds(banded, fanouts, threads):
    sampler = hb.NeighborSampler(banded, fanouts, threads=threads)
    bands_and_counts = [(0, 1000), (0, 1000), (1, 1000), (1, 1000), (0, 1000), (0, 900), (2, 900)] * 2
    requests = [(band * SEEDS + np.arange(count), key) for key, (band, count) in enumerate(bands_and_counts)]
    batches = [sampler.sample(*request) for request in requests]
    assert list(map(fingerprint, batches)) == [fresh(sampler, *request) for request in requests]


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
