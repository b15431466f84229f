"""`hopbench compare` and `hopbench report`, as a user runs them."""

import copy
import json

import pytest

import hopbench as hb
from hopbench.records.comparison import compare
from hopbench.records.record import Record
from hopbench.report.comparison import markdown
from hopbench.report.dashboard.site import load_sources, render_page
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


def test_cells_that_differ_only_in_their_workload_are_told_apart():
    record = Record(MACHINE, [result(batch_size=4), result(batch_size=512)])
    text = markdown(compare(record, record), "old", "new")
    assert (text.count("batches of 4,"), text.count("batches of 512,")) == (1, 1)


def test_names_stay_text_in_markdown():
    name = "a|b`c\n<script>@all"
    old, new = (Record(MACHINE, [result([time] * 3, graph=name, rerun=name)]) for time in (1, 2))
    text = markdown(compare(old, new), "old", "new")
    assert "| **slower** | `` a¦b`c\\n<script>@all, frontier new" in text
    assert text.endswith("\n\n    a|b`c\\n<script>@all\n")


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
    for name in ("first", "second"):
        done = hopbench("report", saved(tmp_path / "r.json", result(graph=name)), "--out=site", cwd=tmp_path)
        assert done.stdout == "The dashboard is in site/index.html\n"
    page = (tmp_path / "site" / "index.html").read_text()
    assert "<h3>second" in page
    assert str(tmp_path) not in page


DAMAGE = (None, "\ud800", -1, 0, 1e300, float("nan"), 10**400, [], [[]], ["a"], {"versions": 1})


def test_every_damaged_field_is_refused_or_harmless(tmp_path):
    timed = result(yardsticks=[1, 1, 1], proof={"versions": {"a": "1"}}, violations=["a"], stacks="a", output="a")
    sound = saved(tmp_path / "sound.json", timed, result([2, 3, 4], backend="b"), check_result(verdict="wrong"))
    data, path, refused = json.loads(sound.read_text()) | {"started": "2026-01-01"}, tmp_path / "r.json", 0
    baseline = Record.load(sound)
    places = [("started",), ("machine", "cpu"), ("machine", "memory_bytes")]
    places += [("cells", number, name) for number in (0, 2) for name in data["cells"][number]]
    for *parents, name in places:
        for value in DAMAGE:
            owner = damaged = copy.deepcopy(data)
            for parent in parents:
                owner = owner[parent]
            owner[name] = value
            path.write_text(json.dumps(damaged))
            try:
                record = Record.load(path)
            except hb.InputError:
                refused += 1
                continue
            markdown(compare(baseline, record), "old", "new").encode()
            assert render_page(load_sources([path]), None, asv_site=False).encode()
            assert len(hb.load_records(path)) == 3
    assert 0 < refused < len(places) * len(DAMAGE)
