import json
import math
import subprocess

import numpy as np
import pytest

from hopbench import InputError
from hopbench.tracking.history import load_history
from hopbench.tracking.regressions import find_regressions, find_steps
from hopbench.tracking.rerun_log import Rerun, append_rerun
from support.histories import write_history
from support.paths import ROOT

FLAT, STEP = [1.0, 1.01, 0.99, 1.0, 1.01, 0.99], [1.0, 1.01, 0.99, 1.3, 1.31, 1.29]
NAN_RERUN = json.dumps(
    dict.fromkeys(["suite", "cpu", "previous", "commit"], "a")
    | {"parameters": {}, "outcome": "same", "format": 1, "ratio": [math.nan, 1, 1]}
)


def regressions(folder, series, **options):
    history = load_history(write_history(folder, series, **options))
    places = [commit.hash for commit in history.commits]
    return [(each.series.benchmark, places.index(each.commit), each.after) for each in find_regressions(history)]


def test_a_step_up_is_a_regression_and_a_step_down_is_none(tmp_path):
    series = {"a.track_seconds": STEP, "b.track_seconds": STEP[::-1], "c.track_seconds": FLAT}
    assert regressions(tmp_path, series) == [("a.track_seconds", 3, 1.3)]


def test_seconds_count_only_where_there_are_no_ratios(tmp_path):
    series = {"a.track_seconds": STEP, "a.track_ratio": FLAT, "b.track_seconds": STEP, "b.track_ratio": STEP}
    series |= {"c.track_seconds": STEP, "c.track_ratio": [math.nan] * 6, "d.track_relative": STEP}
    assert [name for name, *_ in regressions(tmp_path, series)] == ["b.track_ratio", "c.track_seconds"]


def test_each_series_has_the_threshold_of_its_own_noise(tmp_path):
    series = {"quiet.track_ratio": [*FLAT, 1.09, 1.08], "noisy.track_ratio": [1, 1.15, 0.9, 1.1, 0.95, 1.05, 1.3, 1.1]}
    assert regressions(tmp_path, series) == [("quiet.track_ratio", 6, 1.09)]


def test_one_descriptor_more_is_no_regression(tmp_path):
    series = {"a.track_descriptors": [8, 8, 8, 9, 9, 9], "b.track_descriptors": [8, 8, 8, 10, 10, 10]}
    assert regressions(tmp_path, series) == [("b.track_descriptors", 3, 10)]


def test_many_noisy_series_raise_no_more_alarms_than_one(tmp_path):
    random = np.random.RandomState(0)
    series = {f"s{number}.track_ratio": np.exp(random.normal(0, 0.04, 30)).tolist() for number in range(40)}
    assert len(regressions(tmp_path, series, margin=0.1)) <= 1


def test_instructions_count_from_one_percent_and_need_no_rerun(tmp_path):
    history = load_history(write_history(tmp_path, {"a.track_instructions": [1000, 1004, 1025, 1025, 900]}))
    steps = [(step.after, step.is_worse, step.status) for step in find_steps(history)]
    assert steps == [(1025, True, "confirmed"), (900, False, "confirmed")]
    rise = find_steps(history)[0]
    subject = {"suite": "a", "parameters": {"n": "1"}, "cpu": "", "previous": rise.previous, "commit": rise.commit}
    for outcome, status in (("same", "confirmed"), ("faster", "refuted")):
        append_rerun(tmp_path, Rerun(**subject, outcome=outcome))
        assert find_steps(load_history(tmp_path))[0].status == status


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [([], "unconfirmed"), (["inconclusive"], "unconfirmed"), (["same"], "refuted"), (["same", "slower"], "confirmed")],
)
def test_a_timed_step_is_confirmed_only_by_its_latest_rerun(tmp_path, outcomes, status):
    (step,) = find_steps(load_history(write_history(tmp_path, {"a.track_ratio": STEP})))
    subject = {"suite": "a", "parameters": {"n": "1"}, "previous": step.previous, "commit": step.commit}
    append_rerun(tmp_path, Rerun(**subject, cpu="another", outcome="slower"))
    for outcome in outcomes:
        append_rerun(tmp_path, Rerun(**subject, cpu="", outcome=outcome))
    history = load_history(tmp_path)
    assert [step.status for step in find_steps(history)] == [status]
    assert len(find_regressions(history)) == (status != "refuted")


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"format": 2}', "upgrade hopbench"), ('{"form', "line 1 .* damaged"), (NAN_RERUN, "damaged")],
)
def test_a_bad_rerun_is_named(tmp_path, line, message):
    (write_history(tmp_path, {"a.track_ratio": STEP}) / "reruns.jsonl").write_text(line)
    with pytest.raises(InputError, match=message):
        load_history(tmp_path)


