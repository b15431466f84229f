"""Every kind of seed through the loader."""

import numpy as np
import psutil
import pytest

import hopbench as hb
from hopsampler.graph.generators import with_random
from support.graphs import fingerprint

WRITES = ("author", "writes", "paper")


def workloads(typed):
    """Few, and each with many rules, since a spawned worker takes a second to start."""
    graph = with_random(with_random(typed, "weight", 0), "time", 0)
    src, dst = (ids[:50] for ids in graph.edges(WRITES))
    links, times = hb.Links(src, dst, np.arange(50), WRITES), np.arange(50) * 20_000
    strict = hb.Negatives(2, strict=True)
    return [
        (
            hb.NeighborSampler(graph, [3, 2], weighted=True, negatives=strict, exclude="reverse", subgraph="induced"),
            links,
            times,
        ),
        (
            hb.NeighborSampler(graph, [3, 2], temporal="last", subgraph="bidirectional"),
            {"paper": dst, "author": src},
            {"paper": times, "author": times + 1},
        ),
        (hb.GraphBatcher(hb.load_graph("molhiv-like", scale=0.002)), None, None),
    ]


@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver", "thread"])
def test_workers_give_the_same_right_batches(typed, start_method):
    for sampler, seeds, times in workloads(typed):
        settings = {"batch_size": 16, "shuffle": True, "seed_time": times}
        alone = list(hb.Loader(sampler, seeds, **settings))
        workers = 2 if start_method in ("fork", "thread") else 1
        with hb.Loader(sampler, seeds, num_workers=workers, start_method=start_method, **settings) as loader:
            assert list(map(fingerprint, loader)) == list(map(fingerprint, alone))
        assert hb.check_epoch(sampler.graph, sampler.spec, seeds, alone, ordered=True, **settings) == []


def test_input_id_says_which_seeds_a_batch_has(typed):
    (link_sampler, links, times), (node_sampler, nodes, node_times), _ = workloads(typed)
    batches = list(hb.Loader(link_sampler, links, 16, shuffle=True, seed_time=times))
    assert sorted(place for batch in batches for place in batch.input_id.tolist()) == list(range(50))
    for batch in batches:
        assert batch.link_label[: batch.num_links].tolist() == batch.input_id.tolist()
    batches = list(hb.Loader(node_sampler, nodes, 16, shuffle=True, seed_time=node_times))
    for name, ids in nodes.items():
        assert sorted(place for batch in batches for place in batch.input_id[name].tolist()) == list(range(50))
        for batch in batches:
            places = batch.input_id[name].numpy()
            assert batch.node[name][: len(places)].tolist() == ids[places].tolist()
            assert batch.seed_time[name].tolist() == node_times[name][places].tolist()


@pytest.mark.parametrize("field", ["link_label", "seed_time", "input_id"])
def test_the_oracle_notices_a_label_a_time_or_a_place_that_is_another_seeds(typed, field):
    sampler, links, times = workloads(typed)[0]
    sampler = hb.NeighborSampler(sampler.graph, [0])
    batches = list(hb.Loader(sampler, links, 25, seed_time=times))
    setattr(batches[0], field, getattr(batches[0], field).flip(0))
    found = hb.check_epoch(sampler.graph, sampler.spec, links, batches, 25, shuffle=True, seed_time=times)
    assert [each.rule for each in found] == ["each-seed-once"]


def test_a_state_is_refused_under_other_rules_times_or_labels(tiny):
    graph = with_random(tiny, "time", 0)

    def loader(label=1, seed_time=5, **rules):
        return hb.Loader(hb.NeighborSampler(graph, [2], **rules), hb.Links([1], [2], [label]), seed_time=seed_time)

    loader().load_state_dict(state := loader().state_dict())
    for other in (loader(label=2), loader(seed_time=6), loader(exclude="self"), loader(negatives=1)):
        with pytest.raises(hb.InputError, match="its batches would differ"):
            other.load_state_dict(state)


@pytest.mark.parametrize("workers", [0, 1])
def test_layer_wise_inference_in_one_huge_batch(tiny, workers):
    before = psutil.Process().memory_info().vms
    with hb.Loader(
        hb.NeighborSampler(tiny, [-1]), batch_size=10**13, num_workers=workers, start_method="fork"
    ) as loader:
        (batch,) = loader
        assert psutil.Process().memory_info().vms - before < 2**30
    assert batch.node.tolist() == list(range(tiny.num_nodes))
    assert sorted(batch.edge.tolist()) == list(range(tiny.num_edges))


def test_too_few_strict_negatives_are_an_error_from_a_worker_too():
    sampler = hb.NeighborSampler(hb.Graph.from_edges([0], [1]), [1], negatives=hb.Negatives(strict=True))
    with pytest.raises(hb.InputError, match="has only 0"):
        list(hb.Loader(sampler, hb.Links([0], [1]), num_workers=1, start_method="fork"))
