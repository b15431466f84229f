"""Workers that really raise, crash, stall or lose their parent."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack

import psutil
import pytest
import torch

import hopbench as hb
from hopbench.supervisor.namespaces import isolating, namespace_error
from support import transforms
from support.graphs import fingerprint
from support.processes import eventually, gone, kill_if_alive, python


def loader_of(graph, worker_transform=None, start_method="fork", **options):
    sampler = hb.NeighborSampler(graph, [3])
    return hb.Loader(
        sampler, range(64), 4, num_workers=2, start_method=start_method, worker_transform=worker_transform, **options
    )


def fails_at_batch_two(loader, message):
    batches = iter(loader)
    pids = loader.worker_pids
    assert [next(batches).node[0], next(batches).node[0]] == [0, 4]
    with pytest.raises(hb.WorkerError, match=message):
        next(batches)
    assert all(map(gone, pids))
    assert loader.state_dict()["batch"] == 2


@pytest.mark.parametrize("start_method", ["fork", "thread"])
def test_an_exception_arrives_in_order_with_its_traceback(tiny, start_method):
    loader = loader_of(tiny, transforms.raises, start_method)
    fails_at_batch_two(loader, r"(?s)KeyError: 'no such label' while making batch 2.*in raises")


def test_a_segfault_names_the_signal(tiny):
    loader = loader_of(tiny, transforms.segfaults)
    with pytest.warns(hb.HopbenchWarning, match="a new one took over"):
        fails_at_batch_two(loader, "killed by SIGSEGV before batch 2 was done, as did the 2 before it")
    assert loader.restarts == 2


@pytest.mark.parametrize("start_method", ["fork", "forkserver"])
def test_killed_workers_lose_no_batch_and_spoil_none_that_is_held(tiny, start_method):
    expected, held = list(map(fingerprint, loader_of(tiny, start_method="thread"))), []
    with loader_of(tiny, start_method=start_method) as loader, pytest.warns(hb.HopbenchWarning) as warned:  # noqa: PT031
        batches = iter(loader)
        os.kill(loader.worker_pids[0], signal.SIGKILL)  # as it starts
        for batch in batches:
            held.append(batch)
            for pid in loader.worker_pids * (len(held) == 6):
                os.kill(pid, signal.SIGTERM)
    assert list(map(fingerprint, held)) == expected
    assert (loader.restarts, sum(each.category is hb.HopbenchWarning for each in warned)) == (3, 1)


@pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")
def test_a_deadly_batch_that_nobody_asks_for_is_no_error(tiny):
    with loader_of(tiny, transforms.segfaults) as loader:
        assert [int(next(iter(loader)).node[0]) for _ in range(5)] == [0] * 5
        assert loader.restarts == 4


def test_with_recover_off_the_first_death_is_an_error(tiny):
    fails_at_batch_two(loader := loader_of(tiny, transforms.segfaults, recover=False), "batch 2 was done. Use")
    assert loader.restarts == 0


def test_no_new_worker_runs_code_that_was_edited_meanwhile(tmp_path):
    code = """
        import os, hopbench as hb
        def step(batch):
            return 1
        if __name__ == "__main__":
            sampler = hb.NeighborSampler(hb.load_graph("tiny"), [1])
            loader = hb.Loader(sampler, range(9), 1, num_workers=1, worker_transform=step)
            for number, _ in enumerate(loader):
                if not number:
                    print("# edited", file=open(__file__, "a"), flush=True)
                    os.kill(loader.worker_pids[0], 9)
    """
    assert "script.py as it has since been edited" in python(tmp_path, code).stderr


def test_a_stalled_process_gives_its_stack(tiny):
    fails_at_batch_two(loader_of(tiny, transforms.sleeps_for_good, timeout=1), "(?s)stalled.*in sleeps_for_good")


def test_a_stalled_thread_gives_its_stack(tiny):
    release = threading.Event()

    def waits(batch):
        return release.wait() if batch.node[0] == 8 else batch

    try:
        fails_at_batch_two(loader_of(tiny, waits, "thread", timeout=0.5), "(?s)stalled on batch 2.*in waits")
    finally:
        release.set()


@pytest.mark.parametrize("start_method", ["fork", "thread"])
def test_slow_is_not_stalled(tiny, start_method):
    with loader_of(tiny, transforms.computes_for_a_while, start_method, timeout=0.7) as loader:
        assert len(list(loader)) == 16


def test_a_spinning_worker_meets_the_longer_limit(tiny, monkeypatch):
    monkeypatch.setattr("hopsampler.loading.workers.process_worker.BUSY_TIMEOUT_FACTOR", 0.02)
    monkeypatch.setattr("hopsampler.loading.pipeline._STOP_TIMEOUT", 0)
    with pytest.raises(hb.WorkerError, match=r"(?s)kept busy for 1\.2 s.*in spins_for_good"):
        list(loader_of(tiny, transforms.spins_for_good))


def test_after_a_stopped_worker_the_next_epoch_is_right(tiny):
    with loader_of(tiny, timeout=1) as loader:
        list(loader)
        os.kill(pid := loader.worker_pids[1], signal.SIGSTOP)
        with pytest.raises(hb.WorkerError, match="is stopped"):
            list(loader)
        assert gone(pid)
        assert hb.check_epoch(tiny, loader.sampler.spec, range(64), loader, 4) == []


def test_cuda_in_a_forked_worker_points_to_transform(tiny):
    torch.cuda.is_available()
    with pytest.raises(hb.HopbenchError, match="`transform`"):
        list(loader_of(tiny, transforms.uses_cuda))


def test_a_result_that_cannot_be_pickled_is_an_error(tiny):
    with pytest.raises(hb.WorkerError, match="lambda"):
        list(loader_of(tiny, transforms.returns_a_lambda))


def test_forking_after_threaded_work_finishes(tiny):
    sampler = hb.NeighborSampler(tiny, [20, 20], threads=2)
    transforms.matrix_product(sampler.sample(range(2000)))
    options = {"num_workers": 2, "start_method": "fork", "worker_transform": transforms.matrix_product}
    with hb.Loader(sampler, range(2000), 500, **options) as loader:
        assert list(loader) == [400] * 4


def test_a_dropped_loader_stops_its_workers(tiny):
    loader, other = loader_of(tiny), loader_of(tiny)
    next(iter(loader))
    next(iter(other))  # its forks must not keep the first loader's workers alive
    pids = loader.worker_pids
    del loader
    gc.collect()
    assert all(map(gone, pids))
    other.close()


def test_workers_outlive_the_thread_that_started_them(tiny):
    with loader_of(tiny, recover=False) as loader:
        (thread := threading.Thread(target=list, args=(loader,))).start()
        thread.join()
        assert len(list(loader)) == 16


ALL_METHODS = """
import sys, time
import hopbench as hb
if __name__ == "__main__":
    sampler = hb.NeighborSampler(hb.Graph.from_edges([1, 2], [0, 0], features=[[1.0], [2], [3]]), [1])
    loaders = [
        hb.Loader(sampler, [0] * 99, 1, num_workers=1, start_method=method)
        for method in ("spawn", "forkserver", "fork", "thread")
    ]
    held = [next(batches) for batches in [iter(loader) for loader in loaders]]
    pids = [pid for loader in loaders for pid in loader.worker_pids]
    print(*pids)
    print(*("libtorch" in open(f"/proc/{pid}/maps").read() for pid in pids[:2]), flush=True)
    time.sleep(float(sys.argv[1]))
