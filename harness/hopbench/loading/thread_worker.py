"""A worker that is a thread. The kernels release the GIL, so threads sample in parallel."""

import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hopbench.errors import ResourceError
from hopbench.loading.job import Job
from hopbench.loading.schedule import Task
from hopbench.loading.worker import BUSY_TIMEOUTS, Failure, abandoned_error, stall_error
from hopbench.processes.watch import TICK, Watch

_LANE_GRACE, _LONGEST_JOIN = 30.0, 90.0


class ThreadWorker:
    """A `Worker` that is a thread. One that stalls cannot be killed, and is left behind as a daemon."""

    def __init__(self, name: str, job: Job, timeout: float) -> None:
        # Other ranks count on its part in every task that it was given, and its lane says which of them stalls.
        self._is_collective, self._lane = bool(job.lanes), job.lane
        self._name, self._timeout = name, timeout + _LANE_GRACE * self._is_collective
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._stopping = self._abandoned = False
        self._thread = threading.Thread(
            target=self._serve, args=(job.worker_runner(),), name="hopbench-worker", daemon=True
        )
        try:
            self._thread.start()
        except RuntimeError as error:
            raise ResourceError(f"cannot start {name} ({error}): use fewer workers") from error

    def _serve(self, run: Callable[[Task], Any]) -> None:
        while (task := self._tasks.get()) is not None and not self._stopping:
            try:
                self._results.put(run(task))
            except BaseException as error:
                self._results.put(Failure.of(error, f"making batch {task.number}"))
        if self._lane:
            self._lane.rest()

    def submit(self, task: Task) -> None:
        self._tasks.put(task)

    def receive(self, number: int) -> Any:
        ident = self._thread.ident or 0
        clock, used = time.pthread_getcpuclockid(ident), None

        def work() -> float:
            nonlocal used
            before, used = used, time.clock_gettime(clock)
            return 0.0 if before is None else used - before

        watch = Watch(work, self._timeout, BUSY_TIMEOUTS * self._timeout)
        while True:
            with suppress(queue.Empty):
                return self._results.get(timeout=TICK)
            if self._abandoned:
                raise abandoned_error(number)
            if reason := watch.check():
                stack = "".join(traceback.format_stack(sys._current_frames()[ident]))
                raise stall_error(f"{self._name} (a thread)", number, reason, stack)

    def discard(self, number: int) -> None:
        self.receive(number)

    def abandon(self) -> None:
        self._abandoned = True

    def ask_to_stop(self) -> None:
        self._stopping = not self._is_collective
        if self._lane:
            self._lane.is_closing = True
        self._tasks.put(None)

    def close(self, patience: float) -> None:
        if self._thread is not threading.current_thread():  # the garbage collector can run in any thread
            self._thread.join(min(self._timeout, _LONGEST_JOIN) if self._is_collective else patience)
