"""Finding room on a disk, for what would otherwise be in shared memory."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

_IN_MEMORY = ("tmpfs", "ramfs")
# Filling a disk to the brim would break other programs.
_LEFT_FREE = 256 << 20


def disk_folder(size: int = 0) -> Path | None:
    """A folder for temporary files that is not itself in memory and has room for `size` bytes, or None."""
    in_memory = _devices_in_memory()
    for find in (tempfile.gettempdir, lambda: "/var/tmp"):
        with suppress(OSError):
            folder = find()
            if os.stat(folder).st_dev not in in_memory and os.access(folder, os.W_OK) and has_room(folder, size):
                return Path(folder)
    return None


def has_room(place: str | int, size: int) -> bool:
    """Whether the disk of this path or descriptor can spare `size` bytes."""
    disk = os.statvfs(place)
    return size + _LEFT_FREE <= disk.f_bavail * disk.f_frsize


def _devices_in_memory() -> set[int]:
    devices = set()
    with suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            if line.partition(" - ")[2].startswith(_IN_MEMORY):
                devices.add(os.makedev(*map(int, line.split()[2].split(":"))))
    return devices
