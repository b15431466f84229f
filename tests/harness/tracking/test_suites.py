"""The asv suites against today's entry point, and against broken ones."""

import math
from importlib import import_module

import pytest

from benchmarks import correctness, kernels, placements
from hopbench import asv
from hopbench.backends.environments import PEERS
from hopbench.conformance.suite import CHECKS
from hopbench.hazards.catalogue import HAZARDS
from hopbench.schema.workloads import WORKLOADS
from hopbench.tracking import entry_client
from hopbench.tracking.cells import matrix_of
from hopbench.tracking.entry_point import capabilities
from hopbench.tracking.project import Project
from hopbench.tracking.sides import cell_needs
from hopbench.tracking.suites import series
from hopbench.tracking.suites.fetch import COMMIT_VARIABLE, TREES_VARIABLE
from hopsampler.sampling.placement import PLACEMENTS
from support.paths import ROOT
from tools.drill import FAULTS


def suites_in(*modules):
    members = [member for name in modules for member in vars(import_module(f"benchmarks.{name}")).values()]
    return [
        cls()
        for cls in members
        if isinstance(cls, type) and issubclass(cls, series.Suite) and not cls.__abstractmethods__
    ]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_check_hazard_and_placement_has_a_series_and_every_series_can_run():
    names = [name for suite in suites_in("correctness") for name in suite.versions]
    assert sorted(names) == sorted(each.name for each in (*CHECKS, *HAZARDS))
    assert set(PLACEMENTS) <= set(placements.Loader.axes["placement"])
    suites = suites_in(*(path.stem for path in (ROOT / "benchmarks").glob("[a-z]*.py")))
    cells = [cell for suite in suites if not isinstance(suite, asv.Checks) for cell in suite.cells()]
    assert all(map(matrix_of, cells))
    assert {cell["backend"] for cell in cells} >= set(PEERS)
    needs = set().union(*map(cell_needs, cells))
    assert {need for need in needs if not need.startswith("placement=")} <= set(capabilities())
    assert {f"workload={name}" for name in WORKLOADS} - needs == {"workload=nodes"}


def violations(**attributes):
    return type(
        "Suite", (asv.Speed,), {"__module__": __name__, "fixed": {"graph": "tiny"}} | attributes
    )().track_violations()


@pytest.mark.tracking
def test_work_that_a_backend_lacks_is_skipped_and_no_violation(capsys):
    assert math.isnan(violations(backend="plain-torch", fixed={"graph": "tiny", "workload": "weighted"}))
    assert "plain-torch has no weighted" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("backend", "reason"),
    [("nowhere", "unknown backend 'nowhere'"), ("absent.py:A", "no file is at"), ("dgl", "hopbench peers install dgl")],
)
def test_a_backend_that_cannot_be_found_is_a_violation(capsys, backend, reason):
    assert violations(backend=backend) == 1
    assert reason in capsys.readouterr().out


def test_an_optional_peer_that_is_absent_is_skipped():
    assert math.isnan(violations(backend="dgl", optional=True))


def test_without_valgrind_a_count_is_skipped_with_the_command(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    suite = type("Suite", (asv.Counts,), {"__module__": __name__, "fixed": {"graph": "tiny"}})()
    assert math.isnan(suite.track_instructions())
    assert "run `hopbench peers install valgrind`" in capsys.readouterr().out


@pytest.mark.tracking
def test_a_hazard_is_a_series(monkeypatch):
    monkeypatch.setattr(correctness.Hazards, "versions", {"untyped-seeds": 1, "leaks": 0})
    assert correctness.Hazards().track_untyped_seeds() == 0
    assert math.isnan(correctness.Hazards().track_leaks())


def test_a_version_follows_the_workload_the_reference_and_the_method_but_not_the_axes(monkeypatch):
    def version(**changes):
        return type("Changed", (kernels.Uniform,), changes)().version

    today = kernels.Uniform().version
    assert version(axes={"threads": [1, 2, 64]}) == today
    assert today not in (version(fixed=kernels.Uniform.fixed | {"fanouts": [5]}), version(reference="v2"))
    monkeypatch.setattr(series, "TIMING", "timing@0")
    assert version() != today


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ({"verdict": "ok", "seconds_per_batch": 2, "rounds": [1, 4]}, {"samples": [2, 1], "number": 1}),
        ({"verdict": "failed", "reason": "it does not build"}, pytest.approx(math.nan, nan_ok=True)),
    ],
)
def test_a_ratio_divides_each_round_by_the_references(monkeypatch, reference, expected):
    result = {"verdict": "ok", "seconds_per_batch": 3, "rounds": [2, 4, 9], "reference": reference}
    monkeypatch.setattr(kernels.Replace, "results", lambda *_: [result])
    assert kernels.Replace().track_ratio() == expected


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_the_drills_faults_fit_todays_kernels(fault):
    source = (ROOT / fault.file).read_text()
    assert compile(fault.planted_in(source), fault.file, "exec") != compile(source, fault.file, "exec")


OLD_CAPABILITIES = [capability for capability in capabilities() if capability != "describe"]
GREETING = (
    f"import json; print(json.dumps({{'protocol': 1, 'capabilities': {OLD_CAPABILITIES}}}), flush=True); input(); "
)


@pytest.fixture
def commit_with(toy, tmp_path, monkeypatch):
    """Has the suites measure a commit of hopbench whose entry point is this code."""

    def commit(code, version="0.2.0"):
        settings = (
            f"[project]\nname = 'hopbench'\nversion = '{version}'\n[tool.hopbench]\nbackend = 'native'\npath = ['.']"
        )
        files = {"pyproject.toml": settings, "hopbench/__init__.py": ""}
        monkeypatch.setenv(
            COMMIT_VARIABLE, toy.commit("a commit", files | ({"hopbench/tracking.py": code} if code else {}))
        )
        monkeypatch.setenv(TREES_VARIABLE, str(tmp_path / "trees"))
        project = Project.around(toy.folder)
        monkeypatch.setattr(Project, "around", lambda _folder: project)

    return commit


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (None, "No module named hopbench.tracking"),
        ("import absent", "No module named 'absent'"),
        ("def (", "SyntaxError"),
        ("print('{\"protocol\": 2}')", "speaks protocol 2"),
        (GREETING + "import ctypes; ctypes.string_at(0)", "status -11"),
        (GREETING + "input()", "said nothing for 0.3 s"),
        (GREETING + "print('{\"done\": true}')", "unanswered"),
    ],
    ids=["deleted", "import", "syntax", "protocol", "segfault", "hang", "mute"],
)
def test_a_broken_entry_point_is_a_violation(commit_with, monkeypatch, capsys, code, reason):
    commit_with(code)
    monkeypatch.setattr(kernels.Replace, "copies", 1)
    if "nothing" in reason:
        monkeypatch.setattr(entry_client, "WORK_LIMIT", 0.3)
    assert kernels.Replace().track_seconds() is None
    assert (kernels.Replace().track_violations(), correctness.BadIds().track_huge_id()) == (1, 1)
    assert reason in capsys.readouterr().out


def test_only_an_absent_capability_is_a_skip(commit_with, capsys):
    commit_with(GREETING.replace("huge-id@1", "huge-id@0"))
    assert math.isnan(correctness.BadIds().track_huge_id())
    assert "has no check=huge-id@1" in capsys.readouterr().out
    assert correctness.BadIds().track_negative_id() == 1


def test_a_commit_from_before_the_entry_point_is_skipped(commit_with):
    commit_with(None, version="0.1.0")
    assert math.isnan(kernels.Replace().track_seconds())
    assert math.isnan(kernels.Replace().track_violations())
