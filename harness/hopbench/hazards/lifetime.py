"""Scenarios about how processes begin and end: forks after threads, and workers and parents that die or stall."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from hopbench.backends.base import Setup
from hopbench.conformance.subject import SEED, UnmetError
from hopbench.hazards.inputs import node_work
from hopbench.hazards.stage import Loading, Stage, accepting
from hopbench.hazards.steps import WORKER_TRANSFORM, marking

TIMEOUT = 3.0
_THREADS = 2
_DEATH = r"(?i)worker.*(killed|exited|died)"
_STALL = r"(?i)timed out|stalled"


def _threaded_work() -> None:
    import torch

    torch.set_num_threads(_THREADS)
    torch.ones(1 << 22).exp().sum()


def workers_after_threads(stage: Stage) -> None:
    loading = stage.load(node_work(), threads=_THREADS)
    _threaded_work()
    loading.judge()


def sampling_after_fork(stage: Stage) -> None:
    """The forked process samples on two threads. Only then does it go to one, for our own conversion and checks."""
    import torch

    work = node_work(batches=2, batch_size=1000)
    work = stage.fitted(replace(work, spec=replace(work.spec, features=False)))  # a bare sampler gathers none
    setup = Setup(threads=_THREADS, seed=SEED, tuned=False)
    feed = stage.backend.bare(work.graph, work.spec, list(work.seeds.reshape(2, -1)), setup)
    loading = Loading(work, feed, stage.backend.ordered, lambda: None)
    loading.judge()
    _threaded_work()
    reading, writing = multiprocessing.Pipe(duplex=False)

    def sample() -> None:
        batches = list(loading.epoch())
        torch.set_num_threads(1)
        try:
            loading.judge(batches)
        except UnmetError as error:
            writing.send((error.expected, error.got))

    stage.note("sampling in a forked process")
    (process := multiprocessing.get_context("fork").Process(target=sample)).start()
    process.join()
    if process.exitcode:
        raise RuntimeError(f"the forked process ended with status {process.exitcode}")
    if reading.poll():
        raise UnmetError(*reading.recv())


def _disturbed(loading: Loading, disturb: Callable[[], None]) -> Iterator[Any]:
    """An epoch, with `disturb` called once every worker has delivered."""
    for number, batch in enumerate(loading.epoch()):
        yield batch
        if number == 3:
            disturb()


def _signal_a_worker(stage: Stage, number: int) -> None:
    os.kill(stage.worker_pids()[0], number)
    time.sleep(0.2)  # torch raises from its handler of SIGCHLD, which should come here and not at any later line


def worker_killed(stage: Stage) -> None:
    """Our loader must make the lost batches again. Any other may instead say what happened."""
    loading = stage.load(node_work(batches=32), recover=True)
    with accepting(None if stage.has_our_loader else _DEATH):
        loading.judge(_disturbed(loading, lambda: _signal_a_worker(stage, signal.SIGKILL)))


def _die(batch: Any) -> Any:
    os.kill(os.getpid(), signal.SIGKILL)


def _block(batch: Any) -> Any:
    time.sleep(3600)


def _with_a_fatal_step(stage: Stage, step: Callable[[Any], Any], pattern: str, **more: Any) -> None:
    with marking(stage, WORKER_TRANSFORM, step) as marked:
        loading = stage.load(node_work(), worker_transform=marked, **more)
        with accepting(pattern):
            count = sum(1 for _ in loading.epoch())
    raise UnmetError("an error", f"an epoch of {count} batches")


def workers_keep_dying(stage: Stage) -> None:
    _with_a_fatal_step(stage, _die, _DEATH, recover=True)


def worker_blocked(stage: Stage) -> None:
    _with_a_fatal_step(stage, _block, _STALL, timeout=TIMEOUT)


def worker_stopped(stage: Stage) -> None:
    loading = stage.load(node_work(batches=32), timeout=TIMEOUT)
    with accepting(_STALL):
        loading.judge(_disturbed(loading, lambda: _signal_a_worker(stage, signal.SIGSTOP)))
    raise UnmetError("an error", "an epoch that ended with a worker stopped")


def left_running(stage: Stage) -> None:
    """It leaves an epoch under way, for the program's end or the supervisor's SIGKILL."""
    batches = (loading := stage.load(node_work(batches=32))).epoch()
    stage.kept += [loading, batches, *(next(batches) for _ in range(4))]


def early_exit(stage: Stage) -> None:
    loading = stage.load(node_work(batches=32))
    for _ in loading.epoch():
        break
    loading.judge()
    stage.kept += [loading, batches := loading.epoch(), next(batches)]
