"""`hopbench check`, as a user runs it."""

import shlex

import pytest

from support.commands import BRIEF, BROKEN, FAULTY, cells_of, hopbench
from support.quick_mode import thorough

pytestmark = pytest.mark.commands


@thorough
def test_findings_are_kept_apart_shown_in_full_and_can_be_rerun(tmp_path):
    checks = "--check=no-seeds,repeated-seeds,thread-counts,huge-id"
    backends = f"--backend={BROKEN}:Excused,{FAULTY}:Raises@mine,dgl"
    done = hopbench("check", backends, checks, "--out=a.json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    cells = {(cell["backend"], cell["check"]): cell for cell in cells_of(tmp_path / "a.json")}
    assert [(cell["verdict"], cell["finding"]) for cell in cells.values()] == [
        ("ok", None),
        ("skipped", "difference"),
        ("skipped", "unpromised"),
        ("crashed", "defect"),
        *[("failed", "defect")] * 4,
        *[("skipped", None)] * 4,
    ]
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["group", "check", "Excused", "Raises@mine", "dgl"] in rows
    assert ["repeated-seeds", "differs", "failed", "skipped"] in rows
    assert "hopbench peers install dgl" in done.stdout
    crash = cells["Excused", "huge-id"]
    assert (crash["input"], crash["expected"]) == ("3 nodes; edges 1>0 2>0; seeds 1000000000; fanouts 2", "an error")
    assert all(crash[field] in done.stdout for field in ("input", "got", "rerun"))
    assert hopbench(*shlex.split(crash["rerun"])[1:], "--strict", cwd=tmp_path).returncode == 1

    flags = ["--graph=tiny", "--level=sampler", "--batches=2", "--out=b.json", *BRIEF]
    done = hopbench("run", f"--backend={BROKEN}:Excused", *flags, cwd=tmp_path)
    assert "Excused has defects that these workloads did not show (huge-id)" in done.stdout
