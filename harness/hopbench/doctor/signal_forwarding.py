"""Forwards our signals to a command, unless it received them too.

A signal such as Ctrl-C goes to the whole process group. Sending it again would interrupt the command's clean-up.
"""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FORWARDED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class _GroupSignalDetector:
    """An idle process in our group that blocks the forwarded signals. One that is pending there went to the group."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._pid: int | None = None
        # `cat` waits on this pipe, so it exits when we do. It must not hold our output streams open.
        read_end, self._write_end = os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, read_end, 0), (os.POSIX_SPAWN_DUP2, read_end, 1), (os.POSIX_SPAWN_CLOSE, 2)]
        with suppress(OSError):
            self._pid = os.posix_spawnp("cat", ["cat"], os.environ, file_actions=actions, setsigmask=_FORWARDED)
        os.close(read_end)

    def went_to_group(self, number: int) -> bool:
        time.sleep(0.02)  # the signal may reach us before it reaches the rest of the group
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{self._pid}/status").read_text()
            pending_mask = int(status.split("ShdPnd:")[1].split()[0], 16)
            if pending_mask & (1 << (number - 1)):
                # The signal stays pending for good, so only a new process can detect the next one.
                self.close()
                self._start()
                return True
        return False

    def close(self) -> None:
        os.close(self._write_end)
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)


@contextmanager
def forwarding_signals(process: subprocess.Popen[bytes]) -> Iterator[list[int]]:
    """Forward signals to `process` within the context. Yields a list that collects the signals that we receive."""
    received: list[int] = []
    queue: list[int] = []
    detector = _GroupSignalDetector()

    def forward(number: int, _frame: object) -> None:
        received.append(number)
        queue.append(number)
        if len(queue) > 1:  # this call interrupted an earlier one, which will empty the queue
            return
        while queue:
            if not detector.went_to_group(queue[0]):
                process.send_signal(queue[0])
            del queue[0]

    previous_handlers = {}
    for number in _FORWARDED:
        if signal.getsignal(number) != signal.SIG_IGN:
            previous_handlers[number] = signal.signal(number, forward)
    try:
        yield received
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        detector.close()
