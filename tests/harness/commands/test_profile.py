"""`hopbench profile`, on scripts that need no peer."""

import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from hopbench.profiling.recorder import BATCH, BEGIN, END, EVENT
from hopbench.profiling.waits import read_waits
from support.commands import HOPBENCH, hopbench

pytestmark = pytest.mark.commands

START = """
import random, sys, numpy, torch
import hopbench as hb
random.seed(0), numpy.random.seed(0), torch.manual_seed(0)
sampler = hb.NeighborSampler(hb.load_graph("tiny"), [3, 2])
"""


def command(folder, script, *flags):
    (folder / "train.py").write_text(START + script)
    return ["profile", "--out=report.json", *flags, "--", sys.executable, "train.py"]


def loaders_in(folder):
    return json.loads((folder / "report.json").read_text())["loaders"]


def test_output_status_and_random_state_pass_through_and_loaders_are_told_apart(tmp_path):
    script = """
splits = [hb.Loader(sampler, range(start, start + 100), 50) for start in (0, 100)]
for epoch in range(3):
    for loader in (*splits, hb.Loader(sampler, batch_size=500, shuffle=True, seed=epoch)):
        print([batch.edge.sum().item() for batch in loader])
batches = iter(torch.utils.data.DataLoader(range(6), batch_size=2, shuffle=True))
print(len(batches), list(batches), random.random(), numpy.random.rand(), torch.rand(1))
sys.exit(7)
"""
    done = hopbench(*command(tmp_path, script), cwd=tmp_path)
    plain = subprocess.run([sys.executable, "train.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, plain.stdout)
    summary = [(each["verdict"], each["waits"]["epochs"], each["waits"]["batches"]) for each in loaders_in(tmp_path)]
    assert summary == [("ok", 3, 6), ("ok", 3, 6), ("ok", 3, 12), ("not judged", 1, 3)]
    assert "not judged, since DataLoader is not a neighbor loader" in done.stderr


ENDLESS = """
loader = hb.Loader(sampler, batch_size=100)
try:
    while True:
        for batch in loader:
            print("batch", flush=True)
finally:
    print("cleaned up")
"""


def test_a_limit_stops_the_script(tmp_path):
    done = hopbench(*command(tmp_path, ENDLESS, "--max-batches=25"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "batch\n" * 25 + "cleaned up\n")
    assert loaders_in(tmp_path)[0]["waits"]["batches"] == 25


def test_ctrl_c_still_gives_a_report(tmp_path):
    arguments = [*HOPBENCH, *command(tmp_path, ENDLESS)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with subprocess.Popen(arguments, cwd=tmp_path, start_new_session=True, preexec_fn=heed_ctrl_c, **pipes) as process:
        assert process.stdout.readline() == "batch\n"
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate()
    assert (process.returncode, loaders_in(tmp_path)[0]["verdict"]) == (-signal.SIGINT, "ok"), errors


def test_a_crash_still_gives_a_report(tmp_path):
    done = hopbench(*command(tmp_path, "next(iter(hb.Loader(sampler)))\nimport os; os.abort()"), cwd=tmp_path)
    assert (done.returncode, loaders_in(tmp_path)[0]["verdict"]) == (128 + signal.SIGABRT, "ok")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "there is no command"),
        (["--", "no-such-program"], 2, "cannot run 'no-such-program'"),
        (["--max-batches=0", "--", "true"], 2, "--max-batches"),
        (["--out=absent/report.json", "--", "true"], 2, "a folder that exists"),
        (["--", "true"], 0, "It looped over no loader"),
    ],
)
def test_commands_with_nothing_to_profile(tmp_path, arguments, status, message):
    done = hopbench("profile", *arguments, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


def test_waits_steps_and_stalls_add_up(tmp_path):
    def loop(number, start, waits):
        """Each batch is followed by 0.01 s of recording and a step of 0.02 s."""
        kinds = [BEGIN, *[BATCH] * (len(waits) - 2), END]
        for kind, wait in zip(kinds, waits, strict=True):
            yield EVENT.pack(kind, number, start, start + wait, start + wait + 0.01, 0, 0)
            start += wait + 0.01 + 0.02 * (kind == BATCH)

    events = [*loop(0, 0, [0.1, 0.9, 0.01, 2, 0.01, 0]), *loop(1, 10, [0.1, 0.2, 0.01, 0.01, 0.01, 0.07])]
    (tmp_path / "events").write_bytes(b"".join(events) + b"cut off")
    waits = read_waits(tmp_path / "events", length=4)
    assert (waits.epochs, waits.batches, waits.stalls) == (2, 8, 1)
    figures = (waits.first_batch, waits.longest_stall, waits.wait_per_batch, waits.step_per_batch, waits.epoch_seconds)
    assert figures == pytest.approx((1, 2, 0.1, 0.02, 0.48))
