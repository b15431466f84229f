"""Seeing from outside what each process of a stalled tree is waiting for, and for whom.

Two things tell: the system call that its main thread is in, and that thread's Python stack.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import psutil

from hopbench.processes import procfs
from hopbench.processes.workers import role_of

_FRAME = re.compile(r'File "([^"]*)", line (\d+) in (\S+)')
_THREAD = re.compile(r"^(?=(?:Current t|T)hread 0x)", re.MULTILINE)
_SERVICE_THREAD = re.compile(r"in _feed\b|resource_sharer\.py|tqdm/_monitor\.py|in _pin_memory_loop")
_STANDARD = re.compile(r"/lib/python3[^/]*/(?!(?:site|dist)-packages/)|^<frozen|^<string>")
_INSTALLED = re.compile(r"/(?:site|dist)-packages/|/hopbench/\w+/\w+\.py$")
# Waits that a main thread's frames give away. Each pattern is matched against `file:function` lines, innermost first.
_BY_FRAMES = {
    "batch": r"dataloader\.py:_try_get_data|process_worker\.py:_wait",
    "work": r"queues\.py:get\n.*worker\.py:_worker_loop|socket\.py:recv_fds\n.*serve\.py:",
    "ranks": r"\A.*(distributed_c10d|parallel/distributed)\.py:",
    "child": r"popen_\w+\.py:(wait|poll)|spawn\.py:join|subprocess\.py:(wait|_wait|_try_wait|communicate)",
    "queue": r"(multiprocessing/)queues\.py:(get|put|join|_finalize_join)|connection\.py:recv",
    "thread": r"threading\.py:(join|_shutdown)",
}
_PHRASES = {
    "stopped": "is stopped by a signal or a debugger",
    "disk": "waits for a disk or a device, and cannot be interrupted",
    "running": "is running",
    "batch": "waits for a batch",
    "work": "is idle, and waits for work",
    "ranks": "waits for other ranks",
    "child": "waits for the end",
    "queue": "waits on a queue or a pipe",
    "thread": "waits for another of its threads to end",
    "openmp": "waits for OpenMP's threads",
    "shared lock": "waits for a lock that it shares",
    "lock": "waits for a lock",
    "file lock": "waits for a file's lock",
    "input": "waits for standard input",
    "read": "waits to read",
    "write": "waits to write",
    "sleep": "sleeps",
    "unknown": "waits for something that cannot be seen",
}
_PREPOSITIONS = {"child": "of", "shared lock": "with", "queue": "shared with", "write": "to", "file lock": "held by"}


@dataclass(frozen=True)
class Sighting:
    """One process at one moment."""

    pid: int
    parent: int
    role: str  # as `workers.role_of` gives it
    wait: str  # a key of `_PHRASES`
    awaited: tuple[int, ...]  # the processes that could end the wait
    stack: str
    may_wake: bool = False  # by a timeout, or by another of its threads

    @property
    def name(self) -> str:
        return f"process {self.pid} ({self.role})"

    @property
    def sentence(self) -> str:
        """`process 7 (main) waits for a batch from 8, 9, in train (train.py:12)`."""
        whom = f" {_PREPOSITIONS.get(self.wait, 'from')} {', '.join(map(str, self.awaited))}" * bool(self.awaited)
        phrase = "waits for a child to end" if self.wait == "child" and not whom else _PHRASES[self.wait]
        place = place_in(self.stack, main_thread=True) if self.wait != "work" else None
        return f"{self.name} {phrase}{whom}" + f", in {place}" * bool(place)

    def __str__(self) -> str:
        return f"process {self.pid} ({self.role}, child of {self.parent})\n{self.stack}"


def _frames(stack: str, main_thread: bool) -> list[tuple[str, str, str]]:
    """faulthandler writes the main thread last, and marks the one that met a signal as current."""
    threads = _THREAD.split(stack)
    current = [] if main_thread else [each for each in threads if each.startswith("Current")]
    return _FRAME.findall(current[0] if current else threads[-1])


def place_in(stack: str, main_thread: bool = False) -> str | None:
    """The innermost frame of faulthandler's `stack` in the user's own code, or else in a package, or else at all."""
    frames = _frames(stack, main_thread)
    frames = list(takewhile(lambda frame: frame[2] != "_bootstrap", frames)) or frames  # a fork inherits the rest
    packaged = [frame for frame in frames if not _STANDARD.search(frame[0])]
    own = [frame for frame in packaged if not _INSTALLED.search(frame[0])]
    return next((f"{name} ({Path(file).name}:{line})" for file, line, name in own or packaged or frames), None)


def sightings(processes: Sequence[psutil.Process], root: int, stack_of: Callable[[int], str]) -> list[Sighting]:
    known: dict[int, tuple[int, str, str]] = {}
    for process in processes:
        with suppress(psutil.Error):
            known[process.pid] = (process.ppid(), role_of(process, root), process.status())
    calls = {pid: procfs.system_call(pid) for pid in known}  # first, since asking for a stack wakes a process
    found = []
    for pid, (parent, role, status) in known.items():
        stack = "(no stack: asking for one would wake the process)" if calls[pid][0] == "pause" else stack_of(pid)
        wait, awaited = _wait_of(pid, status, calls[pid], stack, known)
        found.append(Sighting(pid, parent, role, wait, tuple(awaited), stack, _may_wake(pid, wait, calls[pid], stack)))
    return found


def waits_for_input(pid: int) -> bool:
    """Whether it reads its standard input, or is at a prompt on the terminal."""
    call, numbers = procfs.system_call(pid)
    if call == "poll":  # how readline waits
        return numbers[0] == 1 and procfs.is_terminal(pid, 0)
    return call == "read" and (
        procfs.is_terminal(pid, numbers[0]) or procfs.link(pid, numbers[0]) == procfs.link(os.getpid(), 0)
    )


def _wait_of(
    pid: int, status: str, system_call: tuple[str, list[int]], stack: str, known: dict[int, tuple[int, str, str]]
) -> tuple[str, list[int]]:
    if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
        return "stopped", []
    if status == psutil.STATUS_DISK_SLEEP:
        return "disk", []
    call, numbers = system_call
    others = [other for other, (_, role, _) in known.items() if other != pid and role != "helper"]
    frames = "\n".join(f"{file}:{function}" for file, _, function in _frames(stack, True))
    inner = frames.partition(":_bootstrap")[0]
    wait = next((name for name, pattern in _BY_FRAMES.items() if re.search(pattern, inner)), None)
    if call == "futex" and re.search(r"lib[gi]?omp", procfs.mapping(pid, numbers[-1])[1]):
        return "openmp", []
    if wait in ("batch", "child") or (call == "child" and not wait):
        return wait or "child", [other for other in others if _starter(other, known) == pid]
    if wait == "work":
        return wait, [other for other in others if other == _starter(pid, known)]
    if call == "futex" and not wait:
        inode, path = procfs.mapping(pid, numbers[0])
        if "/sem." not in path:
            return "lock", []
        return "shared lock", [other for other in others if any(row[2] == inode for row in procfs.mappings(other))]
    if call in ("read", "write"):
        if call == "read" and waits_for_input(pid):
            return "input", []
        pipe = procfs.link(pid, numbers[0])
        return wait or call, [other for other in others if pipe.startswith("pipe") and pipe in procfs.links(other)]
    if call == "file lock":
        return call, procfs.lock_holders(pid)
    return wait or (
        "sleep" if call in ("sleep", "pause") else "running" if status == psutil.STATUS_RUNNING else "unknown"
    ), []


def _may_wake(pid: int, wait: str, system_call: tuple[str, list[int]], stack: str) -> bool:
    """Whether its wait for a lock has a timeout, or a thread of the program's own sleeps or waits for the outside."""
    if wait in ("lock", "shared lock", "thread") and system_call[0] == "futex" and system_call[1][3]:
        return True
    threads = _THREAD.split(stack)[1:-1]
    if all(_SERVICE_THREAD.search(each) for each in threads):
        return False
    with suppress(OSError):
        calls = (
            procfs.system_call(f"{pid}/task/{task}")[0] for task in os.listdir(f"/proc/{pid}/task") if task != str(pid)
        )
        return any(call in ("sleep", "read", "poll") for call in calls)
    return False


def _starter(pid: int, known: dict[int, tuple[int, str, str]]) -> int:
    """The parent or, under forkserver, the process that asked the server for this one."""
    parent = known[pid][0]
    return known[parent][0] if parent in known and known[parent][1] == "helper" else parent
