"""`LiveLoader`: what the judge needs from a user's loader, whichever framework it belongs to."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.violation import Violation
from hopsampler.errors import InputError, quote
from hopsampler.graph.arrays import version_of
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.sampling.batch import Batch, map_tensors
from hopsampler.sampling.spec import Spec

# How many of a batch's feature rows are compared with their source.
_ROWS_COMPARED = 64
# How many seeds each worker samples, to show whether its random stream is its own.
PROBE_SEEDS = 256

# Tensors by node type, or by edge type, and attribute name.
Attributes = dict[tuple[Any, str], Any]


class NotJudgedError(InputError):
    """The oracle has no rules for this loader. The message completes "it cannot be judged, since"."""


@dataclass
class LoaderSettings:
    framework: str
    spec: Spec  # with no features and no exclusion that the framework applies only after sampling
    seeds: Any  # as `sample` takes them. None for links that `Links` cannot express
    batch_size: int | None  # None if batches may have any size
    shuffle: bool
    drop_last: bool
    seed_time: Any = None
    kernel: str | None = None
    keeps_order: bool = False  # whether it promises the seeds in their given order
    seeds_once: bool = True  # whether no seed may come twice in an epoch. A custom sampler of seeds may do anything
    has_all_seeds: bool = True  # False if ranks share them
    workers: int = 0
    start_method: str | None = None
    exclude: str | None = None  # as for `Spec`, if the framework removes those edges after sampling
    has_transform: bool = False  # whether the user's code may change a batch before it is delivered
    trusts_edge_order: bool = False  # whether it was told that the edges are sorted
    row_bytes: dict[tuple[Any, str], int] = field(default_factory=dict)  # of each attribute that it gathers
    notes: list[str] = field(default_factory=list)


class LiveLoader:
    """A subclass sets `settings` in its constructor, which raises NotJudgedError for what the oracle cannot judge."""

    settings: LoaderSettings

    def __init__(self, loader: Any) -> None:
        self.loader = loader
        self._sources: Attributes = {}
        self._source_versions: dict[tuple[Any, str], int] = {}

    def raw_graph(self) -> RawGraph:
        """The graph's structure, with the weights and times that it is sampled by."""
        raise NotImplementedError

    def raw_graph_on_cpu(self) -> RawGraph:
        return RawGraph(**map_tensors(vars(self.raw_graph()), lambda tensor: tensor.cpu()))

    def read(self, result: Any) -> Batch:
        """One of the loader's batches, without its features. A `FrameworkBatch` still needs to be completed."""
        raise NotImplementedError

    def inspect(self, result: Any) -> tuple[Batch | Violation, list[Violation]]:
        """A batch for the judge, or what is wrong with its form, and the violations in its features."""
        try:
            batch = self.read(result)
            return batch, [] if self.settings.has_transform else self.feature_violations(result, batch)
        except MalformedError as error:
            return error.violation, []
        except (AttributeError, IndexError, KeyError, TypeError, RuntimeError) as error:
            return Violation("form", f"the batch lacks a field or has a malformed one: {error!r}"), []

    def fingerprint(self) -> object:
        """Changes if the script changes what the loader samples from."""
        return self.settings.spec

    def worker_owner(self) -> Any:
        """The torch `DataLoader` that starts the workers, if they draw from a global random generator."""
        return None

    def probe(self) -> Callable[[], Batch]:
        """A picklable function that samples the same few seeds, with no negatives, in any worker. It may alter it."""
        raise NotImplementedError

    @contextmanager
    def without_transform(self) -> Iterator[Any]:
        """The loader to take batches from, with the user's transform switched off where that is possible."""
        yield self.loader

    def _gathered(self, result: Any) -> Attributes:
        """The node attributes of one of the loader's batches."""
        return {}

    def _set_sources(self, sources: Attributes) -> None:
        """Note the tensors that the loader gathers rows from. Anything else is left out."""
        import torch

        for key, rows in sources.items():
            if isinstance(rows, torch.Tensor) and rows.layout == torch.strided and rows.ndim and len(rows):
                self.settings.row_bytes[key] = rows.numel() // len(rows) * rows.element_size()
                if not rows.requires_grad:
                    self._sources[key] = rows
                    self._source_versions[key] = version_of(rows)

    def feature_violations(self, result: Any, batch: Batch) -> list[Violation]:
        """Compare some rows of each node attribute with its source, unless that was changed during the epoch."""
        import torch

        for (node_type, name), rows in self._gathered(result).items():
            source = self._sources.get((node_type, name))
            if source is None or version_of(source) != self._source_versions[node_type, name]:
                continue
            ids = batch.node[node_type] if isinstance(batch.node, Mapping) else batch.node
            if not isinstance(rows, torch.Tensor) or rows.shape != (len(ids), *source.shape[1:]):
                return [Violation("features", f"{quote(name)} does not have one row for each of the batch's nodes")]
            step = 1 + len(ids) // _ROWS_COMPARED
            chosen = ids[::step].to(source.device).long()
            if len(chosen) and 0 <= chosen.min() <= chosen.max() < len(source):  # the oracle reports other ids
                expected, actual = source[chosen].cpu(), rows[::step].detach().cpu()
                if not torch.equal(*(values.flatten().view(torch.uint8) for values in (expected, actual.contiguous()))):
                    return [Violation("features", f"{quote(name)} does not hold the rows of the batch's nodes")]
        return []


def is_instance(value: object, package: str, name: str) -> bool:
    """`isinstance` for a class of a package that need not be installed."""
    return any(cls.__name__ == name and cls.__module__.startswith(package) for cls in type(value).__mro__)


def start_method_of(torch_loader: Any) -> str | None:
    import multiprocessing

    if not torch_loader.num_workers:
        return None
    context = torch_loader.multiprocessing_context or multiprocessing
    return context.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]


def structure_of(graph: Any) -> RawGraph:
    """A hopbench graph without what is only gathered."""
    attributes = {
        "weight": {edge_type: graph.weights(edge_type) for edge_type in graph.edge_types},
        "time": {edge_type: graph.times(edge_type) for edge_type in graph.edge_types},
        "node_time": {node_type: graph.node_times(node_type) for node_type in graph.node_types},
    }
    edges = {edge_type: graph.edges(edge_type) for edge_type in graph.edge_types}
    return RawGraph(graph.typed, edges, graph.schema.num_nodes, attributes)
