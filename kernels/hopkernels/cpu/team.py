"""Helper threads for the kernels."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")


class Team:
    """Up to `size` helpers, started on first need. A forked child starts its own."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool: ThreadPoolExecutor | None = None
        self._pid = 0

    def run(self, lead: Callable[[], Result], jobs: Sequence[Callable[[], object]]) -> Result:
        """Call `lead` in this thread and `jobs` beside it. `lead` must be able to do all the work alone.

        A job that has not started when `lead` returns is dropped.
        """
        if not jobs:
            return lead()
        if self._pool is None or self._pid != os.getpid():
            self._pool, self._pid = ThreadPoolExecutor(self.size, "hopbench-kernel"), os.getpid()
        futures = []
        with suppress(RuntimeError):  # no more threads are allowed, or the interpreter is exiting
            for job in jobs:
                futures.append(self._pool.submit(job))
        try:
            return lead()
        finally:
            for future in futures:
                if not future.cancel():
                    future.result()

    def share(self, work: Callable[[int], None], pieces: range) -> None:
        """Call `work` on each piece, in whichever thread is free."""
        unclaimed = iter(pieces)

        def claim() -> None:
            for piece in unclaimed:
                work(piece)

        self.run(claim, [claim] * min(self.size, len(pieces) - 1))
