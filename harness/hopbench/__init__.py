"""hopbench: a neighbour sampler for graph neural networks, and a harness that times and checks it.

Names are imported on first use, so that the command line starts fast and workers load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hopbench.backends.base import Backend, Feed, Setup
    from hopbench.backends.registry import get_backend
    from hopbench.checks.batch import check_batch
    from hopbench.checks.epoch import check_epoch
    from hopbench.checks.violation import Violation
    from hopbench.errors import (
        HopbenchError,
        HopbenchWarning,
        InputError,
        NoDeviceError,
        RankError,
        ResourceError,
        WorkerError,
    )
    from hopbench.graphs.collection import GraphCollection
    from hopbench.graphs.graph import Graph
    from hopbench.graphs.load import load_graph
    from hopbench.graphs.partitioned import PartitionedGraph
    from hopbench.loading.loader import Loader
    from hopbench.partitioning.writing import partition_graph
    from hopbench.records.frame import load_records
    from hopbench.sampling.batch import Batch
    from hopbench.sampling.native import NeighborSampler
    from hopbench.sampling.seeds import Links
    from hopbench.sampling.spec import Negatives, Spec
    from hopbench.sampling.whole import GraphBatcher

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
    "Links",
    "Loader",
    "Negatives",
    "NeighborSampler",
    "NoDeviceError",
    "PartitionedGraph",
    "RankError",
    "ResourceError",
    "Setup",
    "Spec",
    "Violation",
    "WorkerError",
    "check_batch",
    "check_epoch",
    "get_backend",
    "load_graph",
    "load_records",
    "partition_graph",
]

_MODULES = {
    **dict.fromkeys(("Backend", "Feed", "Setup"), "backends.base"),
    "Batch": "sampling.batch",
    "Graph": "graphs.graph",
    "GraphCollection": "graphs.collection",
    "Loader": "loading.loader",
    "NeighborSampler": "sampling.native",
    **dict.fromkeys(("Negatives", "Spec"), "sampling.spec"),
    "GraphBatcher": "sampling.whole",
    "Links": "sampling.seeds",
    "Violation": "checks.violation",
    "check_batch": "checks.batch",
    "check_epoch": "checks.epoch",
    "get_backend": "backends.registry",
    "load_graph": "graphs.load",
    "load_records": "records.frame",
    "partition_graph": "partitioning.writing",
    "PartitionedGraph": "graphs.partitioned",
    "RankError": "errors",
    **dict.fromkeys(
        ("HopbenchError", "HopbenchWarning", "InputError", "NoDeviceError", "ResourceError", "WorkerError"), "errors"
    ),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hopbench' has no attribute {name!r}")
    return getattr(import_module(f"hopbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
