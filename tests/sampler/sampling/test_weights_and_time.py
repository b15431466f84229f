import pickle

import numpy as np
import pytest
import torch

import hopbench as hb
from hopbench.oracle.significance import is_surprising
from hopsampler.loading.pipeline import pickle_for_workers
from support.graphs import star


def sources(batch):
    return sorted(batch.node[batch.row].tolist())


def test_edges_of_weight_0_are_never_drawn_and_the_others_by_weight():
    graph = star(4).with_attributes(weight=[0, 1, 0, 3])
    for fanout in (3, -1):
        assert sources(hb.NeighborSampler(graph, [fanout], weighted=True).sample([0])) == [2, 4]
    for replace in (False, True):
        drawn = sources(hb.NeighborSampler(graph, [1], replace, weighted=True).sample([0] * 40_000))
        assert set(drawn) == {2, 4}
        assert not is_surprising(drawn.count(2), 40_000, 1 / 4)


def test_light_edges_keep_their_proportions_once_a_heavy_one_is_taken():
    graph = star(3).with_attributes(weight=[1e12, 1, 3])
    drawn = sources(hb.NeighborSampler(graph, [2], weighted=True).sample([0] * 40_000))
    assert drawn.count(1) == 40_000
    assert not is_surprising(drawn.count(2), 40_000, 1 / 4)


@pytest.mark.parametrize("weights", [[1e308, 1e308, 1e308], [5e-324, 5e-324, 5e-324], [1e308, 5e-324, 1]])
def test_extreme_weights_fill_the_fanout(weights):
    assert (
        len(set(sources(hb.NeighborSampler(star(3).with_attributes(weight=weights), [2], weighted=True).sample([0]))))
        == 2
    )


def test_a_row_of_zero_weights_is_empty():
    graph = star(3).with_attributes(weight=[0, 0, 0])
    assert sources(hb.NeighborSampler(graph, [2], replace=True, weighted=True).sample([0])) == []


