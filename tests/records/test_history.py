import json
import math
import subprocess

import pytest

from hopbench import InputError
from hopbench.records.history import load_history
from hopbench.records.regressions import find_regressions
from support.histories import write_history
from support.paths import ROOT

FLAT, STEP = [1.0, 1.01, 0.99, 1.0, 1.01, 0.99], [1.0, 1.01, 0.99, 1.3, 1.31, 1.29]


def regressions(folder, series, **options):
    history = load_history(write_history(folder, series, **options))
    places = [commit.hash for commit in history.commits]
    return [(each.series.benchmark, places.index(each.commit), each.after) for each in find_regressions(history)]


def test_a_step_up_is_a_regression_and_a_step_down_is_none(tmp_path):
    series = {"a.track_seconds": STEP, "b.track_seconds": STEP[::-1], "c.track_seconds": FLAT}
    assert regressions(tmp_path, series) == [("a.track_seconds", 3, 1.3)]


def test_a_slower_machine_is_no_regression(tmp_path):
    series = {"a.track_seconds": STEP, "a.track_relative": FLAT, "b.track_seconds": STEP, "b.track_relative": STEP}
    assert [name for name, *_ in regressions(tmp_path, series)] == ["b.track_seconds", "b.track_relative"]


def test_a_slowdown_that_the_next_commit_mends(tmp_path):
    assert regressions(tmp_path, {"a.track_seconds": [*FLAT, 1.3, *FLAT]}) == [("a.track_seconds", 6, 1.3)]


def test_twins_may_step_one_commit_apart(tmp_path):
    series = {"a.track_seconds": [*STEP, 1.3], "a.track_relative": [1, *STEP]}
    assert [place for _, place, _ in regressions(tmp_path, series)] == [3, 4]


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
