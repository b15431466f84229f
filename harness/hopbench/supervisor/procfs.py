"""Reads the state of another process from /proc. If a file cannot be read, the result is empty."""

import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# The numbers of the blocking system calls, by architecture and by kind of wait.
_SYSTEM_CALLS = {
    "x86_64": {
        "read": (0, 19, 45, 47),
        "write": (1, 20, 44, 46),
        "sleep": (35, 230),
        "pause": (34, 130),
        "child": (61, 247),
        "file lock": (72, 73),
        "futex": (202,),
        "poll": (7, 23, 232, 270, 271, 281),
    },
    "aarch64": {
        "read": (63, 65, 207, 212),
        "write": (64, 66, 206, 211),
        "sleep": (101, 115),
        "pause": (133,),
        "child": (95, 260),
        "file lock": (25, 32),
        "futex": (98,),
        "poll": (22, 72, 73),
    },
}


class SystemCall(NamedTuple):
    kind: str  # from `_SYSTEM_CALLS`, or empty if the process is in none of those calls
    values: list[int]  # the six arguments, the stack pointer and the program counter


class MemoryMapping(NamedTuple):
    start: int
    end: int
    inode: str
    path: str


def system_call(pid: int | str) -> SystemCall:
    """Return the call that a process is blocked in. For one of its threads, pass `PID/task/TID`."""
    with suppress(OSError, ValueError):
        number, *values = (int(word, 0) for word in Path(f"/proc/{pid}/syscall").read_text().split())
        for kind, numbers in _SYSTEM_CALLS.get(platform.machine(), {}).items():
            if number in numbers:
                return SystemCall(kind, values)
    return SystemCall("", [])


def mappings(pid: int) -> list[MemoryMapping]:
    with suppress(OSError):
        return [_parse_mapping(line) for line in Path(f"/proc/{pid}/maps").read_text(errors="replace").splitlines()]
    return []


def _parse_mapping(line: str) -> MemoryMapping:
    columns = line.split(None, 5)
    start, end = columns[0].split("-")
    return MemoryMapping(int(start, 16), int(end, 16), inode=columns[4], path=columns[-1])


def mapping_at(pid: int, address: int) -> MemoryMapping | None:
    return next((mapping for mapping in mappings(pid) if mapping.start <= address < mapping.end), None)


def descriptor_target(pid: int, descriptor: int | str) -> str:
    """Return what a file descriptor refers to, such as a path or `pipe:[1234]`."""
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    return ""


def descriptor_targets(pid: int) -> set[str]:
    with suppress(OSError):
        return {descriptor_target(pid, descriptor) for descriptor in os.listdir(f"/proc/{pid}/fd")}
    return set()


def is_terminal(pid: int, descriptor: int) -> bool:
    return descriptor_target(pid, descriptor).startswith(("/dev/pts/", "/dev/tty"))


def lock_holders(pid: int) -> list[int]:
    """Return the processes that hold the file locks that `pid` waits for.

    In /proc/locks, a waiter's line starts with the same number as the holder's line, followed by an arrow.
    """
    with suppress(OSError, ValueError, IndexError):
        rows = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
        awaited_locks = {row[0] for row in rows if row[1] == "->" and int(row[5]) == pid}
        return [int(row[4]) for row in rows if row[0] in awaited_locks and row[1] != "->"]
    return []
