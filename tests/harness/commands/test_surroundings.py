"""The commands in awkward places: beside each other, in another folder, and with no room or no Linux."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hopbench.schema.record_files import new_record
from support.commands import BRIEF, FAULTY, HOPBENCH, cells_of, hopbench
from support.namespaces import skip_without_namespace
from support.processes import python

pytestmark = pytest.mark.commands

SMALL = ["--level=sampler", "--batch-size=8", "--batches=2", "--fanouts=2", *BRIEF]


def test_runs_that_start_in_the_same_second_get_a_record_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("time.strftime", lambda _: "hopbench-run-now")
    with new_record("run", None) as (_, first), new_record("run", None) as (record, second):
        record.save(second)
    assert (first.name, os.listdir()) == ("hopbench-run-now.json", ["hopbench-run-now_1.json"])


def test_a_record_that_is_being_written_is_refused(tmp_path):
    with new_record("run", tmp_path / "a.json"), ThreadPoolExecutor(2) as pool:
        commands = [["run", "--resume", "--out=a.json"], ["check", "--backend=native", "--out=./a.json"]]
        for done in pool.map(lambda command: hopbench(*command, cwd=tmp_path), commands):
            assert (done.returncode, "another hopbench is writing" in done.stderr) == (2, True)


def test_a_run_resumes_from_another_folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "edges.csv").write_text("".join(f"{i % 9},{i % 7}\n" for i in range(50)))
    flags = ["--graph=edges.csv", "--backend=native", "--out=records/a.json", *SMALL]
    assert hopbench("run", *flags, cwd=tmp_path / "work").returncode == 0
    path = tmp_path / "work" / "records" / "a.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"cells": []}))
    done = hopbench("run", "--resume", "--out=work/records/a.json", cwd=tmp_path)
    assert [(cell["graph"], cell["verdict"]) for cell in cells_of(path)] == [("edges.csv", "ok")], done.stderr
    assert str(tmp_path) not in path.read_text()


def test_the_doctor_needs_no_cache(tmp_path):
    (tmp_path / "file").touch()
    done = hopbench("doctor", "--json", cwd=tmp_path, env=os.environ | {"HOPBENCH_CACHE": str(tmp_path / "file" / "a")})
    assert "torch" in json.loads(done.stdout)[-1]["detail"], done.stderr


@pytest.mark.parametrize("graph", ["tiny", "edges.csv --feature-width=100000"])
def test_a_full_cache_disk_is_named(tmp_path, graph):
    skip_without_namespace()
    (tmp_path / "cache").mkdir()
    (tmp_path / "edges.csv").write_text("1,2\n2,3\n")
    script = f'mount -t tmpfs -o size=64k tmpfs cache && HOPBENCH_CACHE=cache "$@" --graph={graph}'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *HOPBENCH, "run", "--backend=native"]
    done = subprocess.run([*command, *SMALL], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2, done.stdout + done.stderr
    assert done.stderr.endswith("(No space left on device): free some space, or set HOPBENCH_CACHE to another\n")


def test_the_doctor_names_the_limit_on_mappings(tmp_path):
    code = """
import mmap, torch
batches = iter(torch.utils.data.DataLoader(range(900), num_workers=1))
held = [next(batches)]
room = int(open("/proc/sys/vm/max_map_count").read()) - len(open("/proc/self/maps").readlines())
held += [mmap.mmap(-1, 1) for _ in range(room - 200)]
held += batches
"""
    done = hopbench("doctor", "--kill", "--", sys.executable, "-c", code, cwd=tmp_path)
    assert "cause:    memory-mappings" in done.stderr, done.stderr


def test_tunes_headline_says_what_was_not_tried(tmp_path):
    from hopbench.report.tuning import _headline
    from hopbench.tuning.advice import advise
    from hopbench.tuning.problem import Problem
    from hopbench.tuning.search import Search

    search = Search(Problem({"graphs": ("tiny",), "backends": (f"{FAULTY}:ShiftsEdgeIds", "native")}), 1e-6, None)
    advice = advise(search)
    assert advice.not_tried == ["native", "ShiftsEdgeIds"]
    assert _headline("native", advice).endswith(
        "Not tried, because time ran out (see --budget): native, ShiftsEdgeIds."
    )


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_another_system_gets_one_line(tmp_path, platform):
    code = f"""
    import sys, typer, platformdirs
    sys.platform = {platform!r}
    sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios"]))
    import hopbench as hb
    for attempt in (lambda: hb.load_graph("tiny"), lambda: __import__("hopbench.pyg")):
        try:
            attempt()
        except hb.HopbenchError as error:
            print(error)
    from hopbench.cli.main import main
    main()
    """
    done = python(tmp_path, code, "run")
    line = f"hopbench needs Linux, and this is {platform}: use Linux, WSL or a Linux container\n"
    assert (done.returncode, done.stdout, done.stderr) == (2, 2 * line, f"hopbench: {line}")
