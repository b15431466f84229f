"""Children that really crash, really hang, or are only slow."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from hopbench.supervisor.child_process import Child, ChildLostError, Timeouts
from hopbench.supervisor.worker_probe import start_methods
from hopsampler.system import exit_status, limits
from hopsampler.system.stall_watch import StallWatch
from support.processes import eventually, gone

SCRIPT = """
import ctypes, mmap, multiprocessing, os, signal, subprocess, sys, threading, time
from hopbench.supervisor.channel import Channel

def stuck_in_a_worker():
    time.sleep(3600)

def hold(paths, ready):
    for path in paths:
        with open(path, "rb") as file:
            vars(sys).setdefault("held", []).append(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
        sys.held[-1][::4096]
    if ready:
        ready.set()
        time.sleep(3600)

def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass

def start(method, target, *arguments):
    process = multiprocessing.get_context(method).Process(target=target, args=arguments)
    process.start()
    return process

if __name__ == "__main__":
    channel = Channel()
    for request in channel.requests():
        scope = {**globals(), "result": None}
        exec(request["code"], scope)
        channel.reply({"result": scope["result"]})
"""


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "child.py").write_text(SCRIPT)
    return path


@pytest.fixture
def child(script):
    with Child([sys.executable, str(script)], os.environ, Timeouts(deadline=0.8, limit=60)) as child:
        yield child


def run(child, code):
    return child.request({"code": textwrap.dedent(code)})["result"]


def lost(child, code):
    with pytest.raises(ChildLostError) as caught:
        run(child, code)
    return caught.value


def test_closing_removes_the_trees_semaphores_and_no_others(script):
    code = "lock = sys.lock = multiprocessing.get_context('spawn').Lock(); result = lock._semlock.name"
    with Child([sys.executable, str(script)], os.environ, Timeouts()) as other:
        with Child([sys.executable, str(script)], os.environ, Timeouts()) as child:
            files = [f"/dev/shm/sem.{run(each, code)[1:]}" for each in (child, other)]
        assert list(map(os.path.exists, files)) == [False, True]
    assert not os.path.exists(files[1])


def test_a_segfault_is_a_crash_with_its_stack(child):
    error = lost(child, "print('last words'); ctypes.string_at(0)")
    assert (error.verdict, error.reason) == ("crashed", "the process was killed by SIGSEGV")
    assert "last words" in error.evidence.output
    assert "in string_at" in error.evidence.stacks


@pytest.mark.parametrize(
    ("code", "verdict", "reason"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "crashed", "killed by SIGKILL"),
        ("os._exit(0)", "failed", "exited with status 0"),
        ("1 / 0", "failed", "exited with status 1"),
        ("start('fork', stuck_in_a_worker); os.abort()", "crashed", "killed by SIGABRT"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "hung", "neither delivered nor computed for 0.8 s"),
        ("while True: print('waiting'); time.sleep(0.05)", "hung", "neither delivered nor computed"),
    ],
)
def test_every_ending_has_a_verdict(child, code, verdict, reason):
    error = lost(child, code)
    assert error.verdict == verdict
    assert reason in error.reason


def test_a_hang_keeps_the_stacks_of_the_whole_tree(child):
    code = """
        workers = [start(method, stuck_in_a_worker) for method in ("fork", "spawn", "forkserver")]
        ctypes.PyDLL(None).sleep(3600)  # in C, holding the GIL
        workers[0].join()
    """
    error = lost(child, code)
    assert error.verdict == "hung"
    assert error.evidence.stacks.count("in stuck_in_a_worker") == 3
    assert 'File "<string>", line 3' in error.evidence.stacks


def test_worker_start_methods_are_seen_from_outside(child):
    run(child, "[start(method, stuck_in_a_worker) for method in ('fork', 'spawn', 'forkserver', 'forkserver')]")
    assert eventually(lambda: sorted(start_methods(child.tree)) == ["fork", "forkserver", "forkserver", "spawn"])


@pytest.mark.parametrize(
    "code", ["compute(2)", "start('fork', compute, 2).join()", "for _ in range(20): time.sleep(0.1); channel.beat()"]
)
def test_slow_is_not_hung(child, code):
    assert run(child, f"{code}\nresult = 'done'") == "done"


def test_spinning_meets_the_limit(script):
    with Child([sys.executable, str(script)], os.environ, Timeouts(deadline=30, limit=1)) as child:
        error = lost(child, "compute(3600)")
    assert (error.verdict, error.reason) == ("hung", "the process tree kept busy for 1 s and delivered nothing")
    assert "in compute" in error.evidence.stacks


def test_a_flood_of_output_blocks_nothing(child):
    assert run(child, "print('x' * 20_000_000); result = 'y' * 1_000_000") == "y" * 1_000_000
    assert len(child.process_group.output) < 20_000


def test_closing_ends_even_a_process_that_left_the_group_and_lost_its_parent(child):
    code = """
        shell = subprocess.run("sleep 3600 > /dev/null & echo $!", shell=True, start_new_session=True, stdout=-1)
        result = [int(shell.stdout), start("fork", stuck_in_a_worker).pid, os.getpid()]
    """
    pids = run(child, code)
    assert not any(map(gone, pids))
    child.close()
    assert all(map(gone, pids))


def test_the_tree_dies_with_a_killed_supervisor(script):
    code = f"""
        import os, sys, time
        from hopbench.supervisor.child_process import Child, Timeouts
        child = Child([sys.executable, {str(script)!r}], os.environ, Timeouts())
        reply = child.request({{"code": "result = start('fork', stuck_in_a_worker).pid"}})
        print(child.pid, reply["result"], flush=True)
        child.request({{"code": "time.sleep(3600)"}})
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(code)], stdout=subprocess.PIPE) as supervisor:
        pids = [int(pid) for pid in supervisor.stdout.readline().split()]
        supervisor.kill()
    assert len(pids) == 2
    assert eventually(lambda: all(map(gone, pids)))


