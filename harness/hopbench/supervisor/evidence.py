"""The evidence about a process tree that crashed, failed or stalled: its output, signals, stacks and resource use."""

import os
import re
import resource
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import psutil

from hopbench.supervisor.blocked_processes import BlockedProcess
from hopsampler.system.exit_status import signal_name
from hopsampler.system.limits import out_of_memory_kills

SHARED_MEMORY = "/dev/shm"

_COLOR_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_RANK_PREFIX = re.compile(r"^\[rank\d+\]: ?", re.MULTILINE)
# A traceback's frames are indented. Its message starts with the first line after them that is not.
_TRACEBACK = re.compile(
    r'(^ +File "[^\n]*\n(?:(?: [^\n]*)?\n)*)(\S[^\n]*(?:\n(?!Traceback| +File )[^\n]+){0,8})', re.MULTILINE
)
# How torch's DataLoader, hopbench's loader, torch.multiprocessing and torchrun report a signal that killed a child.
_CHILD_SIGNAL = re.compile(
    r"(?:is killed by signal:|was killed by|terminated with signal|Signal \d+ \(|Unexpected) ?"
    r"(SIG[A-Z]+|Segmentation fault|Bus error|Killed|Aborted|Terminated|Illegal instruction|Floating.point exception)",
    re.IGNORECASE,
)
_FATAL_ERROR = re.compile(r"^Fatal Python error: (.*)", re.MULTILINE)
_SIGNAL_NAMES = {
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
    """How close a process tree came to its resource limits. A value that was not measured is None."""

    shared_bytes: int | None = None  # the size of its /dev/shm
    free_shared_bytes: int | None = None  # the lowest reading
    descriptors: int | None = None  # the highest number of open files in one process
    descriptor_limit: int | None = None  # the limit of that process
    oom_kills: int | None = None  # by the kernel's out-of-memory killer, on the whole machine, while the tree ran


class Gauge:
    """Keeps the worst resource readings of a process tree. A reading costs well under a millisecond per process."""

    def __init__(self) -> None:
        self._initial_oom_kills = out_of_memory_kills()
        self._private_shm: int | None = None  # a descriptor of the tree's private /dev/shm
        self._lowest_shm: tuple[int, int] | None = None  # (free bytes, total bytes)
        self._most_descriptors: tuple[int, int] | None = None  # (open files, limit)

    def follow_private(self, pid: int) -> None:
        """From now on, measure the private /dev/shm of `pid`. Our descriptor keeps it readable after the tree exits."""
        with suppress(OSError):
            self._private_shm = os.open(f"/proc/{pid}/root{SHARED_MEMORY}", os.O_RDONLY)
            self._lowest_shm = None

    def private_files(self) -> list[str]:
        return [] if self._private_shm is None else os.listdir(self._private_shm)

    def read(self, processes: Iterable[psutil.Process]) -> None:
        with suppress(OSError):
            stats = os.statvfs(SHARED_MEMORY if self._private_shm is None else self._private_shm)
            shm = (stats.f_bavail * stats.f_frsize, stats.f_blocks * stats.f_frsize)
            self._lowest_shm = min(self._lowest_shm or shm, shm)
        for process in processes:
            with suppress(psutil.Error, OSError):
                self._record_descriptors(process.num_fds(), limit=process.rlimit(resource.RLIMIT_NOFILE)[0])

    def _record_descriptors(self, count: int, limit: int) -> None:
        """Keep the highest count and, among equal counts, the lowest limit."""
        if self._most_descriptors is not None:
            highest_count, its_limit = self._most_descriptors
            if count < highest_count or (count == highest_count and limit >= its_limit):
                return
        self._most_descriptors = (count, limit)

    def pressure(self) -> Pressure:
        free_shared_bytes, shared_bytes = self._lowest_shm or (None, None)
        descriptors, descriptor_limit = self._most_descriptors or (None, None)
        oom_kills = out_of_memory_kills() - self._initial_oom_kills
        return Pressure(shared_bytes, free_shared_bytes, descriptors, descriptor_limit, oom_kills)

    def close(self) -> None:
        if self._private_shm is not None:
            os.close(self._private_shm)
            self._private_shm = None


class Raised(NamedTuple):
    """A traceback found in the output."""

    frames: str
    message: str

    @property
    def line(self) -> str:
        """The first line of the message, such as `KeyError: 'y'`."""
        return self.message.partition("\n")[0].strip()[:500]


@dataclass(frozen=True)
class Evidence:
    output: str = ""  # the tail of what the tree printed
    code: int | None = None  # the root process's exit code, if it exited
    stall: str = ""  # how the tree failed to make progress, if it stalled
    crashes: str = ""  # the stacks of the processes that were killed by a signal
    blocked_processes: Sequence[BlockedProcess] = ()  # a snapshot of each process, if the tree stalled
    pressure: Pressure = field(default_factory=Pressure)

    @cached_property
    def text(self) -> str:
        """The output without a terminal's color codes and line endings, and without torchrun's rank prefixes."""
        return _RANK_PREFIX.sub("", _COLOR_CODES.sub("", self.output).replace("\r\n", "\n"))

    @cached_property
    def errors(self) -> list[Raised]:
        """The tracebacks in the output, latest first."""
        return [Raised(frames, message) for frames, message in reversed(_TRACEBACK.findall(self.text + "\n"))]

    @cached_property
    def fatal_error(self) -> Raised | None:
        """The error that ended the program: the last one, if Python then exited with 1 or printed nothing more."""
        was_signaled = self.code is not None and self.code < 0
        if not self.errors or self.stall or was_signaled:
            return None
        last_error = self.errors[0]
        if self.code in (None, 1) or self.text.rstrip().endswith(last_error.line):
            return last_error
        return None

    @cached_property
    def signal(self) -> str | None:
        """The signal that killed the root process or, if there is none, another process."""
        if self.code is not None and self.code < 0:
            return signal_name(-self.code)
        mentions = _CHILD_SIGNAL.findall(self.text)[::-1] + _FATAL_ERROR.findall(f"{self.text}\n{self.crashes}")
        names = (_SIGNAL_NAMES.get(mention.lower().replace("-", " "), mention) for mention in mentions)
        return next((name for name in names if name.startswith("SIG")), None)

    def merged_with(self, others: Sequence["Evidence"]) -> "Evidence":
        """Merge the evidence of several trees that stalled together, such as the ranks of one job."""
        trees = [self, *others]
        return replace(
            self,
            output="\n".join(tree.output for tree in trees if tree.output),
            crashes="\n".join(tree.crashes for tree in trees if tree.crashes),
            blocked_processes=[process for tree in trees for process in tree.blocked_processes],
        )

    @property
    def stacks(self) -> str:
        return "\n\n".join(filter(None, [self.crashes, *map(str, self.blocked_processes)]))
