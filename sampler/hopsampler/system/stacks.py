"""Getting the Python stacks of another process, even one that is stuck in C code with the GIL held."""

import os
import re
import signal
import time

from hopsampler.system.libc import create_memfd
from hopsampler.system.lifeline import close_on_fork

# How long to wait for a process to write its stacks, and how often to check whether it has finished, in seconds.
_TIMEOUT = 2.0
_POLL_INTERVAL = 0.05
_MAX_BYTES = 20_000
_CRASH_PREFIX = "Fatal Python error: "


class StackFile:
    """An anonymous file that other processes' `faulthandler` writes to, on request or as they crash."""

    def __init__(self) -> None:
        self._requested_ranges: list[tuple[int, int]] = []  # the byte ranges that were written in answer to `request`
        self._file = close_on_fork(os.fdopen(create_memfd("hopbench-stacks"), "ab+", buffering=0))

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()

    def request(self, pid: int, number: signal.Signals) -> str:
        """Send the signal `number` to `pid`, and return the stacks that it writes, or the reason why there are none."""
        try:
            with open(f"/proc/{pid}/status") as file:
                status = dict(line.split(":", 1) for line in file)
            if status["State"].split()[0] in "Tt":
                return "(no stack: the process is stopped)"
            handled_signals = int(status["SigCgt"], 16)
            if not handled_signals & (1 << (number - 1)):
                return "(no stack: the process is still starting, or is not Python)"
            start = self._size()
            os.kill(pid, number)
        except OSError:
            return "(no stack: the process has ended)"
        end = self._wait_until_written(start)
        self._requested_ranges.append((start, end))
        text = self._read(start, end).decode(errors="replace")
        return text.strip() or "(no stack: the process did not answer)"

    def crashes(self) -> str:
        """The stacks that processes wrote without being asked, as a signal killed them."""
        text = re.sub(r"\nExtension modules: .*", "", self._unrequested_text())
        dumps = [dump.strip() for dump in text.split(_CRASH_PREFIX)[1:]]
        # Workers often crash in the same way, so keep only one of the dumps that differ just in their addresses.
        distinct = {re.sub(r"0x\w+", "", dump): dump for dump in dumps}
        return "\n\n".join(_CRASH_PREFIX + dump for dump in distinct.values())[:_MAX_BYTES]

    def _wait_until_written(self, start: int) -> int:
        """Wait until the file has grown past `start` and then stopped growing. Returns its size."""
        size = start
        for _ in range(round(_TIMEOUT / _POLL_INTERVAL)):
            time.sleep(_POLL_INTERVAL)
            previous_size = size
            size = self._size()
            if size > start and size == previous_size:
                break
        return size

    def _unrequested_text(self) -> str:
        chunks = []
        position = 0
        for start, end in self._requested_ranges:
            chunks.append(self._read(position, start))
            position = end
        chunks.append(self._read(position, self._size()))
        return b"".join(chunks).decode(errors="replace")

    def _size(self) -> int:
        return os.fstat(self.fileno()).st_size

    def _read(self, start: int, end: int) -> bytes:
        return os.pread(self.fileno(), min(end - start, _MAX_BYTES), start)
