"""Finds out, from outside, what each process of a stalled tree is waiting for, and which processes could wake it.

There are two sources: the system call that its main thread is in, and that thread's Python stack.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import psutil

from hopbench.supervisor import procfs
from hopbench.supervisor.procfs import SystemCall
from hopbench.supervisor.worker_probe import role_of

_FRAME = re.compile(r'File "([^"]*)", line (\d+) in (\S+)')
_THREAD_START = re.compile(r"^(?=(?:Current t|T)hread 0x)", re.MULTILINE)
_SERVICE_THREAD = re.compile(r"in _feed\b|resource_sharer\.py|tqdm/_monitor\.py|in _pin_memory_loop")
_STANDARD_LIBRARY = re.compile(r"/lib/python3[^/]*/(?!(?:site|dist)-packages/)|^<frozen|^<string>")
# hopbench's packages count as installed even when they run from a checkout.
_INSTALLED_PACKAGE = re.compile(r"/(?:site-packages|dist-packages|hopsampler|hopkernels|harness/hopbench)/")
# The waits that show in a main thread's stack. The patterns are matched against `file:function` lines, innermost first.
_WAIT_PATTERNS = {
    "batch": r"dataloader\.py:_try_get_data|process_worker\.py:_wait",
    "work": r"queues\.py:get\n.*worker\.py:_worker_loop|socket\.py:recv_fds\n.*process_main\.py:",
    "ranks": r"\A.*(distributed_c10d|parallel/distributed)\.py:",
    "child": r"popen_\w+\.py:(wait|poll)|spawn\.py:join|subprocess\.py:(wait|_wait|_try_wait|communicate)",
    "queue": r"(multiprocessing/)queues\.py:(get|put|join|_finalize_join)|connection\.py:recv",
    "thread": r"threading\.py:(join|_shutdown)",
}
_WAIT_PHRASES = {
    "stopped": "is stopped by a signal or a debugger",
    "disk": "waits for a disk or a device, and cannot be interrupted",
    "running": "is running",
    "batch": "waits for a batch",
    "work": "is idle, and waits for work",
    "ranks": "waits for other ranks",
    "child": "waits for a child to exit",
    "queue": "waits on a queue or a pipe",
    "thread": "waits for another of its threads to finish",
    "openmp": "waits for OpenMP's threads",
    "shared lock": "waits for a lock that it shares",
    "lock": "waits for a lock",
    "file lock": "waits for a file's lock",
    "input": "waits for standard input",
    "read": "waits to read",
    "write": "waits to write",
    "sleep": "sleeps",
    "unknown": "waits for something that could not be identified",
}
# The word before the ids of the awaited processes, where it is not "from".
_PREPOSITIONS = {"shared lock": "with", "queue": "shared with", "write": "to", "file lock": "held by"}


@dataclass(frozen=True)
class BlockedProcess:
    """A snapshot of one process in a stalled tree."""

    pid: int
    parent: int
    role: str  # from `role_of`
    wait: str  # a key of `_WAIT_PHRASES`
    awaited: tuple[int, ...]  # the processes that could end the wait
    stack: str
    may_wake: bool = False  # a timeout or another of its threads may end the wait

    @property
    def name(self) -> str:
        return f"process {self.pid} ({self.role})"

    @property
    def sentence(self) -> str:
        """For example, `process 7 (main) waits for a batch from 8, 9, in train (train.py:12)`."""
        phrase = _WAIT_PHRASES[self.wait]
        if self.awaited:
            pids = ", ".join(map(str, self.awaited))
            if self.wait == "child":
                phrase = f"waits for the end of {pids}"
            else:
                phrase += f" {_PREPOSITIONS.get(self.wait, 'from')} {pids}"
        location = None if self.wait == "work" else innermost_location(self.stack, main_thread=True)
        return f"{self.name} {phrase}, in {location}" if location else f"{self.name} {phrase}"

    def __str__(self) -> str:
        return f"process {self.pid} ({self.role}, child of {self.parent})\n{self.stack}"


class _Frame(NamedTuple):
    file: str
    line: str
    function: str


class _ProcessInfo(NamedTuple):
    parent: int
    role: str
    status: str


def _frames(stack: str, main_thread: bool) -> list[_Frame]:
    """Parse faulthandler's output, and return the frames of the main thread or of the one that got a signal.

    faulthandler writes the main thread last, and marks the thread that got the signal as current.
    """
    threads = _THREAD_START.split(stack)
    chosen = threads[-1]
    if not main_thread:
        chosen = next((thread for thread in threads if thread.startswith("Current")), chosen)
    return [_Frame(*groups) for groups in _FRAME.findall(chosen)]


def innermost_location(stack: str, main_thread: bool = False) -> str | None:
    """Describe the innermost frame of faulthandler's `stack`, preferring user code, and then installed packages."""
    frames = _frames(stack, main_thread)
    # A forked process inherits its parent's frames, from `_bootstrap` outwards.
    frames = list(takewhile(lambda frame: frame.function != "_bootstrap", frames)) or frames
    if not frames:
        return None
    outside_stdlib = [frame for frame in frames if not _STANDARD_LIBRARY.search(frame.file)]
    in_user_code = [frame for frame in outside_stdlib if not _INSTALLED_PACKAGE.search(frame.file)]
    innermost = (in_user_code or outside_stdlib or frames)[0]
    return f"{innermost.function} ({Path(innermost.file).name}:{innermost.line})"


