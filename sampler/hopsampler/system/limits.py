"""The memory and cores that this process may use, taking a container's cgroup limits into account."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from hopsampler.errors import ResourceError

# `require_memory` skips smaller requests, which are not worth the file reads that a check costs.
_ALWAYS_GRANTED = 64 << 20
_CGROUPS = Path("/sys/fs/cgroup")


def format_bytes(count: float) -> str:
    """A size in decimal units, such as `1.5 GB`."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            decimals = 1 if count < 10 * size else 0
            return f"{count / size:,.{decimals}f} {unit}"
    return f"{count:.0f} B"


def read_counters(path: str | Path) -> dict[str, int]:
    """Parse the `name value` lines of a /proc or cgroup file, converting kB to bytes. Empty if it cannot be read."""
    counters = {}
    for line in _read(Path(path)).splitlines():
        words = line.split()
        if len(words) >= 2 and words[1].isdigit():
            counters[words[0].rstrip(":")] = int(words[1]) * (1024 if words[-1] == "kB" else 1)
    return counters


def _machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _memory_limits() -> Iterator[tuple[Path, int]]:
    """Each of this process's cgroups that allows less memory than the machine has, with its limit."""
    for folder in _cgroup_folders("memory"):
        limit = _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        if limit.isdigit() and int(limit) < _machine_memory():
            yield folder, int(limit)


def memory_limit() -> int | None:
    """The container's limit in bytes, if it is below what the machine has."""
    return min((limit for _, limit in _memory_limits()), default=None)


def total_memory() -> int:
    """The container's limit in bytes, or else the machine's memory."""
    return memory_limit() or _machine_memory()


def available_memory() -> int:
    """Bytes that can be allocated without swapping or triggering the out-of-memory killer."""
    available = read_counters("/proc/meminfo").get("MemAvailable", _machine_memory())
    for folder, limit in _memory_limits():
        used = _read(folder / "memory.current") or _read(folder / "memory.usage_in_bytes")
        if used.isdigit():
            available = min(available, limit - int(used) + _reclaimable_cache(folder))
    return max(available, 0)


def _reclaimable_cache(cgroup: Path) -> int:
    """The page cache that counts against a cgroup's limit. Under cgroup v1, the `total_` counters include children."""
    stat = read_counters(cgroup / "memory.stat")
    return sum(stat.get(f"total_{name}", stat.get(name, 0)) for name in ("active_file", "inactive_file"))


def require_memory(size: int, what: str, fix: str) -> None:
    """Raise unless `size` bytes are available. The kernel would grant the allocation, and kill the process later."""
    if size <= _ALWAYS_GRANTED:
        return
    available = available_memory()
    if size > available:
        raise ResourceError(
            f"{what} needs {format_bytes(size)} of memory and {format_bytes(available)} is available: {fix}"
        )


def cpu_quota() -> float | None:
    """The container's CPU quota in cores, if it has one."""
    quotas = []
    for folder in _cgroup_folders("cpu"):
        if cgroup_v2_limit := _read(folder / "cpu.max"):
            quota, period = cgroup_v2_limit.split()
        else:
            quota = _read(folder / "cpu.cfs_quota_us")
            period = _read(folder / "cpu.cfs_period_us")
        if quota.isdigit() and period.isdigit():
            quotas.append(int(quota) / int(period))
    return min(quotas, default=None)


def usable_cores() -> float:
    """Cores in this process's affinity mask, or its CPU quota where that is lower."""
    return min(float(len(os.sched_getaffinity(0))), cpu_quota() or math.inf)


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for lack of memory since boot."""
    return read_counters("/proc/vmstat").get("oom_kill", 0)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and its ancestors, under cgroup v1 and v2."""
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = _CGROUPS / controller if controllers else _CGROUPS
            cgroup = Path(path.lstrip("/"))
            for folder in (cgroup, *cgroup.parents):
                yield root / folder


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def sampler_threads(torch_threads: int) -> int:
    """The threads for a sampler that stands in for a framework's. Relabeling is serial, so more than 8 only wait."""
    return max(1, min(torch_threads, int(usable_cores()), 8))
