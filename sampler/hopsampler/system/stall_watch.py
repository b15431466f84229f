"""Telling a slow process from a hung one, while waiting for it to deliver a result."""

import time
from collections.abc import Callable

# How often a waiter should call `StallWatch.check`, in seconds.
TICK = 0.1
# A process that uses less than this fraction of one core is only polling, and counts as idle.
_BUSY_FRACTION = 0.05


class StallWatch:
    """Decides when to give up on one wait. `work()` returns the seconds of work that were done since its last call.

    It gives up once almost no work was done for `deadline` seconds. It also gives up after `limit` seconds in all,
    because an infinite loop looks like work.
    """

    def __init__(self, work: Callable[[], float], deadline: float, limit: float) -> None:
        self._measure_work = work
        self._deadline = deadline
        self._limit = limit
        self._last_check = time.monotonic()
        self._total_seconds = 0.0
        # Both count from the last time that the process was found to be busy.
        self._idle_seconds = 0.0
        self._work_seconds = 0.0
        self.was_busy = False

    def check(self) -> str | None:
        """The reason to stop waiting, or None to keep waiting."""
        now = time.monotonic()
        # A long gap means that this process was suspended, as by Ctrl-Z. That does not count against the other one.
        elapsed = min(now - self._last_check, 10 * TICK)
        self._last_check = now
        self._total_seconds += elapsed
        self._idle_seconds += elapsed
        self._work_seconds += self._measure_work()
        if self._work_seconds >= _BUSY_FRACTION * self._deadline:
            self._idle_seconds = 0.0
            self._work_seconds = 0.0
            self.was_busy = True
        if self._idle_seconds >= self._deadline:
            return f"neither delivered nor computed for {self._deadline:g} s"
        if self._total_seconds >= self._limit:
            return f"kept busy for {self._limit:g} s and delivered nothing"
        return None
