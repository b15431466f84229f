"""Where a graph, its features and the sampling are, and the one check of whether such a set-up can work."""

from collections.abc import Collection
from dataclasses import dataclass

from hopbench.errors import quote
from hopbench.processes.limits import format_bytes

# Where memory is: pageable, pinned, or on a GPU, which is named as in `cuda:0`.
HOST, PINNED, GPU = "host", "pinned", "cuda"
# How far CUDA has got in this process. It is inherited in a fork of a process that had started it.
NOT_STARTED, STARTED, INHERITED = "not started", "started", "inherited"


@dataclass(frozen=True)
class Placement:
    name: str
    graph: str
    features: str
    batches: str

    @property
    def uses_gpu(self) -> bool:
        return self.batches != HOST

    def allows(self, start_method: str) -> bool:
        """Worker processes cannot sample on a GPU."""
        return start_method == "thread" or not self.samples_on_gpu

    @property
    def samples_on_gpu(self) -> bool:
        return self.graph != HOST


PLACEMENTS = {
    each.name: each
    for each in (
        Placement("cpu", HOST, HOST, HOST),
        Placement("cpu-to-cuda", HOST, HOST, GPU),
        Placement("pinned", PINNED, PINNED, GPU),
        Placement("cuda-graph", GPU, PINNED, GPU),
        Placement("cuda", GPU, GPU, GPU),
    )
}


@dataclass(frozen=True)
class Sizes:
    """The bytes of a graph's index and of its features that are yet to be placed, and those free on the card."""

    graph: int
    features: int
    free: int


def refusal(
    seeds: Collection[str],
    graph: str,
    features: str,
    workers: int,
    start_method: str | None,
    cuda: str,
    batches: str = HOST,
    sizes: Sizes | None = None,
) -> str | None:
    """Why this set-up cannot work, with the fix, or None. `seeds` has the place of each of their tensors."""
    places = [
        *(("seeds", own) for own in sorted(seeds)),
        ("graph", graph),
        ("features", features),
        ("batches", batches),
    ]
    gpus = {place: what for what, place in reversed(places) if place.startswith(GPU)}
    if len(gpus) > 1:
        (first, one), (second, other), *_ = sorted(gpus.items())
        return (
            f"the {one} and the {other} would be on two GPUs, {first} and {second}: give device={quote(first)} "
            f"and move the seeds there, or keep the seeds on the CPU"
        )
    if graph == HOST and (elsewhere := [own for own in seeds if own.startswith(GPU)]):
        return (
            f"the seeds are on {elsewhere[0]} and the graph is in pageable host memory, which a GPU cannot read: "
            "call .cpu() on the seeds, or use placement 'pinned', 'cuda-graph' or 'cuda'"
        )
    if (graph == HOST) != (features == HOST):
        return (
            f"the graph is in {graph} memory and the features are in {features} memory, so no one device reads "
            "both: use placement 'cpu-to-cuda' or 'pinned'"
        )
    if cuda == INHERITED and (gpus or graph != HOST):
        return (
            "this process was forked after CUDA had started, and cannot use it: start the process with 'spawn', or "
            "sample on the CPU here and move the batches in the parent"
        )
    if graph != HOST and workers and start_method != "thread":
        return (
            f"{_why_not_processes(start_method, cuda)}: use no workers or start method 'thread', or keep these "
            "workers with a sampler on the CPU and placement 'cpu-to-cuda'"
        )
    return _too_large(graph, features, sizes) if sizes else None


def _why_not_processes(start_method: str | None, cuda: str) -> str:
    if start_method != "fork":
        return f"each {start_method} worker would need a CUDA context and a copy of the graph of its own"
    started = "CUDA has started" if cuda == STARTED else "placing the graph starts CUDA"
    return f"{started} in this process, and forked workers then cannot use it"


def _too_large(graph: str, features: str, sizes: Sizes) -> str | None:
    of_graph = sizes.graph * graph.startswith(GPU)
    if (needed := of_graph + sizes.features * features.startswith(GPU)) <= sizes.free:
        return None
    what, fix = ("its features", "'cuda-graph'") if of_graph <= sizes.free else ("its edges", "'pinned'")
    return (
        f"the graph needs {format_bytes(needed)} on the GPU, which has {format_bytes(sizes.free)} free: use "
        f"placement {fix}, which keeps {what} in host memory"
    )
