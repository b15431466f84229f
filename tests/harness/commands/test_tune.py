"""`hopbench tune` end to end. Budgets are ample, so that no outcome depends on a timing."""

import json
import os
import sys

import pytest

from support.commands import FAULTY, hopbench
from support.programs import first_hop_of, odd_graph, output_of
from support.tables import CARDS, card_transactions

pytestmark = pytest.mark.commands


def one_core():
    """So that there are few configurations."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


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
    assert (done.returncode, "Over the memory cap: its leanest configuration took" in done.stdout) == (1, True), (
        done.stderr
    )


def test_type_names_stay_text_in_the_code(tmp_path):
    batches, edges = first_hop_of("native", odd_graph(tmp_path), tmp_path, workers=1, start_method="spawn")
    assert (batches, 10 < edges <= 20) == (3, True)
