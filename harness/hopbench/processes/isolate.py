"""`python isolate.py BYTES COMMAND...` runs a command with a /dev/shm of its own, of that size.

The mount is in a private namespace, so nothing changes for any other process. This is a script, with no import
of hopbench. If the system allows no such namespace, it says why and exits with 1.
"""

import ctypes
import os
import sys

_NEW_MOUNTS, _NEW_USERS = 0x00020000, 0x10000000
_RECURSIVE, _PRIVATE = 1 << 14, 1 << 18


def _require(result: int, what: str) -> None:
    if result:
        sys.exit(f"{what} was refused ({os.strerror(ctypes.get_errno())})")


def _write(path: str, text: str) -> None:
    try:
        with open(path, "w") as file:
            file.write(text)
    except OSError as error:
        sys.exit(f"a user namespace was refused ({error.strerror})")


def _isolate(size: int) -> None:
    libc, user, group = ctypes.CDLL(None, use_errno=True), os.getuid(), os.getgid()
    if libc.unshare(_NEW_MOUNTS):  # that alone takes privileges
        if stacks := os.environ.get("HOPBENCH_STACKS"):  # the supervisor's descriptors will be out of reach
            os.set_inheritable(descriptor := os.open(stacks, os.O_WRONLY | os.O_APPEND), True)
            os.environ["HOPBENCH_STACKS"] = f"/proc/{os.getpid()}/fd/{descriptor}"
        _require(libc.unshare(_NEW_USERS | _NEW_MOUNTS), "a user namespace")
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    _require(libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _PRIVATE), None), "a private mount")
    _require(libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), f"size={size}".encode()), "a tmpfs")


if __name__ == "__main__":
    _isolate(int(sys.argv[1]))
    os.execv(sys.argv[2], sys.argv[2:])
