"""What /proc says of another process. Where it cannot be read, the answer is empty."""

import os
import platform
from contextlib import suppress
from pathlib import Path

# The numbers of the system calls that a process waits in.
_CALLS = {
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


def system_call(pid: int | str) -> tuple[str, list[int]]:
    """Its kind, and then its arguments, the stack pointer and the program counter."""
    with suppress(OSError, ValueError):
        number, *numbers = (int(word, 0) for word in Path(f"/proc/{pid}/syscall").read_text().split())
        for name, own in _CALLS.get(platform.machine(), {}).items():
            if number in own:
                return name, numbers
    return "", []


def mappings(pid: int) -> list[tuple[int, int, str, str]]:
    """Each one's start, end, inode and path."""
    with suppress(OSError):
        rows = (line.split(None, 5) for line in Path(f"/proc/{pid}/maps").read_text(errors="replace").splitlines())
        return [(int(row[0].split("-")[0], 16), int(row[0].split("-")[1], 16), row[4], row[-1]) for row in rows]
    return []


def mapping(pid: int, address: int) -> tuple[str, str]:
    return next(((inode, path) for start, end, inode, path in mappings(pid) if start <= address < end), ("", ""))


def link(pid: int, descriptor: int | str) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    return ""


def links(pid: int) -> set[str]:
    with suppress(OSError):
        return {link(pid, name) for name in os.listdir(f"/proc/{pid}/fd")}
    return set()


def is_terminal(pid: int, descriptor: int) -> bool:
    return link(pid, descriptor).startswith(("/dev/pts/", "/dev/tty"))


def lock_holders(pid: int) -> list[int]:
    """In /proc/locks, a waiter's line has an arrow, and the number of the holder's line."""
    with suppress(OSError, ValueError, IndexError):
        rows = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
        wanted = {row[0] for row in rows if row[1] == "->" and int(row[5]) == pid}
        return [int(row[4]) for row in rows if row[0] in wanted and row[1] != "->"]
    return []
