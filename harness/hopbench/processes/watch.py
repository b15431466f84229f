"""Telling slow from hung, while waiting for something that has not delivered yet."""

import time
from collections.abc import Callable

# How often a waiter should call `Watch.check`, in seconds.
TICK = 0.1
# Below this share of one core, a process is only polling.
_BUSY_SHARE = 0.05


class Watch:
    """Judges one wait. `work()` gives the seconds of work that were done since its last call.

    The wait is over once almost nothing was done for `deadline` seconds, or after `limit` seconds in any
    case, since a loop that spins looks like work.
    """

    def __init__(self, work: Callable[[], float], deadline: float, limit: float) -> None:
        self._work, self._deadline, self._limit = work, deadline, limit
        self._last_check = time.monotonic()
        self._waited = self._idle = self._worked = 0.0
        self.was_busy = False

    def check(self) -> str | None:
        """Why to stop waiting, or None."""
        now = time.monotonic()
        # A long gap means that we were suspended, as by Ctrl-Z. It is not held against the other side.
        elapsed, self._last_check = min(now - self._last_check, 10 * TICK), now
        self._waited += elapsed
        self._idle += elapsed
        self._worked += self._work()
        if self._worked >= _BUSY_SHARE * self._deadline:
            self._idle = self._worked = 0.0
            self.was_busy = True
        if self._idle >= self._deadline:
            return f"neither delivered nor computed for {self._deadline:g} s"
        if self._waited >= self._limit:
            return f"kept busy for {self._limit:g} s and delivered nothing"
        return None
