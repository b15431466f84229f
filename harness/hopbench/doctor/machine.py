"""Checks this machine's shared memory, file descriptors, CPUs and memory against what a loader needs."""

import math
import os
import resource
from dataclasses import dataclass

from hopbench.doctor.finding import OK, PROBLEM, WARNING, Finding
from hopbench.doctor.loader_needs import LoaderNeeds
from hopbench.supervisor.evidence import SHARED_MEMORY
from hopsampler.errors import counted
from hopsampler.system import limits
from hopsampler.system.limits import format_bytes

# With no graph to measure, these cover a few workers' batches, and a few hundred held batches.
_TYPICAL_SHARED_BYTES = 1 << 30
_TYPICAL_DESCRIPTORS = 4096
# What a fix suggests, unless the graph calls for something else.
_SUGGESTED_SHARED_BYTES = 8 << 30
_SUGGESTED_DESCRIPTORS = 65536
# The private memory of a process that has imported a framework, and the file descriptors of an idle process.
_PROCESS_BYTES = 300 << 20
_IDLE_DESCRIPTORS = 64


@dataclass(frozen=True)
class Machine:
    shared_bytes: int
    free_shared_bytes: int
    descriptor_limits: tuple[int, int]  # soft and hard
    cpus: int
    affinity: int  # how many CPUs this process may run on
    cpu_quota: float | None  # the container's, in cores
    memory_limit: int | None  # the container's
    available_memory: int

    @classmethod
    def here(cls) -> "Machine":
        shared = os.statvfs(SHARED_MEMORY) if os.access(SHARED_MEMORY, os.W_OK) else None
        return cls(
            shared_bytes=shared.f_blocks * shared.f_frsize if shared else 0,
            free_shared_bytes=shared.f_bavail * shared.f_frsize if shared else 0,
            descriptor_limits=resource.getrlimit(resource.RLIMIT_NOFILE),
            cpus=os.cpu_count() or 1,
            affinity=len(os.sched_getaffinity(0)),
            cpu_quota=limits.cpu_quota(),
            memory_limit=limits.memory_limit(),
            available_memory=limits.available_memory(),
        )


def shared_memory(machine: Machine, needs: LoaderNeeds | None) -> Finding:
    free = machine.free_shared_bytes
    detail = f"{format_bytes(free)} of {format_bytes(machine.shared_bytes)} is free in {SHARED_MEMORY}"
    if needs is None:
        status = OK if free >= _TYPICAL_SHARED_BYTES else WARNING
        suggested = _SUGGESTED_SHARED_BYTES
        detail += ". Give --graph and --workers to see what torch's workers would need"
    else:
        under_fork = needs.shared_bytes(forked=True)
        under_spawn = needs.shared_bytes(forked=False)
        status = _status(free, under_fork, under_spawn)
        suggested = 2 * under_spawn
        detail += (
            f". With {counted(needs.workers, 'worker')}, torch's loader needs about {format_bytes(under_fork)} under "
            f"fork ({needs.in_flight} batches of {format_bytes(needs.batch_bytes)}), and {format_bytes(under_spawn)} "
            "under spawn, which shares the graph too"
        )
    if status == OK:
        return Finding("shared memory", OK, detail)
    fix = f"Enlarge it, as with docker run --shm-size={math.ceil(suggested / 2**30)}g. hopbench's loader needs none"
    return Finding("shared memory", status, detail, fix)


def descriptors(machine: Machine, needs: LoaderNeeds | None) -> Finding:
    soft_limit, hard_limit = machine.descriptor_limits
    detail = f"the limit is {soft_limit:,}, and may be raised to {hard_limit:,}"
    status = OK
    suggested = _SUGGESTED_DESCRIPTORS
    if soft_limit < _TYPICAL_DESCRIPTORS:
        detail += ". Each shared tensor takes one, so a few hundred held batches or small graphs will reach it"
        status = WARNING
    if needs is not None:
        under_fork = _IDLE_DESCRIPTORS + needs.descriptors(forked=True)
        under_spawn = _IDLE_DESCRIPTORS + needs.descriptors(forked=False)
        detail += f". Torch's loader needs about {under_fork:,} under fork, and {under_spawn:,} under spawn"
        suggested = max(suggested, 2 * under_spawn)
        if under_spawn > soft_limit:
            status = _status(soft_limit, under_fork, under_spawn)

    if status == OK:
        fix = ""
    elif hard_limit > soft_limit:
        fix = f"Run `ulimit -n {min(hard_limit, suggested)}`"
    else:
        fix = f"Raise it, as with docker's --ulimit nofile={suggested}"
    return Finding("descriptors", status, detail, fix)


def _status(available: int, under_fork: int, under_spawn: int) -> str:
    """Spawned workers need more than forked ones. Too little for them alone is only a warning."""
    if under_fork > available:
        return PROBLEM
    return WARNING if under_spawn > available else OK


def cpu_limit(machine: Machine, workers: int, torch_threads: int | None) -> Finding:
    quota = machine.cpu_quota
    if quota is None:
        return Finding("CPU limit", OK, "none")
    detail = f"the container is limited to {quota:g} cores"
    whole_cores = max(1, int(quota))
    if workers > max(1, quota):
        detail += f", which {workers} workers would compete for"
        return Finding("CPU limit", WARNING, detail, f"Use at most {counted(whole_cores, 'worker')}")
    if torch_threads and torch_threads > math.ceil(quota):
        detail += f", but torch does not see that limit and starts {torch_threads} threads"
        return Finding("CPU limit", WARNING, detail, f"Set OMP_NUM_THREADS={whole_cores}")
    return Finding("CPU limit", OK, detail)


def affinity(machine: Machine, workers: int) -> Finding:
    detail = f"this process may run on {machine.affinity} of {counted(machine.cpus, 'CPU')}"
    if workers <= machine.affinity:
        return Finding("affinity", OK, detail)
    fix = f"Use at most {counted(machine.affinity, 'worker')}"
    if machine.affinity < machine.cpus:
        fix += ", or widen the mask with taskset or Slurm's --cpus-per-task"
    return Finding("affinity", WARNING, f"{detail}, which {workers} workers would compete for", fix)


def memory(machine: Machine, workers: int, needs: LoaderNeeds | None) -> Finding:
    limit = f"the container's limit is {format_bytes(machine.memory_limit)}" if machine.memory_limit else "no limit"
    needed_bytes = (1 + workers) * _PROCESS_BYTES
    load = counted(workers, "worker")
    if needs is not None:
        needed_bytes += needs.graph_bytes + needs.shared_bytes(forked=True)
        load += ", this graph and its batches"
    detail = (
        f"{limit}, and {format_bytes(machine.available_memory)} is available. "
        f"A framework with {load} takes about {format_bytes(needed_bytes)}"
    )
    if needed_bytes <= machine.available_memory:
        return Finding("memory", OK, detail)
    fix = "Allow more, or use fewer workers: the kernel's SIGKILL gives no message. Shared memory counts too"
    return Finding("memory", PROBLEM, detail, fix)
