"""The asv suites against today's entry point, and against broken ones."""

import json
import math
import tomllib
from itertools import product

import pytest
from packaging.requirements import Requirement

from benchmarks import (
    correctness,
    entry,
    fetch,
    kernels,
    loader,
    memory,
    peers,
    placements,
    ranks,
    series,
    startup,
    typed,
    workloads,
)
from hopbench.backends.environments import PEERS
from hopbench.conformance.suite import CHECKS
from hopbench.hazards.catalogue import HAZARDS
from hopbench.running.workloads import WORKLOADS
from hopbench.sampling.placement import PLACEMENTS
from hopbench.tracking import capabilities
from support.paths import ROOT
from tools.drill import FAULTS

SUITES = [
    suite()
    for module in (kernels, loader, memory, peers, placements, ranks, startup, typed, workloads)
    for suite in vars(module).values()
    if isinstance(suite, type) and issubclass(suite, series.Cells)
]


def test_every_check_hazard_and_placement_has_a_series_and_every_series_can_run():
    assert {check.name: check.version for check in CHECKS} == correctness.ALL
    assert {hazard.name: hazard.version for hazard in HAZARDS} == correctness.Hazards.checks
    assert set(PLACEMENTS) <= set(placements.Loader.axes["placement"])
    needs = {
        need for suite in SUITES for values in product(*suite.params) for need in fetch.cell_needs(suite.cell(*values))
    }
    elsewhere = {f"backend={name}" for name in PEERS} | {need for need in needs if need.startswith("placement=")}
    assert needs - elsewhere <= set(capabilities())
    assert {f"workload={name}" for name in WORKLOADS} - needs == {"workload=nodes"}


def test_work_that_a_backend_lacks_is_skipped_and_no_violation(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fixed = series.SAMPLER | {"backend": "plain-torch", "graph": "tiny", "workload": "weighted"}
    assert math.isnan(type("Lacking", (series.Speed,), {"fixed": fixed})().track_violations())
    assert "plain-torch has no weighted" in capsys.readouterr().out


def test_a_hazard_is_a_series(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(correctness.Hazards, "checks", {"untyped-seeds": 1, "leaks": 0})
    assert correctness.Hazards().track_untyped_seeds() == 0
    assert math.isnan(correctness.Hazards().track_leaks())


def test_a_version_follows_the_workload_and_the_method_but_not_the_axes(monkeypatch):
    def version(**changes):
        return type("Changed", (kernels.Uniform,), changes)().version

    today = kernels.Uniform().version
    assert version(axes={"threads": [1, 2, 64]}) == today
    assert version(fixed=kernels.Uniform.fixed | {"fanouts": [5]}) != today
    monkeypatch.setattr(fetch, "METHODS", ("timing@0", "generators@1"))
    assert version() != today


def test_the_matrix_pins_every_dependency():
    matrix = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    for need in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        # A change to the matrix starts every series anew, and no suite reads the one format that needs YAML.
        assert need.name == "pyyaml" or matrix[need.name] in need.specifier


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_the_drills_faults_fit_todays_kernels(fault):
    source = (ROOT / fault.file).read_text()
    assert compile(fault.planted_in(source), fault.file, "exec") != compile(source, fault.file, "exec")


GREETING = f"import json; print(json.dumps({{'protocol': 1, 'capabilities': {capabilities()}}}), flush=True); input(); "


@pytest.fixture
def commit_with(tmp_path, monkeypatch):
    """Puts a package first on the path whose entry point is this code."""

    def install(code):
        (tmp_path / "hopbench").mkdir()
        (tmp_path / "hopbench" / "__init__.py").touch()
        if code is not None:
            (tmp_path / "hopbench" / "tracking.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.chdir(tmp_path)

    return install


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
    if "nothing" in reason:
        monkeypatch.setattr(entry, "WORK_LIMIT", 0.3)
    assert kernels.Replace().track_seconds() is None
    assert (kernels.Replace().track_violations(), correctness.BadIds().track_huge_id()) == (1, 1)
    assert reason in capsys.readouterr().out


def test_only_an_absent_capability_is_a_skip(commit_with, capsys):
    commit_with(GREETING.replace("huge-id@1", "huge-id@0"))
    assert math.isnan(correctness.BadIds().track_huge_id())
    assert "there is no check=huge-id@1 here" in capsys.readouterr().out
    assert correctness.BadIds().track_negative_id() == 1


def test_a_commit_from_before_the_entry_point_is_skipped(commit_with, monkeypatch):
    commit_with(None)
    monkeypatch.setattr(fetch, "version", lambda package: "0.1.0")
    assert math.isnan(kernels.Replace().track_seconds())
    assert math.isnan(kernels.Replace().track_violations())
