"""Helper threads for the kernels. The calling thread always works too, and never waits for a helper to start.

Ctrl-C can raise between any two steps of the calling thread. `concurrent.futures` and `threading.Thread.start` take
locks in Python code, which then stay locked for good. So everything that is shared here changes in one call to C.
"""

import _thread
import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import TypeVar

Result = TypeVar("Result")


class _Share:
    """One helper's part of a call. Whoever claims it first decides: a helper runs it, and the caller cancels it."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._unclaimed = [work]
        self._outcome: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self) -> None:
        try:
            work = self._unclaimed.pop()
        except IndexError:
            return
        try:
            work()
        except BaseException as error:
            self._outcome.put(error)
        else:
            del work  # the caller expects the batch's memory to be free once it drops the batch
            self._outcome.put(None)

    def cancel_or_wait(self) -> None:
        try:
            self._unclaimed.pop()
        except IndexError:
            if error := self._outcome.get():
                raise error from None


class _Helpers:
    """The threads of one pool in one process. They end once this is dropped."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.shares: SimpleQueue[_Share | None] = SimpleQueue()
        self.count = 0
        weakref.finalize(self, self.shares.put, None).atexit = False

    def grow_to(self, count: int) -> None:
        with suppress(RuntimeError):  # no more threads are allowed, or the interpreter is exiting
            while self.count < count:
                _thread.start_new_thread(_serve, (self.shares,))
                self.count += 1


def _serve(shares: "SimpleQueue[_Share | None]") -> None:
    while share := shares.get():
        share.run()
    shares.put(None)  # for the next helper


class ThreadPool:
    """Up to `size` helper threads, started on first use. A forked child starts new ones."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._helpers: _Helpers | None = None

    def run(self, leader: Callable[[], Result], helpers: Sequence[Callable[[], object]]) -> Result:
        """Call `leader` in this thread, and `helpers` in other threads at the same time.

        `leader` must be able to do all the work alone: a helper that has not started when it returns is canceled.
        After Ctrl-C a helper may still be running. It keeps its arrays alive, so they are not reused meanwhile.
        """
        if not helpers:
            return leader()
        threads = self._helpers
        if threads is None or threads.pid != os.getpid():
            threads = self._helpers = _Helpers()
        threads.grow_to(min(self.size, len(helpers)))
        shares = [_Share(helper) for helper in helpers[: threads.count]]
        try:
            for share in shares:
                threads.shares.put(share)
            return leader()
        finally:
            for share in shares:
                share.cancel_or_wait()

    def for_each(self, work: Callable[[int], None], chunks: range) -> None:
        """Call `work` on each chunk, in whichever thread is free."""
        unclaimed = iter(chunks)

        def claim_chunks() -> None:
            for chunk in unclaimed:
                work(chunk)

        num_helpers = min(self.size, len(chunks) - 1)
        self.run(claim_chunks, [claim_chunks] * num_helpers)
