"""`hopbench tune`, and a user's own table, end to end. Budgets are ample, so that no outcome depends on a timing."""

import json
import os
import sys

from support.commands import BRIEF, FAULTY, cells_of, hopbench
from support.programs import first_hop_of, odd_graph, output_of
from support.tables import card_transactions

CARDS = ["--src=User", "--dst=Merchant Name", "--src-type=user", "--dst-type=merchant", "--undirected"]


def one_core():
    """So that there are few set-ups."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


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


def test_it_recommends_only_what_is_right_and_its_code_runs(tmp_path):
    card_transactions(2000).to_csv(tmp_path / "it's.csv", index=False)
    flags = [
        f"--backend={FAULTY}:ShiftsEdgeIds,native",
        "--feature-width=8",
        "--batch-size=64",
        "--budget=1h",
        "--json",
    ]
    done = hopbench("tune", "it's.csv", *CARDS, *flags, cwd=tmp_path, preexec_fn=one_core)
    assert done.returncode == 0, done.stderr
    advice = json.loads(done.stdout)
    (best,) = advice["backends"]
    assert (advice["best"], best["verdict"], best["untried"], best["dev_shm_bytes"]) == ("native", "ok", 0, 0)
    assert advice["without_a_setup"]["ShiftsEdgeIds"].startswith("wrong: ")
    assert [own["backend"] for own in advice["attempts"]].count("ShiftsEdgeIds") == 2
    (tmp_path / "elsewhere").mkdir()
    assert output_of(best["code"], sys.executable, tmp_path / "elsewhere") == "5 batches\n"


def test_a_memory_cap_that_nothing_meets(tmp_path):
    done = hopbench(
        "tune", "tiny", "--backend=native", "--memory=1MB", "--budget=1h", cwd=tmp_path, preexec_fn=one_core
    )
    assert (done.returncode, "Over the memory cap: its leanest set-up took" in done.stdout) == (1, True), done.stderr


def test_type_names_stay_text_in_the_code(tmp_path):
    batches, edges = first_hop_of("native", odd_graph(tmp_path), tmp_path, workers=1, start_method="spawn")
    assert (batches, 10 < edges <= 20) == (3, True)
