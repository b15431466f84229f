"""The adapter for GraphBolt's pipeline: `ItemSampler`, `sample_neighbor`, `fetch_feature` and `DataLoader`."""

import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from hopbench.backends.common.translation import PeerSeeds
from hopbench.backends.dgl.adapter import DglPeer, DglSampler
from hopbench.backends.dgl.release_differences import is_first_graphbolt
from hopbench.backends.dgl.seeding import seed_for_dgl
from hopbench.oracle.conversion.graphbolt import read_layer
from hopbench.oracle.conversion.layers import Layer, join_layers
from hopsampler.distributed.group import Group
from hopsampler.errors import MissingPeerError, NoDeviceError
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EdgeType
from hopsampler.options import MAX_THREADS
from hopsampler.sampling.algorithms import LABOR_EXACT
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.placement import HOST, PINNED, PLACEMENTS


class _SeedEachWorker:
    """A pipeline stage that gives every worker its own random stream. GraphBolt's loader has no `worker_init_fn`."""

    def __init__(self) -> None:
        self._pid = os.getpid()

    def __call__(self, minibatch: Any) -> Any:
        if self._pid != os.getpid():
            import dgl.graphbolt as gb
            import torch

            self._pid = os.getpid()
            gb.seed(seed_for_dgl(torch.initial_seed()))
        return minibatch


