"""GraphBolt's pipeline: `ItemSampler`, `sample_neighbor`, `fetch_feature` and `DataLoader`."""

import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

from hopbench.backends.dgl import DglFamily, DglSampler, seed_for_dgl
from hopbench.backends.layers import Layer, join_layers
from hopbench.backends.peer_sampler import follow_owners
from hopbench.backends.translation import Given
from hopbench.errors import NoDeviceError
from hopbench.ranks.group import Group
from hopbench.sampling.batch import Batch
from hopbench.sampling.placement import HOST, PINNED, PLACEMENTS


class _SeedEachWorker:
    """A stage with the remedy for workers that share a stream: GraphBolt's loader takes no `worker_init_fn`."""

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
    def gains_from_int32(self) -> bool:
        return True

    @cached_property
    def _graph(self) -> Any:
        import dgl.graphbolt as gb
        import torch

        graph = gb.from_dglgraph(self.heterograph(), not self.graph.typed, include_original_edge_id=True)
        if self.graph.typed:  # the narrow types that its own data sets choose
            graph.node_type_offset = graph.node_type_offset.to(graph.indices.dtype)
            graph.type_per_edge = graph.type_per_edge.to(torch.uint8 if len(self.fanouts) < 256 else torch.int32)
        attributes = graph.edge_attributes
        for name, by_type in (("weight", self.weight_tensors()), ("time", self.time_tensors())):
            ids = attributes[gb.ORIGINAL_EDGE_ID].long()
            for kind, values in by_type.items():  # they go in the order of its index
                lowest = 0 if name == "weight" else torch.iinfo(values.dtype).min
                own = graph.type_per_edge == graph.edge_type_to_id[":".join(kind)] if self.graph.typed else slice(None)
                attributes.setdefault(name, values.new_full(ids.shape, lowest))[own] = values[ids[own]]
        graph.edge_attributes = attributes
        return self._put(graph, self.setup.place.graph)

    def _put(self, stored: Any, place: str) -> Any:
        """A graph or a feature, in the memory that the placement gives it."""
        return stored if place == HOST else stored.to("pinned" if place == PINNED else self.setup.device)

    def delivered_parts(self, result: Any) -> Any:
        return [result.node_ids(), result.node_features]

    def _columns(self, seeds: Given) -> dict[str, dict[str, Any]]:
        """A minibatch's first fields, by GraphBolt's names for the seeds' types."""
        return {
            ":".join(kind) if seeds.link_type else kind: {
                "seeds": ids.T.contiguous() if seeds.link_type else ids,
                **({} if seeds.time is None else {"timestamp": seeds.time[kind]}),
                **({} if seeds.label is None else {"labels": seeds.label}),
            }
            for kind, ids in seeds.ids.items()
        }

    def _sampled(self, minibatches: Any) -> Any:
        import dgl.graphbolt as gb
        import torch

        if self.spec.replace and self.setup.place.samples_on_gpu:
            raise NoDeviceError("graphbolt has no sampling with replacement on a GPU")
        spec, graph = self.spec, self._graph
        # One number for all edge types would be their total. The seeds' fanouts come last.
        numbers = graph.edge_type_to_id or {}
        kinds = sorted(self.fanouts, key=lambda kind: numbers.get(":".join(kind), 0))
        fanouts = [torch.tensor([self.fanouts[kind][hop] for kind in kinds]) for hop in reversed(range(spec.num_hops))]
        if spec.negatives:
            minibatches = minibatches.sample_uniform_negative(graph, spec.negatives.amount)
        arguments = (graph, fanouts, spec.replace, "weight" if spec.weighted else None)
        if spec.temporal:
            minibatches = minibatches.temporal_sample_neighbor(*arguments, edge_timestamp_attr_name="time")
        else:
            minibatches = minibatches.sample_neighbor(*arguments, deduplicate=spec.subgraph != "tree")
        if not (spec.exclude and self.link_type):
            return minibatches
        back = spec.reverse_of(self.graph.schema, self.link_type) if spec.exclude == "reverse" else None
        names = {":".join(self.edge_names[self.link_type]): ":".join(self.edge_names[back])} if back else None
        return minibatches.transform(
            partial(gb.exclude_seed_edges, include_reverse_edges=bool(back), reverse_etypes_mapping=names)
        )

    def seed(self, key: int) -> None:
        import dgl.graphbolt as gb
        import torch

        torch.manual_seed(key)
        gb.seed(seed_for_dgl(key))

    def bare(self, batches: Sequence[Given]) -> Callable[[], Iterable[Any]]:
        from torch.utils.data.datapipes.iter import IterableWrapper

        seeds = IterableWrapper(self.to_sampling_device(list(map(self._columns, batches))), deepcopy=False)
        pipeline = self._sampled(seeds.map(partial(_minibatch, self.graph.typed)))
        return lambda: pipeline

    def loader(self, seeds: Given) -> Iterable[Any]:
        import dgl.graphbolt as gb

        from hopbench.backends.graphbolt_items import OwnItemSampler

        if self.setup.workers:
            multiprocessing.set_start_method(self.setup.start_method, force=True)  # it has no argument for this
        warnings.filterwarnings("ignore", "Unknown item name 'timestamp'")  # though its temporal sampler asks for it
        typed = self.graph.typed
        sets = {name: gb.ItemSet(tuple(own.values()), names=tuple(own)) for name, own in self._columns(seeds).items()}
        items = gb.HeteroItemSet(sets) if typed and not seeds.untyped else sets.popitem()[1]
        plain = OwnItemSampler if Group.current().size > 1 else gb.ItemSampler
        pipeline = (gb.DistributedItemSampler if self.setup.shard else plain)(items, self.setup.batch_size)
        if self.setup.tuned and self.setup.workers:
            pipeline = pipeline.transform(_SeedEachWorker())
        place = self.setup.place
        if place.samples_on_gpu:
            pipeline = pipeline.copy_to(self.setup.device)
        stores = {"node": self.node_rows(), "edge": {":".join(kind): own for kind, own in self.edge_rows().items()}}
        features = {
            (owner, kind if typed else None, name): self._put(gb.TorchBasedFeature(_as_matrix(rows)), place.features)
            for owner, by_type in stores.items()
            for kind, own in by_type.items()
            for name, rows in own.items()
        }
        keys = ({kind: list(own) for kind, own in by_type.items() if own} for by_type in stores.values())
        pipeline = self._sampled(pipeline)
        if self.setup.worker_transform:
            pipeline = pipeline.transform(self.setup.worker_transform)
        # Workers run the stages before `fetch_feature`, so without one no worker would start.
        pipeline = pipeline.fetch_feature(
            gb.BasicFeatureStore(features), *(own if typed else next(iter(own.values()), []) for own in keys)
        )
        if place.uses_gpu and not place.samples_on_gpu:
            pipeline = pipeline.copy_to(self.setup.device)
        loader: Iterable[Any] = gb.DataLoader(
            pipeline,
            num_workers=self.setup.workers,
            overlap_feature_fetch=place.samples_on_gpu,  # or a CUDA build would start CUDA for a cell on the CPU
            overlap_graph_fetch=self.setup.tuned and place.graph == PINNED,
        )
        return loader

    def _layers(self, result: Any) -> tuple[list[Layer], dict[str, Any]]:
        import torch

        def gathered(fetched: Any, kind: str, stored: dict[str, Any]) -> dict[str, Any]:
            keys = {name: (kind, name) if self.graph.typed else name for name in stored}
            rows = {name: fetched[key] for name, key in keys.items() if key in (fetched or ())}
            return {name: own.squeeze(1) if stored[name].ndim == 1 else own for name, own in rows.items()}

        self.peer.kernels.add(type(self._graph).__name__)
        layers, only_node = [], next(iter(self.node_names.values()))
        fetched = result.edge_features or [None] * self.spec.num_hops
        for subgraph, edge_features in zip(reversed(result.sampled_subgraphs), reversed(fetched), strict=True):
            fields = (subgraph.original_row_node_ids, subgraph.original_column_node_ids)
            sources, destinations = (ids if self.graph.typed else {only_node: ids} for ids in fields)
            columns, ids = subgraph.sampled_csc, subgraph.original_edge_ids
            edges, rows = {}, {}
            for ours, kind in self.edge_names.items():
                csc, own = (columns[":".join(kind)], ids[":".join(kind)]) if self.graph.typed else (columns, ids)
                edges[kind] = (csc.indices, torch.repeat_interleave(csc.indptr.diff().long()), own)
                rows[kind] = gathered(edge_features, ":".join(kind), self.edge_arrays(ours))
            layers.append(Layer(sources, destinations, edges, rows))
        names = self.node_names.items()
        return layers, {
            theirs: gathered(result.node_features, theirs, self.node_arrays(name)) for name, theirs in names
        }

    def to_batch(self, result: Any) -> Batch:
        def by_type(value: Any) -> dict[Any, Any]:
            return value if isinstance(value, dict) else {None: value}

        batch = join_layers(*self._layers(result))
        if self.spec.subgraph == "tree":
            follow_owners(batch)
        if self.spec.temporal:
            batch.seed_time = self.seed_time(by_type(result.timestamp))
        if self.link_type:
            pairs, label = (next(iter(by_type(own).values())) for own in (result.compacted_seeds, result.labels))
            self.set_links(
                batch, pairs.T, len(pairs) // (1 + (self.spec.negatives.amount if self.spec.negatives else 0)), label
            )
        return self.named(batch)


def _minibatch(typed: bool, columns: dict[str, dict[str, Any]]) -> Any:
    import dgl.graphbolt as gb

    minibatch = gb.MiniBatch()
    for field, only in next(iter(columns.values())).items():
        setattr(minibatch, field, {kind: own[field] for kind, own in columns.items()} if typed else only)
    return minibatch


def _as_matrix(rows: Any) -> Any:
    """GraphBolt refuses features of one dimension."""
    return rows.unsqueeze(1) if rows.ndim == 1 else rows


class GraphBolt(DglFamily):
    name = "graphbolt"
    modules = ("dgl", "dgl.graphbolt")
    abilities = ("weighted", "strict-time", "tree", "links", "triplet", "exclude", "attributes")
    placements = tuple(PLACEMENTS)
    gpu_abilities = ("weighted", "tree", "links", "triplet", "exclude", "attributes")
    sampler_class = GraphBoltSampler
