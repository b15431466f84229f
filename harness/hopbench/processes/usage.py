"""What several processes hold together, as if they had the machine to themselves."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from hopbench.processes.limits import read_counters

# A mapping in /proc/PID/smaps that has a file: its offset, device and inode, and then two of its sizes.
_MAPPING = re.compile(rb"\n[0-9a-f-]+ \S+ (\w+ \S+ [1-9]\d*) .*?\nRss: +(\d+).*?\nAnonymous: +(\d+)", re.DOTALL)


@dataclass(frozen=True)
class Usage:
    """At one moment."""

    memory: int = 0  # `private`, and all that is mapped: libraries, graphs and shared memory
    private: int = 0
    shared: int = 0
    descriptors: int = 0

    def peak_with(self, other: "Usage") -> "Usage":
        return Usage(*map(max, vars(self).values(), vars(other).values()))


class Meter:
    def __init__(self) -> None:
        self._marked: set[psutil.Process] = set()

    def read(self, processes: Iterable[psutil.Process]) -> Usage:
        """This costs milliseconds a gigabyte.

        The kernel's PSS would split libraries and graphs with any other process that maps them. So each mapping
        of a file counts once, at the most that one of these has resident. `memory` also has the largest spike
        that one of them has had, and freed again, since the last call.
        """
        private = shared = descriptors = spike = 0
        mapped: dict[bytes, int] = {}
        for process in processes:
            rollup = read_counters(f"/proc/{process.pid}/smaps_rollup")
            status = read_counters(f"/proc/{process.pid}/status")
            private += rollup.get("Pss_Anon", status.get("RssAnon", 0))
            shared += rollup.get("Pss_Shmem", status.get("RssShmem", 0))
            for place, size in _resident(process):
                mapped[place] = max(mapped.get(place, 0), size)
            if process in self._marked:
                spike = max(spike, status.get("VmHWM", 0) - status.get("VmRSS", 0))
            with suppress(psutil.Error, OSError):
                descriptors += process.num_fds()
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the high-water mark
                self._marked.add(process)
        return Usage(private + sum(mapped.values()) + spike, private, shared, descriptors)


def _resident(process: psutil.Process) -> list[tuple[bytes, int]]:
    """Each mapping of a file, and its bytes in memory. Pages that were copied on a write are private."""
    try:
        text = b"\n" + Path(f"/proc/{process.pid}/smaps").read_bytes()
    except OSError:
        return []
    return [(place, (int(resident) - int(copied)) * 1024) for place, resident, copied in _MAPPING.findall(text)]
