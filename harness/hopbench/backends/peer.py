"""What the adapters of the frameworks share."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from hopbench.backends.base import FAR_AHEAD, Backend, Feed, Setup
from hopbench.backends.environments import install_command, installed_for
from hopbench.checks.form import MalformedError
from hopbench.errors import InputError, MissingPeerError, listing, quote, whole_number
from hopbench.graphs.graph import Graph, require_graph
from hopbench.sampling.batch import Batch
from hopbench.sampling.native import MAX_THREADS, check_key
from hopbench.sampling.seeds import as_given, seed_lists
from hopbench.sampling.spec import Spec, require_spec


class Peer(Backend):
    """A framework that must be importable in this process. Creating one imports it."""

    name: ClassVar[str]
    modules: ClassVar[tuple[str, ...]]
    start_methods = ("fork", "spawn", "forkserver")
    sampler_class: ClassVar[type["PeerSampler"]]

    def __init__(self) -> None:
        self.kernels: set[str] = set()  # those that the batches so far show signs of
        try:
            self._versions = {name: getattr(import_module(name), "__version__", None) for name in self.modules}
        except (ImportError, OSError) as error:
            try:
                environment = installed_for(self.name)
            except ImportError:  # without platformdirs, the cache folder is unknown
                environment = None
            fix = (
                f"run this under {environment.python}"
                if environment
                else f"use another, or run `{install_command(self.name)}`"
            )
            cause = str(error).partition("\n")[0]
            raise MissingPeerError(f"{self.name} cannot be imported by this interpreter ({cause}): {fix}") from error

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> "PeerSampler":
        """`threads` is set for the whole process, which is the only way that the frameworks have."""
        return self._prepared(graph, spec, Setup(threads=threads, tuned=False))

    def _prepared(self, graph: Graph, spec: Spec, setup: Setup) -> "PeerSampler":
        import torch

        require_spec(spec)
        if spec.frontier not in self.frontiers:
            raise InputError(f"{self.name} has no frontier rule {quote(spec.frontier)}: use {listing(self.frontiers)}")
        if spec.weighted:
            raise InputError("weighted sampling is not available in this version: use weighted=False")
        torch.set_num_threads(whole_number("threads", setup.threads, 1, MAX_THREADS))
        return self.sampler_class(self, require_graph(graph), spec, setup)

    def bare(self, graph: Graph, spec: Spec, batches: Sequence[Any], setup: Setup) -> Feed:
        sampler = self._prepared(graph, spec, setup)
        epoch = sampler.bare([sampler.tensors(seeds) for seeds in batches])
        sampler.seed(setup.seed)
        return Feed(epoch, sampler.to_checked, reseed=lambda: sampler.seed(setup.seed + FAR_AHEAD - 1))

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup) -> Feed:
        sampler = self._prepared(graph, spec, setup)
        sampler.seed(setup.seed)
        loaders = [sampler.loader(sampler.tensors(seeds))]
        return Feed(
            lambda: loaders[0],
            sampler.to_checked,
            reseed=lambda: sampler.seed(setup.seed + FAR_AHEAD - 1),
            close=loaders.clear,  # torch stops a loader's workers when the loader is dropped
        )

    def proof(self) -> dict[str, Any]:
        versions = {name: str(version) for name, version in self._versions.items() if version}
        return {"versions": versions, "kernel": ", ".join(sorted(self.kernels))}


class PeerSampler:
    """A framework's sampler behind our API.

    The framework sees types named by their numbers, as it may not take a user's names: PyG joins them
    with `__`, and GraphBolt with `:`. Seeds are a dict of tensors by those names, even if there is one type.
    """

    def __init__(self, peer: Peer, graph: Graph, spec: Spec, setup: Setup) -> None:
        self.peer, self.graph, self.spec, self.setup = peer, graph, spec, setup
        narrow = setup.tuned and self.gains_from_int32() and max(graph.num_nodes, graph.num_edges) < 2**31
        self.id_dtype = np.int32 if narrow else np.int64
        self.node_names = {name: f"n{number:06}" for number, name in enumerate(graph.node_types)}
        self.edge_names = {
            kind: (self.node_names[kind[0]], f"r{number:06}", self.node_names[kind[2]])
            for number, kind in enumerate(graph.edge_types)
        }
        self.fanouts = {self.edge_names[kind]: list(hops) for kind, hops in spec.fanouts_by_type(graph.schema).items()}

    def gains_from_int32(self) -> bool:
        return False

    def seed(self, key: int) -> None:
        """Seed the framework's global generator."""
        raise NotImplementedError

    def bare(self, batches: Sequence[dict[str, Any]]) -> Callable[[], Iterable[Any]]:
        """A function that runs the framework's bare sampler on each of `batches`, input edge ids included."""
        raise NotImplementedError

    def loader(self, seeds: dict[str, Any]) -> Iterable[Any]:
        """The framework's own loader, which also gathers features if the spec asks for them."""
        raise NotImplementedError

    def to_batch(self, result: Any) -> Batch:
        """What `bare` or `loader` gave, as a `Batch`. It repairs nothing."""
        raise NotImplementedError

    def to_checked(self, result: Any) -> Any:
        """`to_batch` for the oracle: what can be no batch becomes a violation."""
        try:
            return self.to_batch(result)
        except MalformedError as error:
            return error.violation

    def sample(self, seeds: Any, key: int = 0) -> Batch:
        """As `NeighborSampler.sample`. Ids are checked first, and the key seeds the framework's global generator."""
        schema = self.graph.schema
        self.seed(key := check_key("key", key))
        (result,) = self.bare([self.tensors(as_given(schema, seed_lists(schema, seeds)))])()
        batch = self.to_batch(result)
        nodes = batch.node if schema.typed else {schema.node_types[0]: batch.node}
        x = {name: _tensor(rows[nodes[name].numpy()]) for name, rows in self._feature_arrays().items()}
        batch.x, batch.key = (x or None) if schema.typed else x.get(schema.node_types[0]), key
        return batch

    def tensors(self, seeds: Any) -> dict[str, Any]:
        by_type = seeds if isinstance(seeds, Mapping) else {self.graph.node_types[0]: seeds}
        by_type = by_type or {self.graph.node_types[0]: []}
        return {self.node_names[name]: _tensor(np.array(ids, self.id_dtype)) for name, ids in by_type.items()}

    def edge_tensors(self) -> dict[tuple[str, str, str], tuple[Any, Any]]:
        """Each type's `(src, dst)`, in memory of the framework's own."""
        ends = {name: self.graph.edges(kind) for kind, name in self.edge_names.items()}
        return {
            name: (_tensor(src.astype(self.id_dtype)), _tensor(dst.astype(self.id_dtype)))
            for name, (src, dst) in ends.items()
        }

    def node_counts(self) -> dict[str, int]:
        return {self.node_names[name]: count for name, count in self.graph.schema.num_nodes.items()}

    def feature_tensors(self) -> dict[str, Any]:
        """Each type's features, in memory of the framework's own, as a user's would be."""
        return {self.node_names[name]: _tensor(rows.copy()) for name, rows in self._feature_arrays().items()}

    def _feature_arrays(self) -> dict[str, Any]:
        rows = {name: self.graph.features(name) for name in self.graph.node_types if self.spec.features}
        return {name: own for name, own in rows.items() if own is not None}

    def named(self, batch: Batch) -> Batch:
        """A batch of dicts by the framework's type names, under the graph's own names or, if it has none, bare."""
        for field in ("node", "x", "num_sampled_nodes", "row", "col", "edge", "num_sampled_edges"):
            names: Mapping[Any, Any] = (
                self.node_names if field in ("node", "x", "num_sampled_nodes") else self.edge_names
            )
            values = getattr(batch, field)
            own = {name: values[theirs] for name, theirs in names.items() if theirs in values}
            setattr(batch, field, own if self.graph.typed else next(iter(own.values()), None))
        batch.x = None if isinstance(batch.x, dict) and not batch.x else batch.x
        return batch


def worker_options(setup: Setup, init: Callable[[int], None] | None) -> dict[str, Any]:
    """The arguments that every torch `DataLoader` takes for its workers."""
    if not setup.workers:
        return {}
    warnings.filterwarnings("ignore", "This DataLoader will create")  # the record marks oversubscribed cells
    return {
        "num_workers": setup.workers,
        "multiprocessing_context": setup.start_method,
        "persistent_workers": setup.tuned,
        "worker_init_fn": init,
    }


def _tensor(array: Any) -> Any:
    import torch

    return torch.from_numpy(array)
