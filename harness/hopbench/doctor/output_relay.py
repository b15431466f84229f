"""Relays a command's output unchanged, and shows it to a listener on the way."""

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


class OutputRelay:
    """Start the command with `stdout` and `stderr`, call `close_command_ends`, and then `pump` until it exits.

    If our output is a terminal, the command gets one too, so its colors, progress bars and buffering do not change.
    If our two streams lead to the same place, the command's share one descriptor, and so keep their order.
    """

    def __init__(self, listener: Callable[[bytes], None]) -> None:
        self._listener = listener
        self._targets: dict[int, int] = {}  # for every descriptor that we read, where its data goes
        self.at_line_start = True  # of standard error
        self.write_error: str | None = None  # why some output could not be relayed
        self.stderr = self._open(_STDERR)
        self.stdout = self.stderr if os.path.sameopenfile(_STDOUT, _STDERR) else self._open(_STDOUT)

    def _open(self, target: int) -> int:
        """The descriptor to which the command writes what should reach `target`."""
        read_end, write_end = _pipe_or_terminal(target)
        self._targets[read_end] = target
        self.resize()
        return write_end

    def resize(self) -> None:
        """Give the command's terminals the window size of ours."""
        for read_end, target in list(self._targets.items()):
            with suppress(OSError):
                window_size = fcntl.ioctl(target, termios.TIOCGWINSZ, bytes(8))
                fcntl.ioctl(read_end, termios.TIOCSWINSZ, window_size)

    def close_command_ends(self) -> None:
        """Close our copies of the command's descriptors, so that we see when its output ends."""
        for write_end in {self.stdout, self.stderr}:
            os.close(write_end)

    @property
    def is_open(self) -> bool:
        return bool(self._targets)

    def pump(self, seconds: float) -> bool:
        """Relay what arrives within `seconds`. Returns False if nothing did."""
        ready = select.select(list(self._targets), [], [], seconds)[0]
        for read_end in ready:
            try:
                data = os.read(read_end, 1 << 16)
                self._listener(data)
                _write_all(self._targets[read_end], data)
            except OSError as error:
                # EIO is how a terminal ends. EPIPE means that our reader has gone, and the command will get it in turn.
                if error.errno not in (errno.EIO, errno.EPIPE):
                    self.write_error = error.strerror
                data = b""
            if not data:
                del self._targets[read_end]
                os.close(read_end)
            elif self._targets[read_end] == _STDERR:
                self.at_line_start = data.endswith(b"\n")
        return bool(ready)

    def close(self) -> None:
        """Hand open streams to `cat`: a process that outlives the command may still print, and must not get SIGPIPE."""
        while self._targets:
            read_end, target = self._targets.popitem()
            with suppress(OSError):
                subprocess.Popen(["cat"], stdin=read_end, stdout=target, stderr=subprocess.DEVNULL)
            os.close(read_end)


def _pipe_or_terminal(target: int) -> tuple[int, int]:
    """A read end and a write end: a pseudo-terminal if `target` is a terminal, and otherwise a pipe."""
    if os.isatty(target):
        with suppress(OSError):  # a container may have no pseudo-terminals
            read_end, write_end = os.openpty()
            tty.setraw(write_end)  # the real terminal translates line ends
            return read_end, write_end
    return os.pipe()


def _write_all(target: int, data: bytes) -> None:
    while data:
        select.select([], [target], [])
        with suppress(BlockingIOError):
            written = os.write(target, data)
            data = data[written:]
