"""Probes of a process and all its descendants."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from hopbench.processes.limits import read_counters
from hopbench.processes.usage import Meter, Usage

# Paging a graph in from a slow disk is work too. This many bytes count as a second of it.
_DISK_BYTES_A_SECOND = 20e6


class Tree:
    """A process and its descendants. Those seen once stay members, even after losing their parent."""

    def __init__(self, pid: int) -> None:
        self._seen: dict[psutil.Process, float] = {}  # each member, and the work it had done
        self._meter = Meter()
        self._probed = False
        self.every_pid = {pid}  # of the members, living and dead
        with suppress(psutil.Error):
            self._seen[psutil.Process(pid)] = 0.0

    def members(self) -> list[psutil.Process]:
        """Those that are alive, the root first."""
        covered: set[psutil.Process] = set()
        for process in list(self._seen):
            if process not in covered:
                with suppress(psutil.Error):
                    covered.update(process.children(recursive=True))
        for process in sorted(covered, key=lambda process: process.pid):
            self._seen.setdefault(process, 0.0)
            self.every_pid.add(process.pid)
        self._seen = {process: done for process, done in self._seen.items() if is_alive(process)}
        return list(self._seen)

    def work(self) -> float:
        """Seconds of computing and disk traffic since the last call. The first call gives 0."""
        total = 0.0
        for process in self.members():
            with suppress(psutil.Error):
                traffic = read_counters(f"/proc/{process.pid}/io")
                moved = traffic.get("read_bytes", 0) + traffic.get("write_bytes", 0)
                done = sum(process.cpu_times()[:4]) + moved / _DISK_BYTES_A_SECOND
                total += max(0.0, done - self._seen[process])
                self._seen[process] = done
        first, self._probed = not self._probed, True
        return 0.0 if first else total

    def usage(self) -> Usage:
        return self._meter.read(self.members())


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def own_shared_files(processes: Sequence[psutil.Process], earlier: Iterable[int]) -> list[Path]:
    """What these processes, and the ended ones among `earlier`, would leave in /dev/shm if they were killed."""
    pids = {process.pid for process in processes} | {pid for pid in earlier if not psutil.pid_exists(pid)}
    marks = [Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}") for pid in pids]  # LLVM's OpenMP makes these
    return marks + _named_semaphores(processes)


def _named_semaphores(processes: Iterable[psutil.Process]) -> list[Path]:
    """The files of multiprocessing's semaphores that these processes have open. Only their inodes are mapped."""
    inodes, found = set[tuple[int, int]](), []
    for process in processes:
        with suppress(OSError):
            lines = Path(f"/proc/{process.pid}/maps").read_text(errors="replace").splitlines()
            for device, inode in (line.split()[3:5] for line in lines if " /dev/shm/sem." in line):
                inodes.add((os.makedev(*(int(part, 16) for part in device.split(":"))), int(inode)))
    for path in Path("/dev/shm").glob("sem.mp-*") if inodes else ():
        with suppress(OSError):
            found += [path] * ((path.stat().st_dev, path.stat().st_ino) in inodes)
    return found
