"""The gate and bisect, end to end. Whether they see a slowdown in time is for `make drill`, since that is a timing."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from hopbench.schema.record import Record
from hopbench.tracking.comparison import compare
from support.commands import hopbench
from support.paths import ROOT
from support.quick_mode import thorough
from support.toy_project import BIASED, CRASHING, SAMPLER, ToyProject, small_settings
from tools.drill import FAULTS

pytestmark = pytest.mark.tracking

GOOD = {"mine.py": SAMPLER, "pyproject.toml": small_settings()}


def run(toy, *arguments, **variables):
    """The command, which must leave the repository as it was, and no temporary file."""
    before, scratch = toy.snapshot(), toy.folder.parent / "scratch"
    scratch.mkdir(exist_ok=True)
    done = hopbench(*arguments, cwd=toy.folder, env=os.environ | {"TMPDIR": str(scratch)} | variables)
    assert "Traceback" not in done.stderr
    assert toy.snapshot() == before
    assert list(scratch.iterdir()) == []
    return done


def refusal(toy, *arguments, **variables):
    done = run(toy, *arguments, **variables)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def test_an_uncommitted_bias_fails_the_gate(toy):
    toy.commit("good", GOOD)
    toy.write({"mine.py": BIASED})
    done = run(toy, "gate", "--base=main")
    assert done.returncode == 1, done.stderr
    out = toy.folder / ".git/hopbench/gate"
    assert (out / "summary.md").read_text().startswith("## Regression: 1 new violation.")
    assert "--backend=mine.py:Mine --check=neighbours" in (out / "summary.md").read_text()
    assert compare(Record.load(out / "base.json"), Record.load(out / "head.json")).judgement == "regression"
    assert "scratch" not in (out / "head.json").read_text()


def test_a_crash_in_a_cell_fails_the_gate_and_a_missing_valgrind_is_noted(toy, tmp_path):
    toy.commit("good", GOOD | {"pyproject.toml": small_settings(checks=[], cells=True, more="threshold = 99")})
    for program in ("git", "sh"):
        (tmp_path / program).symlink_to(shutil.which(program))
    done = run(toy, "gate", "--base=main", PATH=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert "run `hopbench peers install valgrind`" in done.stdout
    toy.write({"mine.py": CRASHING})
    done = run(toy, "gate", "--base=main")
    assert (done.returncode, "SIGSEGV" in done.stdout) == (1, True)


def test_a_working_tree_that_does_not_import_is_a_regression(toy):
    toy.commit("good", GOOD)
    toy.write({"mine.py": "import absent"})
    assert run(toy, "gate", "--base=main").returncode == 1
    assert "No module named 'absent'" in (toy.folder / ".git/hopbench/gate/summary.md").read_text()


def test_inconclusive_chooses_the_status(toy):
    toy.commit("good", GOOD | {"pyproject.toml": small_settings(checks=["typed"])})  # it skips its only check
    assert run(toy, "gate", "--base=main", "--inconclusive=skip").returncode == 125


def test_bad_input_gets_one_line(toy, tmp_path):
    toy.commit("no backend")
    toy.commit("good", GOOD)
    toy.commit("later")
    assert "no commit here is called 'nowhere'" in refusal(toy, "gate", "--base=nowhere")
    assert "no commit here is called '--all'" in refusal(toy, "gate", "--base=--all")
    assert "no file is at mine.py" in refusal(toy, "gate", "--base=main~2")
    assert "unknown backend 'other'" in refusal(toy, "init", "--backend=other")
    assert "--inconclusive" in refusal(toy, "gate", "--base=main", "--inconclusive=maybe")
    assert "swap them" in refusal(toy, "bisect", "main", "main~1")
    assert "the same commit" in refusal(toy, "bisect", "main", "HEAD")

    toy.git("clone", "--depth=1", toy.folder.as_uri(), tmp_path / "shallow")
    for arguments in (["gate", "--base=HEAD~1"], ["bisect", "HEAD~1", "HEAD"]):
        assert "git fetch --unshallow" in refusal(ToyProject(tmp_path / "shallow"), *arguments)
    toy.write({"pyproject.toml": small_settings(more="build = 'false'")})
    assert "the build of the base" in refusal(toy, "gate", "--base=main")
    assert "the build of the good commit" in refusal(toy, "bisect", "main~1", "main")
    shutil.rmtree(toy.folder / ".git")
    for arguments in (["gate", "--base=main"], ["bisect", "a", "b"], ["init"]):
        assert "needs a git repository" in refusal(toy, *arguments)


def test_code_that_is_not_the_commits_own_is_refused(toy):
    """Both sides would measure the same files, and always agree."""
    toy.commit("good", {"mine.py": "from toy import Mine", "lib/toy.py": SAMPLER, "pyproject.toml": small_settings()})
    editable = {"PYTHONPATH": f"{toy.folder}/lib:{os.environ.get('PYTHONPATH', '')}", "PYTHONDONTWRITEBYTECODE": "1"}
    assert "imports toy.py from your own folder" in refusal(toy, "gate", "--base=main", **editable)
    installed = toy.folder.parent / "site-packages"
    (installed / "toy-1.dist-info").mkdir(parents=True)
    (installed / "toy-1.dist-info/RECORD").write_text("toy.py,,")
    (installed / "toy.py").write_text(SAMPLER)
    toy.write({"pyproject.toml": "project.name = 'toy'\n" + small_settings()})
    editable["PYTHONPATH"] = editable["PYTHONPATH"].replace(f"{toy.folder}/lib", str(installed))
    assert "imports toy.py from the installed project" in refusal(toy, "gate", "--base=main", **editable)
    toy.write({"pyproject.toml": small_settings("plain-torch", more="path = ['lib']")})
    assert "imports none of its code" in refusal(toy, "gate", "--base=main")


@thorough
def test_bisect_steps_over_broken_commits_and_follows_a_merge(toy):
    good = toy.commit("good", GOOD | {"pyproject.toml": small_settings(more="build = 'test ! -e broken'")})
    toy.commit("does not build", {"broken": ""})
    toy.commit("builds", {"broken": None})
    toy.git("checkout", "-b", "topic")
    biased = toy.commit("biased", {"mine.py": BIASED})
    toy.commit("does not import", {"mine.py": "import absent"})
    toy.commit("imports", {"mine.py": BIASED})
    toy.git("checkout", "main")
    toy.git("merge", "--no-ff", "--no-edit", "topic")
    done = run(toy, "bisect", good, "main")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == f"The first bad commit is {biased}"


@thorough
def test_bisect_says_what_it_could_not_settle(toy):
    good = toy.commit("good", GOOD)
    broken = toy.commit("does not import", {"mine.py": "import absent"})
    biased = toy.commit("biased", {"mine.py": BIASED})
    toy.commit("mended", {"mine.py": SAMPLER})
    lines = run(toy, "bisect", good, biased).stdout.splitlines()
    assert lines[-1] == f"The first commit known to be bad is {biased}"
    assert lines[-3].startswith(f"{broken[:12]} (does not import) could not be judged")
    done = run(toy, "bisect", good, "main")
    assert (done.returncode, "nothing to bisect" in done.stdout) == (1, True)


def test_make_gate_measures_each_side_of_hopbench_with_its_own_kernels(toy):
    for name in ("harness", "sampler", "kernels"):
        shutil.copytree(ROOT / name, toy.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    settings = small_settings("native", ["ordinary"], more="path = ['harness', 'sampler', 'kernels']")
    toy.commit("base", {"pyproject.toml": settings, "Makefile": (ROOT / "Makefile").read_text()})
    segfault = FAULTS[-1]
    toy.write({segfault.file: segfault.planted_in((ROOT / segfault.file).read_text())})
    toy.write({".venv/bin/hopbench": f'#!/bin/sh\nexec "{sys.executable}" -m hopbench "$@"\n', ".venv/.ready": ""})
    (toy.folder / ".venv/bin/hopbench").chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    command = ["make", "gate", "BASE=HEAD"]
    done = subprocess.run(command, cwd=toy.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    records = [json.loads((toy.folder / f"build/gate/{side}.json").read_text()) for side in ("base", "head")]
    assert [record["cells"][0]["verdict"] for record in records] == ["ok", "crashed"]
