"""Starts a loader's workers, keeps them supplied with tasks, and collects their results in order."""

import multiprocessing
import os
import pickle
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import cycle, islice
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from hopkernels.interrupts import interrupts_deferred
from hopsampler.errors import InputError, ResourceError
from hopsampler.graph.sharing import pickling_for_children
from hopsampler.loading.global_rng import temporarily_seeded
from hopsampler.loading.job import Job
from hopsampler.loading.schedule import Task
from hopsampler.loading.workers.base import Failure, Worker
from hopsampler.loading.workers.process_worker import ProcessWorker
from hopsampler.loading.workers.restarting import RestartingWorker, Restarts
from hopsampler.loading.workers.source_changes import SourceSnapshot
from hopsampler.loading.workers.thread_worker import ThreadWorker
from hopsampler.sampling.base import NativeSampler
from hopsampler.sampling.buffer_pool import BufferPool
from hopsampler.sampling.packed_batch import PackedBatch, PackedWalks

# A worker's queued task messages must fit in its socket's buffer, so that sending one never blocks.
MAX_PREFETCH = 64
DEFAULT_TIMEOUT = 60.0
# The seconds that all workers together get to finish their current tasks before they are killed.
_STOP_TIMEOUT = 2.0


def pickle_for_workers(value: object, description: str) -> bytes:
    """Pickle `value` for a worker process, or raise an error that says how to avoid the need."""
    try:
        with pickling_for_children():
            return pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{description} cannot be pickled for worker processes ({error}): define it at the top level of a "
            "module, do the work in `transform`, or use start_method='thread'"
        ) from error


@dataclass(frozen=True)
class WorkerOptions:
    """How a loader's workers are run."""

    num_workers: int
    start_method: str
    prefetch: int  # tasks queued per worker
    timeout: float
    restarts: Restarts
    low_memory: bool = False  # whether shared memory has run short, after which `prefetch` is 1
    slot_folder: Path | None = None  # where batches are then passed through files, if there is a disk

    @property
    def uses_processes(self) -> bool:
        return self.num_workers > 0 and self.start_method != "thread"


class Pipeline:
    """Running workers, which get tasks round-robin. With no workers, `next` runs each task in the calling thread."""

    needs_count = False  # whether `begin` must be told the number of tasks

    def __init__(self, job: Job, worker_options: WorkerOptions) -> None:
        self.pid = os.getpid()
        self.is_in_use = False
        self.tasks: Iterator[Task] = iter(())
        self.workers: list[Worker] = []
        self._job = job
        self._buffers = BufferPool()
        self._run_inline = job.for_worker(0).runner()
        self._uses_processes = worker_options.uses_processes
        self._runs_user_code = job.runs_user_code
        self._max_pending = worker_options.num_workers * worker_options.prefetch
        self._pending: deque[tuple[Worker, int]] = deque()  # each submitted task's worker and batch number
        # This also runs when the pipeline is garbage collected, and at exit before multiprocessing joins its children.
        self._stop = Finalize(self, _stop_workers, (self.workers,), exitpriority=10)
        try:
            if worker_options.uses_processes:
                self._start_processes(worker_options)
            elif worker_options.num_workers:
                self._start_threads(worker_options)
        except BaseException:
            self._stop()
            raise
        self._round_robin = cycle(tuple(self.workers))

    def _start_threads(self, options: WorkerOptions) -> None:
        import_module("torch")  # here, so that no fork or exit finds a worker in the middle of that
        self._job.for_worker(0).load_kernels()
        for number in range(options.num_workers):
            with interrupts_deferred():
                self.workers.append(ThreadWorker(f"worker {number}", self._job.for_worker(number), options.timeout))

    def _start_processes(self, options: WorkerOptions) -> None:
        if multiprocessing.current_process().daemon:
            raise InputError("a daemonic process cannot start worker processes: use start_method='thread'")
        is_fork = options.start_method == "fork"
        if is_fork:
            self._job.load_kernels()
        pickled_job = pickle_for_workers(replace(self._job, device=None), "the sampler")
        sources = SourceSnapshot() if self._job.runs_user_code and not is_fork else None
        with _explaining_os_errors, interrupts_deferred():
            for number in range(options.num_workers):
                start_process = partial(
                    ProcessWorker,
                    name=f"worker {number}",
                    pickled_job=pickled_job,
                    start_method=options.start_method,
                    timeout=options.timeout,
                    copy_buffers=self._buffers,
                    slot_folder=options.slot_folder,
                )
                worker = RestartingWorker(
                    start_process, options.restarts, can_reduce_memory=not options.low_memory, sources=sources
                )
                self.workers.append(worker)

    def begin(self, tasks: Iterator[Task], count: int) -> None:
        """Discard any unfinished tasks, and start on these `count` new ones."""
        while self._pending:
            worker, batch_number = self._pending.popleft()
            with _explaining_os_errors:
                worker.discard(batch_number)
        self.tasks = tasks
        self._submit_tasks()

    def next(self) -> Any:
        """Return the next task's batch."""
        result = self._next_result()
        if isinstance(result, (PackedBatch, PackedWalks)):
            sampler = self._job.sampler
            return result.unpack(sampler.graph.schema, sampler.spec)
        return result

    def close(self) -> None:
        self._stop()
        self._buffers.release()

    def _next_result(self) -> Any:
        if not self._max_pending:  # no workers
            task = next(self.tasks)
            if not self._runs_user_code:
                return self._run_inline(task)
            with temporarily_seeded(task.key):
                return self._run_inline(task)
        worker, batch_number = self._pending.popleft()
        with _explaining_os_errors:
            result = worker.receive(batch_number)
        if isinstance(result, Failure):
            raise result.error_class(result.message)
        if self._uses_processes and isinstance(self._job.sampler, NativeSampler):
            self._job.sampler.note_batch_from_elsewhere()
        self._submit_tasks()
        return result

    def _submit_tasks(self) -> None:
        """Submit tasks until every worker has `prefetch` of them, or none are left."""
        for task in islice(self.tasks, self._max_pending - len(self._pending)):
            worker = next(self._round_robin)
            with _explaining_os_errors:
                worker.submit(task)
            self._pending.append((worker, task.number))


class _ExplainingOsErrors:
    """Turns a failure to get a process, a descriptor or memory into an error that gives the fix.

    It is entered twice per batch, and a class costs a fifth of what `contextmanager` does.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, OSError | EOFError):
            raise ResourceError(
                f"the system refused the loader's workers ({error}): use fewer workers or less prefetch, or raise "
                "the limits that `ulimit -a` shows"
            ) from error


_explaining_os_errors = _ExplainingOsErrors()


def _stop_workers(workers: list[Worker]) -> None:
    for worker in workers:
        worker.ask_to_stop()
    deadline = time.monotonic() + _STOP_TIMEOUT
    while workers:
        workers.pop().close(timeout=max(0.0, deadline - time.monotonic()))
