"""Getting a graph ready for a cell: whether the workload fits it, generating attributes, and converting features."""

from dataclasses import dataclass
from pathlib import Path

from hopbench.schema.cell import ON_DISK, Cell
from hopbench.schema.workloads import Workload
from hopbench.timing.feature_storage import with_features_in_memory, with_features_on_disk
from hopsampler.graph import generators
from hopsampler.graph.arrays import as_tensor
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.graph.mapped_files import file_of
from hopsampler.graph.times import is_timed
from hopsampler.system.limits import require_memory

_GENERATED_FEATURE_WIDTH = 64


def why_it_cannot_run(workload: Workload, graph: Graph, is_built_in: bool) -> str | None:
    """Why a workload cannot run on a graph, or None. Weights and times are generated only for built-in graphs."""
    if workload.seeds == "graphs" and not isinstance(graph, GraphCollection):
        return "it needs a collection of small graphs, such as a TUDataset folder or molhiv-like"
    if workload.options.get("weighted") and not is_built_in and not _has_weights(graph):
        return "it needs weights: choose their column with --weight"
    if workload.options.get("temporal") and not is_built_in and not _has_times(graph):
        return "it needs times: choose their column with --time"
    if "p" in workload.options and graph.typed:
        return "it needs a homogeneous graph"
    return None


@dataclass(frozen=True)
class Preparation:
    """The changes that a cell needs in its graph. Cells with equal ones share the prepared graph."""

    generated: tuple[str, ...]  # the names of attributes
    feature_dtype: str | None
    skips_attributes: bool
    feature_storage: str | None  # where to move the features, or None to leave them where they are

    @classmethod
    def of(cls, cell: Cell, graph: Graph) -> "Preparation":
        workload = cell.work
        is_missing = {
            "weight": workload.options.get("weighted") and not _has_weights(graph),
            "time": workload.options.get("temporal") and not _has_times(graph),
            "features": workload.trains and not has_features(graph),
        }
        is_in_files = any(file_of(rows) is not None for rows in graph.contents.arrays.values())
        moves_features = cell.level == "loader" and (is_in_files or cell.feature_storage == ON_DISK)
        return cls(
            generated=tuple(name for name, missing in is_missing.items() if missing),
            feature_dtype=cell.feature_dtype,
            skips_attributes=cell.skip_attributes,
            feature_storage=cell.feature_storage if moves_features else None,
        )

    def apply(self, graph: Graph, folder: Path) -> Graph:
        """`folder` is for files of features."""
        if self.skips_attributes:
            graph = graph.without_named_attributes()
        for name in self.generated:
            graph = generators.with_random(graph, name, _GENERATED_FEATURE_WIDTH)
        if self.feature_dtype:
            graph = _with_feature_dtype(graph, self.feature_dtype)
        if self.feature_storage == ON_DISK:
            return with_features_on_disk(graph, folder)
        return with_features_in_memory(graph) if self.feature_storage else graph


def _with_feature_dtype(graph: Graph, dtype: str) -> Graph:
    """Torch converts them, since NumPy has no bfloat16."""
    import torch

    converted = {}
    for node_type in graph.node_types:
        rows = graph.features(node_type)
        if rows is not None:
            require_memory(rows.nbytes + 8 * rows.size, "converting the features", "use a smaller graph")
            converted[node_type] = as_tensor(rows.copy()).to(getattr(torch, dtype))
    return graph.with_attributes(features=converted if graph.typed else converted[graph.node_types[0]])


def has_features(graph: Graph) -> bool:
    return any(graph.features(node_type) is not None for node_type in graph.node_types)


def _has_weights(graph: Graph) -> bool:
    return any(graph.weights(edge_type) is not None for edge_type in graph.edge_types)


def _has_times(graph: Graph) -> bool:
    return any(is_timed(graph, edge_type) for edge_type in graph.edge_types)
