"""Measuring the memory and file descriptors of several processes together, as if no other process were running."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from hopsampler.system.limits import read_counters

# A file-backed mapping in /proc/PID/smaps. The groups are "offset device inode", its Rss, and its Anonymous size.
_FILE_MAPPING = re.compile(rb"\n[0-9a-f-]+ \S+ (\w+ \S+ [1-9]\d*) .*?\nRss: +(\d+).*?\nAnonymous: +(\d+)", re.DOTALL)


@dataclass(frozen=True)
class Usage:
    """The resources in use at one moment. Memory is in bytes."""

    memory: int = 0  # `private`, plus everything that is mapped: libraries, graphs and shared memory
    private: int = 0
    shared: int = 0
    descriptors: int = 0

    def peak_with(self, other: "Usage") -> "Usage":
        """The larger value of each field."""
        return Usage(
            memory=max(self.memory, other.memory),
            private=max(self.private, other.private),
            shared=max(self.shared, other.shared),
            descriptors=max(self.descriptors, other.descriptors),
        )


class Meter:
    """Reads `Usage` repeatedly, and also catches the memory peaks that come and go between two readings."""

    def __init__(self) -> None:
        self._peak_was_reset: set[psutil.Process] = set()

    def read(self, processes: Iterable[psutil.Process]) -> Usage:
        """The combined usage of `processes`. A reading takes milliseconds per gigabyte.

        The kernel's PSS would split libraries and graphs with any other process that maps them. Instead, each file
        mapping counts once, at the largest resident size that it has in one of these processes. `memory` also includes
        the largest spike that one of them has allocated and freed again since the last call.
        """
        private = shared = descriptors = spike = 0
        resident_by_mapping: dict[bytes, int] = {}
        for process in processes:
            rollup = read_counters(f"/proc/{process.pid}/smaps_rollup")
            status = read_counters(f"/proc/{process.pid}/status")
            private += rollup.get("Pss_Anon", status.get("RssAnon", 0))
            shared += rollup.get("Pss_Shmem", status.get("RssShmem", 0))
            for mapping, size in _file_mappings(process):
                resident_by_mapping[mapping] = max(resident_by_mapping.get(mapping, 0), size)
            if process in self._peak_was_reset:
                spike = max(spike, status.get("VmHWM", 0) - status.get("VmRSS", 0))
            with suppress(psutil.Error, OSError):
                descriptors += process.num_fds()
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the high-water mark, VmHWM
                self._peak_was_reset.add(process)
        memory = private + sum(resident_by_mapping.values()) + spike
        return Usage(memory=memory, private=private, shared=shared, descriptors=descriptors)


def _file_mappings(process: psutil.Process) -> list[tuple[bytes, int]]:
    """Each file mapping with its resident bytes. Pages that were copied on write are private, and are left out."""
    try:
        smaps = b"\n" + Path(f"/proc/{process.pid}/smaps").read_bytes()
    except OSError:
        return []
    return [
        (mapping, (int(resident_kb) - int(copied_kb)) * 1024)
        for mapping, resident_kb, copied_kb in _FILE_MAPPING.findall(smaps)
    ]
