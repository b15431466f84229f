"""The adapter for PyG's neighbor sampler and loaders, on either of its kernels: pyg-lib or torch-sparse."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

from hopbench.backends.base import Setup
from hopbench.backends.common.peer import Peer
from hopbench.backends.common.peer_sampler import PeerSampler
from hopbench.backends.common.torch_workers import UNPROMISED_WORKER_COUNTS, worker_options
from hopbench.backends.common.translation import PeerSeeds, only_edge_data, only_node_data
from hopbench.backends.pyg.devices import pinning_options, with_gpu_prefetch
from hopbench.backends.pyg.small_graphs import PygBatcher
from hopbench.backends.pyg.walks import PygLibWalker
from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion.pyg import read_data, read_sampler_output
from hopsampler.errors import InputError
from hopsampler.sampling.batch import Batch


def _choose_kernel(use_pyg_lib: bool, _worker_id: int = 0) -> None:
    """PyG has no argument for the kernel: it uses pyg-lib whenever this flag says that pyg-lib is installed."""
    import torch_geometric.typing

    torch_geometric.typing.WITH_PYG_LIB = use_pyg_lib


def _input_edge_ids(positions: Any, permutation: Any) -> Any:
    """The sampler returns positions in its own sorted edge list, by type or not. These are the input's edge ids."""
    if permutation is None:
        return positions
    if not isinstance(positions, dict):
        return permutation[positions]
    return {
        edge_type: None if of_type is None else permutation[edge_type][of_type]
        for edge_type, of_type in positions.items()
    }


