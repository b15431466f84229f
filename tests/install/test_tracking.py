"""A maintainer's first day: tracking a toy sampler in a repository of their own, with only the wheel installed.

The slower commit is caught by its instructions. Times are given a threshold that nothing reaches.
"""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from hopkernels.cache import cache_folder
from support.paths import ROOT
from support.quick_mode import thorough
from support.toy_project import BIASED, PACKAGE, SAMPLER, SLOWER, ToyProject, small_settings

pytestmark = [pytest.mark.tracking, pytest.mark.usefixtures("users_cache"), pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def committed_toy(installed, tmp_path_factory):
    """The backend is an entry point, and the project is not installed."""
    toy = ToyProject(tmp_path_factory.mktemp("toy"))
    settings = PACKAGE + small_settings("mine", cells=True, more="threshold = 99")
    toy.good = toy.commit("good", {"mine.py": SAMPLER, "pyproject.toml": settings, ".gitignore": ".asv\n__pycache__"})
    toy.run = partial(installed, cwd=toy.folder, HOME=str(tmp_path_factory.mktemp("home")), **_same_cache())
    toy.run("init")
    suites = (toy.folder / "benchmarks/sampling.py").read_text()
    small = '{"graph": "tiny", "fanouts": [3, 2], "batch_size": 32, "batches": 4}'
    toy.commit("track", {"benchmarks/sampling.py": suites.replace('asv.DEFAULT_CELLS["sampler"]', small)})
    toy.slower = toy.commit("slower", {"mine.py": SLOWER})
    toy.mended = toy.commit("mended", {"mine.py": SAMPLER})
    toy.biased = toy.commit("biased", {"mine.py": BIASED})
    toy.commit("later")
    return toy


@pytest.fixture
def toy(committed_toy):
    """A test may edit the working tree. It is restored whether or not the test passes."""
    yield committed_toy
    committed_toy.git("checkout", ".")


def _same_cache():
    """asv keeps its machine in the home folder, which is replaced. pip and hopbench keep their usual folders."""
    return {"HOPBENCH_CACHE": str(cache_folder()), "XDG_CONFIG_HOME": str(Path.home() / ".config")}


def test_asv_names_the_slower_and_the_biased_commit(toy):
    asv = partial(toy.run, "-m", "asv", program="python")
    for commit in (toy.good, toy.slower):
        asv("run", "--bench=track_instructions", f"{commit}^!")
    asv("run", "--bench=track_neighbours$", f"{toy.slower}..{toy.biased}")
    asv("run", "--bench=track_ratio", f"{toy.good}^!")
    lines = toy.run("history", "--strict", status=1).stdout.splitlines()
    assert [line for line in lines if not line.startswith(" ")] == [
        f"{toy.slower[:12]} slower",
        f"{toy.biased[:12]} biased",
        "2 confirmed regressions and 0 unconfirmed, in 3 series over 4 commits.",
    ]
    asv("publish")
    regressions = json.loads((toy.folder / ".asv/html/regressions.json").read_text())["regressions"]
    assert sorted(name.rpartition("_")[2] for name, *_ in regressions) == ["instructions", "neighbours"]


def test_pytest_fails_on_the_bias_in_both_fixtures(toy):
    tests = (
        (toy.folder / "tests/test_hopbench.py")
        .read_text()
        .replace("cell()", "cell(graph='tiny', checks=['neighbours'])")
    )
    toy.write(
        {
            "tests/test_hopbench.py": tests.replace("(graph", "('mine.py:Mine', graph").replace(
                "check()", "check('mine.py:Mine')"
            )
        }
    )
    run_pytest = partial(toy.run, "-m", "pytest", "-q", program="python")
    assert "2 failed" in run_pytest(status=1).stdout
    toy.write({"mine.py": SAMPLER})
    output = run_pytest().stdout
    assert ("2 passed" in output, "benchmark: 1 tests" in output) == (True, True)


def test_the_gate_flags_the_biased_commit(toy):
    toy.write({"pyproject.toml": PACKAGE + small_settings("mine")})
    output = toy.run("gate", f"--base={toy.good}", status=1).stdout
    assert "Regression: 1 " in output


@thorough
def test_the_gate_flags_the_slower_commit(toy):
    toy.write({"mine.py": SLOWER})
    output = toy.run("gate", f"--base={toy.good}", status=1).stdout
    assert "Regression: 1 slower, 2 same." in output


@thorough
@pytest.mark.parametrize("fault", ["biased", "slower"])
def test_bisect_names_the_commit(toy, fault):
    if fault == "biased":
        toy.write({"pyproject.toml": PACKAGE + small_settings("mine")})
    output = toy.run("bisect", toy.good, "HEAD" if fault == "biased" else toy.slower).stdout
    assert output.splitlines()[-1] == f"The first bad commit is {getattr(toy, fault)}"


def test_the_plugin_imports_nothing_for_tests_that_do_not_use_it(installed, tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_plain():\n"
        "    loaded = sorted(name for name in sys.modules if name.startswith(('hop', 'numpy', 'torch')))\n"
        "    assert loaded == ['hopbench', 'hopbench.module_aliases', 'hopbench.pytest_plugin']\n"
    )
    installed("-m", "pytest", "-p", "no:hypothesispytest", program="python", cwd=tmp_path)


def test_the_workflow_passes_actionlint(toy):
    actionlint = shutil.which("actionlint") or ROOT / "build/actionlint/bin/actionlint"
    if not shutil.which(actionlint):
        pytest.skip("actionlint is absent: run `make lint-workflows` first")
    done = subprocess.run([actionlint], cwd=toy.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
