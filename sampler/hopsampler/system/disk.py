"""Finding disk space for data that does not fit in shared memory."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

_MEMORY_FILESYSTEMS = ("tmpfs", "ramfs")
# This much is always left free, because a full disk would break other programs.
_RESERVED_BYTES = 256 << 20


def disk_folder(size: int = 0) -> Path | None:
    """A temporary folder that is on a real disk and has room for `size` bytes, or None."""
    memory_devices = memory_backed_devices()
    for get_folder in (tempfile.gettempdir, lambda: "/var/tmp"):
        with suppress(OSError):  # `gettempdir` raises if it finds no usable folder
            folder = get_folder()
            is_on_disk = os.stat(folder).st_dev not in memory_devices
            if is_on_disk and os.access(folder, os.W_OK) and has_room(folder, size):
                return Path(folder)
    return None


def has_room(path_or_descriptor: str | int, size: int) -> bool:
    """Whether the file system that holds this path or descriptor can spare `size` bytes."""
    disk = os.statvfs(path_or_descriptor)
    return size + _RESERVED_BYTES <= disk.f_bavail * disk.f_frsize


def memory_backed_devices() -> set[int]:
    devices = set()
    with suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            mount_fields, _, filesystem = line.partition(" - ")
            if filesystem.startswith(_MEMORY_FILESYSTEMS):
                major, minor = mount_fields.split()[2].split(":")
                devices.add(os.makedev(int(major), int(minor)))
    return devices
