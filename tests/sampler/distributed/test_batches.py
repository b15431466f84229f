"""Ranks give the batches of a single process, from a replicated graph or a partitioned one."""

import pytest

import hopbench as hb
from hopsampler.graph.generators import with_random
from support import rank_work
from support.quick_mode import QUICK, thorough

pytestmark = pytest.mark.distributed


def split_by_rank(batches, ranks):
    return [batches[rank :: ranks.size] for rank in range(ranks.size)]


def assert_as_one_process(ranks, whole, source, rules, seeds, **options):
    """Over two epochs. What follows a rank's last real batch must be one with no seeds."""
    options = {"batch_size": 100, "shuffle": True, "seed": 3} | options
    actual = ranks.run(rank_work.epochs, source, rules, seeds, options, 2)
    loader = hb.Loader(hb.NeighborSampler(whole, **rules), seeds, **options | {"num_workers": 0})
    for epoch in range(2):
        expected = split_by_rank(list(map(rank_work.checksums, loader)), ranks)
        assert [epochs[epoch][: len(batches)] for epochs, batches in zip(actual, expected, strict=True)] == expected
        assert {len(epochs[epoch]) for epochs in actual} == {len(expected[0])}


@pytest.mark.parametrize(
    ("seeds", "options", "of_two", "of_four"),
    [
        (
            range(1, 11),
            {"batch_size": 4},
            [[[1, 2, 3, 4], [9, 10]], [[5, 6, 7, 8], []]],
            [[[1, 2, 3, 4]], [[5, 6, 7, 8]], [[9, 10]], [[]]],
        ),
        ([7], {"batch_size": 1}, [[[7]], [[]]], [[[7]], [[]], [[]], [[]]]),
        ([7, 8], {"batch_size": 10**13}, [[[7, 8]], [[]]], [[[7, 8]], [[]], [[]], [[]]]),
        ([], {}, [[], []], [[]] * 4),
        (range(7), {"batch_size": 2, "drop_last": True}, [[[0, 1]], [[2, 3]]], [[]] * 4),
        ([7], {"shard": False}, [[[7]]] * 2, [[[7]]] * 4),
    ],
)
def test_each_seed_comes_once_and_all_ranks_take_as_many_steps(ranks, seeds, options, of_two, of_four):
    assert ranks.run(rank_work.seeds_by_step, seeds, options) == (of_two if ranks.size == 2 else of_four)


@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver", "thread"])
def test_workers_inside_ranks(ranks, tiny, start_method):
    assert_as_one_process(
        ranks, tiny, "tiny", {"fanouts": [5, 5]}, range(900), num_workers=1, start_method=start_method
    )


def test_ranks_map_one_copy_of_a_graph_if_theirs_are_equal(ranks):
    assert len(set(ranks.run(rank_work.mapped_graph, False))) == 1
    inodes, features = zip(*ranks.run(rank_work.mapped_graph, True), strict=True)
    assert (len(set(inodes)), features) == (ranks.size, tuple(range(ranks.size)))


def test_any_mix_of_rules_across_partitions(ranks, tmp_path):
    cases = range(100 * ranks.size, 100 * ranks.size + (40 if QUICK else 120))
    for differing, edges in ranks.run(rank_work.random_cases, tmp_path / "parts", cases):
        assert (differing, edges > 500) == ([], True)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("musae-facebook", "range"),
        pytest.param("musae-facebook", "hash", marks=thorough),
        pytest.param("musae-facebook", "metis", marks=thorough),
        pytest.param("codex-s", "range", marks=thorough),
        ("codex-s", "hash"),
        ("codex-s", "metis"),
    ],
)
def test_real_graphs_across_partitions(ranks, real_data, tmp_path, name, method):
    graph = with_random(hb.load_graph(real_data / name), "features", 16)
    hb.partition_graph(graph, ranks.size, tmp_path, method)
    seeds = {graph.node_types[0]: range(650)} if graph.typed else range(650)
    rules = {"fanouts": [10, 5], "frontier": "all" if method == "hash" else "new"}
    assert_as_one_process(ranks, graph, tmp_path, rules, seeds, num_workers=2 * (method != "range"))


def test_heterogeneous_links_with_times_across_partitions(ranks, typed, tmp_path):
    graph, edge_type = with_random(typed, "time", 0), ("author", "writes", "paper")
    hb.partition_graph(graph, ranks.size, tmp_path, "hash")
    links = hb.Links(*(ids[:250] for ids in graph.edges(edge_type)), edge_type=edge_type)
    rules = {"fanouts": [4, 3], "negatives": 2, "exclude": "reverse"}
    assert_as_one_process(ranks, graph, tmp_path, rules, links, seed_time=graph.times(edge_type)[:250], num_workers=1)


def test_an_epoch_across_partitions_can_be_left_and_resumed(ranks, tiny, tmp_path):
    hb.partition_graph(tiny, ranks.size, tmp_path)
    whole = hb.Loader(hb.NeighborSampler(tiny, [3, 3]), range(400), 16, shuffle=True)
    expected = split_by_rank(list(map(rank_work.checksums, whole)), ranks)
    for (rest, sent), batches in zip(ranks.run(rank_work.break_and_resume, tmp_path), expected, strict=True):
        assert (rest[: len(batches) - 3], sent > 0) == (batches[3:], True)


def test_workers_exchange_while_the_consumer_does_something_else(ranks, tiny, tmp_path):
    hb.partition_graph(tiny, ranks.size, tmp_path)
    assert ranks.run(rank_work.ahead_of_the_consumer, tmp_path) == [3] * ranks.size
