"""What ranks settle before their loaders start: one copy of a graph a machine, or the lanes between its parts."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hopbench.errors import HopbenchError, InputError
from hopbench.graphs.graph import Graph
from hopbench.loading.job import Job
from hopbench.loading.pipeline import Crew
from hopbench.ranks.meeting import Meeting
from hopbench.sampling.protocol import Sampler


def require_thread_workers(sampler: Sampler, crew: Crew) -> None:
    if crew.size and crew.start_method != "thread":
        raise InputError(
            f"{crew.start_method} workers are not in the process group, so they cannot sample a partitioned graph: "
            "leave start_method out, and they are threads"
        )
    if crew.size and not hasattr(sampler, "on_new_lane"):
        raise InputError("workers sample a partitioned graph only through NeighborSampler itself: use num_workers=0")


def with_lanes(job: Job, crew: Crew, meeting: Meeting) -> Job:
    """Worker k of each rank draws with worker k of every other, so all must have the same crew."""
    meeting.agree({"num_workers": crew.size, "prefetch": crew.prefetch * bool(crew.size)})
    if not (on_new_lane := getattr(job.sampler, "on_new_lane", None)):
        return job
    return replace(job, lanes=tuple(on_new_lane(meeting, crew.timeout) for _ in range(max(1, crew.size))))


def share_one_copy(graph: Graph, meeting: Meeting) -> None:
    """Each rank maps the copy of the first rank on its machine that has the same graph. If it cannot, it keeps its own.

    A graph that is mapped from a file on every rank is shared as it is, and is not read.
    """
    if all(meeting.gather(graph.is_stored)):
        return
    meeting.agree({"the graph's edges": graph.digest()})
    own = [_machine(), graph.checksum]
    first = (everyones := meeting.gather(own)).index(own)
    handle = None
    if first == meeting.group.rank and everyones.count(own) > 1:
        with suppress(HopbenchError):
            handle = graph.handle()
    if (handle := meeting.gather(handle)[first]) and first != meeting.group.rank:
        with suppress(HopbenchError):
            graph.adopt(handle)
    meeting.gather(None)  # the first rank must live until the others have opened it


def _machine() -> str:
    """Ranks with the same one can open each other's descriptors."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    return f"unknown {os.getpid()}"
