import os
import subprocess
import sys

import pytest
import torch

from hopkernels.cuda import jit
from support.commands import cells_of
from support.paths import ROOT
from support.processes import only_these_packages

NEEDED = ["torch", "triton", "numpy", "numba", "pytest", "pandas", "scipy", "psutil", "filelock", "typer", "rich"]

pytestmark = pytest.mark.skipif(not jit.INTERPRETED, reason="on a GPU, that target is what runs these tests")


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    only_these_packages(NEEDED, next(folder.glob("lib/python*/site-packages")))
    return folder / "bin" / "python"


def make(python, folder, **environment):
    command = ["make", "test-gpu", f"PYTHON={python}", f"RECORDS={folder}"]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)


def test_it_runs_from_a_checkout_and_an_interpreted_cell_has_no_time(bare_python, tmp_path):
    done = make(bare_python, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "no aim is judged" in done.stdout
    cells = cells_of(tmp_path / "placements.json")
    assert {(cell["backend"], cell["verdict"]) for cell in cells} == {("native", "ok"), ("plain-torch", "ok")}
    assert {cell["placement"] for cell in cells} == {"cpu", "cpu-to-cuda", "pinned", "cuda-graph", "cuda"}
    for cell in cells:
        times = [name for name, value in cell.items() if value and ("second" in name or name in ("samples", "rounds"))]
        assert (cell["placement"] != "cpu") == bool(cell.get("interpreted")) == (not times)
        assert cell["batches_checked"] == 2
        on_gpu = cell["backend"] == "native" and not cell["placement"].startswith("cpu")
        assert cell["proof"]["kernel"].startswith("hopkernels.cuda") == on_gpu
    (check,) = cells_of(tmp_path / "conformance.json")
    assert (check["backend"], check["verdict"], check["interpreted"]) == ("native on cuda", "ok", True)


def test_these_tests_need_nothing_more(bare_python):
    command = [bare_python, "-m", "pytest", "tests/cuda", "--quiet", "-k", "64_bit and wide0"]
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'harness'}:{ROOT / 'kernels'}", "PYTEST_ADDOPTS": ""}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr


@pytest.mark.skipif(torch.cuda.is_available(), reason="it is about a machine with no GPU")
def test_with_no_gpu_it_fails_and_says_so(bare_python, tmp_path):
    done = make(bare_python, tmp_path, TRITON_INTERPRET="0")
    assert (done.returncode, done.stderr.splitlines()[0][:21]) == (2, "error: no CUDA device")
