"""What on this machine will break a loader: its shared memory, descriptors, cores and memory."""

import math
import os
import resource
from dataclasses import dataclass

from hopbench.doctor.finding import OK, PROBLEM, WARNING, Finding
from hopbench.doctor.needs import Needs
from hopbench.errors import counted
from hopbench.processes import limits
from hopbench.processes.evidence import SHARED_MEMORY
from hopbench.processes.limits import format_bytes

# With no graph to go by: what a few workers' batches commonly take, and a few hundred held batches.
_USUAL_SHARED, _USUAL_DESCRIPTORS = 1 << 30, 4096
# What a worker that has imported a framework holds of its own, and the descriptors of a process at rest.
_WORKER_BYTES, _OWN_DESCRIPTORS = 300 << 20, 64


@dataclass(frozen=True)
class Machine:
    shared_bytes: int
    free_shared_bytes: int
    descriptor_limits: tuple[int, int]  # soft and hard
    cpus: int
    affinity: int
    cpu_quota: float | None
    memory_limit: int | None
    available_memory: int

    @classmethod
    def here(cls) -> "Machine":
        room = os.statvfs(SHARED_MEMORY) if os.access(SHARED_MEMORY, os.W_OK) else None
        return cls(
            room.f_blocks * room.f_frsize if room else 0,
            room.f_bavail * room.f_frsize if room else 0,
            resource.getrlimit(resource.RLIMIT_NOFILE),
            os.cpu_count() or 1,
            len(os.sched_getaffinity(0)),
            limits.cpu_quota(),
            limits.memory_limit(),
            limits.available_memory(),
        )


def shared_memory(machine: Machine, needs: Needs | None) -> Finding:
    free = machine.free_shared_bytes
    has = f"{format_bytes(free)} of {format_bytes(machine.shared_bytes)} is free in {SHARED_MEMORY}"
    if needs is None:
        status, wanted = OK if free >= _USUAL_SHARED else WARNING, 8 << 30
        detail = f"{has}. Give --graph and --workers to see what torch's workers would need"
    else:
        forked, spawned = needs.shared_bytes(forked=True), needs.shared_bytes(forked=False)
        status, wanted = PROBLEM if forked > free else WARNING if spawned > free else OK, 2 * spawned
        detail = (
            f"{has}. With {counted(needs.workers, 'worker')}, torch's loader needs about {format_bytes(forked)} under "
            f"fork ({needs.in_flight} batches of {format_bytes(needs.batch_bytes)}), and {format_bytes(spawned)} "
            "under spawn, which shares the graph too"
        )
    fix = f"Enlarge it, as with docker run --shm-size={math.ceil(wanted / 2**30)}g. hopbench's loader needs none"
    return Finding("shared memory", status, detail, fix * (status != OK))


def descriptors(machine: Machine, needs: Needs | None) -> Finding:
    soft, hard = machine.descriptor_limits
    detail, status = f"the limit is {soft:,}, and may be raised to {hard:,}", OK
    if soft < _USUAL_DESCRIPTORS:
        detail += ". Each shared tensor takes one, so a few hundred held batches or small graphs will reach it"
        status = WARNING
    wanted = 65536
    if needs is not None:
        forked, spawned = (_OWN_DESCRIPTORS + needs.descriptors(each) for each in (True, False))
        detail += f". Torch's loader needs about {forked:,} under fork, and {spawned:,} under spawn"
        status, wanted = PROBLEM if forked > soft else WARNING if spawned > soft else status, max(wanted, 2 * spawned)
    fix = (
        f"Run `ulimit -n {min(hard, wanted)}`"
        if hard > soft
        else f"Raise it, as with docker's --ulimit nofile={wanted}"
    )
    return Finding("descriptors", status, detail, fix * (status != OK))


def cpu_limit(machine: Machine, workers: int, torch_threads: int | None) -> Finding:
    if (quota := machine.cpu_quota) is None:
        return Finding("CPU limit", OK, "none")
    detail, fits = f"the container gets the time of {quota:g} cores", max(1, int(quota))
    if workers > max(1, quota):
        return Finding(
            "CPU limit", WARNING, f"{detail}, which {workers} workers would fight over", f"Use at most {fits}"
        )
    if torch_threads and torch_threads > math.ceil(quota):
        detail += f", and torch, which does not see that, starts {torch_threads} threads"
        return Finding("CPU limit", WARNING, detail, f"Set OMP_NUM_THREADS={fits}")
    return Finding("CPU limit", OK, detail)


def affinity(machine: Machine, workers: int) -> Finding:
    detail = f"this process may run on {machine.affinity} of {counted(machine.cpus, 'CPU')}"
    if workers <= machine.affinity:
        return Finding("affinity", OK, detail)
    wider = ", or widen the mask with taskset or Slurm's --cpus-per-task" * (machine.affinity < machine.cpus)
    fix = f"Use at most {counted(machine.affinity, 'worker')}{wider}"
    return Finding("affinity", WARNING, f"{detail}, which {workers} workers would fight over", fix)


def memory(machine: Machine, workers: int, needs: Needs | None) -> Finding:
    limit = f"the container's limit is {format_bytes(machine.memory_limit)}" if machine.memory_limit else "no limit"
    wanted = (1 + workers) * _WORKER_BYTES + (needs.graph_bytes + needs.shared_bytes(forked=True) if needs else 0)
    detail = (
        f"{limit}, and {format_bytes(machine.available_memory)} is available. A framework with "
        f"{counted(workers, 'worker')}{', this graph and its batches' * bool(needs)} takes about {format_bytes(wanted)}"
    )
    if wanted <= machine.available_memory:
        return Finding("memory", OK, detail)
    fix = "Allow more, or use fewer workers: the kernel's SIGKILL gives no message. Shared memory counts too"
    return Finding("memory", PROBLEM, detail, fix)