def test_small_rises_add_up_and_a_step_knows_whether_it_was_undone(tmp_path):
    series = {"a.track_instructions": [1000, 1006, 1012, 1012], "a.track_violations": [0, 1, 0, 0]}
    steps = find_regressions(load_history(write_history(tmp_path, series)))
    assert [(step.previous[0], step.commit[0], step.still_holds) for step in steps] == [
        ("0", "1", False),
        ("0", "2", True),
    ]


def test_a_series_that_asv_has_dropped_from_its_list_keeps_its_unit_and_parameters(tmp_path):
    listing = write_history(tmp_path, {"a.track_seconds": FLAT, "a.track_relative": FLAT}) / "benchmarks.json"
    listing.write_text(json.dumps({k: v for k, v in json.loads(listing.read_text()).items() if "relative" not in k}))
    retired = load_history(tmp_path).series[1]
    assert (retired.unit, retired.parameters, len(retired.points)) == ("yardsticks", {"n": "1"}, 6)


def test_a_slowdown_that_the_next_commit_mends(tmp_path):
    assert regressions(tmp_path, {"a.track_seconds": [*FLAT, 1.3, *FLAT]}) == [("a.track_seconds", 6, 1.3)]


def test_a_new_version_does_not_excuse_a_violation(tmp_path):
    found = regressions(tmp_path, {"a.track_violations": [0, 0, 1]}, versions=["0", "0", "1"])
    assert found == [("a.track_violations", 2, 1)]


def test_a_step_within_the_intervals_is_no_regression(tmp_path):
    assert regressions(tmp_path, {"a.track_seconds": STEP}, margin=0.3) == []


def test_violations_and_failures_count_even_once_mended_and_skips_do_not(tmp_path):
    series = {"a.track_violations": [0, 1, 0, math.nan, 0, 2], "a.track_seconds": [1, None, 1, math.nan, 1, 1]}
    assert regressions(tmp_path, series) == [
        ("a.track_violations", 1, 1),
        ("a.track_violations", 5, 2),
        ("a.track_seconds", 1, None),
    ]


def test_an_earlier_version_is_kept_as_a_series_of_its_own(tmp_path):
    history = load_history(write_history(tmp_path, {"a.track_seconds": STEP}, versions=["old"] * 3 + ["1"] * 3))
    assert [(series.earlier_version, len(series.points)) for series in history.series] == [("old", 3), (None, 3)]
    assert find_regressions(history) == []


def test_git_gives_the_order_and_the_subjects_and_leaves_out_other_branches(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    git("init")
    hashes = [git("commit", "--allow-empty", "-m", subject) and git("rev-parse", "HEAD") for subject in "abc"]
    git("checkout", "--detach", hashes[1])
    history = load_history(write_history(tmp_path / "asv", {"a.track_seconds": [1, 2, 3]}, hashes=hashes[::-1]))
    assert [commit.subject for commit in history.commits] == ["a", "b"]
    assert [point.value for point in history.series[0].points.values()] == [3, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "format 3 .* upgrade hopbench"),
        ({"version": 1}, "asv update"),
        ({"commit_hash": None}, "names no commit"),
        ({"results": []}, "damaged"),
        ({"results": {"a.track_seconds": [["text"], [["1"]]]}}, "damaged"),
        ({"results": {"a.track_seconds": [[1, 2, 3], [["1"]]]}}, "damaged"),
    ],
)
def test_a_bad_file_is_named(tmp_path, change, message):
    (path,) = write_history(tmp_path, {"a.track_seconds": [1]}).glob("*/0*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"{path.name}.*{message}"):
        load_history(tmp_path)


def test_a_folder_that_is_not_asvs(tmp_path):
    with pytest.raises(InputError, match="asv run"):
        load_history(tmp_path)


def test_the_projects_own_history_opens_whole():
    folder = ROOT / "results" / "asv"
    history = load_history(folder)
    assert len(history.commits) >= 5
    native = [each for each in history.series if each.unit == "violations" and "backend" not in each.parameters]
    assert {point.value for series in native for point in series.points.values()} == {0}
