"""PyG, on either of its kernels: pyg-lib and torch-sparse."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

from hopbench.backends.base import Setup
from hopbench.backends.peer import Peer
from hopbench.backends.peer_sampler import PeerSampler, worker_options
from hopbench.backends.pyg_devices import pyg_pinning, pyg_prefetching
from hopbench.backends.pyg_results import from_data, from_output
from hopbench.backends.small_graphs import PygBatcher
from hopbench.backends.translation import Given
from hopbench.errors import InputError
from hopbench.sampling.batch import Batch


def _choose_kernel(pyg_lib: bool, _worker: int = 0) -> None:
    """PyG has no argument for this: it takes pyg-lib whenever this flag says that it is installed."""
    import torch_geometric.typing

    torch_geometric.typing.WITH_PYG_LIB = pyg_lib


def gathers_in_consumer(setup: Setup) -> bool:
    """That spares the features a trip through shared memory. Workers still do it if a model or a GPU can hide it."""
    return setup.tuned and setup.hurries and setup.workers > 0 and not setup.place.uses_gpu


class PygSampler(PeerSampler):
    def _data(self, nodes: Mapping[str, Any], edges: Mapping[Any, Any]) -> Any:
        """The graph with these attributes, which are by type and name."""
        from torch_geometric.data import Data, HeteroData

        data = HeteroData() if self.graph.typed else Data()
        stores: dict[Any, Any] = {name: {"num_nodes": count} for name, count in self.node_counts().items()}
        stores |= {kind: {"edge_index": ends} for kind, ends in self._edge_index.items()}
        for key, own in stores.items():
            for name, value in (own | nodes.get(key, {}) | edges.get(key, {})).items():
                (data[key] if self.graph.typed else data)[name] = value
        return data

    @cached_property
    def _edge_index(self) -> dict[Any, Any]:
        import torch

        return {kind: torch.stack(ends) for kind, ends in self.edge_tensors().items()}

    @cached_property
    def _sampler(self) -> Any:
        """Weights and times are in the sampler's graph alone, or the loader would gather them too."""
        from torch_geometric.sampler import NeighborSampler

        spec, edges = self.spec, {kind: dict[str, Any]() for kind in self.fanouts}
        for name, by_type in (("edge_weight", self.weight_tensors()), ("edge_time", self.time_tensors())):
            for kind, values in by_type.items():
                edges[kind][name] = values
        return NeighborSampler(
            self._data({}, edges),
            self.fanouts if self.graph.typed else list(spec.fanouts),
            subgraph_type=spec.subgraph,
            replace=spec.replace,
            disjoint=spec.disjoint,
            temporal_strategy=spec.temporal or "uniform",
            time_attr="edge_time" if spec.temporal else None,
            weight_attr="edge_weight" if spec.weighted else None,
            share_memory=self.setup.workers > 0,
        )

    @cached_property
    def _negatives(self) -> Any:
        from torch_geometric.sampler import NegativeSampling

        return self.spec.negatives and NegativeSampling(self.spec.negatives.mode, self.spec.negatives.amount)

    def _one_type(self, seeds: Given) -> tuple[Any, Any, Any]:
        """The seeds' type, if the graph has types, their ids and their times."""
        if len(seeds.ids) != 1:
            raise InputError("PyG takes seeds of one node type at a time: sample each type on its own")
        if seeds.label is not None and self._negatives and self._negatives.is_triplet():
            raise InputError("PyG takes no labels with triplet negatives: leave them out")
        ((name, ids),) = seeds.ids.items()
        return name if self.graph.typed and not seeds.untyped else None, ids, seeds.time and seeds.time[name]

    def bare(self, batches: Sequence[Given]) -> Callable[[], Iterable[Any]]:
        from torch_geometric.sampler import EdgeSamplerInput, NodeSamplerInput

        sampler, order, inputs = self._sampler, self._sampler.edge_permutation, []
        for seeds in batches:
            name, ids, time = self._one_type(seeds)
            as_links = seeds.link_type and EdgeSamplerInput(None, ids[0], ids[1], seeds.label, time, name)
            inputs.append(as_links or NodeSamplerInput(None, ids, time, name))
        draw = sampler.sample_from_nodes
        if self.link_type:
            draw = partial(sampler.sample_from_edges, neg_sampling=self._negatives)

        def epoch() -> Iterator[Any]:
            _choose_kernel(self.peer.name == "pyg-lib")
            for seeds in inputs:
                out = draw(seeds)
                if seeds.input_type:
                    out.edge = {kind: ids if ids is None else order[kind][ids] for kind, ids in out.edge.items()}
                else:
                    out.edge = order[out.edge]
                yield out, seeds

        return epoch

    def loader(self, seeds: Given) -> Iterable[Any]:
        from torch_geometric.loader import LinkLoader, NodeLoader

        name, ids, time = self._one_type(seeds)
        choose = partial(_choose_kernel, self.peer.name == "pyg-lib")
        # `NeighborLoader` and `LinkNeighborLoader` are these two, with a sampler that they build themselves.
        arguments = (self._data(self.node_rows(), self.edge_rows()), self._sampler, (name, ids) if name else ids)
        options = {"batch_size": self.setup.batch_size, **worker_options(self.setup, choose), **pyg_pinning(self.setup)}
        options["filter_per_worker"] = not gathers_in_consumer(self.setup)
        options["transform"] = self.setup.worker_transform  # it runs where features are gathered
        loader: Iterable[Any] = (
            LinkLoader(*arguments, seeds.label, time, self._negatives, **options)
            if seeds.link_type
            else NodeLoader(*arguments, time, **options)
        )
        choose()
        return pyg_prefetching(loader, self.setup)

    def to_batch(self, result: Any) -> Batch:
        return from_output(self, *result) if isinstance(result, tuple) else from_data(self, result)


class _Pyg(Peer):
    frontiers = ("new",)
    abilities: ClassVar[tuple[str, ...]] = ("bidirectional", "links", "triplet", "binary", "whole", "attributes")
    sampler_class = PygSampler
    batcher_class = PygBatcher
    unpromised: ClassVar = {
        "worker-counts": "each worker has a random stream of its own, as in any torch DataLoader",
        "mixed-seeds": "a batch's seeds are of one node type",
    }


class PygLib(_Pyg):
    name = "pyg-lib"
    modules = ("pyg_lib", "torch_geometric")
    abilities = (*_Pyg.abilities, "weighted", "temporal", "most-recent", "disjoint")


class TorchSparse(_Pyg):
    name = "torch-sparse"
    modules = ("torch_sparse", "torch_geometric")
    abilities = (*_Pyg.abilities, "induced")
