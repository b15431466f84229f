"""Passing a command's output on unchanged, while hearing it."""

import errno
import fcntl
import os
import select
import subprocess
import termios
import tty
from collections.abc import Callable
from contextlib import suppress

_STDOUT, _STDERR = 1, 2


class Relay:
    """Give the command `stdout` and `stderr`, call `started`, and then `pump` until it has ended.

    It gets a terminal where we have one, so its colours, progress bars and buffering stay as they were.
    Two streams that lead to one place stay one stream, and so keep their order.
    """

    def __init__(self, hear: Callable[[bytes], None]) -> None:
        self._hear = hear
        self._targets: dict[int, int] = {}  # each end that we read, and where its data goes
        self.at_line_start = True  # of standard error
        self.lost: str | None = None  # why some output could not be passed on
        self.stderr = self._open(_STDERR)
        self.stdout = self.stderr if os.path.sameopenfile(_STDOUT, _STDERR) else self._open(_STDOUT)

    def _open(self, target: int) -> int:
        ours, theirs = os.pipe()
        if os.isatty(target):
            with suppress(OSError):  # a container may have no terminals to give
                pipe, (ours, theirs) = (ours, theirs), os.openpty()
                tty.setraw(theirs)  # the real terminal does the translating
                for end in pipe:
                    os.close(end)
        self._targets[ours] = target
        self.resize()
        return theirs

    def resize(self) -> None:
        for ours, target in list(self._targets.items()):
            with suppress(OSError):
                fcntl.ioctl(ours, termios.TIOCSWINSZ, fcntl.ioctl(target, termios.TIOCGWINSZ, bytes(8)))

    def started(self) -> None:
        for theirs in {self.stdout, self.stderr}:
            os.close(theirs)

    @property
    def is_open(self) -> bool:
        return bool(self._targets)

    def pump(self, seconds: float) -> bool:
        """Pass on what comes within `seconds`. False if nothing did."""
        ready = select.select(list(self._targets), [], [], seconds)[0]
        for ours in ready:
            try:
                data = os.read(ours, 1 << 16)
                self._hear(data)
                _write_all(self._targets[ours], data)
            except OSError as error:  # a terminal's end, or our reader has gone, which the command then meets in turn
                self.lost = self.lost if error.errno in (errno.EIO, errno.EPIPE) else error.strerror
                data = b""
            if not data:
                del self._targets[ours]
                os.close(ours)
            elif self._targets[ours] == _STDERR:
                self.at_line_start = data.endswith(b"\n")
        return bool(ready)

    def close(self) -> None:
        """A process that the command has left running may still print, and must not die of SIGPIPE for it."""
        while self._targets:
            ours, target = self._targets.popitem()
            with suppress(OSError):
                subprocess.Popen(["cat"], stdin=ours, stdout=target, stderr=subprocess.DEVNULL)
            os.close(ours)


def _write_all(target: int, data: bytes) -> None:
    while data:
        select.select([], [target], [])
        with suppress(BlockingIOError):
            data = data[os.write(target, data) :]
