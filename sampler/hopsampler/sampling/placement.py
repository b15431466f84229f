"""Placements, which say where the graph, its features and the batches are kept, and the check that one can work."""

from collections.abc import Collection
from dataclasses import dataclass

from hopsampler.errors import quote
from hopsampler.system.limits import format_bytes

# Memory locations. A particular GPU is written as in `cuda:0`.
HOST = "host"  # ordinary, pageable memory
PINNED = "pinned"  # page-locked host memory, which a GPU can read
GPU = "cuda"

# The state of CUDA in this process.
NOT_STARTED = "not started"
STARTED = "started"
INHERITED = "inherited"  # this process was forked from one that had started it


@dataclass(frozen=True)
class Placement:
    """The memory location of the graph's index, of its features and of the delivered batches."""

    name: str
    graph: str
    features: str
    batches: str

    @property
    def uses_gpu(self) -> bool:
        return self.batches != HOST

    @property
    def samples_on_gpu(self) -> bool:
        return self.graph != HOST

    def allows(self, start_method: str) -> bool:
        """Whether workers with this start method can be used. Worker processes cannot sample on a GPU."""
        return start_method == "thread" or not self.samples_on_gpu


PLACEMENTS = {
    placement.name: placement
    for placement in (
        Placement("cpu", graph=HOST, features=HOST, batches=HOST),
        Placement("cpu-to-cuda", graph=HOST, features=HOST, batches=GPU),
        Placement("pinned", graph=PINNED, features=PINNED, batches=GPU),
        Placement("cuda-graph", graph=GPU, features=PINNED, batches=GPU),
        Placement("cuda", graph=GPU, features=GPU, batches=GPU),
    )
}


@dataclass(frozen=True)
class Sizes:
    """The bytes of the index and of the features that remain to be copied, and the bytes free on the GPU."""

    graph: int
    features: int
    free: int


def placement_problem(
    seeds: Collection[str],
    graph: str,
    features: str,
    workers: int,
    start_method: str | None,
    cuda_state: str,
    batches: str = HOST,
    sizes: Sizes | None = None,
) -> str | None:
    """Return why this configuration cannot work and how to fix it, or None if it can.

    `graph`, `features` and `batches` are memory locations, and `seeds` has the location of each seed tensor.
    """
    contents = [("seeds", location) for location in sorted(seeds)]
    contents += [("graph", graph), ("features", features), ("batches", batches)]
    # For each GPU in use, the first thing that is on it.
    gpus = {location: content for content, location in reversed(contents) if location.startswith(GPU)}
    if len(gpus) > 1:
        first, second = sorted(gpus)[:2]
        return (
            f"the {gpus[first]} and the {gpus[second]} would be on two GPUs, {first} and {second}: "
            f"give device={quote(first)} and move the seeds there, or keep the seeds on the CPU"
        )
    seed_gpus = [location for location in seeds if location.startswith(GPU)]
    if graph == HOST and seed_gpus:
        return (
            f"the seeds are on {seed_gpus[0]} and the graph is in pageable host memory, which a GPU cannot read: "
            "call .cpu() on the seeds, or use placement 'pinned', 'cuda-graph' or 'cuda'"
        )
    if (graph == HOST) != (features == HOST):
        return (
            f"the graph is in {graph} memory and the features are in {features} memory, so no one device reads "
            "both: use placement 'cpu-to-cuda' or 'pinned'"
        )
    if cuda_state == INHERITED and (gpus or graph != HOST):
        return (
            "this process was forked after CUDA had started, and cannot use it: start the process with 'spawn', or "
            "sample on the CPU here and move the batches in the parent"
        )
    if graph != HOST and workers and start_method != "thread":
        return (
            f"{_why_processes_fail(start_method, cuda_state)}: use no workers or start method 'thread', or keep these "
            "workers with a sampler on the CPU and placement 'cpu-to-cuda'"
        )
    return _memory_problem(graph, features, sizes) if sizes else None


def _why_processes_fail(start_method: str | None, cuda_state: str) -> str:
    if start_method != "fork":
        return f"each {start_method} worker would need a CUDA context and its own copy of the graph"
    cause = "CUDA has started" if cuda_state == STARTED else "placing the graph starts CUDA"
    return f"{cause} in this process, and forked workers then cannot use it"


def _memory_problem(graph: str, features: str, sizes: Sizes) -> str | None:
    graph_bytes = sizes.graph if graph.startswith(GPU) else 0
    feature_bytes = sizes.features if features.startswith(GPU) else 0
    needed_bytes = graph_bytes + feature_bytes
    if needed_bytes <= sizes.free:
        return None
    if graph_bytes <= sizes.free:
        advice = "use placement 'cuda-graph', which keeps its features in host memory"
    else:
        advice = "use placement 'pinned', which keeps its edges in host memory"
    return (
        f"the graph needs {format_bytes(needed_bytes)} on the GPU, which has {format_bytes(sizes.free)} free: {advice}"
    )
