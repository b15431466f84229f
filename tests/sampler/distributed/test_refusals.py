"""Bad input is refused on every rank, and a rank that is lost is named by the others."""

import os
import shutil

import pytest

import hopbench as hb
from hopsampler.graph.partitions.partitioned_graph import partition_path
from support import rank_work
from support.graphs import star
from support.ranks import Ranks

pytestmark = pytest.mark.distributed


@pytest.fixture
def folder(ranks, tiny, tmp_path):
    """The tiny graph, with one partition per rank."""
    hb.partition_graph(tiny, ranks.size, tmp_path / "parts")
    return tmp_path / "parts"


def refusals(ranks, folder, last_folder=None, last_rules=None, last_options=None):
    """Every rank's error message, when the last rank is given these arguments instead of the usual ones."""
    usual = (folder, {"fanouts": [2]}, {})
    by_rank = [
        [usual_value] * (ranks.size - 1) + [last or usual_value]
        for usual_value, last in zip(usual, (last_folder, last_rules, last_options), strict=True)
    ]
    outcomes = ranks.outcomes(rank_work.build, *by_rank)
    assert all(isinstance(outcome, hb.InputError) for outcome in outcomes), outcomes
    return list(map(str, outcomes))


def assert_in_all(text, messages):
    assert all(text in message for message in messages), messages


def test_another_number_of_partitions(ranks, tiny, tmp_path):
    hb.partition_graph(tiny, 3, tmp_path)
    assert_in_all(f"has 3 partitions and there are {ranks.size} ranks", refusals(ranks, tmp_path))


def test_a_missing_or_truncated_partition(ranks, folder):
    os.truncate(partition_path(folder, 1), 5000)
    assert_in_all("part-00001.hoppart is damaged (it is truncated)", messages := refusals(ranks, folder))
    assert messages[0].startswith("rank 1 cannot open")
    partition_path(folder, 1).unlink()
    assert_in_all("part-00001.hoppart is missing", refusals(ranks, folder))


def test_partitions_of_different_graphs(ranks, folder, tmp_path):
    hb.partition_graph(star(1999), ranks.size, other := tmp_path / "other")
    assert_in_all("the ranks disagree on the graph", refusals(ranks, folder, other))
    shutil.copy(partition_path(other, 0), folder)
    assert_in_all("belongs to another graph", refusals(ranks, folder))


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize(
    ("rules", "options", "text"),
    [
        ({"fanouts": [3]}, None, "disagree on fanouts: rank 0 has [[2]] and rank"),
        ({"fanouts": [2], "disjoint": True}, None, "disjoint"),
        ({"fanouts": [2], "features": False}, None, "disagree on features"),
        (None, {"seeds": range(1, 9)}, "disagree on seeds"),
        (None, {"seed": 1}, "disagree on seed:"),
        (None, {"seeds": [10**6]}, "out of range"),
    ],
)
def test_ranks_that_disagree(ranks, folder, partitioned, rules, options, text):
    assert_in_all(text, refusals(ranks, folder if partitioned else "tiny", None, rules, options))
    size = ranks.size
    num_batches = ranks.run(rank_work.build, [folder] * size, [{"fanouts": [2]}] * size, [{}] * size)
    assert num_batches == [4 // size] * size


@pytest.mark.parametrize(
    ("rules", "options", "text"),
    [
        ({"fanouts": [2], "subgraph": "induced"}, None, "need the whole graph"),
        (None, {"num_workers": 1, "start_method": "fork"}, "leave start_method out"),
        (None, {"num_workers": 1}, "disagree on num_workers"),
    ],
)
def test_what_partitions_cannot_do(ranks, folder, rules, options, text):
    assert_in_all(text, refusals(ranks, folder, None, rules, options))


def test_one_ranks_bad_seed_is_an_error_on_all(ranks, folder):
    first, *others = ranks.outcomes(rank_work.one_bad_seed, folder)
    assert (type(first), {type(outcome) for outcome in others}) == (hb.RankError, {hb.InputError})
    assert "could not go on: seed" in str(first)


@pytest.mark.parametrize(("lost", "how", "workers"), [(1, "died", 2), (0, "died", 0), (2, "stalled", 1)])
def test_a_lost_rank_is_named(tiny, tmp_path, lost, how, workers):
    hb.partition_graph(tiny, 3, tmp_path / "parts")
    with Ranks(3, tmp_path) as ranks:
        others = sorted({0, 1, 2} - {lost})
        for outcome in ranks.outcomes(rank_work.lose_a_rank, tmp_path / "parts", lost, how, workers, only=others):
            assert isinstance(outcome, hb.RankError)
            assert str(outcome).startswith(f"rank {lost} has ")
            assert how in str(outcome)


def test_a_loader_on_one_rank_alone_says_what_to_pass(tmp_path):
    with Ranks(2, tmp_path) as ranks:
        assert ranks.run(rank_work.loader_on_one_rank, False) == [4, None]
        with pytest.raises(hb.RankError, match=r"rank 1 did not build a loader within 1 s.*shard=False"):
            ranks.run(rank_work.loader_on_one_rank, True)
        assert ranks.run(rank_work.seeds_by_step, [7, 8], {"batch_size": 1}) == [[[7]], [[8]]]  # it left nothing behind


def test_whole_graphs_that_differ_in_one_edge(ranks):
    assert_in_all("disagree on the graph's edges", list(map(str, ranks.outcomes(rank_work.one_edge_differs))))


def test_ranks_that_leave_a_loop_at_different_steps(ranks, folder):
    assert_in_all(
        "left a loop at different steps", list(map(str, ranks.outcomes(rank_work.leave_at_different_steps, folder)))
    )


@pytest.mark.parametrize("hook", ["transform", "worker_transform"])
def test_an_error_in_one_ranks_transform_reaches_all(ranks, folder, hook):
    assert_in_all("division by zero", ranks.run(rank_work.fail_in_a_transform, folder, hook))
