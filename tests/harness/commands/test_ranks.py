"""`hopbench partition`, `hopbench run --ranks` and the DDP example, end to end."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hopbench.supervisor.namespaces import isolating
from support.commands import BRIEF, FAULTY, cells_of, hopbench
from support.namespaces import skip_without_namespace
from support.paths import EXAMPLES

pytestmark = pytest.mark.distributed

EXAMPLE = EXAMPLES / "ddp.py"
RUN = ["run", "--graph=tiny", "--level=loader", "--batch-size=64", "--out=a.json", *BRIEF]


def torchrun(*command, cwd):
    """Its store listens on every interface, so it gets a network that has only loopback."""
    skip_without_namespace(network=True)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [*isolating(network=True), *launcher, *map(str, command)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_partition_reports_balance_and_cut(tmp_path):
    done = hopbench("partition", "tiny", "--parts=4", "--method=hash", "--out=parts", cwd=tmp_path)
    manifest = json.loads((tmp_path / "parts" / "partition.json").read_text())
    assert f"Edge cut: {manifest['edge_cut']:.1%}" in done.stdout
    assert "1.000 in nodes" in done.stdout
    for flags, message in (
        (["tiny", "--parts=0"], "--parts must be"),
        (["parts", "--parts=2"], "name the whole graph"),
    ):
        done = hopbench("partition", *flags, "--out=other", cwd=tmp_path)
        assert (done.returncode, message in done.stderr) == (2, True)


def test_local_ranks_do_the_work_of_one(tmp_path):
    flags = ["--backend=native", "--ranks=1,3", "--partition=replicated,range", "--workers=0", "--batches=7"]
    done = hopbench(*RUN, *flags, "--strict", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    cells = {(cell["ranks"], cell["partition"]): cell for cell in cells_of(tmp_path / "a.json")}
    assert len({round(cell["edges_per_batch"], 6) for cell in cells.values()}) == 1  # the very same batches
    assert [cell["batches_checked"] for cell in cells.values()] == [7] * 4
    assert (
        cells[3, "replicated"]["bytes_exchanged_per_batch"],
        cells[3, "range"]["bytes_exchanged_per_batch"] > 10_000,
    ) == (0, True)
    assert (len(cells[3, "range"]["rank_seconds_per_batch"]), 1 / 3 <= cells[3, "range"]["slowest_rank_share"] < 1) == (
        3,
        True,
    )
    assert "--ranks=3 --partition=range" in cells[3, "range"]["rerun"]
    assert not list(Path(os.environ["HOPBENCH_CACHE"]).glob("parts-*"))


def test_a_fault_in_one_rank_is_that_ranks(tmp_path):
    backends = ",".join(f"{FAULTY}:{name}" for name in ("CrashesInRankOne", "WrongInRankOne"))
    hopbench(*RUN, f"--backend={backends}", "--ranks=2", "--workers=0", cwd=tmp_path)
    crashed, wrong = cells_of(tmp_path / "a.json")
    assert (crashed["reason"], crashed["diagnosis"]["cause"]) == (
        "rank 1: the process was killed by SIGSEGV",
        "segfault",
    )
    assert (wrong["verdict"], wrong["reason"].endswith("(rank 1)")) == ("wrong", True)


def test_under_torchrun_rank_0_writes_one_record(tmp_path):
    flags = ["--backend=native", "--ranks=1,2,4", "--partition=hash", "--workers=1"]
    done = torchrun("-m", "hopbench", *RUN, *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout.count("The record is in")) == (0, 1), done.stderr
    found = {
        cell["ranks"]: (cell["verdict"], len(cell.get("rank_rounds", ()))) for cell in cells_of(tmp_path / "a.json")
    }
    assert found == {1: ("ok", 1), 2: ("ok", 2), 4: ("skipped", 0)}
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


def test_the_ddp_example_trains_and_then_evaluates_to_the_end(tmp_path):
    done = torchrun(EXAMPLE, tmp_path / "parts", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    _, accuracy, _, count, _ = done.stdout.splitlines()[-1].split()
    assert (float(accuracy) > 0.7, count) == (True, "1500")
