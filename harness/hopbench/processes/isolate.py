"""`python isolate.py HOW COMMAND...` runs a command in private namespaces, so nothing changes for any other process.

HOW is `shm=BYTES` for a /dev/shm of that size, with `,net` for a network that has only loopback; or `join=PID` for
the namespaces of a command that was started so. This is a script, with no import of hopbench. If the system allows
no such namespace, it says why and exits with 1.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
import time

_NEW_MOUNTS, _NEW_USERS, _NEW_NETWORK = 0x00020000, 0x10000000, 0x40000000
_RECURSIVE, _PRIVATE = 1 << 14, 1 << 18
_SET_FLAGS, _UP = 0x8914, 1


def _require(result: int, what: str) -> None:
    if result:
        sys.exit(f"{what} was refused ({os.strerror(ctypes.get_errno())})")


def _keep_the_stack_file() -> None:
    """In another user namespace, the supervisor's descriptors are out of reach."""
    if stacks := os.environ.get("HOPBENCH_STACKS"):
        os.set_inheritable(descriptor := os.open(stacks, os.O_WRONLY | os.O_APPEND), True)
        os.environ["HOPBENCH_STACKS"] = f"/proc/{os.getpid()}/fd/{descriptor}"


def _isolate(libc: ctypes.CDLL, size: int, network: bool) -> None:
    user, group, kinds = os.getuid(), os.getgid(), _NEW_MOUNTS | _NEW_NETWORK * network
    if libc.unshare(kinds):  # that alone takes privileges
        _keep_the_stack_file()
        _require(libc.unshare(_NEW_USERS | kinds), "a user namespace")
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _require(libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _PRIVATE), None), "a private mount")
    _require(libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), f"size={size}".encode()), "a tmpfs")
    if network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _join(libc: ctypes.CDLL, pid: int) -> None:
    while True:  # until it has become its command. It has no command line for a moment as it does
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            if (command := file.read()) and os.fsencode(__file__) not in command:
                break
        time.sleep(0.01)
    _keep_the_stack_file()
    folder, kinds = os.getcwd(), ("user", "net", "mnt")
    others = [kind for kind in kinds if os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")]
    for descriptor in [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in others]:
        _require(libc.setns(descriptor, 0), "joining a namespace")
    os.chdir(folder)


def _main(how: str, *command: str) -> None:
    libc, (kind, _, value) = ctypes.CDLL(None, use_errno=True), how.removesuffix(",net").partition("=")
    try:
        _join(libc, int(value)) if kind == "join" else _isolate(libc, int(value), how.endswith(",net"))
    except OSError as error:
        sys.exit(f"a namespace was refused ({error.strerror})")
    os.execv(command[0], command)


if __name__ == "__main__":
    _main(*sys.argv[1:])