def test_memory_is_counted_over_the_tree_and_shared_pages_once(child):
    run(child, "pass")
    before = child.tree.usage()
    run(child, "sys.kept = b'x' * 200_000_000; start('fork', stuck_in_a_worker)")
    assert 200e6 < child.tree.usage().private - before.private < 230e6


def test_each_mapped_file_counts_once_whichever_processes_map_it(child, tmp_path):
    both, parents, workers = (str(tmp_path / name) for name in ("both", "parent's", "worker\nRss: 9"))
    for path in (both, parents, workers):
        Path(path).write_bytes(b"x" * 50_000_000)
    run(child, "sys.ready = multiprocessing.Event()")
    before = child.tree.usage()
    run(child, f"start('fork', hold, {[both, workers]}, sys.ready); sys.ready.wait(); hold({[both, parents]}, None)")
    assert 150e6 < child.tree.usage().memory - before.memory < 170e6


def test_memory_that_was_freed_again_counts(child):
    child.request({"code": "pass"})
    before = child.tree.usage()
    child.request({"code": "len(b'x' * 200_000_000)"})
    assert child.tree.usage().memory > before.memory + 190e6
    assert child.tree.usage().memory < before.memory + 10e6


def test_a_kill_is_put_down_to_memory_only_if_the_kernel_counted_one():
    kills = limits.out_of_memory_kills()
    assert exit_status.describe_exit(-9, kills) == "was killed by SIGKILL"
    assert exit_status.describe_exit(-9, kills - 1) == "was killed by SIGKILL as the kernel ran out of memory"


def test_time_spent_suspended_is_not_held_against_the_child(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("hopsampler.system.stall_watch.time.monotonic", lambda: now[0])
    watch = StallWatch(lambda: 0.0, deadline=5, limit=50)
    verdicts = []
    for step in (3600, 1, 1, 1, 1):
        now[0] += step
        verdicts.append(watch.check() is not None)
    assert verdicts == [False, False, False, False, True]


def test_a_containers_limits_count(tmp_path, monkeypatch):
    files = {
        "memory.max": "1000000",
        "memory.current": "900000",
        "memory.stat": "inactive_file 50000",
        "cpu.max": "50 100",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_cgroup_folders", lambda controller: [tmp_path])
    assert (limits.available_memory(), limits.usable_cores()) == (150_000, 0.5)