def inspect_processes(
    processes: Sequence[psutil.Process], root: int, request_stack: Callable[[int], str]
) -> list[BlockedProcess]:
    """Take a snapshot of each process. `root` is the id of the main process."""
    tree = {}
    for process in processes:
        with suppress(psutil.Error):
            tree[process.pid] = _ProcessInfo(process.ppid(), role_of(process, root), process.status())
    calls = {pid: procfs.system_call(pid) for pid in tree}  # read first, because requesting a stack wakes a process
    snapshots = []
    for pid, info in tree.items():
        call = calls[pid]
        stack = "(no stack: requesting one would wake the process)" if call.kind == "pause" else request_stack(pid)
        wait, awaited = _classify_wait(pid, call, stack, tree)
        may_wake = _may_wake(pid, wait, call, stack)
        snapshots.append(BlockedProcess(pid, info.parent, info.role, wait, tuple(awaited), stack, may_wake))
    return snapshots


def waits_for_input(pid: int) -> bool:
    """Whether the process is reading the standard input, or is at a prompt on the terminal."""
    call = procfs.system_call(pid)
    if call.kind == "poll":  # readline polls a single descriptor
        return call.values[0] == 1 and procfs.is_terminal(pid, 0)
    if call.kind != "read":
        return False
    descriptor = call.values[0]
    our_stdin = procfs.descriptor_target(os.getpid(), 0)
    return procfs.is_terminal(pid, descriptor) or procfs.descriptor_target(pid, descriptor) == our_stdin


def _wait_in_stack(stack: str) -> str | None:
    lines = "\n".join(f"{frame.file}:{frame.function}" for frame in _frames(stack, main_thread=True))
    since_fork, _, _ = lines.partition(":_bootstrap")
    return next((wait for wait, pattern in _WAIT_PATTERNS.items() if re.search(pattern, since_fork)), None)


def _classify_wait(pid: int, call: SystemCall, stack: str, tree: dict[int, _ProcessInfo]) -> tuple[str, list[int]]:
    """Return what the process waits for, as a key of `_WAIT_PHRASES`, and the processes that could end the wait."""
    status = tree[pid].status
    if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
        return "stopped", []
    if status == psutil.STATUS_DISK_SLEEP:
        return "disk", []
    if call.kind == "futex" and _is_in_openmp(pid, program_counter=call.values[-1]):
        return "openmp", []

    others = [other for other, info in tree.items() if other != pid and info.role != "helper"]
    wait = _wait_in_stack(stack)
    if wait is None and call.kind == "child":
        wait = "child"
    if wait in ("batch", "child"):
        return wait, [other for other in others if _started_by(other, tree) == pid]
    if wait == "work":
        return wait, [other for other in others if other == _started_by(pid, tree)]
    if call.kind == "futex" and wait is None:
        return _classify_lock(pid, address=call.values[0], others=others)
    if call.kind == "read" and waits_for_input(pid):
        return "input", []
    if call.kind in ("read", "write"):
        return wait or call.kind, _pipe_holders(pid, descriptor=call.values[0], others=others)
    if call.kind == "file lock":
        return "file lock", procfs.lock_holders(pid)
    if wait is not None:
        return wait, []
    if call.kind in ("sleep", "pause"):
        return "sleep", []
    return "running" if status == psutil.STATUS_RUNNING else "unknown", []


def _is_in_openmp(pid: int, program_counter: int) -> bool:
    code = procfs.mapping_at(pid, program_counter)
    return code is not None and re.search(r"lib[gi]?omp", code.path) is not None


def _classify_lock(pid: int, address: int, others: list[int]) -> tuple[str, list[int]]:
    """A multiprocessing lock is a named semaphore, so the processes that share it map the same file."""
    lock = procfs.mapping_at(pid, address)
    if lock is None or "/sem." not in lock.path:
        return "lock", []
    sharers = [other for other in others if any(mapping.inode == lock.inode for mapping in procfs.mappings(other))]
    return "shared lock", sharers


def _pipe_holders(pid: int, descriptor: int, others: list[int]) -> list[int]:
    target = procfs.descriptor_target(pid, descriptor)
    if not target.startswith("pipe"):
        return []
    return [other for other in others if target in procfs.descriptor_targets(other)]


def _may_wake(pid: int, wait: str, call: SystemCall, stack: str) -> bool:
    """Whether a wait for a lock has a timeout, or another of the program's threads sleeps or waits for input."""
    is_lock_wait = wait in ("lock", "shared lock", "thread") and call.kind == "futex"
    if is_lock_wait and call.values[3] != 0:  # the fourth argument of futex is its timeout
        return True
    other_threads = _THREAD_START.split(stack)[1:-1]
    if all(_SERVICE_THREAD.search(thread) for thread in other_threads):
        return False
    try:
        tasks = [task for task in os.listdir(f"/proc/{pid}/task") if task != str(pid)]
    except OSError:
        return False
    return any(procfs.system_call(f"{pid}/task/{task}").kind in ("sleep", "read", "poll") for task in tasks)


def _started_by(pid: int, tree: dict[int, _ProcessInfo]) -> int:
    """Return the parent or, under forkserver, the process that asked the server to start this one."""
    parent = tree[pid].parent
    if parent in tree and tree[parent].role == "helper":
        return tree[parent].parent
    return parent
