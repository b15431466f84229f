"""Worker threads. The kernels release the GIL, so threads sample in parallel."""

import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from hopsampler.errors import ResourceError
from hopsampler.loading.job import Job
from hopsampler.loading.schedule import Task
from hopsampler.loading.workers import live_threads
from hopsampler.loading.workers.base import BUSY_TIMEOUT_FACTOR, Failure, cancelled_error, stall_error
from hopsampler.system.stall_watch import TICK, StallWatch

# Seconds added to the timeout on a partitioned graph, so that the all-to-all times out first and names the slow rank.
_ALL_TO_ALL_GRACE = 30.0
# The most seconds that `close` waits on a partitioned graph.
_MAX_COLLECTIVE_JOIN = 90.0


class ThreadWorker:
    """A `Worker` that is a thread. A stalled thread cannot be killed, so it is left behind as a daemon.

    On a partitioned graph, other ranks depend on it for every task that it was given, so it does not drop its queued
    tasks when asked to stop.
    """

    def __init__(self, name: str, job: Job, timeout: float) -> None:
        self._name = name
        self._all_to_all = job.all_to_all
        self._timeout = timeout + _ALL_TO_ALL_GRACE if self._all_to_all else timeout
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()  # None ends the thread
        self._results: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._cancelled = False
        self._thread = threading.Thread(
            target=self._serve, args=(job.worker_runner(),), name="hopbench-worker", daemon=True
        )
        try:
            if self._all_to_all:
                self._thread.start()
            else:
                live_threads.start(self._thread, partial(_drop_tasks_and_stop, self._tasks))
        except RuntimeError as error:
            raise ResourceError(f"cannot start {name} ({error}): use fewer workers") from error

    def _serve(self, run: Callable[[Task], Any]) -> None:
        # A collective waits for other ranks, so it can be neither paused nor cut short.
        working = nullcontext if self._all_to_all else live_threads.working
        while True:
            task = self._tasks.get()
            if task is None:
                break
            try:
                with working():
                    self._results.put(run(task))
            except BaseException as error:
                self._results.put(Failure.of(error, f"making batch {task.number}"))
        if self._all_to_all:
            self._all_to_all.announce_closed()

    def submit(self, task: Task) -> None:
        self._tasks.put(task)

    def receive(self, batch_number: int) -> Any:
        try:
            return self._results.get(timeout=TICK)
        except queue.Empty:
            pass
        return self._receive_late(batch_number)

    def _receive_late(self, batch_number: int) -> Any:
        """Keep waiting, for as long as the thread has not stalled."""
        thread_id = self._thread.ident or 0
        cpu_clock = time.pthread_getcpuclockid(thread_id)
        last_reading = None

        def cpu_seconds_since_last_call() -> float:
            nonlocal last_reading
            previous = last_reading
            last_reading = time.clock_gettime(cpu_clock)
            return 0.0 if previous is None else last_reading - previous

        stall_watch = StallWatch(cpu_seconds_since_last_call, self._timeout, BUSY_TIMEOUT_FACTOR * self._timeout)
        while True:
            if self._cancelled:
                raise cancelled_error(batch_number)
            if reason := stall_watch.check():
                stack = "".join(traceback.format_stack(sys._current_frames()[thread_id]))
                raise stall_error(f"{self._name} (a thread)", batch_number, reason, stack)
            with suppress(queue.Empty):
                return self._results.get(timeout=TICK)

    def discard(self, batch_number: int) -> None:
        self.receive(batch_number)

    def cancel_wait(self) -> None:
        self._cancelled = True

    def ask_to_stop(self) -> None:
        if self._all_to_all:
            self._all_to_all.is_closing = True
            self._tasks.put(None)
        else:
            _drop_tasks_and_stop(self._tasks)

    def close(self, timeout: float) -> None:
        if self._all_to_all:
            timeout = min(self._timeout, _MAX_COLLECTIVE_JOIN)
        if self._thread is not threading.current_thread():  # the garbage collector can call this in any thread
            self._thread.join(timeout)


def _drop_tasks_and_stop(tasks: "queue.SimpleQueue[Task | None]") -> None:
    with suppress(queue.Empty):
        while True:
            tasks.get_nowait()
    tasks.put(None)
