"""Tracking a process and all its descendants: which are alive, how much work they do, and what they would leak."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from hopsampler.system.limits import read_counters
from hopsampler.system.resource_usage import Meter, Usage

# Paging a graph in from a slow disk is work too. This much disk traffic counts as one second of work.
_DISK_BYTES_PER_SECOND = 20e6


class ProcessTree:
    """A process and its descendants. A process that was seen once stays a member, even after its parent has exited."""

    def __init__(self, pid: int) -> None:
        self._work_by_member: dict[psutil.Process, float] = {}  # its total, as of the last call of `work`
        self._meter = Meter()
        self._has_baseline = False
        self.all_pids = {pid}  # of all members, alive or dead
        with suppress(psutil.Error):
            self._work_by_member[psutil.Process(pid)] = 0.0

    def members(self) -> list[psutil.Process]:
        """The members that are alive, with the root first."""
        descendants: set[psutil.Process] = set()
        for process in list(self._work_by_member):
            if process not in descendants:
                with suppress(psutil.Error):
                    descendants.update(process.children(recursive=True))
        for process in sorted(descendants, key=lambda process: process.pid):
            self._work_by_member.setdefault(process, 0.0)
            self.all_pids.add(process.pid)
        self._work_by_member = {process: work for process, work in self._work_by_member.items() if is_alive(process)}
        return list(self._work_by_member)

    def work(self) -> float:
        """Seconds of CPU time and disk traffic since the last call. The first call returns 0."""
        new_work = 0.0
        for process in self.members():
            with suppress(psutil.Error):
                total_work = _total_work(process)
                new_work += max(0.0, total_work - self._work_by_member[process])
                self._work_by_member[process] = total_work
        if not self._has_baseline:
            self._has_baseline = True
            return 0.0
        return new_work

    def usage(self) -> Usage:
        return self._meter.read(self.members())


def _total_work(process: psutil.Process) -> float:
    counters = read_counters(f"/proc/{process.pid}/io")
    disk_bytes = counters.get("read_bytes", 0) + counters.get("write_bytes", 0)
    cpu = process.cpu_times()
    return cpu.user + cpu.system + cpu.children_user + cpu.children_system + disk_bytes / _DISK_BYTES_PER_SECOND


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def leaked_shm_files(processes: Sequence[psutil.Process], earlier: Iterable[int]) -> list[Path]:
    """The files in /dev/shm that `processes` would leak if killed, or that the exited pids among `earlier` leaked."""
    pids = {process.pid for process in processes} | {pid for pid in earlier if not psutil.pid_exists(pid)}
    # LLVM's OpenMP runtime creates one of these per process.
    openmp_files = [Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}") for pid in pids]
    return openmp_files + _semaphore_files(processes)


def _semaphore_files(processes: Iterable[psutil.Process]) -> list[Path]:
    """The files of the multiprocessing semaphores that these processes have open.

    A semaphore's mapping does not show its final file name, so files are matched by device and inode.
    """
    mapped_inodes: set[tuple[int, int]] = set()
    for process in processes:
        with suppress(OSError):
            mapped_inodes |= _semaphore_inodes(process)
    if not mapped_inodes:
        return []
    files = []
    for path in Path("/dev/shm").glob("sem.mp-*"):
        with suppress(OSError):
            stat = path.stat()
            if (stat.st_dev, stat.st_ino) in mapped_inodes:
                files.append(path)
    return files


def _semaphore_inodes(process: psutil.Process) -> set[tuple[int, int]]:
    """The `(device, inode)` of each named semaphore that a process has mapped."""
    inodes = set()
    for line in Path(f"/proc/{process.pid}/maps").read_text(errors="replace").splitlines():
        if " /dev/shm/sem." in line:
            device, inode = line.split()[3:5]
            major, minor = device.split(":")
            inodes.add((os.makedev(int(major, 16), int(minor, 16)), int(inode)))
    return inodes
