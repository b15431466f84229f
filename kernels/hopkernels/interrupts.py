"""Postpones Ctrl-C, and any other signal handler that could raise, until a short block has finished."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """For compiling, and for starting and stopping workers. Cut short, they leave a lock held or a thread behind.

    A signal mask would not do: another thread can take the signal, and Python then runs its handler in this one.
    """
    if threading.current_thread() is not threading.main_thread():
        yield  # handlers run only in the main thread
        return
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in signal.valid_signals()}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    received: list[tuple[int, FrameType | None]] = []
    deferring_pid: int | None = os.getpid()

    def defer(number: int, frame: FrameType | None) -> None:
        if os.getpid() == deferring_pid:
            received.append((number, frame))
        else:  # a forked child, or a handler that was put back earlier raised before this one could be
            signal.signal(number, handlers[number])
            handlers[number](number, frame)

    try:
        for number in handlers:
            signal.signal(number, defer)
        yield
    finally:
        deferring_pid = None
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, frame in received:
            handlers[number](number, frame)
