"""GraphBolt's pipeline: `ItemSampler`, `sample_neighbor`, `fetch_feature` and `DataLoader`."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from hopbench.backends.dgl import DglFamily, DglSampler, seed_for_dgl
from hopbench.backends.layers import Layer, join_layers
from hopbench.sampling.batch import Batch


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
        return graph

    def _as_given(self, seeds: dict[str, Any]) -> Any:
        return seeds if self.graph.typed else next(iter(seeds.values()))

    def _sampled(self, minibatches: Any) -> Any:
        import torch

        # One number for all edge types would be their total. The seeds' fanouts come last.
        numbers = self._graph.edge_type_to_id or {}
        kinds = sorted(self.fanouts, key=lambda kind: numbers.get(":".join(kind), 0))
        fanouts = [
            torch.tensor([self.fanouts[kind][hop] for kind in kinds]) for hop in reversed(range(self.spec.num_hops))
        ]
        return minibatches.sample_neighbor(self._graph, fanouts, replace=self.spec.replace)

    def seed(self, key: int) -> None:
        import dgl.graphbolt as gb
        import torch

        torch.manual_seed(key)
        gb.seed(seed_for_dgl(key))

    def bare(self, batches: Sequence[dict[str, Any]]) -> Callable[[], Iterable[Any]]:
        from torch.utils.data.datapipes.iter import IterableWrapper

        seeds = IterableWrapper(list(map(self._as_given, batches)), deepcopy=False)
        pipeline = self._sampled(seeds.map(_minibatch))
        return lambda: pipeline

    def loader(self, seeds: dict[str, Any]) -> Iterable[Any]:
        import dgl.graphbolt as gb

        if self.setup.workers:
            multiprocessing.set_start_method(self.setup.start_method, force=True)  # it has no argument for this
        typed, features = self.graph.typed, self.feature_tensors()
        sets = {name: gb.ItemSet(ids, names="seeds") for name, ids in seeds.items()}
        pipeline = gb.ItemSampler(gb.HeteroItemSet(sets) if typed else self._as_given(sets), self.setup.batch_size)
        if self.setup.tuned and self.setup.workers:
            pipeline = pipeline.transform(_SeedEachWorker())
        # Workers run the stages before `fetch_feature`, so without one no worker would start.
        store = gb.BasicFeatureStore(
            {
                ("node", name if typed else None, "x"): gb.TorchBasedFeature(_as_matrix(rows))
                for name, rows in features.items()
            }
        )
        keys = {name: ["x"] for name in features} if typed else ["x"] * len(features)
        pipeline = self._sampled(pipeline).fetch_feature(store, node_feature_keys=keys)
        loader: Iterable[Any] = gb.DataLoader(pipeline, num_workers=self.setup.workers)
        return loader

    def to_batch(self, result: Any) -> Batch:
        import torch

        self.peer.kernels.add(type(self._graph).__name__)
        layers, only_node = [], next(iter(self.node_names.values()))
        for subgraph in reversed(result.sampled_subgraphs):
            fields = (subgraph.original_row_node_ids, subgraph.original_column_node_ids)
            sources, destinations = (ids if self.graph.typed else {only_node: ids} for ids in fields)
            columns, ids = subgraph.sampled_csc, subgraph.original_edge_ids
            edges = {}
            for kind in self.fanouts:
                csc, own = (columns[":".join(kind)], ids[":".join(kind)]) if self.graph.typed else (columns, ids)
                edges[kind] = (csc.indices, torch.repeat_interleave(csc.indptr.diff().long()), own)
            layers.append(Layer(sources, destinations, edges))
        x = {key[0] if self.graph.typed else only_node: rows for key, rows in (result.node_features or {}).items()}
        for name, theirs in self.node_names.items():
            if theirs in x and (features := self.graph.features(name)) is not None and features.ndim == 1:
                x[theirs] = x[theirs].squeeze(1)
        return self.named(join_layers(layers, x))


def _minibatch(seeds: Any) -> Any:
    import dgl.graphbolt as gb

    return gb.MiniBatch(seeds=seeds)


def _as_matrix(rows: Any) -> Any:
    """GraphBolt refuses features of one dimension."""
    return rows.unsqueeze(1) if rows.ndim == 1 else rows


class GraphBolt(DglFamily):
    name = "graphbolt"
    modules = ("dgl", "dgl.graphbolt")
    sampler_class = GraphBoltSampler
