"""`python -m tools.gpu`, rehearsed from the checkout with only the packages that it promises to need."""

import os
import subprocess
import sys

import pytest
import torch

from hopkernels.cuda import jit
from support.commands import cells_of
from support.paths import ROOT
from support.processes import only_these_packages
from support.quick_mode import thorough
from support.results import result
from tools.gpu.aims import judge_aims

NEEDED = ["torch", "triton", "numpy", "numba", "psutil", "pytest", "pytest-xdist"]

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not jit.INTERPRETED, reason="the rehearsal uses Triton's interpreter"),
]


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    only_these_packages(NEEDED, next(folder.glob("lib/python*/site-packages")))
    return folder / "bin" / "python"


def run(*command, **variables):
    # Triton's usual cache spares the rehearsal a compile.
    defaults = {"PYTHONPATH": "", "PYTEST_ADDOPTS": "", "TRITON_CACHE_DIR": os.path.expanduser("~/.triton/cache")}
    return subprocess.run(command, cwd=ROOT, env=defaults | os.environ | variables, capture_output=True, text=True)


def rehearse(python, stage, folder):
    done = run(python, "-m", "tools.gpu", stage, folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (folder / "log.txt").read_text() == done.stdout
    return done.stdout


def assert_only_the_cpu_is_timed(cells):
    for cell in cells:
        times = [name for name, value in cell.items() if value and ("second" in name or name in ("samples", "rounds"))]
        assert (cell["placement"] != "cpu") == bool(cell.get("interpreted")) == (not times)
        assert cell["batches_checked"] == 2


def test_smoke_compares_each_placement_and_judges_no_aim_without_a_gpu(bare_python, tmp_path):
    log = rehearse(bare_python, "smoke", tmp_path)
    assert (log.count("is the same as the CPU's"), log.count("not judged")) == (4, 3)
    cells = cells_of(tmp_path / "smoke.json")
    assert {(cell["backend"], cell["verdict"]) for cell in cells} == {("native", "ok"), ("plain-torch", "ok")}
    assert_only_the_cpu_is_timed(cells)


@thorough
def test_the_matrix_has_every_placement_on_both_kinds_of_graph(bare_python, tmp_path):
    rehearse(bare_python, "matrix", tmp_path)
    cells = [cell for cell in cells_of(tmp_path / "matrix.json") if cell["verdict"] == "ok"]
    placements = {"native": {"pinned", "cuda-graph"}, "plain-torch": set()}
    assert {(cell["backend"], cell["placement"], cell["typed"]) for cell in cells} == {
        (backend, placement, typed)
        for backend, extra in placements.items()
        for placement in {"cpu", "cpu-to-cuda", "cuda", *extra}
        for typed in (False, True)
    }
    assert_only_the_cpu_is_timed(cells)
    for cell in cells:
        on_gpu = cell["backend"] == "native" and not cell["placement"].startswith("cpu")
        assert cell["proof"]["kernel"].startswith("hopkernels.cuda") == on_gpu


def test_check_records_the_checks_and_both_hazards(bare_python, tmp_path):
    rehearse(bare_python, "check", tmp_path)
    checks = cells_of(tmp_path / "conformance.json")
    assert {(cell["backend"], cell["verdict"], cell["interpreted"]) for cell in checks} == {
        ("native on cuda", "ok", True)
    }
    assert {cell["hazard"] for cell in cells_of(tmp_path / "hazards.json")} == {"cuda-in-worker", "placement-mismatch"}


@thorough
def test_scaling_has_every_start_method_and_both_placements(bare_python, tmp_path):
    rehearse(bare_python, "scaling", tmp_path)
    cells = [cell for cell in cells_of(tmp_path / "scaling.json") if cell["verdict"] == "ok"]
    assert {(cell["placement"], cell["start_method"]) for cell in cells} == {
        (placement, method)
        for placement in ("cpu", "cpu-to-cuda")
        for method in (None, "fork", "spawn", "forkserver", "thread")
    }


def test_the_tests_compile_first_and_then_run_in_parallel(bare_python, tmp_path):
    _, compiling, in_parallel, _ = rehearse(bare_python, "tests", tmp_path).splitlines()
    assert (compiling[:8], in_parallel[:8]) == ("1 passed", "8 passed")
    assert "[gw0]" in (tmp_path / "tests.txt").read_text()


def test_a_stage_that_is_cut_short_says_so_and_keeps_its_log(bare_python, tmp_path):
    done = run(bare_python, "-m", "tools.gpu", "matrix", tmp_path, "--limit=1")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "CUT SHORT" in (tmp_path / "log.txt").read_text()


@pytest.mark.skipif(torch.cuda.is_available(), reason="it is about a machine with no GPU")
def test_with_no_gpu_the_make_target_fails_and_says_so(bare_python, tmp_path):
    done = run("make", "test-gpu", f"PYTHON={bare_python}", f"RECORDS={tmp_path}", TRITON_INTERPRET="0")
    assert (done.returncode, done.stderr.splitlines()[0][:21]) == (2, "error: no CUDA device")


def synthetic_cell(backend, milliseconds, **fields):
    return result([milliseconds / 1e3], backend=backend, placement="cuda", **{"gpu": "NVIDIA H100"} | fields)


def test_each_aim_is_met_missed_or_not_judged_with_its_reason():
    def verdicts(*cells):
        return [line.partition(": ")[2] for line in judge_aims(cells)]

    assert verdicts(synthetic_cell("native", 0.5), synthetic_cell("plain-torch", 2)) == [
        "met, with 0.500 ms on NVIDIA H100",
        "MISSED, with 4.00× on NVIDIA H100",
        "not judged, as graphbolt was not run: it needs a CUDA build",
    ]
    assert verdicts(
        synthetic_cell("native", 2, gpu="A10"),
        synthetic_cell("native", 3, gpu="A10", frontier="all"),
        synthetic_cell("plain-torch", 20, edges=90),
        synthetic_cell("graphbolt", 9, frontier="all"),
    ) == [
        "MISSED, with 2.00 ms on A10, though the aim is set for an H100",
        "not judged, as the two sampled different numbers of edges",
        "met, with 3.00× on A10, though the aim is set for an H100",
    ]
    wrong = verdicts(synthetic_cell("native", 0.1, verdict="wrong", reason="a bad edge"))
    assert wrong[0] == "not judged, as the verdict of native is wrong (a bad edge)"