@pytest.mark.parametrize("unit", [1, 0.25])
@pytest.mark.parametrize(
    ("rules", "due"),
    [({}, [4, 5]), ({"strict_time": True}, [4]), ({"window": 0}, [5]), ({"window": 1, "strict_time": True}, [4])],
)
def test_the_seeds_time_bounds_every_hop(unit, rules, due):
    times = np.array([4, 5, 6] * 4) * unit
    graph = hb.Graph.from_edges(range(1, 13), np.arange(12) // 3, time=times)
    rules = rules | ({"window": rules["window"] * unit} if "window" in rules else {})
    batch = hb.NeighborSampler(graph, [-1, -1], **rules).sample([0], seed_time=[5 * unit])
    first, second = np.split(times[batch.edge] / unit, batch.num_sampled_edges[:1])
    assert (first.tolist(), second.tolist()) == (due, due * len(due))
    assert batch.seed_time.tolist() == [5 * unit]


def test_times_are_exact_to_64_bits():
    edge = [-(2**63), 2**62, 2**62 + 1, 2**63 - 1]
    graph = star(4).with_attributes(time=edge)
    for rules, counts in (({}, [1, 2, 3, 4]), ({"strict_time": True}, [0, 1, 2, 3]), ({"window": 1}, [1, 1, 2, 1])):
        sampler = hb.NeighborSampler(graph, [-1], **rules)
        batch = sampler.sample([0] * 4, seed_time=edge)
        assert batch.col.bincount(minlength=4).tolist() == counts
        assert hb.check_batch(graph, sampler.spec, [0] * 4, batch) == []
    assert len(hb.NeighborSampler(graph, [-1]).sample([0], seed_time=np.inf).edge) == 4


def test_the_most_recent_edges_skip_excluded_ones():
    graph = star(5).with_attributes(time=[5, 1, 4, 2, 9])
    batch = hb.NeighborSampler(graph, [2], temporal="last", exclude="self").sample(hb.Links([1], [0]), seed_time=[6])
    assert sources(batch) == [3, 4]


def test_a_seed_has_its_own_time_where_nodes_have_times():
    graph = hb.Graph.from_edges([1, 2, 3, 3], [0, 0, 0, 1], node_time=[5, 4, 5, 6])
    batch = hb.NeighborSampler(graph, [-1, -1], temporal=True).sample([0])
    assert (sources(batch), batch.seed_time.tolist(), batch.batch.tolist()) == ([1, 2], [5], [0, 0, 0])


def test_an_index_is_shared_and_is_built_again_if_its_owner_is_gone(tmp_path):
    star(50).with_attributes(weight=np.arange(50)).save(tmp_path / "a.hopgraph")
    sampler = hb.NeighborSampler(hb.load_graph(tmp_path / "a.hopgraph"), [5], weighted=True)
    due, pickled = sampler.sample([0]).edge, pickle_for_workers(sampler, "the sampler")
    assert len(pickled) < 2_000
    assert all(pickle.loads(pickled)._indexes.values())
    del sampler
    orphan = pickle.loads(pickled)
    assert not any(orphan._indexes.values())
    assert torch.equal(orphan.sample([0]).edge, due)


TIMED = star(3).with_attributes(time=[1, 2, 3])
SHOP = hb.Graph.from_typed_edges(
    {("a", "r", "b"): ([0], [0]), ("b", "r", "a"): ([0], [0])}, time={("a", "r", "b"): [1]}
)


@pytest.mark.parametrize(
    ("graph", "rules", "seeds", "seed_time", "message"),
    [
        (TIMED, {"temporal": True}, [0], None, "needs a time for each seed: pass seed_time"),
        (TIMED, {"window": 2}, hb.Links([1], [0]), None, "needs a time for each link"),
        (SHOP, {}, {"a": [0], "b": [0]}, {"a": [1]}, "a time for each 'b' seed"),
        (SHOP, {}, {"a": [0], "b": [0]}, [1, 1], "must be a dict by node type"),
        (TIMED, {}, [0, 1], [1, np.nan], "seed_time is nan at seed 1"),
        (TIMED, {}, [0, 1], [1], "one for each of the 2 seeds"),
        (TIMED.with_attributes(time=[0.5] * 3), {}, [0], [2**60], "make them all integers"),
        (TIMED, {}, [0], [2.0**60], "a float too large to be exact"),
        (SHOP, {}, {"a": [0], "b": [0]}, {"a": [0.5], "b": [2**60]}, "make them all integers"),
        (TIMED, {"window": np.timedelta64(1, "Y")}, [0], [1], "window must be a number"),
        (TIMED, {}, [0], ["monday"], "seed_time must be one number"),
        (star(3), {}, [0], [1], "needs a graph with times"),
        (star(3), {"weighted": True}, [0], None, "needs a graph with weights"),
        (TIMED, {"window": -1}, [0], [1], "window must be a number of 0 or more"),
        (TIMED, {"window": np.nan}, [0], [1], "window must be a number of 0 or more"),
        (TIMED, {"temporal": "first"}, [0], [1], "unknown temporal 'first'"),
        (TIMED, {"temporal": "last", "weighted": True}, [0], [1], "not drawn by weight"),
        (TIMED.with_attributes(node_time=[0.5] * 4, time=[2**60] * 3), {}, [0], [1], "make them all integers"),
    ],
)
def test_bad_input(graph, rules, seeds, seed_time, message):
    with pytest.raises(hb.InputError, match=message):
        hb.NeighborSampler(graph, [2], **rules).sample(seeds, seed_time=seed_time)


def test_a_reverse_type_without_times_gets_a_warning():
    with pytest.warns(hb.HopbenchWarning, match="so it leaks future edges"):
        hb.NeighborSampler(SHOP, [1]).sample({"a": [0]}, seed_time=0)
