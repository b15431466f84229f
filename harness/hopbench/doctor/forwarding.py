"""Passing our signals on to a command, unless it got them too. Twice would interrupt its own clean-up."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FORWARDED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class _Witness:
    """An idle process in our group, with these signals blocked. One that is pending there went to the whole group."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._pid, (reading, self._writing) = None, os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, reading, 0), (os.POSIX_SPAWN_DUP2, reading, 1), (os.POSIX_SPAWN_CLOSE, 2)]
        with suppress(OSError):
            self._pid = os.posix_spawnp("cat", ["cat"], os.environ, file_actions=actions, setsigmask=_FORWARDED)
        os.close(reading)

    def saw(self, number: int) -> bool:
        time.sleep(0.02)
        with suppress(OSError, IndexError):
            pending = Path(f"/proc/{self._pid}/status").read_text().split("ShdPnd:")[1].split()[0]
            if int(pending, 16) >> (number - 1) & 1:
                self.close()
                self._start()
                return True
        return False

    def close(self) -> None:
        os.close(self._writing)
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)


@contextmanager
def forwarding(process: subprocess.Popen[bytes]) -> Iterator[list[int]]:
    """The list has the signals that came."""
    came, unsettled, witness = list[int](), list[int](), _Witness()

    def forward(number: int, _frame: object) -> None:
        came.append(number)
        unsettled.append(number)
        if len(unsettled) == 1:  # or this call has interrupted another, which will see to it
            while unsettled:
                if not witness.saw(unsettled[0]):
                    process.send_signal(unsettled[0])
                del unsettled[0]

    before = {each: signal.signal(each, forward) for each in _FORWARDED if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield came
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        witness.close()
