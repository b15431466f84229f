"""What the loaders of a process group set up together, before their first epoch.

On a partitioned graph, they connect their workers. Otherwise the ranks on a machine share one copy of the graph.
"""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hopsampler.distributed.rendezvous import Rendezvous
from hopsampler.errors import HopbenchError, InputError
from hopsampler.graph.graph import Graph
from hopsampler.loading.job import Job
from hopsampler.loading.pipeline import WorkerOptions
from hopsampler.sampling.protocol import Sampler


def require_thread_workers(sampler: Sampler, worker_options: WorkerOptions) -> None:
    """Raise unless these workers can sample a partitioned graph with this sampler."""
    if worker_options.uses_processes:
        raise InputError(
            f"{worker_options.start_method} workers are not in the process group, so they cannot sample a partitioned "
            "graph: leave start_method out to use threads"
        )
    if worker_options.num_workers and not _has_all_to_all(sampler):
        raise InputError("workers sample a partitioned graph only through NeighborSampler itself: use num_workers=0")


def connect_workers(job: Job, worker_options: WorkerOptions, rendezvous: Rendezvous) -> Job:
    """Return the job with one copy of the sampler per worker, each with its own all-to-all channel.

    Worker k of each rank samples together with worker k of every other, so the ranks' worker options must match.
    """
    num_workers = worker_options.num_workers
    rendezvous.agree({"num_workers": num_workers, "prefetch": worker_options.prefetch if num_workers else 0})
    sampler: Any = job.sampler
    if not _has_all_to_all(sampler):
        return job
    samplers = [sampler.with_new_all_to_all(rendezvous, worker_options.timeout) for _ in range(max(1, num_workers))]
    return replace(job, worker_samplers=tuple(samplers))


def _has_all_to_all(sampler: Sampler) -> bool:
    return getattr(sampler, "all_to_all", None) is not None


def share_graph_per_machine(graph: Graph, rendezvous: Rendezvous) -> None:
    """Make the ranks that have the same graph on the same machine all map the lowest rank's copy of it.

    A rank that cannot map it keeps its own. If every rank has mapped the graph from a file, it is shared already,
    and is not read here.
    """
    if all(rendezvous.gather(graph.is_stored)):
        return
    rendezvous.agree({"the graph's edges": graph.digest()})
    identity = [_machine_id(), graph.local_checksum]
    identities = rendezvous.gather(identity)
    owner_rank = identities.index(identity)
    is_owner = owner_rank == rendezvous.group.rank
    offered_handle = None
    if is_owner and identities.count(identity) > 1:
        with suppress(HopbenchError):
            offered_handle = graph.handle()
    owner_handle = rendezvous.gather(offered_handle)[owner_rank]
    if owner_handle and not is_owner:
        with suppress(HopbenchError):
            graph.adopt(owner_handle)
    rendezvous.gather(None)  # a barrier: the owner must live until the others have opened its copy


def _machine_id() -> str:
    """Identify this kernel and PID namespace. Ranks with the same id can open each other's file descriptors."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    return f"unknown {os.getpid()}"
