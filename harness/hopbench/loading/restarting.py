"""Replacing a worker process that has died. Batches are repeatable, so its successor makes the lost ones again."""

import warnings
from collections import deque
from collections.abc import Callable
from typing import Any

from hopbench.errors import HopbenchWarning, WorkerError, counted
from hopbench.loading.process_worker import ProcessWorker, WorkerDiedError
from hopbench.loading.schedule import Task
from hopbench.loading.slots import SlotShortageError
from hopbench.loading.sources import Sources
from hopbench.loading.worker import abandoned_error

# A batch that this many workers in a row did not survive is taken to be what kills them.
MOST_DEATHS = 3


class Restarts:
    """A loader's count of replaced workers. It speaks up at the first, the tenth, the hundredth and so on."""

    def __init__(self, allowed: bool) -> None:
        self.allowed, self.count = allowed, 0

    def add(self, death: WorkerDiedError) -> None:
        self.count += 1
        if str(self.count).rstrip("0") == "1":
            so_far = f" ({counted(self.count, 'worker')} so far)" * (self.count > 1)
            warnings.warn(f"{death}, so a new one took over and no batch is lost{so_far}", HopbenchWarning, 2)


class RestartingWorker:
    """A `Worker` that is one process after another. `can_spill` says that the loader could still use less memory.

    With `sources`, a successor is started only if those files are as they were.
    """

    def __init__(
        self, start: Callable[[], ProcessWorker], restarts: Restarts, can_spill: bool, sources: Sources | None
    ) -> None:
        self._start, self._restarts, self._can_spill, self._sources = start, restarts, can_spill, sources
        self._tasks: deque[Task] = deque()
        self._proven = self._abandoned = False  # whether any of its processes has answered
        self._process: ProcessWorker | None = start()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def abandon(self) -> None:
        self._abandoned = True
        if process := self._process:
            process.abandon()

    def submit(self, task: Task) -> None:
        assert self._process
        self._tasks.append(task)
        self._process.submit(task)

    def receive(self, number: int) -> Any:
        deaths = 0
        while True:
            try:
                return self._receive(number)
            except WorkerDiedError as death:
                if (deaths := deaths + 1) == MOST_DEATHS:
                    raise WorkerError(f"{death}, as did the {deaths - 1} before it. {death.advice}") from None
                self._replace(death, number)

    def discard(self, number: int) -> None:
        if self._tasks:
            try:
                self._receive(number)
            except WorkerDiedError as death:
                self._tasks.clear()
                self._replace(death, number)

    def _receive(self, number: int) -> Any:
        assert self._process
        result = self._process.receive(number)
        self._tasks.popleft()
        self._proven = True
        return result

    def _replace(self, death: WorkerDiedError, number: int) -> None:
        if not self._restarts.allowed or (death.in_start_up and not self._proven):  # another could not start either
            raise WorkerError(f"{death}. {death.advice}") from None
        if self._sources and (path := self._sources.changed()):
            raise WorkerError(
                f"{death}, and a new one would run {path} as it has since been edited: start again"
            ) from None
        if death.out_of_memory and self._can_spill:
            raise SlotShortageError(str(death)) from None
        self._restarts.add(death)
        self.close(0)
        self._process = self._start()
        if self._abandoned:
            raise abandoned_error(number)
        for task in self._tasks:
            self._process.submit(task)

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.ask_to_stop()

    def close(self, patience: float) -> None:
        process, self._process = self._process, None
        if process:
            process.close(patience)
