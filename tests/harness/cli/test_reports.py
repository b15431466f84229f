"""`hopbench compare` and `hopbench report`, as a user runs them."""

import pytest

from support.commands import hopbench
from support.results import MACHINE, check_result, result, saved


def test_compare_exits_with_1_only_on_a_regression(tmp_path):
    saved(tmp_path / "old.json", result(), check_result())
    saved(tmp_path / "new.json", result([1.5] * 3), check_result(verdict="crashed"))
    saved(tmp_path / "far.json", result([1.5] * 3), check_result(), machine=MACHINE | {"cpu": "another"})
    same, worse, far = (
        hopbench("compare", "old.json", f"{name}.json", f"--markdown={name}.md", cwd=tmp_path)
        for name in ("old", "new", "far")
    )
    assert (same.returncode, same.stdout.splitlines()[-1]) == (0, "No regression: 2 same.")
    assert (worse.returncode, worse.stdout.splitlines()[-1]) == (1, "Regression: 1 new violation, 1 slower.")
    assert "rerun: hopbench check --check=hubs" in worse.stdout
    assert "| 1,000 ms | 1,500 ms | 1.50× (1.50–1.50) |" in (tmp_path / "new.md").read_text()
    assert (far.returncode, far.stdout.splitlines()[-1]) == (0, "Inconclusive: 1 inconclusive, 1 same.")
    assert "warning: the machines differ (cpu a CPU against another)" in far.stdout


@pytest.mark.parametrize(("choice", "status"), [("pass", 0), ("fail", 1), ("skip", 125), ("other", 2)])
def test_inconclusive_chooses_the_status_of_compare(command, tmp_path, choice, status):
    saved(tmp_path / "old.json", result())
    saved(tmp_path / "noisy.json", result([0.5, 1, 3]))
    assert command("compare", "old.json", "noisy.json", f"--inconclusive={choice}")[0] == status
    assert command("compare", "old.json", "old.json", "--inconclusive=fail")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare good.json newer.json", "format 2 and this reads 1: upgrade hopbench"),
        ("compare good.json absent.json", "cannot read the record absent.json"),
        ("compare good.json good.json --markdown good.json", "is one of the records"),
        ("report good.json cut.json --out site", "cut.json is not a record, or is damaged"),
        ("report good.json --out good.json", "is a file: name a folder"),
        ("report good.json --out mine", "is not a dashboard, so it is left alone"),
        ("report good.json --out site --history mine", "has no benchmarks.json"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(command, tmp_path, arguments, message):
    text = saved(tmp_path / "good.json", result()).read_text()
    (tmp_path / "cut.json").write_text(text[:200])
    (tmp_path / "newer.json").write_text(text.replace('"format": 1', '"format": 2'))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "index.html").write_text("my page")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    code, _, error = command(*arguments.split())
    assert (code, error.count("\n")) == (2, 1)
    assert message in error
    assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}


def test_report_replaces_its_own_site_and_shows_no_folder(tmp_path):
    for name in ("first-graph", "second-graph"):
        done = hopbench("report", saved(tmp_path / "r.json", result(graph=name)), "--out=site", cwd=tmp_path)
        assert done.stdout == "The dashboard is in site/index.html\n"
    page = "".join(path.read_text() for path in (tmp_path / "site").rglob("*.*") if "plotly" not in path.name)
    assert "second-graph" in page
    assert "first-graph" not in page
    assert str(tmp_path) not in page
