"""What this process may use: memory and cores, with a container's limits counted."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from hopbench.errors import ResourceError

# Smaller requests are not worth the file reads that a check costs.
_ALWAYS_GRANTED = 64 << 20
_CGROUPS = Path("/sys/fs/cgroup")


def format_bytes(count: float) -> str:
    """`1.5 GB`, in decimal units."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.{1 if count < 10 * size else 0}f} {unit}"
    return f"{count:.0f} B"


def read_counters(path: str | Path) -> dict[str, int]:
    """The `name value` lines of a /proc or cgroup file, kB given as bytes. Empty if it cannot be read."""
    counters = {}
    for line in _read(Path(path)).splitlines():
        words = line.split()
        if len(words) >= 2 and words[1].isdigit():
            counters[words[0].rstrip(":")] = int(words[1]) * (1024 if words[-1] == "kB" else 1)
    return counters


def _machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _memory_limits() -> Iterator[tuple[Path, int]]:
    """Each cgroup of this process's that allows less than the machine has, with its limit."""
    for folder in _cgroup_folders("memory"):
        limit = _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        if limit.isdigit() and int(limit) < _machine_memory():
            yield folder, int(limit)


def memory_limit() -> int | None:
    """The container's limit in bytes, if it is below what the machine has."""
    return min((limit for _, limit in _memory_limits()), default=None)


def total_memory() -> int:
    return memory_limit() or _machine_memory()


def available_memory() -> int:
    """Bytes that can be allocated without swapping or meeting the out-of-memory killer."""
    available = read_counters("/proc/meminfo").get("MemAvailable", _machine_memory())
    for folder, limit in _memory_limits():
        if (used := _read(folder / "memory.current") or _read(folder / "memory.usage_in_bytes")).isdigit():
            stat = read_counters(folder / "memory.stat")
            cache = sum(stat.get(f"total_{n}", stat.get(n, 0)) for n in ("active_file", "inactive_file"))
            available = min(available, limit - int(used) + cache)
    return max(available, 0)


def require_memory(size: int, what: str, fix: str) -> None:
    """Refuse an allocation that the kernel would grant now and kill the process for later."""
    if size > _ALWAYS_GRANTED and size > (available := available_memory()):
        raise ResourceError(
            f"{what} needs {format_bytes(size)} of memory and {format_bytes(available)} is available: {fix}"
        )


def cpu_quota() -> float | None:
    """The cores' worth of time that the container allows, if it has a limit."""
    quotas = []
    for folder in _cgroup_folders("cpu"):
        both = _read(folder / "cpu.max").split()
        quota, period = both or (_read(folder / "cpu.cfs_quota_us"), _read(folder / "cpu.cfs_period_us"))
        if quota.isdigit() and period.isdigit():
            quotas.append(int(quota) / int(period))
    return min(quotas, default=None)


def usable_cores() -> float:
    """Cores in this process's affinity mask, or its CPU quota where that is lower."""
    return min(float(len(os.sched_getaffinity(0))), cpu_quota() or math.inf)


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for lack of memory since it started."""
    return read_counters("/proc/vmstat").get("oom_kill", 0)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and its ancestors, under cgroup v1 and v2."""
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = _CGROUPS / controller if controllers else _CGROUPS
            own = Path(path.lstrip("/"))
            yield from (root / part for part in (own, *own.parents))


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
