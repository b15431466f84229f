"""`python isolate.py MODE COMMAND...` runs a command in private Linux namespaces, without affecting other processes.

MODE is one of:

- `shm=BYTES`: a private /dev/shm of that size.
- `shm=BYTES,net`: the same, and a private network with only the loopback interface.
- `join=PID`: the namespaces of a command that this script started.

This is a standalone script that does not import hopbench. If the system does not allow the namespaces, it prints the
reason and exits with status 1.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
import time

# From the Linux headers.
_CLONE_NEWNS = 0x00020000
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_MS_REC = 1 << 14
_MS_PRIVATE = 1 << 18
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1


def _exit_on_error(result: int, operation: str) -> None:
    if result:
        sys.exit(f"{operation} was refused ({os.strerror(ctypes.get_errno())})")


def _reopen_stack_file() -> None:
    """The stack file is a descriptor of the supervisor, which cannot be opened from another user namespace."""
    if path := os.environ.get("HOPBENCH_STACKS"):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.set_inheritable(descriptor, True)
        os.environ["HOPBENCH_STACKS"] = f"/proc/{os.getpid()}/fd/{descriptor}"


def _unshare(libc: ctypes.CDLL, flags: int) -> None:
    """Enter new namespaces. Without privileges, that needs a user namespace too, in which we keep our ids."""
    uid, gid = os.getuid(), os.getgid()
    if libc.unshare(flags) == 0:
        return
    _reopen_stack_file()
    _exit_on_error(libc.unshare(_CLONE_NEWUSER | flags), "a user namespace")
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _isolate(libc: ctypes.CDLL, shared_bytes: int, network: bool) -> None:
    _unshare(libc, (_CLONE_NEWNS | _CLONE_NEWNET) if network else _CLONE_NEWNS)
    _exit_on_error(libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_PRIVATE), None), "a private mount")
    options = f"size={shared_bytes}".encode()
    _exit_on_error(libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), options), "a tmpfs")
    if network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _wait_for_exec(pid: int) -> None:
    """Wait until `pid` has replaced this script with its command. During the exec, its command line is empty."""
    while True:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            command_line = file.read()
        if command_line and os.fsencode(__file__) not in command_line:
            return
        time.sleep(0.01)


def _join(libc: ctypes.CDLL, pid: int) -> None:
    _wait_for_exec(pid)
    _reopen_stack_file()
    working_directory = os.getcwd()  # joining a mount namespace resets it
    descriptors = [
        os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)
        for kind in ("user", "net", "mnt")
        if os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    ]
    for descriptor in descriptors:
        _exit_on_error(libc.setns(descriptor, 0), "joining a namespace")
    os.chdir(working_directory)


def _main(mode: str, *command: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    name, _, value = mode.removesuffix(",net").partition("=")
    try:
        if name == "join":
            _join(libc, pid=int(value))
        else:
            _isolate(libc, shared_bytes=int(value), network=mode.endswith(",net"))
    except OSError as error:
        sys.exit(f"a namespace was refused ({error.strerror})")
    os.execv(command[0], command)


if __name__ == "__main__":
    _main(*sys.argv[1:])
