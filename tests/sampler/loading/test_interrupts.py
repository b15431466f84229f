"""Ctrl-C, forks, process pools and exits, each in a program of its own."""

import subprocess
import sys
import textwrap

import pytest

from support.paths import ROOT
from support.quick_mode import QUICK

pytestmark = pytest.mark.interrupts


@pytest.mark.parametrize(
    ("subject", "workers", "count"),
    [
        ("sampler", "none", 1000),
        ("native", "none", 1000),
        ("native", "thread", 1000),
        ("native", "fork", 100),
        ("native", "spawn", 10),
        ("native", "forkserver", 10),
        ("pyg", "none", 200),
        ("pyg", "thread", 500),
        ("pyg", "fork", 50),
    ],
)
@pytest.mark.timeout(900)
def test_ctrl_c_never_hangs_leaks_or_loses_the_position(subject, workers, count):
    script = ROOT / "tests" / "support" / "interrupts.py"
    command = [sys.executable, "-P", script, subject, workers, str(count if QUICK else 5 * count)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr[-5000:]


PRELUDE = """
import multiprocessing, os, sys, tempfile, threading, time
import numpy as np
import hopbench as hb

def loader(**options):
    return hb.Loader(hb.NeighborSampler(hb.load_graph("tiny"), [5]), range(800), 100, **options)

def same(batch):
    return batch

def star(size):
    return hb.Graph.from_edges(range(size), [0] * size)

def print_size(graph):
    print(graph.num_edges)

if __name__ == "__main__":
"""


def output_of(code, tmp_path):
    (tmp_path / "program.py").write_text(PRELUDE + textwrap.indent(textwrap.dedent(code), "    "))
    done = subprocess.run([sys.executable, tmp_path / "program.py"], capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr[-5000:]
    return done.stdout.strip()


@pytest.mark.parametrize("noise", ["np.random.randn(1 << 20)", "torch.randn(1 << 21)"])
def test_a_fork_beside_working_threads_inherits_no_held_lock(noise, tmp_path):
    code = f"""
    import torch
    with loader(num_workers=2, start_method="thread", worker_transform=lambda batch: len({noise})) as training:
        validation = {{"num_workers": 1, "start_method": "fork", "worker_transform": same, "timeout": 10}}
        print(sum(len(list(loader(**validation))) for _ in training))
    """
    assert output_of(code, tmp_path) == "64"


def test_a_fork_beside_the_users_own_thread_can_seed_numpy(tmp_path):
    code = """
    with np.random.get_bit_generator().lock:  # as if another thread were drawing, since the child never releases it
        threading.Thread(target=np.random.rand, daemon=True).start()
        print(len(list(loader(num_workers=1, start_method="fork", worker_transform=same, timeout=10))))
    """
    assert output_of(code, tmp_path) == "8"


@pytest.mark.parametrize("work", ["while True: batch.x = batch.x.tanh()", "time.sleep(3600)"])
@pytest.mark.parametrize("ending", ["pass", "running.close()"])
def test_a_program_can_end_while_its_threads_work(work, ending, tmp_path):
    code = f"""
    working = threading.Event()
    def transform(batch):
        working.set()
        {work}
    running = loader(num_workers=2, start_method="thread", worker_transform=transform)
    loop = iter(running)
    working.wait()
    {ending}
    print("done")
    """
    assert output_of(code, tmp_path) == "done"


def test_graphs_go_to_and_from_other_processes(tmp_path):
    code = """
    hb.Graph  # a pool that forks while its own thread imports a module can deadlock
    with multiprocessing.Pool(2, maxtasksperchild=1) as pool:
        graphs = [*pool.map(star, [1, 2, 3]), pool.apply(same, (star(4),))]
    print(*(graph.num_edges for graph in graphs), flush=True)
    process = multiprocessing.get_context("spawn").Process(target=print_size, args=(star(5),))
    process.start()
    process.join()
    """
    assert output_of(code, tmp_path).split() == ["1", "2", "3", "4", "5"]


def test_the_fork_servers_limits_are_named_and_its_workers_get_the_parents_cores(tmp_path):
    code = f"""
    def attempt():
        try:
            list(loader(num_workers=1, start_method="forkserver"))
        except hb.InputError as error:
            print(error, flush=True)

    if not os.fork():
        tempfile.tempdir = tempfile.mkdtemp(prefix="job" * 40, dir={str(tmp_path)!r})
        attempt()
        os._exit(0)
    os.wait()
    attempt()
    if not os.fork():
        attempt()
        os._exit(0)
    os.wait()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with loader(num_workers=1, start_method="forkserver") as later:
        list(later)
        print(os.sched_getaffinity(*later.worker_pids) == os.sched_getaffinity(0))
    """
    long_folder, after_fork, same_cores = output_of(code, tmp_path).splitlines()
    assert ("set TMPDIR" in long_folder, "cannot use that server" in after_fork, same_cores) == (True, True, "True")
