"""Keeping a loader's workers supplied with tasks, and taking their results in order."""

import multiprocessing
import os
import pickle
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from hopbench.errors import InputError, ResourceError
from hopbench.loading.global_streams import borrowed_globals
from hopbench.loading.job import Job
from hopbench.loading.process_worker import ProcessWorker
from hopbench.loading.restarting import RestartingWorker, Restarts
from hopbench.loading.schedule import Task
from hopbench.loading.sources import Sources
from hopbench.loading.thread_worker import ThreadWorker
from hopbench.loading.worker import Failure, Worker
from hopbench.sampling.buffers import BufferPool
from hopbench.sampling.packed import Packed

PROCESSES = ("fork", "spawn", "forkserver")
START_METHODS = (*PROCESSES, "thread")
# Seconds that workers get, together, to finish what they are doing before they are killed.
_PATIENCE = 2.0


def pickled(value: object, what: str) -> bytes:
    """`value`, ready for a worker process, or an error that says what to do."""
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{what} cannot be pickled for worker processes ({error}): define it at the top level of a "
            "module, do the work in `transform`, or use start_method='thread'"
        ) from error


@dataclass(frozen=True)
class Crew:
    """How a loader's workers are run."""

    size: int
    start_method: str
    prefetch: int
    timeout: float
    restarts: Restarts
    spilled: bool = False  # whether memory has run short, so that the prefetch is 1
    folder: Path | None = None  # where the slots then are, if there is a disk


class Pipeline:
    """Started workers, each with up to `prefetch` tasks. With no workers, tasks run as they are asked for."""

    def __init__(self, job: Job, crew: Crew) -> None:
        self.pid = os.getpid()
        self.tasks: Iterator[Task] = iter(())
        self.workers: list[Worker] = []
        self._job, self._buffers, self._depth = job, BufferPool(), crew.size * crew.prefetch
        self._run = job.of_worker(0).runner()
        self._pending: deque[tuple[Worker, int]] = deque()
        # This runs when the pipeline is collected, and at exit before multiprocessing joins its children.
        self._stop = Finalize(self, _stop, (self.workers,), exitpriority=10)
        try:
            if crew.size:
                self._start(crew)
        except BaseException:
            self._stop()
            raise
        self._turns = cycle(tuple(self.workers))

    def _start(self, crew: Crew) -> None:
        names, start_method = [f"worker {number}" for number in range(crew.size)], crew.start_method
        if start_method != "thread" and multiprocessing.current_process().daemon:
            raise InputError("a daemonic process cannot start worker processes: use start_method='thread'")
        if start_method in ("thread", "fork"):
            self._job.of_worker(0).load_kernels()
        if start_method == "thread":
            self.workers.extend(
                ThreadWorker(name, self._job.of_worker(at), crew.timeout) for at, name in enumerate(names)
            )
        else:
            job = pickled(replace(self._job, device=None), "the sampler")
            sources = Sources() if self._job.runs_user_code and start_method != "fork" else None
            with _refusals_explained():
                for name in names:
                    start = partial(ProcessWorker, name, job, start_method, crew.timeout, self._buffers, crew.folder)
                    self.workers.append(RestartingWorker(start, crew.restarts, not crew.spilled, sources))

    def begin(self, tasks: Iterator[Task], count: int) -> None:
        """Drop what is left of earlier tasks, and start on these, which number `count`."""
        while self._pending:
            worker, number = self._pending.popleft()
            with _refusals_explained():
                worker.discard(number)
        self.tasks = tasks
        self._refill()

    def next(self) -> Any:
        """The batch of the next task."""
        result, sampler = self._result(), self._job.sampler
        return result.unpack(sampler.graph.schema, sampler.spec) if isinstance(result, Packed) else result

    def close(self) -> None:
        self._stop()

    def _result(self) -> Any:
        if not self._depth:
            task = next(self.tasks)
            with borrowed_globals(task.key) if self._job.runs_user_code else nullcontext():
                return self._run(task)
        worker, number = self._pending.popleft()
        with _refusals_explained():
            result = worker.receive(number)
        if isinstance(result, Failure):
            raise result.kind(result.message)
        self._refill()
        return result

    def _refill(self) -> None:
        for task in islice(self.tasks, self._depth - len(self._pending)):
            worker = next(self._turns)
            with _refusals_explained():
                worker.submit(task)
            self._pending.append((worker, task.number))


@contextmanager
def _refusals_explained() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError) as error:
        raise ResourceError(
            f"the system refused the loader's workers ({error}): use fewer workers or less prefetch, or raise "
            "the limits that `ulimit -a` shows"
        ) from error


def _stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.ask_to_stop()
    end = time.monotonic() + _PATIENCE
    while workers:
        workers.pop().close(max(0.0, end - time.monotonic()))
