"""The adapter for hopbench's own samplers. They run under `hopbench.Loader`, which is the default of `Backend`."""

import sys
from importlib import import_module
from typing import Any, ClassVar

import hopbench
from hopbench.backends.base import Backend, Setup
from hopkernels import random_stream
from hopsampler.graph.graph import Graph
from hopsampler.sampling.by_spec import sampler_of
from hopsampler.sampling.spec import Spec


class Native(Backend):
    ordered = True
    # These are spelled out, so that a new ability, placement or partitioning is claimed only once it is implemented.
    algorithms = ("neighbor", "labor", "labor-exact", "walk")
    abilities: ClassVar[tuple[str, ...]] = (
        "weighted",
        "temporal",
        "strict-time",
        "most-recent",
        "window",
        "disjoint",
        "tree",
        "induced",
        "bidirectional",
        "links",
        "triplet",
        "binary",
        "strict-triplet",
        "strict-binary",
        "exclude",
        "whole",
        "attributes",
        "no-edge-ids",
        "int32",
        "weighted-walks",
        "node2vec",
        "metapaths",
    )
    gpu_abilities: ClassVar[tuple[str, ...]] = (
        "weighted",
        "temporal",
        "strict-time",
        "most-recent",
        "window",
        "disjoint",
        "tree",
        "induced",
        "bidirectional",
        "links",
        "triplet",
        "binary",
        "strict-triplet",
        "strict-binary",
        "exclude",
        "attributes",
        "no-edge-ids",
        "int32",
        "weighted-walks",
        "node2vec",
        "metapaths",
    )
    placements: ClassVar[tuple[str, ...]] = ("cpu", "cpu-to-cuda", "pinned", "cuda-graph", "cuda")
    partitions: ClassVar[tuple[str, ...]] = ("replicated", "range", "hash", "metis")

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> Any:
        return sampler_of(graph, spec, threads=threads)

    def preload(self, setup: Setup) -> None:
        if setup.place.samples_on_gpu:
            import_module("hopsampler.sampling.gpu_graph").require_triton()
        elif setup.start_method not in ("spawn", "forkserver"):  # under those, only the workers need the kernels
            for name in ("sampler", "labor_sampler", "walk"):
                import_module(f"hopkernels.cpu.{name}")

    def proof(self) -> dict[str, Any]:
        return native_proof({})


def native_proof(other_versions: dict[str, str]) -> dict[str, Any]:
    """`Backend.proof` for anything that runs hopbench's kernels."""
    from importlib.metadata import version

    numba = sys.modules.get("numba")  # absent if only spawned workers imported it
    versions = {"hopbench": hopbench.__version__, "numba": numba.__version__ if numba else version("numba")}
    kernels = "hopkernels.cpu"
    if "hopkernels.cuda.sampler" in sys.modules:
        kernels = "hopkernels.cuda"
        versions["triton"] = sys.modules["triton"].__version__
    return {"versions": versions | other_versions, "kernel": f"{kernels}, stream {random_stream.VERSION}"}
