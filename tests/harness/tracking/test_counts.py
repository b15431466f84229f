"""Instruction counts, under the real Valgrind. A count is no timing, so tests can rely on it."""

import os
from dataclasses import replace

import pytest

from hopbench.tracking.counts import count_cells
from hopbench.tracking.project import Project
from hopbench.tracking.sides import Side
from hopbench.tracking.trees import Tree
from support.commands import BRIEF, cells_of, hopbench
from support.paths import ROOT

pytestmark = [pytest.mark.tracking, pytest.mark.timeout(900)]


def test_both_routes_and_the_command_give_one_count_which_follows_the_work(tmp_path):
    flags = ["--graph=tiny", "--backend=native", "--level=sampler", "--threads=1,2", "--batch-size=64", "--batches=4"]
    done = hopbench("run", *flags, "--fanouts=5,5", *BRIEF, "--count", "--out=run.json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "only cells with one thread" in done.stderr
    assert "instructions" in done.stdout
    one_thread, two_threads = cells_of(tmp_path / "run.json")
    assert "instructions_per_batch" not in two_threads
    assert one_thread["rerun"].endswith("--count")

    cell = {"backend": "native", "graph": "tiny", "batch_size": 64, "batches": 4, "fanouts": [5, 5]}
    with Side(replace(Tree.in_place(Project.around(ROOT)), name="an old commit")) as side:
        side._greeting["capabilities"].remove("counting@1")
        ((same, larger, weighted),) = count_cells(
            [side], [cell, cell | {"batch_size": 512}, cell | {"workload": "weighted"}]
        )
    assert same.instructions_per_batch == pytest.approx(one_thread["instructions_per_batch"], rel=0.005)
    assert larger.instructions_per_batch > 2 * same.instructions_per_batch
    assert (weighted.verdict, weighted.instructions_per_batch) == ("skipped", None)


def test_count_is_refused_where_it_cannot_work(tmp_path):
    flags = ["run", "--graph=tiny", "--backend=native", "--level=sampler", "--count"]
    done = hopbench(*flags, cwd=tmp_path, env=os.environ | {"PATH": str(tmp_path)})
    assert (done.returncode, "run `hopbench peers install valgrind`" in done.stderr) == (2, True)
    done = hopbench(*flags, "--threads=2", cwd=tmp_path)
    assert (done.returncode, "this run has none" in done.stderr) == (2, True)
