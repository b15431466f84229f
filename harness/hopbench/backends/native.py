"""hopbench's own sampler and loader, as a backend."""

import sys
from importlib import import_module
from typing import Any, ClassVar

import hopbench
from hopbench.backends.base import Backend, Setup
from hopbench.graphs.collection import require_collection
from hopbench.graphs.graph import Graph
from hopbench.records.identity import PARTITIONS
from hopbench.sampling.base import NativeSampler
from hopbench.sampling.native import NeighborSampler
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.spec import ABILITIES, WHOLE, Spec
from hopbench.sampling.whole import GraphBatcher
from hopkernels import stream


class Native(Backend):
    ordered = True
    abilities = tuple(ABILITIES)
    partitions: ClassVar[tuple[str, ...]] = PARTITIONS
    placements = tuple(PLACEMENTS)
    gpu_abilities = tuple(name for name in ABILITIES if name != "whole")

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> NativeSampler:
        if spec.subgraph == WHOLE:
            return GraphBatcher(require_collection(graph), threads, features=spec.features)
        return NeighborSampler(graph, threads=threads, **vars(spec))

    def preload(self, setup: Setup) -> None:
        if setup.place.samples_on_gpu:
            import_module("hopbench.sampling.resident").require_triton()
        elif setup.start_method not in ("spawn", "forkserver"):  # those workers import the kernels, and we need not
            import_module("hopkernels.cpu.sampler")

    def proof(self) -> dict[str, Any]:
        from importlib.metadata import version

        numba = sys.modules.get("numba")  # only spawned workers may have imported it
        versions = {"hopbench": hopbench.__version__, "numba": numba.__version__ if numba else version("numba")}
        if on_gpu := "hopkernels.cuda.sampler" in sys.modules:
            versions["triton"] = sys.modules["triton"].__version__
        return {"versions": versions, "kernel": f"hopkernels.{'cuda' if on_gpu else 'cpu'}, stream {stream.VERSION}"}
