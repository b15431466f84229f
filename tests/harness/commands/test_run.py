"""`hopbench run`, as a user runs it."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

import hopbench as hb
from support.commands import BRIEF, BROKEN, FAULTY, HOPBENCH, cells_of, hopbench, side_by_side
from support.namespaces import skip_without_namespace
from support.paths import EXAMPLES
from support.processes import eventually, gone
from support.tables import CARDS, card_transactions

pytestmark = pytest.mark.commands


def test_a_run_times_checks_and_records_every_cell(tmp_path):
    (tmp_path / "triples.txt").write_text("".join(f"e{i % 50}\tr{i % 3}\te{i * 7 % 41}\n" for i in range(400)))
    (tmp_path / "random.py").write_text("raise SystemExit('a file in the working folder was imported')")
    done = subprocess.run(
        [
            HOPBENCH[0],
            "-P",
            *HOPBENCH[1:],
            "run",
            "--graph=triples.txt",
            "--workers=2",
            "--floor",
            "--strict",
            *BRIEF,
        ],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (path,) = tmp_path.glob("hopbench-run-*.json")
    record = json.loads(path.read_text())
    assert (record["format"], record["complete"], len(record["cells"])) == (1, True, 5)
    assert all(cell.get("floor_rounds") for cell in record["cells"])
    assert done.stdout.count("the memory floor") == 5
    for cell in record["cells"]:
        assert (cell["verdict"], cell["placement"], cell["batches_checked"], len(cell["samples"])) == (
            "ok",
            "cpu",
            16,
            2,
        )
        assert min(cell[name] for name in ("seconds_per_batch", "edges_per_batch", "peak_memory_bytes")) > 0
    seen = [(cell["proof"]["worker_processes"], *cell["proof"]["start_methods"]) for cell in record["cells"]]
    assert seen == [(0,), (2, "fork"), (2, "spawn"), (2, "forkserver"), (0,)]
    assert done.stdout.count(" ok") == done.stderr.count(": ok") == 5
    assert "The fastest correct loader is native" in done.stdout


def test_each_failure_costs_only_its_cell_and_can_be_rerun(tmp_path):
    expected = {
        "Segfaults": ("crashed", "killed by SIGSEGV"),
        "Hangs": ("hung", "neither delivered nor computed for 1 s"),
        "Raises": ("failed", "KeyError: 'lost'"),
        "Refuses": ("refused", "too round"),
        "ShiftsEdgeIds": ("wrong", "edge-id: batch 0"),
    }
    backends = ",".join(f"{FAULTY}:{name}" for name in expected)
    flags = ["--graph=tiny", "--level=sampler", "--deadline=1", "--out=a.json", *BRIEF]
    done = hopbench("run", f"--backend={backends},native", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    cells = {cell["backend"]: cell for cell in cells_of(tmp_path / "a.json")}
    for name, (verdict, reason) in {**expected, "native": ("ok", "")}.items():
        assert cells[name]["verdict"] == verdict
        assert reason in cells[name]["reason"]
        assert (cells[name]["rerun"] in done.stdout) == (verdict != "ok")
    assert "in fault" in cells["Hangs"]["stacks"]
    assert "in fault" in cells["Segfaults"]["stacks"]
    causes = [cells[name]["diagnosis"]["cause"] for name in expected]
    assert causes == ["segfault", "unknown", "unknown", "refused", "wrong-ids"]
    assert all(f"cause:    {cause}: " in done.stdout for cause in causes)
    assert "diagnosis" not in cells["native"]
    assert cells["ShiftsEdgeIds"]["seconds_per_batch"] > 0

    rerun = shlex.split(cells["Raises"]["rerun"])[1:]
    assert hopbench(*rerun, "--out=a.json", "--strict", cwd=tmp_path).returncode == 1
    assert [cell["rerun"] for cell in cells_of(tmp_path / "a.json")] == [cells["Raises"]["rerun"]]
    assert len(cells_of(tmp_path / "a.json.previous")) == 6


def test_a_loader_that_starts_no_workers_is_not_ok(tmp_path):
    flags = ["--graph=tiny", "--level=loader", "--workers=2", "--start-method=fork", "--out=a.json", *BRIEF]
    hopbench("run", f"--backend={FAULTY}:IgnoresWorkers", *flags, cwd=tmp_path)
    (cell,) = cells_of(tmp_path / "a.json")
    assert cell["verdict"] == "wrong"
    assert "2 workers (fork) were asked for, and 0 processes" in cell["reason"]


def test_workers_that_last_only_an_epoch_are_seen(tmp_path):
    flags = ["--graph=tiny", "--level=loader", "--workers=2", "--start-method=fork", *BRIEF]
    hopbench("run", "--backend=torch-loader", "--defaults", *flags, "--out=a.json", cwd=tmp_path)
    (cell,) = cells_of(tmp_path / "a.json")
    assert (cell["verdict"], cell["proof"]["worker_processes"]) == ("ok", 2)


def test_a_worker_that_segfaults_is_a_crash(tmp_path):
    flags = ["--graph=tiny", "--level=loader", "--workers=1", "--start-method=fork", "--out=a.json"]
    hopbench("run", f"--backend={FAULTY}:Segfaults", *flags, cwd=tmp_path)
    (cell,) = cells_of(tmp_path / "a.json")
    assert cell["verdict"] == "crashed"
    assert cell["reason"].endswith("killed by SIGSEGV before batch 0 was done")


def test_a_run_that_samples_nothing_is_never_ranked(tmp_path):
    hb.Graph.from_typed_edges({("shop", "sells", "item"): ([0], [1])}).save(tmp_path / "shops")
    flags = [
        "--backend=native",
        "--graph=shops",
        "--graph=tiny",
        "--seed-type=shop",
        "--fanouts=0",
        "--level=sampler",
        "--out=a.json",
    ]
    hopbench("run", *flags, *BRIEF, cwd=tmp_path)
    shops, tiny = cells_of(tmp_path / "a.json")
    assert {(cell["verdict"], cell["seconds_per_batch"]) for cell in (shops, tiny)} == {("refused", None)}
    assert "reverse edges" in shops["reason"]


def test_ctrl_c_loses_nothing_leaves_nothing_and_resumes(tmp_path):
    flags = [f"--backend={FAULTY}:HangsInAWorker", "--graph=tiny", "--workers=1", "--start-method=fork", *BRIEF]
    process = subprocess.Popen(
        [*HOPBENCH, "run", *flags, "--deadline=600", "--out=a.json"],
        cwd=tmp_path,
        env=os.environ | {"HANGING_MARKER": str(marker := tmp_path / "hanging")},
        text=True,
        stdout=-1,
        stderr=-1,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )
    try:
        assert eventually(marker.exists)  # the sampler's cell is done, and the loader's cannot finish
        descendants = [each.pid for each in psutil.Process(process.pid).children(recursive=True)]
    finally:
        os.killpg(process.pid, signal.SIGINT)
        stdout, stderr = process.communicate()
    assert len(descendants) >= 2
    assert process.returncode == 130
    assert "Traceback" not in stderr
    assert all(map(gone, descendants))
    (first,) = cells_of(tmp_path / "a.json")

    command = shlex.split(stdout.splitlines()[-1].partition("To continue: hopbench ")[2])
    assert hopbench(*command, cwd=tmp_path).returncode == 0
    kept, second = cells_of(tmp_path / "a.json")
    assert (kept, second["verdict"], second["start_method"]) == (first, "ok", "fork")


def test_training_on_a_file_reports_the_epoch_and_the_wait(tmp_path):
    (tmp_path / "edges.csv").write_text("".join(f"{i % 50},{i * 7 % 41},{i % 4}\n" for i in range(400)))
    flags = ["--graph=edges.csv", "--weight=3", "--workload=training", "--workers=0", "--out=a.json", "--strict"]
    done = hopbench("run", *flags, *BRIEF, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    (cell,) = cells_of(tmp_path / "a.json")
    assert 0 < cell["waiting_share"] < 1
    assert cell["seconds_per_epoch"] == 16 * cell["seconds_per_batch"]
    assert "waiting" in done.stdout
    assert "column 3 is the weight" in done.stderr


def test_a_backend_that_needs_a_private_network_always_gets_one(tmp_path, monkeypatch):
    skip_without_namespace(network=True)
    monkeypatch.setenv("OPEN_NETWORK", os.readlink("/proc/self/ns/net"))
    (tmp_path / "edges.csv").write_text("1,0\n2,0\n")
    backend = f"--backend={FAULTY}:Secluded"
    commands = [
        ["run", "--graph=edges.csv", "--no-cache", "--level=sampler", backend, *BRIEF],
        ["check", "--check=empty-rows", backend],
    ]
    assert [cell["verdict"] for cell in side_by_side(commands, tmp_path)] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("sampler", "level", "rule"),
    [("FloydOffByOne", "sampler", "distribution"), ("WorkersShareAStream", "loader", "stream")],
)
def test_a_runs_verdict_covers_the_distribution_and_the_streams(tmp_path, sampler, level, rule):
    flags = ["--graph=tiny", f"--level={level}", "--workers=2", "--start-method=fork", "--out=a.json", *BRIEF]
    hopbench("run", f"--backend={BROKEN}:{sampler}", *flags, cwd=tmp_path)
    (cell,) = cells_of(tmp_path / "a.json")
    assert (cell["verdict"], cell["reason"].partition(":")[0]) == ("wrong", rule)
    assert cell["seconds_per_batch"] > 0


def test_an_absent_peer_is_skipped_with_the_command_that_installs_it(tmp_path):
    backends = f"--backend=pyg-lib,dgl={sys.executable}"
    done = hopbench("run", backends, "--graph=tiny", "--level=sampler", "--out=a.json", "--strict", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for cell in (cells := cells_of(tmp_path / "a.json")):
        assert cell["verdict"] == "skipped"
        assert f"`hopbench peers install {cell['backend']}`" in cell["reason"]
        assert cell["reason"] in done.stdout
    assert [cell["backend"] for cell in cells] == ["pyg-lib", "dgl"]
    assert json.loads(hopbench("peers", "list", "--json", cwd=tmp_path).stdout) == []


def test_card_transactions_run_links_with_spawned_workers(tmp_path):
    card_transactions(5000).to_csv(tmp_path / "cards.csv", index=False)
    saved = ['graph = "cards.csv"', 'workload = "links"', 'level = "loader"', "workers = [2]", 'start-method = "spawn"']
    (tmp_path / "saved.toml").write_text("\n".join(["[run]", *saved, "batch_size = 1"]))
    flags = ["--matrix=saved.toml", "--backend=native", "--batch-size=64", "--step-ms=1", "--out=a.json", *BRIEF]
    done = hopbench("run", *flags, *CARDS, cwd=tmp_path)
    (cell,) = cells_of(tmp_path / "a.json")
    assert (cell["verdict"], cell["workload"], cell["num_nodes"], cell["batch_size"]) == ("ok", "links", 500, 64), (
        done.stdout
    )
    assert (cell["proof"]["start_methods"], min(map(min, cell["samples"])) >= 0.001) == (["spawn"], True)
    assert (
        "--step-ms=1 --src=User '--dst=Merchant Name' --src-type=user --dst-type=merchant --undirected" in cell["rerun"]
    )


def test_feature_dtypes_are_timed_checked_and_shown_apart(tmp_path):
    flags = ["--graph=tiny", "--backend=native", "--workers=0", "--feature-dtype=float32,float16,bfloat16", *BRIEF]
    done = hopbench("run", *flags, "--out=dtypes.json", "--strict", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    cells = cells_of(tmp_path / "dtypes.json")
    dtypes = ["float32", "float16", "bfloat16"]
    assert [(cell["level"], cell["feature_dtype"]) for cell in cells] == [
        ("sampler", None),
        *(("loader", name) for name in dtypes),
    ]
    for name, cell in zip(dtypes, cells[1:], strict=True):
        assert f"--feature-dtype={name}" in cell["rerun"].split()
        assert f"batches of 1,024, {name} features" in done.stdout


def test_a_users_labor_backend_gets_a_verdict_and_a_ratio(tmp_path):
    example = EXAMPLES / "labor_backend.py"
    assert len(example.read_text().splitlines()) < 60
    flags = ["--graph=tiny", "--workload=labor", "--level=sampler", "--frontier=all", "--out=r.json", *BRIEF]
    done = hopbench("run", f"--backend=native,{example}:NumpyLabor", *flags, cwd=tmp_path)
    assert [cell["verdict"] for cell in cells_of(tmp_path / "r.json")] == ["ok", "ok"]
    assert re.search(r"NumpyLabor .*\d× \(.*ok", done.stdout), done.stdout


def test_algorithms_are_compared_by_their_work_and_their_accuracy(tmp_path):
    own = f"{BROKEN}:KeepsTheFirstEdges"
    flags = ["--graph=communities@0.05", "--workload=training", "--workers=0", "--frontier=new", "--batch-size=256"]
    flags += ["--algorithm=neighbor,labor,first-k", "--train-steps=40", "--out=r.json", *BRIEF]
    done = hopbench("run", f"--backend=native,{own}", *flags, cwd=tmp_path)
    cells = {cell["algorithm"]: cell for cell in cells_of(tmp_path / "r.json") if cell["verdict"] == "ok"}
    assert set(cells) == {"neighbor", "labor", "first-k"}, done.stdout
    assert cells["labor"]["nodes_per_batch"] < cells["neighbor"]["nodes_per_batch"]
    assert set(cells["first-k"]["waived"]) == {"distribution", "stream"}
    for (curve,) in (cell["curves"] for cell in cells.values()):
        assert curve["accuracy"][0] < 0.15 < 0.25 < curve["accuracy"][-1]
    assert all(text in done.stdout for text in ("the algorithms side by side", "time to accuracy", "ok, with waivers"))