class PygSampler(PeerSampler):
    @property
    def _uses_pyg_lib(self) -> bool:
        return self.peer.name == "pyg-lib"

    def _select_kernel(self) -> None:
        _choose_kernel(self._uses_pyg_lib)

    def _require_id_dtype(self) -> None:
        if self.setup.int32_ids and not self._uses_pyg_lib:
            raise InputError("torch-sparse takes only int64 ids: convert them")

    def _make_data(self, node_data: Mapping[str, Any], edge_data: Mapping[Any, Any]) -> Any:
        """The graph as a `Data` or a `HeteroData`, with these attributes, which are keyed by type and then by name."""
        from torch_geometric.data import Data, HeteroData

        stores: dict[Any, dict[str, Any]] = {}
        for node_type, count in self.node_counts().items():
            stores[node_type] = {"num_nodes": count, **node_data.get(node_type, {})}
        for edge_type, edge_index in self._edge_index.items():
            stores[edge_type] = {"edge_index": edge_index, **edge_data.get(edge_type, {})}

        data = HeteroData() if self.graph.typed else Data()
        for type_alias, values in stores.items():
            store = data[type_alias] if self.graph.typed else data
            for name, value in values.items():
                store[name] = value
        return data

    @cached_property
    def _edge_index(self) -> dict[Any, Any]:
        import torch

        return {edge_type: torch.stack(endpoints) for edge_type, endpoints in self.edge_tensors().items()}

    @cached_property
    def _sampler(self) -> Any:
        from torch_geometric.sampler import NeighborSampler

        return self._build_sampler(NeighborSampler)

    def _build_sampler(self, sampler_class: Any, **more: Any) -> Any:
        """Only the sampler's copy of the graph has the weights and times. The loader would gather them otherwise."""
        spec = self.spec
        edge_data: dict[Any, dict[str, Any]] = {edge_type: {} for edge_type in self.fanouts}
        for edge_type, weights in self.weight_tensors().items():
            edge_data[edge_type]["edge_weight"] = weights
        for edge_type, times in self.time_tensors().items():
            edge_data[edge_type]["edge_time"] = times
        return sampler_class(
            self._make_data(node_data={}, edge_data=edge_data),
            self.fanouts if self.graph.typed else list(spec.fanouts),
            subgraph_type=spec.subgraph,
            replace=spec.replace,
            disjoint=spec.disjoint,
            temporal_strategy=spec.temporal or "uniform",
            time_attr="edge_time" if spec.temporal else None,
            weight_attr="edge_weight" if spec.weighted else None,
            share_memory=self.setup.workers > 0,
            **more,
        )

    @cached_property
    def _negative_sampling(self) -> Any:
        from torch_geometric.sampler import NegativeSampling

        negatives = self.spec.negatives
        return NegativeSampling(negatives.mode, negatives.amount) if negatives else None

    def _unpack(self, seeds: PeerSeeds) -> tuple[Any, Any, Any]:
        """The seeds' type, ids and times. The type is None if PyG should not be told it."""
        if len(seeds.ids) != 1:
            raise InputError("PyG takes seeds of one node type at a time: sample each type on its own")
        self._require_id_dtype()
        if seeds.label is not None and self._negative_sampling and self._negative_sampling.is_triplet():
            raise InputError("PyG takes no labels with triplet negatives: leave them out")
        ((type_alias, ids),) = seeds.ids.items()
        input_type = type_alias if self.graph.typed and not seeds.omits_type else None
        times = seeds.time[type_alias] if seeds.time else None
        return input_type, ids, times

    def _sampler_input(self, seeds: PeerSeeds) -> Any:
        from torch_geometric.sampler import EdgeSamplerInput, NodeSamplerInput

        input_type, ids, times = self._unpack(seeds)
        if seeds.link_type:
            return EdgeSamplerInput(
                input_id=None, row=ids[0], col=ids[1], label=seeds.label, time=times, input_type=input_type
            )
        return NodeSamplerInput(input_id=None, node=ids, time=times, input_type=input_type)

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        sampler = self._sampler
        permutation = sampler.edge_permutation
        inputs = [self._sampler_input(seeds) for seeds in batches]
        sample = sampler.sample_from_nodes
        if self.link_type:
            sample = partial(sampler.sample_from_edges, neg_sampling=self._negative_sampling)

        def epoch() -> Iterator[Any]:
            self._select_kernel()
            for sampler_input in inputs:
                output = sample(sampler_input)
                try:
                    output.edge = _input_edge_ids(output.edge, permutation)
                except IndexError as error:  # checking beforehand would add to PyG's time
                    output = MalformedError("range", f"edge holds a position that is not in the graph: {error}")
                yield output, sampler_input

        return epoch

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        from torch_geometric.loader import LinkLoader, NodeLoader

        input_type, ids, times = self._unpack(seeds)
        inputs = (input_type, ids) if input_type else ids
        data = self._make_data(self.node_data(), self.edge_data())
        choose_kernel = partial(_choose_kernel, self._uses_pyg_lib)
        options = {
            "batch_size": self.setup.batch_size,
            **worker_options(self.setup, worker_init=choose_kernel),
            **pinning_options(self.setup),
            "filter_per_worker": not Pyg.gathers_in_consumer(self.setup),
            "transform": self.setup.worker_transform,  # it runs wherever features are gathered
        }
        # `LinkNeighborLoader` and `NeighborLoader` are these two classes, with a sampler that they build themselves.
        if seeds.link_type:
            loader = LinkLoader(
                data,
                self._sampler,
                inputs,
                edge_label=seeds.label,
                edge_label_time=times,
                neg_sampling=self._negative_sampling,
                **options,
            )
        else:
            loader = NodeLoader(data, self._sampler, inputs, input_time=times, **options)
        choose_kernel()
        return with_gpu_prefetch(loader, self.setup)

    def to_batch(self, result: Any) -> Batch:
        if isinstance(result, tuple):
            output, sampler_input = result
            if isinstance(output, MalformedError):
                raise output
            batch = read_sampler_output(output, sampler_input)
        else:
            batch = read_data(result, self.gathered)
            batch.node_attrs = {name: only_node_data(store) for name, store in batch.node_attrs.items()}
            batch.edge_attrs = {name: only_edge_data(store) for name, store in batch.edge_attrs.items()}
        self._note_kernel(batch)
        return self.finish(batch)

    def _note_kernel(self, batch: Batch) -> None:
        if self.spec.by_hop:  # only pyg-lib gives per-hop counts
            has_counts = any(counts is not None for counts in batch.num_sampled_edges.values())
            self.peer.kernels.add("pyg-lib" if has_counts else "torch-sparse")


class Pyg(Peer):
    """What the two kernels have in common."""

    frontiers = ("new",)
    abilities: ClassVar[tuple[str, ...]] = ("bidirectional", "links", "triplet", "binary", "whole", "attributes")
    sampler_class = PygSampler
    batcher_class = PygBatcher
    unpromised: ClassVar = {
        **UNPROMISED_WORKER_COUNTS,
        "mixed-seeds": "a batch's seeds are of one node type",
    }

    @staticmethod
    def gathers_in_consumer(setup: Setup) -> bool:
        """Whether features are gathered in the consumer, which spares them a copy through shared memory.

        They are gathered in the workers if that work can overlap with a model or a GPU. The tuning template asks too.
        """
        return setup.tuned and setup.hurries and setup.workers > 0 and not setup.place.uses_gpu


class PygLib(Pyg):
    name = "pyg-lib"
    modules = ("pyg_lib", "torch_geometric")
    abilities = (*Pyg.abilities, "weighted", "temporal", "most-recent", "disjoint")
    algorithms = ("neighbor", "walk")
    walker_class = PygLibWalker


class TorchSparse(Pyg):
    name = "torch-sparse"
    modules = ("torch_sparse", "torch_geometric")
    abilities = (*Pyg.abilities, "induced")
    unpromised: ClassVar = Pyg.unpromised | {"int32-ids": "it takes only int64 ids, the dtype that PyG documents"}
