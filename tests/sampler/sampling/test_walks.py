import pickle
import random
from collections import Counter

import numpy as np
import pytest

import hopbench as hb
from support.algorithms import METAPATH, walk_workload
from support.graphs import plain

pytestmark = pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")


@pytest.fixture(scope="module")
def typed():
    return hb.Graph.from_typed_edges(dict.fromkeys(METAPATH, ([0], [0])), {"a": 1, "b": 1})


@pytest.mark.parametrize("case", range(150))
def test_any_options_pass_the_oracle(case):
    sampler, seeds = walk_workload(random.Random(case))
    assert hb.check_batch(sampler.graph, sampler.spec, seeds, sampler.sample(seeds, case)) == []


def test_a_walk_follows_out_edges_and_is_padded_after_a_dead_end():
    sampler = hb.RandomWalkSampler(hb.Graph.from_edges([0, 1], [1, 2], 3), 3)
    assert sampler.sample([0, 2]).walks.tolist() == [[0, 1, 2, -1], [2, -1, -1, -1]]


@pytest.mark.parametrize("biases", [{}, {"p": 0.5, "q": 2}])
def test_threads_and_pickles_change_no_walk(tiny, biases):
    sampler, seeds = hb.RandomWalkSampler(tiny, 40, **biases), np.arange(6_000) % tiny.num_nodes
    expected = sampler.sample(seeds, 7).walks
    assert sampler.with_threads(3).sample(seeds, 7).walks.equal(expected)
    assert pickle.loads(pickle.dumps(sampler)).sample(seeds, 7).walks.equal(expected)
    assert sampler.sample(seeds[:100], 7).walks.equal(expected[:100])


@pytest.mark.parametrize("start_method", ["thread", "fork"])
def test_workers_change_no_walk(tiny, start_method):
    def epoch(**workers):
        with hb.Loader(hb.RandomWalkSampler(tiny, 5, q=2), range(300), 64, shuffle=True, seed=1, **workers) as loader:
            return list(map(plain, loader))

    assert epoch(num_workers=2, start_method=start_method) == epoch()


def test_extreme_biases_end_and_keep_the_ratios_of_the_candidates_that_exist():
    """From 0>1 there is no way back, so nearly every proposal is rejected, and the row is scanned."""
    graph = hb.Graph.from_edges([0, 0, 1, 1, 1], [1, 2, 2, 3, 4], 5)
    walks = hb.RandomWalkSampler(graph, 2, p=1e-300, q=4).sample([0] * 24_000).walks
    ends = Counter(walks[walks[:, 1] == 1, 2].tolist())
    assert [ends[node] / ends.total() for node in (2, 3, 4)] == pytest.approx([4 / 6, 1 / 6, 1 / 6], abs=0.02)


@pytest.mark.parametrize("name", "pq")
@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf"), "2", None, True])
def test_a_bias_must_be_a_positive_number(tiny, name, value):
    with pytest.raises(hb.InputError, match=f"{name} must be a finite number above 0"):
        hb.RandomWalkSampler(tiny, 3, **{name: value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metapath": [METAPATH[0], METAPATH[2]]}, "does not join up: step 1 ends at 'b'"),
        ({"metapath": METAPATH[:1], "length": 2}, "would repeat the metapath"),
        ({"metapath": [("a", "is", "a")]}, "'is'"),
        ({"metapath": "a-b-a"}, "must be a list of edge types"),
        ({"metapath": METAPATH, "q": 2}, "do not go with a metapath"),
        ({"metapath": METAPATH, "weighted": True}, "need edges with weights"),
        ({}, "need a metapath"),
    ],
)
def test_a_bad_metapath_is_refused(typed, options, message):
    with pytest.raises(hb.InputError, match=message):
        hb.RandomWalkSampler(typed, **options)


@pytest.mark.parametrize("fanouts", [5, None, [5]])
def test_a_walks_spec_has_no_fanouts(fanouts):
    with pytest.raises(hb.InputError, match="a walk has no fanouts"):
        hb.WalkSpec(fanouts)


@pytest.mark.parametrize("length", [10**13, 2**62])
def test_a_walk_too_large_for_memory_is_refused(tiny, length):
    with pytest.raises(hb.ResourceError, match=f"4 walks of {length:,} steps needs"):
        hb.RandomWalkSampler(tiny, length).sample(range(4))
