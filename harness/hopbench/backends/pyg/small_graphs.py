"""Batches of whole small graphs, made by PyG's `DataLoader`."""

from collections.abc import Callable, Iterable
from typing import Any

from hopbench.backends.common.small_graphs import PeerBatcher, SmallGraph
from hopbench.backends.common.torch_workers import with_worker_transform
from hopbench.backends.pyg.devices import pinning_options, with_gpu_prefetch
from hopsampler.sampling.batch import Batch


class PygBatcher(PeerBatcher):
    def to_framework_graph(self, graph: SmallGraph) -> Any:
        import torch
        from torch_geometric.data import Data, HeteroData

        data = HeteroData() if self.graph.typed else Data()
        for name, value in graph.graph_data.items():
            setattr(data, name, value)
        for type_alias, values in graph.type_data.items():
            store = data[type_alias] if self.graph.typed else data
            for name, value in values.items():
                setattr(store, name, value)
            if type_alias in graph.edges:
                store.edge_index = torch.stack(graph.edges[type_alias])
            elif "x" not in values:  # PyG otherwise counts the nodes by their features
                store.num_nodes = graph.node_counts[type_alias]
        return data

    def collate_function(self) -> Callable[[list[Any]], Any]:
        from torch_geometric.data import Batch as PygBatch

        collate: Callable[[list[Any]], Any] = PygBatch.from_data_list
        return collate

    def framework_loader(self, dataset: list[Any], **options: Any) -> Iterable[Any]:
        from torch_geometric.loader import DataLoader

        loader = DataLoader(dataset, **options, **pinning_options(self.setup))
        return with_gpu_prefetch(with_worker_transform(loader, self.setup), self.setup)

    def to_batch(self, result: Any) -> Batch:
        self.peer.kernels.add("Batch.from_data_list")
        data, graph_ids = result
        node_types, edge_types = self.node_aliases.values(), self.edge_aliases.values()
        stores = {alias: data[alias] if self.graph.typed else data for alias in (*node_types, *edge_types)}
        return self.assemble_batch(
            graph_ids=graph_ids,
            graph_data=data,
            nodes_per_graph={alias: stores[alias].ptr.diff() for alias in node_types},
            edges={alias: stores[alias].edge_index for alias in edge_types},
            stores=stores,
        )
