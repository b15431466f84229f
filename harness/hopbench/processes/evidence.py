"""What is known of a process tree that went wrong."""

import os
import re
import resource
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import psutil

from hopbench.processes.endings import signal_name
from hopbench.processes.limits import out_of_memory_kills
from hopbench.processes.waits import Sighting

SHARED_MEMORY = "/dev/shm"

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_RANK = re.compile(r"^\[rank\d+\]: ?", re.MULTILINE)
# A traceback's frames are indented. Its message starts with the first line after them that is not.
_TRACEBACK = re.compile(
    r'(^ +File "[^\n]*\n(?:(?: [^\n]*)?\n)*)(\S[^\n]*(?:\n(?!Traceback| +File )[^\n]+){0,8})', re.MULTILINE
)
# How torch's loader, ours, torch.multiprocessing and torchrun report the signal that ended a child.
_CHILD_SIGNAL = re.compile(
    r"(?:is killed by signal:|was killed by|terminated with signal|Signal \d+ \(|Unexpected) ?"
    r"(SIG[A-Z]+|Segmentation fault|Bus error|Killed|Aborted|Terminated|Illegal instruction|Floating.point exception)",
    re.IGNORECASE,
)
_FATAL = re.compile(r"^Fatal Python error: (.*)", re.MULTILINE)
_SIGNALS = {
    "segmentation fault": "SIGSEGV",
    "bus error": "SIGBUS",
    "killed": "SIGKILL",
    "aborted": "SIGABRT",
    "terminated": "SIGTERM",
    "illegal instruction": "SIGILL",
    "floating point exception": "SIGFPE",
}


@dataclass(frozen=True)
class Pressure:
    """How near a tree came to its limits. What was not seen is None."""

    shared_bytes: int | None = None  # the size of its /dev/shm
    free_shared_bytes: int | None = None  # the least
    descriptors: int | None = None  # the most in one process
    descriptor_limit: int | None = None  # of that process
    oom_kills: int | None = None  # on the whole machine, while it ran


class Gauge:
    """Keeps the worst readings of a tree. Each costs well under a millisecond a process."""

    def __init__(self) -> None:
        self._earlier_kills = out_of_memory_kills()
        self._private: int | None = None
        self._shared: tuple[int, int] | None = None
        self._descriptors: tuple[int, int] | None = None

    def follow_private(self, pid: int) -> None:
        """From now on, read the /dev/shm that `pid` has to itself. Our descriptor keeps it, after the tree has gone."""
        with suppress(OSError):
            self._private, self._shared = os.open(f"/proc/{pid}/root{SHARED_MEMORY}", os.O_RDONLY), None

    def private_files(self) -> list[str]:
        return [] if self._private is None else os.listdir(self._private)

    def read(self, processes: Iterable[psutil.Process]) -> None:
        with suppress(OSError):
            room = os.statvfs(SHARED_MEMORY if self._private is None else self._private)
            now = (room.f_bavail * room.f_frsize, room.f_blocks * room.f_frsize)
            self._shared = min(self._shared or now, now)
        for process in processes:
            with suppress(psutil.Error, OSError):
                now = (process.num_fds(), process.rlimit(resource.RLIMIT_NOFILE)[0])
                self._descriptors = max(self._descriptors or now, now, key=lambda each: (each[0], -each[1]))

    def pressure(self) -> Pressure:
        (free, size), (most, limit) = self._shared or (None, None), self._descriptors or (None, None)
        return Pressure(size, free, most, limit, out_of_memory_kills() - self._earlier_kills)

    def close(self) -> None:
        if self._private is not None:
            os.close(self._private)
            self._private = None


class Raised(NamedTuple):
    """A traceback that was printed."""

    frames: str
    message: str

    @property
    def line(self) -> str:
        return self.message.partition("\n")[0].strip()[:500]


@dataclass(frozen=True)
class Evidence:
    output: str = ""  # the end of what the tree printed
    code: int | None = None  # how its root ended, if it did
    stall: str = ""  # how it failed to make progress, if it did
    crashes: str = ""  # the stacks of the processes that died of a signal
    sightings: Sequence[Sighting] = ()  # of a stalled tree
    pressure: Pressure = field(default_factory=Pressure)

    @cached_property
    def text(self) -> str:
        """The output, without a terminal's colours and line ends, and without torchrun's prefixes."""
        return _RANK.sub("", _COLOURS.sub("", self.output).replace("\r\n", "\n"))

    @cached_property
    def errors(self) -> list[Raised]:
        """The latest first."""
        return [Raised(*found) for found in reversed(_TRACEBACK.findall(self.text + "\n"))]

    @cached_property
    def fatal_error(self) -> Raised | None:
        """The one that ended the work. Python then exits with 1, or the program says no more."""
        if not self.errors or self.stall or (self.code or 0) < 0:
            return None
        return self.errors[0] if self.code in (None, 1) or self.text.rstrip().endswith(self.errors[0].line) else None

    @cached_property
    def signal(self) -> str | None:
        """What ended the root or, failing that, another process."""
        if self.code is not None and self.code < 0:
            return signal_name(-self.code)
        found = _CHILD_SIGNAL.findall(self.text)[::-1] + _FATAL.findall(f"{self.text}\n{self.crashes}")
        names = (_SIGNALS.get(name.lower().replace("-", " "), name) for name in found)
        return next((name for name in names if name.startswith("SIG")), None)

    def joined_by(self, others: Sequence["Evidence"]) -> "Evidence":
        """Of several trees that have stalled together."""
        everyones = [self, *others]
        output, crashes = (
            "\n".join(filter(None, (getattr(each, name) for each in everyones))) for name in ("output", "crashes")
        )
        return replace(
            self, output=output, crashes=crashes, sightings=[one for each in everyones for one in each.sightings]
        )

    @property
    def stacks(self) -> str:
        return "\n\n".join(filter(None, [self.crashes, *map(str, self.sightings)]))
