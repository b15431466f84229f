"""Getting the Python stacks of another process that may be stuck anywhere, even in C with the GIL held."""

import os
import re
import signal
import time

from hopbench.processes.lifeline import close_on_fork
from hopbench.processes.memfd import create_memfd

_PATIENCE = 2.0
_SETTLE = 0.05
_MOST_BYTES = 20_000
_FATAL = "Fatal Python error: "


class StackFile:
    """An anonymous file for other processes' `faulthandler` to write to."""

    def __init__(self) -> None:
        self._asked: list[tuple[int, int]] = []  # the parts of it that answer a request
        self._file = close_on_fork(os.fdopen(create_memfd("hopbench-stacks"), "ab+", 0))

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()

    def request(self, pid: int, number: signal.Signals) -> str:
        """The stacks that `pid` writes when it gets this signal, or the reason that there are none."""
        try:
            with open(f"/proc/{pid}/status") as status:
                fields = dict(line.split(":", 1) for line in status)
            if fields["State"].split()[0] in "Tt":
                return "(no stack: the process is stopped)"
            if not int(fields["SigCgt"], 16) >> (number - 1) & 1:
                return "(no stack: the process is still starting, or is not Python)"
            start = end = os.fstat(self.fileno()).st_size
            os.kill(pid, number)
        except OSError:
            return "(no stack: the process has ended)"
        for _ in range(round(_PATIENCE / _SETTLE)):
            time.sleep(_SETTLE)
            previous, end = end, os.fstat(self.fileno()).st_size
            if start < end == previous:
                break
        self._asked.append((start, end))
        text = os.pread(self.fileno(), min(end - start, _MOST_BYTES), start).decode(errors="replace")
        return text.strip() or "(no stack: the process did not answer)"

    def crashes(self) -> str:
        """The stacks that processes wrote unasked, as they died of a signal."""
        starts, ends = zip(*self._asked, (os.fstat(self.fileno()).st_size, 0), strict=True)
        gaps = zip((0, *ends), starts, strict=False)
        text = b"".join(os.pread(self.fileno(), min(end - start, _MOST_BYTES), start) for start, end in gaps)
        dumps = re.sub(r"\nExtension modules: .*", "", text.decode(errors="replace")).split(_FATAL)[1:]
        distinct = {re.sub(r"0x\w+", "", dump.strip()): dump.strip() for dump in dumps}  # workers often crash alike
        return "\n\n".join(_FATAL + dump for dump in distinct.values())[:_MOST_BYTES]
