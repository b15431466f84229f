"""hopbench: a neighbor sampler for graph neural networks, and a harness that times and checks it.

Names are imported on first use, so that the command line starts fast and workers load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hopbench import module_aliases

if TYPE_CHECKING:
    from hopbench.backends.base import Backend, Feed, Setup
    from hopbench.backends.registry import get_backend
    from hopbench.conformance.api import check_backend
    from hopbench.live.check import check_loader
    from hopbench.oracle.batch import check_batch
    from hopbench.oracle.epoch import check_epoch
    from hopbench.oracle.violation import Violation
    from hopbench.report.frame import load_records
    from hopsampler.errors import (
        HopbenchError,
        HopbenchWarning,
        InputError,
        NoDeviceError,
        RankError,
        ResourceError,
        WorkerError,
    )
    from hopsampler.graph.graph import Graph, GraphCollection
    from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
    from hopsampler.graph.partitions.writer import partition_graph
    from hopsampler.loading.loader import Loader
    from hopsampler.readers.load import load_graph
    from hopsampler.sampling.algorithms import LaborSpec, WalkSpec
    from hopsampler.sampling.batch import Batch, WalkBatch
    from hopsampler.sampling.graph_batcher import GraphBatcher
    from hopsampler.sampling.labor import LaborSampler
    from hopsampler.sampling.neighbor import NeighborSampler
    from hopsampler.sampling.seeds import Links
    from hopsampler.sampling.spec import Negatives, Spec
    from hopsampler.sampling.walk import RandomWalkSampler

__version__ = "0.2.0"

__all__ = [
    "Backend",
    "Batch",
    "Feed",
    "Graph",
    "GraphBatcher",
    "GraphCollection",
    "HopbenchError",
    "HopbenchWarning",
    "InputError",
    "LaborSampler",
    "LaborSpec",
    "Links",
    "Loader",
    "Negatives",
    "NeighborSampler",
    "NoDeviceError",
    "PartitionedGraph",
    "RandomWalkSampler",
    "RankError",
    "ResourceError",
    "Setup",
    "Spec",
    "Violation",
    "WalkBatch",
    "WalkSpec",
    "WorkerError",
    "check_backend",
    "check_batch",
    "check_epoch",
    "check_loader",
    "get_backend",
    "load_graph",
    "load_records",
    "partition_graph",
]

_DEFINED_IN = {
    "hopbench.backends.base": ("Backend", "Feed", "Setup"),
    "hopbench.backends.registry": ("get_backend",),
    "hopbench.conformance.api": ("check_backend",),
    "hopbench.live.check": ("check_loader",),
    "hopbench.oracle.batch": ("check_batch",),
    "hopbench.oracle.epoch": ("check_epoch",),
    "hopbench.oracle.violation": ("Violation",),
    "hopbench.report.frame": ("load_records",),
    "hopsampler.errors": tuple(name for name in __all__ if name.endswith(("Error", "Warning"))),
    "hopsampler.graph.graph": ("Graph", "GraphCollection"),
    "hopsampler.graph.partitions.partitioned_graph": ("PartitionedGraph",),
    "hopsampler.graph.partitions.writer": ("partition_graph",),
    "hopsampler.loading.loader": ("Loader",),
    "hopsampler.readers.load": ("load_graph",),
    "hopsampler.sampling.algorithms": ("LaborSpec", "WalkSpec"),
    "hopsampler.sampling.batch": ("Batch", "WalkBatch"),
    "hopsampler.sampling.graph_batcher": ("GraphBatcher",),
    "hopsampler.sampling.labor": ("LaborSampler",),
    "hopsampler.sampling.neighbor": ("NeighborSampler",),
    "hopsampler.sampling.seeds": ("Links",),
    "hopsampler.sampling.spec": ("Negatives", "Spec"),
    "hopsampler.sampling.walk": ("RandomWalkSampler",),
}
_MODULE_OF = {name: module for module, names in _DEFINED_IN.items() for name in names}
_PORTABLE_MODULES = ("hopsampler.errors", "hopbench.report.frame")

module_aliases.install()


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        if _MODULE_OF[name] not in _PORTABLE_MODULES:
            import_module("hopsampler.errors").require_linux()
        return getattr(import_module(_MODULE_OF[name]), name)
    return module_aliases.old_module(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
