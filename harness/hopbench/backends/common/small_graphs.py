"""`PeerBatcher`: batches of whole small graphs, such as molecules, made by a framework's loader of graphs."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.backends.common.peer_sampler import PeerSampler
from hopbench.backends.common.torch_workers import worker_options
from hopbench.backends.common.translation import PeerSeeds, only_edge_data, only_node_data
from hopsampler.graph.arrays import Array, as_tensor
from hopsampler.graph.graph import GraphCollection, require_collection
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.batch import Batch


@dataclass(frozen=True)
class SmallGraph:
    """One graph of a collection, as tensors. Types and attributes are under their aliases."""

    node_counts: dict[str, int]
    edges: dict[EdgeType, tuple[Any, Any]]  # `(src, dst)`, numbered within this graph
    type_data: dict[Any, dict[str, Any]]  # the features and attributes of every node type and edge type
    graph_data: dict[str, Any]  # the attributes of the graph itself, with one row each


class _PickledByValue(list[Any]):
    """A dataset that is copied to spawned workers. Torch would share it, at one file descriptor per tensor."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (pickle.dumps(list(self)),)


@dataclass(frozen=True)
class _WithGraphIds:
    """Pairs each batch of a loader with the ids of the graphs that it should hold. The graphs carry no ids."""

    loader: Iterable[Any]
    graph_ids: Sequence[Any]

    def __iter__(self) -> Iterator[Any]:
        return zip(self.loader, self.graph_ids, strict=True)


class PeerBatcher(PeerSampler):
    """A subclass defines `to_framework_graph`, `collate_function`, `framework_loader` and `to_batch`.

    The dataset is a list of the framework's own graph objects, which is the fastest form that it takes.
    A result is a pair: the framework's batch, and the ids of the graphs in it.
    """

    @property
    def collection(self) -> GraphCollection:
        return require_collection(self.graph)

    def to_framework_graph(self, graph: SmallGraph) -> Any:
        """One item of the dataset."""
        raise NotImplementedError

    def collate_function(self) -> Callable[[list[Any]], Any]:
        """The framework's function that merges a list of items into a batch."""
        raise NotImplementedError

    def framework_loader(self, dataset: list[Any], **options: Any) -> Iterable[Any]:
        """The framework's loader of graphs. `options` are those of a torch `DataLoader`."""
        raise NotImplementedError

    def payload(self, result: Any) -> Any:
        return result[0]

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        collate = self.collate_function()
        item_lists = self._item_lists(batches)
        graph_ids = [_graph_ids(seeds) for seeds in batches]
        return lambda: zip(map(collate, item_lists), graph_ids, strict=True)

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        (dataset,) = self._item_lists([seeds])
        if self.setup.tuned:
            dataset = _PickledByValue(dataset)
        loader = self.framework_loader(dataset, batch_size=self.setup.batch_size, **worker_options(self.setup, None))
        return _WithGraphIds(loader, _graph_ids(seeds).split(self.setup.batch_size))

    def _item_lists(self, batches: Sequence[PeerSeeds]) -> list[list[Any]]:
        """The items of every batch. A graph that occurs several times is converted once."""
        id_lists = [_graph_ids(seeds).tolist() for seeds in batches]
        distinct_ids = {graph_id for ids in id_lists for graph_id in ids}
        items = {graph_id: self.to_framework_graph(self._small_graph(graph_id)) for graph_id in distinct_ids}
        return [[items[graph_id] for graph_id in ids] for ids in id_lists]

    def _small_graph(self, graph_id: int) -> SmallGraph:
        collection = self.collection
        graph_attrs = collection.graph_attrs()
        graph_arrays = {alias: graph_attrs[name] for alias, name in self._graph_attribute_names().items()}
        graph_data = _copy_span(graph_arrays, slice(graph_id, graph_id + 1))

        node_counts = {}
        type_data: dict[Any, dict[str, Any]] = {}
        for node_type, node_alias in self.node_aliases.items():
            span = _span(collection.node_starts(node_type), graph_id)
            node_counts[node_alias] = span.stop - span.start
            type_data[node_alias] = _copy_span(self.node_arrays(node_type), span)

        edges = {}
        for edge_type, edge_alias in self.edge_aliases.items():
            span = _span(collection.edge_starts(edge_type), graph_id)
            src, dst = collection.edges(edge_type)
            edges[edge_alias] = (
                self.id_tensor(src[span] - collection.node_starts(edge_type[0])[graph_id]),
                self.id_tensor(dst[span] - collection.node_starts(edge_type[2])[graph_id]),
            )
            type_data[edge_alias] = _copy_span(self.edge_arrays(edge_type), span)
        return SmallGraph(node_counts, edges, type_data, graph_data)

    def _graph_attribute_names(self) -> dict[str, str]:
        """The graph-level attributes to gather, by alias."""
        if not self.spec.features:
            return {}
        return {f"graph_{number}": name for number, name in enumerate(self.collection.graph_attrs())}

    def assemble_batch(
        self,
        *,
        graph_ids: Any,
        graph_data: Any,
        nodes_per_graph: Mapping[str, Any],
        edges: Mapping[EdgeType, Any],
        stores: Mapping[Any, Any],
    ) -> Batch:
        """A `Batch` from the pieces of a framework's batch, which are keyed by alias.

        `edges` has `(row, col)` for every edge type, and `stores` has the data of every node type and edge type.
        The frameworks keep no ids of nodes and edges. The expected ids are filled in here, and the oracle then
        validates the edges and the attributes against them.
        """
        import torch

        collection = self.collection
        gathered = {type_alias: self.gathered(store) for type_alias, store in stores.items()}
        batch = Batch(
            node={
                alias: _ids_in_graphs(collection.node_starts(node_type), graph_ids)
                for node_type, alias in self.node_aliases.items()
            },
            row={alias: endpoints[0].long() for alias, endpoints in edges.items()},
            col={alias: endpoints[1].long() for alias, endpoints in edges.items()},
            edge={
                alias: _ids_in_graphs(collection.edge_starts(edge_type), graph_ids)
                for edge_type, alias in self.edge_aliases.items()
            },
            x=None,
            num_sampled_nodes=None,
            num_sampled_edges=None,
            node_attrs={alias: only_node_data(gathered[alias]) for alias in nodes_per_graph},
            edge_attrs={alias: only_edge_data(gathered[alias]) for alias in edges},
            batch={alias: torch.repeat_interleave(sizes.long()) for alias, sizes in nodes_per_graph.items()},
            graph=graph_ids.long(),
            ptr={alias: torch.cat([sizes.new_zeros(1), sizes]).cumsum(0) for alias, sizes in nodes_per_graph.items()},
            graph_attrs={name: graph_data[alias] for alias, name in self._graph_attribute_names().items()},
        )
        return self.restore_names(batch)


def _graph_ids(seeds: PeerSeeds) -> Any:
    return next(iter(seeds.ids.values()))


def _span(starts: Array, graph_id: int) -> slice:
    """The nodes or the edges of one graph, given where every graph's nodes or edges start."""
    start, end = starts[graph_id : graph_id + 2].tolist()
    return slice(start, end)


def _ids_in_graphs(starts: Array, graph_ids: Any) -> Any:
    """The ids of all the nodes, or all the edges, of these graphs in order."""
    ranges = [np.arange(starts[graph_id], starts[graph_id + 1]) for graph_id in graph_ids.tolist()]
    return as_tensor(np.concatenate(ranges))


def _copy_span(arrays: Mapping[str, Array], span: slice) -> dict[str, Any]:
    return {alias: as_tensor(rows[span].copy()) for alias, rows in arrays.items()}
