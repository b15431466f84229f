"""The gate, on copies of the project. Whether it sees a slowdown is for `make drill`, since that is a timing."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from hopbench.records.comparison import compare
from hopbench.records.record import Record
from support.paths import ROOT
from support.results import result
from tools.drill import FAULTS
from tools.gate.sides import Side, take_turns

SMALL = """
import sys
from benchmarks import correctness
from tools.gate import command, judge
judge.CELLS, judge.ROUNDS, judge.SECONDS = [judge.CELLS[0] | {"graph": "tiny"}], 3, 0.01
judge.ATTEMPTS, correctness.ALL = 1, {"ordinary": 1}
sys.exit(command.main())
"""


@pytest.fixture
def project(tmp_path):
    for name in ("benchmarks", "harness", "kernels", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for command in ("init", "commit --allow-empty -m empty", "add .", "commit -m base"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    return tmp_path


def gate(project, *arguments):
    return subprocess.run([sys.executable, "-c", SMALL, *arguments], cwd=project, capture_output=True, text=True)


def test_a_kernel_that_segfaults_in_the_working_tree_fails_the_gate(project):
    path = project / FAULTS[-1].file
    path.write_text(FAULTS[-1].planted_in(path.read_text()))
    done = gate(project, "HEAD")
    assert done.returncode == 1, done.stderr
    out = project / "build" / "gate"
    base, head = Record.load(out / "base.json"), Record.load(out / "head.json")
    assert [[cell["verdict"] for cell in side.cells] for side in (base, head)] == [["ok"] * 2, ["crashed"] * 2]
    assert compare(base, head).judgement == "regression"
    assert (out / "summary.md").read_text().startswith("## Regression: 2 new violations.")
    # An address that no memory could have is a SIGBUS if the compiler happens to hold it in the frame register.
    assert "SIGSEGV" in done.stdout or "SIGBUS" in done.stdout


@pytest.mark.parametrize("module", ["tracking.py", "errors.py"])
def test_make_exits_with_1_and_a_summary_when_an_import_is_broken(project, module):
    (project / "harness" / "hopbench" / module).write_text("import absent")
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, project)
    (project / ".venv" / "bin").mkdir(parents=True)
    (project / ".venv" / "bin" / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (project / ".venv" / "bin" / "python").chmod(0o755)
    (project / ".venv" / ".ready").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    environment["PYTHONPATH"] = str(project / "harness")  # as its own .venv would have it
    done = subprocess.run(["make", "gate", "BASE=HEAD"], cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert "No module named 'absent'" in (project / "build" / "gate" / "summary.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nowhere"], "no commit here is called 'nowhere'"), (["HEAD~1"], "older than the entry point")],
)
def test_a_base_that_cannot_be_used(project, arguments, message):
    done = gate(project, *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


class Scripted:
    """A side that asks for these turns."""

    def __init__(self, name, turns, log):
        self.entry, self.name, self.turns, self.log = self, name, list(turns), log

    def next_stop(self):
        return {"turn": self.turns[0]} if self.turns else {"done": True}

    def go_on(self):
        self.log.append(f"{self.name}{json.dumps(self.turns.pop(0))}")


def test_turns_alternate_and_stay_in_step_when_one_side_loses_a_cell():
    log = []
    turns = [[0, 0], [0, 1], [1, -1], [1, 0], None]
    take_turns([Scripted("A", turns, log), Scripted("B", [[0, 0], [0, 1], [1, 0], None], log)])
    assert " ".join(log) == "A[0, 0] B[0, 0] A[0, 1] B[0, 1] A[1, -1] B[1, 0] A[1, 0] Anull Bnull"


def test_later_attempts_add_rounds_and_never_clear_a_bad_verdict():
    with Side(ROOT) as side:
        for attempt in (result([1, 1], yardsticks=[1, 1]), result([4, 4], yardsticks=[2, 2])):
            side.keep(attempt)
        (cell,) = side.record.cells
        assert (cell["rounds"], cell["yardsticks"], cell["seconds_per_batch"]) == ([1, 1, 4, 4], [1, 1, 2, 2], 2)
        for attempt in (result((), "crashed"), result(yardsticks=[1] * 3)):
            side.keep(attempt)
        assert [cell["verdict"] for cell in side.record.cells] == ["crashed"]