"""


def test_a_script_that_never_closes_exits_cleanly_and_its_workers_load_no_torch(tmp_path):
    done = python(tmp_path, ALL_METHODS, 0)
    pids, torch_loaded = done.stdout.splitlines()
    assert (done.returncode, done.stderr, torch_loaded) == (0, "", "False False")
    assert all(gone(int(pid)) for pid in pids.split())


def test_workers_die_with_a_killed_parent_even_when_stopped(tmp_path):
    (script := tmp_path / "script.py").write_text(ALL_METHODS)
    launcher = [] if namespace_error() else isolating()  # other tests write to the machine's /dev/shm
    with ExitStack() as clean_up:
        temporary = clean_up.enter_context(tempfile.TemporaryDirectory())  # short enough for a socket's path
        command, environment = [*launcher, sys.executable, script, "3600"], os.environ | {"TMPDIR": temporary}
        parent = clean_up.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
        clean_up.callback(parent.kill)
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        for worker in workers:
            clean_up.callback(kill_if_alive, worker)
            worker.suspend()
        assert len(workers) == 3
        clean_up.callback(os.close, shared := os.open(f"/proc/{parent.pid}/root/dev/shm", os.O_RDONLY))
        assert os.listdir(temporary)  # the fork server's socket
        parent.kill()
        parent.wait()
        assert eventually(lambda: not os.listdir(temporary))
        assert eventually(lambda: all(gone(worker.pid) for worker in workers))
        if launcher:
            # LLVM's OpenMP, which conda's NumPy loads, leaves a file of its own.
            assert eventually(lambda: all(name.startswith("__KMP_") for name in os.listdir(shared)))


def test_spawn_from_an_unguarded_script_says_what_to_add(tmp_path):
    code = """
        import hopbench as hb
        list(hb.Loader(hb.NeighborSampler(hb.load_graph("tiny"), [1]), range(500_000 // 250), num_workers=1))
    """
    assert "if __name__ == '__main__':" in python(tmp_path, code).stderr.splitlines()[-1]


def test_a_transform_that_workers_cannot_import_says_where_to_define_it(tmp_path):
    code = """
        import hopbench as hb
        if __name__ == "__main__":
            def hidden(batch):
                return batch
            sampler = hb.NeighborSampler(hb.load_graph("tiny"), [1])
            list(hb.Loader(sampler, [0], num_workers=1, worker_transform=hidden))
    """
    assert "at the top level of a module" in python(tmp_path, code).stderr


@pytest.mark.parametrize("place", ["transform", "worker_transform"])
def test_going_on_after_an_error_loses_no_batch(tiny, place):
    faults = [KeyError("once")]

    def flaky(batch):
        if batch.node[0] == 8 and faults:
            raise faults.pop()
        return int(batch.node[0])

    with loader_of(tiny, start_method="thread", **{place: flaky}) as loader:
        batches = iter(loader)
        assert [next(batches), next(batches)] == [0, 4]
        with pytest.raises((KeyError, hb.WorkerError), match="once"):
            next(batches)
        assert list(batches) == list(range(8, 64, 4))


def test_closing_from_another_thread_ends_a_wait(tiny):
    loader = loader_of(tiny, transforms.sleeps_for_good, timeout=None)
    batches = iter(loader)
    next(batches), next(batches)
    pids, main = loader.worker_pids, threading.get_ident()

    def close_once_waiting():
        eventually(lambda: sys._current_frames()[main].f_code.co_name == "_wait")
        loader.close()

    (closer := threading.Thread(target=close_once_waiting)).start()
    with pytest.raises(hb.WorkerError, match="another thread closed"):
        next(batches)
    closer.join()
    assert all(map(gone, pids))


def test_ctrl_c_does_not_kill_a_worker_that_is_starting(tiny):
    with loader_of(tiny, start_method="spawn", recover=False) as loader:
        batches = iter(loader)
        os.kill(loader.worker_pids[0], signal.SIGINT)
        assert len(list(batches)) == 16
