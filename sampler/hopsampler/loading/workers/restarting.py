"""Replaces a worker process that has died. Batches are reproducible, so the new process samples the lost ones again."""

import warnings
from collections import deque
from collections.abc import Callable
from typing import Any

from hopsampler.errors import HopbenchWarning, WorkerError, counted
from hopsampler.loading.schedule import Task
from hopsampler.loading.workers.base import cancelled_error
from hopsampler.loading.workers.process_worker import ProcessWorker, WorkerDiedError
from hopsampler.loading.workers.shared_slots import SlotShortageError
from hopsampler.loading.workers.source_changes import SourceSnapshot

# If this many processes in a row die on one batch, the batch is taken to be the cause, and the loader gives up.
MAX_DEATHS_PER_BATCH = 3


class Restarts:
    """Counts a loader's replaced workers. It warns at the first, the tenth, the hundredth and so on."""

    def __init__(self, allowed: bool) -> None:
        self.allowed = allowed
        self.count = 0

    def add(self, death: WorkerDiedError) -> None:
        self.count += 1
        is_power_of_ten = str(self.count).rstrip("0") == "1"
        if is_power_of_ten:
            message = f"{death}, so a new one took over and no batch is lost"
            if self.count > 1:
                message += f" ({counted(self.count, 'worker')} so far)"
            warnings.warn(message, HopbenchWarning, stacklevel=2)


class RestartingWorker:
    """A `Worker` that runs a `ProcessWorker`, and starts another when it dies.

    With `can_reduce_memory`, an out-of-memory kill makes the loader switch to its low-memory mode instead.
    With `sources`, no new process is started once any of those files has changed.
    """

    def __init__(
        self,
        start_process: Callable[[], ProcessWorker],
        restarts: Restarts,
        can_reduce_memory: bool,
        sources: SourceSnapshot | None,
    ) -> None:
        self._start_process = start_process
        self._restarts = restarts
        self._can_reduce_memory = can_reduce_memory
        self._sources = sources
        self._pending_tasks: deque[Task] = deque()
        self._has_replied = False  # whether any of its processes has
        self._cancelled = False
        self._process: ProcessWorker | None = start_process()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def cancel_wait(self) -> None:
        self._cancelled = True
        process = self._process  # read once, since the waiting thread may be replacing it
        if process:
            process.cancel_wait()

    def submit(self, task: Task) -> None:
        assert self._process
        self._pending_tasks.append(task)
        self._process.submit(task)

    def receive(self, batch_number: int) -> Any:
        deaths = 0
        while True:
            try:
                return self._receive_once(batch_number)
            except WorkerDiedError as death:
                deaths += 1
                if deaths == MAX_DEATHS_PER_BATCH:
                    raise WorkerError(f"{death}, as did the {deaths - 1} before it. {death.advice}") from None
                self._restart(death, batch_number)

    def discard(self, batch_number: int) -> None:
        if self._pending_tasks:
            try:
                self._receive_once(batch_number)
            except WorkerDiedError as death:
                self._pending_tasks.clear()
                self._restart(death, batch_number)

    def _receive_once(self, batch_number: int) -> Any:
        assert self._process
        result = self._process.receive(batch_number)
        self._pending_tasks.popleft()
        self._has_replied = True
        return result

    def _restart(self, death: WorkerDiedError, batch_number: int) -> None:
        """Start a new process and resubmit the pending tasks, or raise if a restart is unsafe or would not help."""
        cannot_start = death.during_start_up and not self._has_replied
        if not self._restarts.allowed or cannot_start:
            raise WorkerError(f"{death}. {death.advice}") from None
        if self._sources and (path := self._sources.changed_file()):
            raise WorkerError(
                f"{death}, and a new one would run {path} as it has since been edited: start again"
            ) from None
        if death.out_of_memory and self._can_reduce_memory:
            raise SlotShortageError(str(death)) from None
        self._restarts.add(death)
        self.close(timeout=0)
        self._process = self._start_process()
        if self._cancelled:
            raise cancelled_error(batch_number)
        for task in self._pending_tasks:
            self._process.submit(task)

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.ask_to_stop()

    def close(self, timeout: float) -> None:
        process, self._process = self._process, None
        if process:
            process.close(timeout)
