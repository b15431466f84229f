"""Keeps worker threads out of the way when the process forks or exits.

A forked child inherits every lock that a thread holds, such as those of NumPy's and torch's generators, and nothing
there releases it. At exit, Python kills a daemon thread when it next wants the GIL, which aborts the process if the
thread is inside torch.

The threads coordinate through flags and not locks, since Ctrl-C could leave a lock held.
"""

import atexit
import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from weakref import WeakKeyDictionary

_POLL_SECONDS = 0.001
# A thread that uses no CPU for this long is blocked, so waiting for it would not help.
_BLOCKED_SECONDS = 1.0
_MAX_WAIT_SECONDS = 60.0

_stoppers: WeakKeyDictionary[threading.Thread, Callable[[], None]] = WeakKeyDictionary()
_working: set[threading.Thread] = set()  # the workers that are in the middle of a batch
_forking: set[int] = set()  # the threads that are about to fork


def start(thread: threading.Thread, stop: Callable[[], None]) -> None:
    """`stop` makes the thread end after its batch. It must not refer to the thread."""
    _install_hooks()
    _stoppers[thread] = stop
    thread.start()


@cache
def _install_hooks() -> None:
    os.register_at_fork(before=_wait_before_fork, after_in_parent=_forking.clear, after_in_child=_reset_in_child)
    atexit.register(_stop_before_exit)


@contextmanager
def working() -> Iterator[None]:
    """Wraps one batch of a worker thread. It first waits for any fork."""
    thread = threading.current_thread()
    try:
        _working.add(thread)
        while _forking:
            _working.discard(thread)
            time.sleep(_POLL_SECONDS)
            _working.add(thread)
        yield
    finally:
        _working.discard(thread)


def _wait_before_fork() -> None:
    _forking.add(threading.get_ident())
    _wait_for(lambda: [thread for thread in _working.copy() if thread.ident not in _forking])


def _reset_in_child() -> None:
    _stoppers.clear()
    _working.clear()
    _forking.clear()


def _stop_before_exit() -> None:
    """The batches are no longer needed, so each is cut short at its next line of Python."""
    stoppers = _stoppers.copy()
    for stop in stoppers.values():
        stop()
    for thread in _working.copy():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
    _wait_for(lambda: [thread for thread in stoppers if thread.is_alive()])


def _wait_for(remaining: Callable[[], list[threading.Thread]]) -> None:
    """Wait until no thread remains, for as long as they are computing."""
    began = last_progress = time.monotonic()
    last_cpu_seconds = 0.0
    while threads := remaining():
        now, cpu_seconds = time.monotonic(), sum(map(_cpu_seconds, threads))
        if cpu_seconds != last_cpu_seconds:
            last_progress, last_cpu_seconds = now, cpu_seconds
        if now > min(last_progress + _BLOCKED_SECONDS, began + _MAX_WAIT_SECONDS):
            return
        time.sleep(_POLL_SECONDS)


def _cpu_seconds(thread: threading.Thread) -> float:
    """From /proc, since `pthread_getcpuclockid` can crash on a thread that has just ended."""
    with suppress(OSError), open(f"/proc/self/task/{thread.native_id}/stat") as file:
        user_ticks, system_ticks = file.read().rpartition(")")[2].split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")
    return 0.0
