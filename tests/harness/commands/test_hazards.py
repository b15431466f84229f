"""`hopbench hazards` end to end: on native, on torch's own loader, and on loaders with planted faults."""

import signal
import subprocess

import psutil
import pytest

from hopbench.hazards.catalogue import HAZARDS
from hopbench.supervisor.namespaces import namespace_error
from hopsampler.sampling.device import has_driver
from support.commands import FAULTY, HOPBENCH, cells_of, hopbench
from support.processes import eventually, gone
from support.quick_mode import QUICK, thorough

pytestmark = pytest.mark.commands


@pytest.mark.skipif(not QUICK, reason="the next test has every case")
@pytest.mark.timeout(1200)
def test_native_meets_a_case_of_each_kind(tmp_path):
    cases = "nested-spawn/typed,small-shm/2mb-fork,eval-after-train/huge-size,small-graphs/300-forkserver"
    cases += ",untyped-seeds/untyped,worker-killed/once-fork,worker-stalled/stopped"
    cases += ",parent-killed/fork,leaks/held,rank-killed/partitioned"
    done = hopbench(
        "hazards", "--backend=native", f"--hazard={cases}", "--strict", "--limit=600", "--out=h.json", cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr
    cells = cells_of(tmp_path / "h.json")
    found = {f"{cell['hazard']}/{case['case']}": case["verdict"] for cell in cells for case in cell["cases"]}
    assert found == {name: "skipped" if "shm" in name and namespace_error() else "ok" for name in cases.split(",")}


@thorough
@pytest.mark.timeout(1200)
def test_native_meets_every_expected_outcome(tmp_path):
    done = hopbench("hazards", "--backend=native", "--strict", "--limit=600", "--out=h.json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    cells = cells_of(tmp_path / "h.json")
    assert [len(cell["cases"]) for cell in cells] == [len(hazard.scenarios) for hazard in HAZARDS]
    skipped = {cell["hazard"] for cell in cells if any(case["verdict"] != "ok" for case in cell["cases"])}
    assert skipped == {
        *["cuda-in-worker", "placement-mismatch"] * (not has_driver()),
        *["small-shm", "dist-small-shm"] * bool(namespace_error()),
    }
    by_error = {case["case"] for cell in cells for case in cell["cases"] if case["reason"].startswith("a clear error")}
    assert by_error - {"in-workers", "seeds-on-gpu"} == {
        "lambda-in-workers",
        "untyped",
        "always",
        "blocked",
        "stopped",
        "replicated",
        "partitioned",
        "stalled",
    }
    assert str(tmp_path.parent) not in (tmp_path / "h.json").read_text()


@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        (
            "torch-loader",
            {
                "small-shm/2mb-fork": "shared-memory",
                "small-graphs/lambda-in-workers": "unpicklable",
                "parent-killed/forkserver": "orphans",
                "leaks/held": "descriptors",
            },
        ),
        (f"{FAULTY}:Leaks", {"leaks/epochs": "leak", "early-exit/fork": "leftover-files"}),
        (
            f"{FAULTY}:ShiftsEdgeIds",
            {"nested-spawn/homogeneous": "wrong-ids", "fork-after-threads/own-fork": "wrong-ids"},
        ),
        (f"{FAULTY}:Segfaults", {"worker-killed/once-fork": "segfault", "eval-after-train/huge-size": "segfault"}),
    ],
    ids=["torch", "leaky", "wrong", "crashing"],
)
def test_a_loader_that_misses_the_outcome_gets_its_cause(tmp_path, backend, expected):
    flags = [f"--backend={backend}", f"--hazard={','.join(expected)}", "--deadline=6", "--strict", "--out=h.json"]
    done = hopbench("hazards", *flags, cwd=tmp_path)
    cells = cells_of(tmp_path / "h.json")
    found = {f"{cell['hazard']}/{cell['cases'][0]['case']}": cell.get("diagnosis", {}).get("cause") for cell in cells}
    assert found == expected | {name: None for name in expected if name.startswith("small-shm") and namespace_error()}
    assert done.returncode == 1
    for cell in cells:
        assert ("diagnosis" in cell) == (cell["verdict"] != "skipped")
        assert cell["verdict"] == "skipped" or cell["rerun"] in done.stdout
    assert hopbench("report", "h.json", "--out=site", cwd=tmp_path).returncode == 0


def test_sigterm_keeps_the_finished_cells_and_leaves_no_process(tmp_path):
    command = [*HOPBENCH, "hazards", f"--backend={FAULTY}:Hangs", "--hazard=untyped-seeds,leaks", "--out=h.json"]
    with subprocess.Popen([*command, "--deadline=600"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "untyped-seeds: skipped" in process.stderr.readline()
        assert eventually(lambda: len(psutil.Process(process.pid).children(recursive=True)) >= 3)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
    assert [cell["hazard"] for cell in cells_of(tmp_path / "h.json")] == ["untyped-seeds"]
    assert all(gone(each.pid) for each in family)


@pytest.mark.parametrize(("name", "message"), [("shm", "unknown hazard 'shm'"), ("leaks/", "use one of 'epochs'")])
def test_an_unknown_hazard_is_refused(tmp_path, name, message):
    done = hopbench("hazards", f"--hazard={name}", cwd=tmp_path)
    assert (done.returncode, message in done.stderr, list(tmp_path.iterdir())) == (2, True, [])
