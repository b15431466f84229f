"""Bad input is refused on every rank, and a rank that is lost is named by the others."""

import os
import shutil

import pytest

import hopbench as hb
from hopbench.graphs.partitioned import part_path
from support import rank_work
from support.graphs import star
from support.ranks import Ranks


@pytest.fixture
def parts(ranks, tiny, tmp_path):
    hb.partition_graph(tiny, ranks.size, tmp_path / "parts")
    return tmp_path / "parts"


def refusals(ranks, folder, last_folder=None, last_rules=None, last_options=None):
    """What every rank says, when the last differs from the others in this."""
    usual = (folder, {"fanouts": [2]}, {})
    given = [
        [own] * (ranks.size - 1) + [last or own]
        for own, last in zip(usual, (last_folder, last_rules, last_options), strict=True)
    ]
    outcomes = ranks.outcomes(rank_work.build, *given)
    assert all(isinstance(each, hb.InputError) for each in outcomes), outcomes
    return list(map(str, outcomes))


def everywhere(text, messages):
    assert all(text in message for message in messages), messages


def test_another_number_of_parts(ranks, tiny, tmp_path):
    hb.partition_graph(tiny, 3, tmp_path)
    everywhere(f"has 3 parts and there are {ranks.size} ranks", refusals(ranks, tmp_path))


def test_a_missing_or_truncated_part(ranks, parts):
    os.truncate(part_path(parts, 1), 5000)
    everywhere("part-00001.hoppart is damaged (it is cut short)", messages := refusals(ranks, parts))
    assert messages[0].startswith("rank 1 cannot open")
    part_path(parts, 1).unlink()
    everywhere("part-00001.hoppart is missing", refusals(ranks, parts))


def test_parts_of_different_graphs(ranks, parts, tmp_path):
    hb.partition_graph(star(1999), ranks.size, other := tmp_path / "other")
    everywhere("the ranks disagree on the graph", refusals(ranks, parts, other))
    shutil.copy(part_path(other, 0), parts)
    everywhere("is of another graph", refusals(ranks, parts))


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
def test_ranks_that_disagree(ranks, parts, partitioned, rules, options, text):
    everywhere(text, refusals(ranks, parts if partitioned else "tiny", None, rules, options))
    assert (
        ranks.run(rank_work.build, *([own] * ranks.size for own in (parts, {"fanouts": [2]}, {})))
        == [4 // ranks.size] * ranks.size
    )


@pytest.mark.parametrize(
    ("rules", "options", "text"),
    [
        ({"fanouts": [2], "subgraph": "induced"}, None, "need the whole graph"),
        (None, {"num_workers": 1, "start_method": "fork"}, "leave start_method out"),
        (None, {"num_workers": 1}, "disagree on num_workers"),
    ],
)
def test_what_parts_cannot_do(ranks, parts, rules, options, text):
    everywhere(text, refusals(ranks, parts, None, rules, options))


def test_one_ranks_bad_seed_is_an_error_on_all(ranks, parts):
    first, *others = ranks.outcomes(rank_work.one_bad_seed, parts)
    assert (type(first), {type(each) for each in others}) == (hb.RankError, {hb.InputError})
    assert "could not go on: seed" in str(first)


@pytest.mark.parametrize(("lost", "how", "workers"), [(1, "died", 2), (0, "died", 0), (2, "stalled", 1)])
def test_a_lost_rank_is_named(tiny, tmp_path, lost, how, workers):
    hb.partition_graph(tiny, 3, tmp_path / "parts")
    with Ranks(3, tmp_path) as ranks:
        others = sorted({0, 1, 2} - {lost})
        for outcome in ranks.outcomes(rank_work.lose_a_rank, tmp_path / "parts", lost, how, workers, of=others):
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
    everywhere("disagree on the graph's edges", list(map(str, ranks.outcomes(rank_work.one_edge_differs))))


def test_ranks_that_leave_a_loop_at_different_steps(ranks, parts):
    everywhere(
        "left a loop at different steps", list(map(str, ranks.outcomes(rank_work.leave_at_different_steps, parts)))
    )


@pytest.mark.parametrize("hook", ["transform", "worker_transform"])
def test_an_error_in_one_ranks_transform_reaches_all(ranks, parts, hook):
    everywhere("division by zero", ranks.run(rank_work.fail_in_a_transform, parts, hook))