class GraphBoltSampler(DglSampler):
    """A result is a `MiniBatch`."""

    @property
    def _is_first_release(self) -> bool:
        import dgl

        return is_first_graphbolt(dgl.__version__)

    def gains_from_int32(self) -> bool:
        return not self._is_first_release

    @cached_property
    def _graph(self) -> Any:
        import dgl.graphbolt as gb
        import torch

        graph = gb.from_dglgraph(self.heterograph(), is_homogeneous=not self.graph.typed, include_original_edge_id=True)
        if self.graph.typed:  # use the narrow dtypes that GraphBolt's own datasets have
            graph.node_type_offset = graph.node_type_offset.to(graph.indices.dtype)
            graph.type_per_edge = graph.type_per_edge.to(torch.uint8 if len(self.fanouts) < 256 else torch.int32)
        self._add_edge_attribute(graph, "weight", self.weight_tensors(), default=0)
        # An edge type with no times gets the earliest time, so that its edges are always visible.
        self._add_edge_attribute(graph, "time", self.time_tensors(), default=torch.iinfo(torch.int64).min)
        return self._move(graph, self.setup.place.graph)

    def _add_edge_attribute(self, graph: Any, name: str, values_by_type: Mapping[EdgeType, Any], default: int) -> None:
        """Store values that are in order of edge ids. GraphBolt needs them in the order of its CSC index."""
        import dgl.graphbolt as gb

        if not values_by_type:
            return
        attributes = graph.edge_attributes
        edge_ids = attributes[gb.ORIGINAL_EDGE_ID].long()
        attributes[name] = next(iter(values_by_type.values())).new_full(edge_ids.shape, default)
        for edge_type, values in values_by_type.items():
            of_this_type: Any = slice(None)
            if self.graph.typed:
                of_this_type = graph.type_per_edge == graph.edge_type_to_id[_joined(edge_type)]
            attributes[name][of_this_type] = values[edge_ids[of_this_type]]
        graph.edge_attributes = attributes

    def _move(self, graph_or_feature: Any, memory: str) -> Any:
        """Move it to the memory that the placement gives it: pageable, pinned, or the GPU's."""
        if memory == HOST:
            return graph_or_feature
        return graph_or_feature.to("pinned" if memory == PINNED else self.setup.device)

    def payload(self, result: Any) -> Any:
        return [result.node_ids(), result.node_features]

    def _seed_fields(self, seeds: PeerSeeds) -> dict[str, dict[str, Any]]:
        """The fields that a `MiniBatch` starts with, by GraphBolt's name for the seeds' type and then by field."""
        if self._is_first_release and (seeds.link_type or seeds.time is not None):
            raise MissingPeerError("hopbench runs GraphBolt 2.0 without link seeds and seed times: use a later release")
        seeds_field = "seed_nodes" if self._is_first_release else "seeds"
        fields_by_type = {}
        for alias, ids in seeds.ids.items():
            fields = {seeds_field: ids.T.contiguous() if seeds.link_type else ids}
            if seeds.time is not None:
                fields["timestamp"] = seeds.time[alias]
            if seeds.label is not None:
                fields["labels"] = seeds.label
            fields_by_type[_joined(alias) if seeds.link_type else alias] = fields
        return fields_by_type

    def _graphbolt_fanouts(self) -> list[Any]:
        """One tensor per hop, outermost first, with an entry per edge type. A single number would be their total."""
        import torch

        type_ids = self._graph.edge_type_to_id or {}
        edge_types = sorted(self.fanouts, key=lambda edge_type: type_ids.get(_joined(edge_type), 0))
        return [
            torch.tensor([self.fanouts[edge_type][hop] for edge_type in edge_types])
            for hop in reversed(range(self.spec.num_hops))
        ]

    def _add_sampling(self, pipeline: Any) -> Any:
        """Extend a pipeline with the stages that draw negatives, sample neighbors and exclude the seed links."""
        spec = self.spec
        if spec.replace and self.setup.place.samples_on_gpu:
            raise NoDeviceError("graphbolt has no sampling with replacement on a GPU")
        graph, fanouts = self._graph, self._graphbolt_fanouts()
        options = {"replace": spec.replace, "prob_name": "weight" if spec.weighted else None}
        if spec.negatives:
            pipeline = pipeline.sample_uniform_negative(graph, spec.negatives.amount)
        if spec.temporal:
            pipeline = pipeline.temporal_sample_neighbor(graph, fanouts, **options, edge_timestamp_attr_name="time")
        elif spec.algorithm == LABOR_EXACT:
            pipeline = pipeline.sample_layer_neighbor(graph, fanouts)
        else:
            pipeline = pipeline.sample_neighbor(graph, fanouts, **options, deduplicate=spec.subgraph != "tree")
        if spec.exclude and self.link_type:
            pipeline = pipeline.transform(self._exclusion_stage(self.link_type))
        return pipeline

    def _exclusion_stage(self, link_type: EdgeType) -> Callable[[Any], Any]:
        import dgl.graphbolt as gb

        reverse_types = None
        if self.spec.exclude == "reverse" and (reverse_type := self.spec.reverse_of(self.graph.schema, link_type)):
            reverse_types = {_joined(self.edge_aliases[link_type]): _joined(self.edge_aliases[reverse_type])}
        return partial(
            gb.exclude_seed_edges, include_reverse_edges=bool(reverse_types), reverse_etypes_mapping=reverse_types
        )

    def seed(self, key: int) -> None:
        import dgl.graphbolt as gb
        import torch

        torch.manual_seed(key)
        gb.seed(seed_for_dgl(key))

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        from torch.utils.data.datapipes.iter import IterableWrapper

        seed_fields = self.to_sampling_device([self._seed_fields(seeds) for seeds in batches])
        minibatches = IterableWrapper(seed_fields, deepcopy=False).map(partial(_make_minibatch, self.graph.typed))
        pipeline = self._add_sampling(minibatches)
        return lambda: pipeline

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        import dgl.graphbolt as gb

        setup, placement = self.setup, self.setup.place
        if setup.workers:
            multiprocessing.set_start_method(setup.start_method, force=True)  # the loader has no argument for this
        pipeline = self._item_sampler(seeds)
        if setup.tuned and setup.workers:
            pipeline = pipeline.transform(_SeedEachWorker())
        if placement.samples_on_gpu:
            pipeline = pipeline.copy_to(setup.device)
        feature_store, node_keys, edge_keys = self._feature_store()
        pipeline = self._add_sampling(pipeline)
        if setup.worker_transform:
            pipeline = pipeline.transform(setup.worker_transform)
        # Workers run the stages before `fetch_feature`, so no worker would start without it, even with no features.
        pipeline = pipeline.fetch_feature(feature_store, node_keys, edge_keys)
        if placement.uses_gpu and not placement.samples_on_gpu:
            pipeline = pipeline.copy_to(setup.device)
        overlap = {
            "overlap_feature_fetch": placement.samples_on_gpu,  # by default, a CUDA build starts CUDA for CPU work too
            "overlap_graph_fetch": setup.tuned and placement.graph == PINNED,
        }
        options = {} if self._is_first_release else overlap
        loader: Iterable[Any] = gb.DataLoader(pipeline, num_workers=setup.workers, **options)
        return loader

    def _item_sampler(self, seeds: PeerSeeds) -> Any:
        """The first stage of a loader's pipeline, which splits the seeds into minibatches."""
        import dgl.graphbolt as gb

        from hopbench.backends.dgl.graphbolt_items import UnshardedItemSampler

        warnings.filterwarnings("ignore", "Unknown item name 'timestamp'")  # yet its temporal sampler needs that item
        item_sets = {
            type_name: gb.ItemSet(tuple(fields.values()), names=tuple(fields))
            for type_name, fields in self._seed_fields(seeds).items()
        }
        by_type = gb.ItemSetDict if self._is_first_release else gb.HeteroItemSet
        items = by_type(item_sets) if self.graph.typed and not seeds.omits_type else item_sets.popitem()[1]
        if self.setup.shard:
            return gb.DistributedItemSampler(items, self.setup.batch_size)
        if Group.current().size > 1:
            return UnshardedItemSampler(items, self.setup.batch_size)
        return gb.ItemSampler(items, self.setup.batch_size)

    def _feature_store(self) -> tuple[Any, Any, Any]:
        """The arguments of `fetch_feature`: the store, and the names to fetch for nodes and for edges."""
        import dgl.graphbolt as gb

        node_data = self.node_data()
        edge_data = {_joined(edge_type): data for edge_type, data in self.edge_data().items()}
        features = {}
        for domain, data_by_type in (("node", node_data), ("edge", edge_data)):
            for type_name, data in data_by_type.items():
                for name, rows in data.items():
                    key = (domain, type_name if self.graph.typed else None, name)
                    features[key] = self._move(gb.TorchBasedFeature(_as_matrix(rows)), self.setup.place.features)
        return gb.BasicFeatureStore(features), self._feature_keys(node_data), self._feature_keys(edge_data)

    def _feature_keys(self, data_by_type: Mapping[str, Mapping[str, Any]]) -> Any:
        """Lists of names by type or, for a homogeneous graph, one list."""
        names_by_type = {type_name: list(data) for type_name, data in data_by_type.items() if data}
        return names_by_type if self.graph.typed else next(iter(names_by_type.values()), [])

    def _layers(self, result: Any) -> tuple[list[Layer], dict[str, Any]]:
        self.peer.kernels.add(type(self._graph).__name__)
        edge_features_by_layer = result.edge_features or [None] * self.spec.num_hops
        layers = [
            self._layer(subgraph, edge_features)
            for subgraph, edge_features in zip(result.sampled_subgraphs, edge_features_by_layer, strict=True)
        ]
        node_data = {
            alias: self._fetched(result.node_features, alias, self.node_arrays(node_type))
            for node_type, alias in self.node_aliases.items()
        }
        return layers[::-1], node_data

    def _layer(self, subgraph: Any, edge_features: Any) -> Layer:
        layer = read_layer(subgraph, next(iter(self.node_aliases.values())), next(iter(self.edge_aliases.values())))
        for edge_type, alias in self.edge_aliases.items():
            layer.edge_data[alias] = self._fetched(edge_features, _joined(alias), self.edge_arrays(edge_type))
        return layer

    def _fetched(self, features: Any, type_name: str, stored: Mapping[str, Array]) -> dict[str, Any]:
        """What `fetch_feature` gathered of one type's `stored` arrays, with `_as_matrix` undone."""
        fetched = {}
        for name, array in stored.items():
            key = (type_name, name) if self.graph.typed else name
            if features and key in features:
                fetched[name] = features[key].squeeze(1) if array.ndim == 1 else features[key]
        return fetched

    def to_batch(self, result: Any) -> Batch:
        batch = join_layers(*self._layers(result))
        times = result.timestamp if self.spec.temporal else None
        if self.link_type:
            pairs = _only_value(result.compacted_seeds)
            negatives_per_link = self.spec.negatives.amount if self.spec.negatives else 0
            batch.set_links(pairs.T, len(pairs) // (1 + negatives_per_link), _only_value(result.labels))
            times = _only_value(times)
        batch.seed_time = times
        return self.finish(batch)


def _joined(edge_type: EdgeType) -> str:
    """GraphBolt's name for an edge type."""
    return ":".join(edge_type)


def _only_value(field: Any) -> Any:
    """A `MiniBatch` field of seed links. They have one type, by which a heterogeneous graph's fields are keyed."""
    return next(iter(field.values())) if isinstance(field, dict) else field


def _make_minibatch(heterogeneous: bool, fields_by_type: dict[str, dict[str, Any]]) -> Any:
    import dgl.graphbolt as gb

    minibatch = gb.MiniBatch()
    for name, value in next(iter(fields_by_type.values())).items():
        if heterogeneous:
            value = {type_name: fields[name] for type_name, fields in fields_by_type.items()}
        setattr(minibatch, name, value)
    return minibatch


def _as_matrix(rows: Any) -> Any:
    """GraphBolt refuses one-dimensional features."""
    return rows.unsqueeze(1) if rows.ndim == 1 else rows


class GraphBolt(DglPeer):
    name = "graphbolt"
    modules = ("dgl", "dgl.graphbolt")
    algorithms = ("neighbor", "labor-exact")
    abilities = ("weighted", "strict-time", "tree", "links", "triplet", "exclude", "attributes")
    placements = tuple(PLACEMENTS)
    gpu_abilities = ("weighted", "tree", "links", "triplet", "exclude", "attributes")
    int32_threads = MAX_THREADS
    sampler_class = GraphBoltSampler
    is_first_release = staticmethod(is_first_graphbolt)  # for the tuning template
