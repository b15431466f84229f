"""Batches of whole small graphs, made by DGL's `GraphDataLoader`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from hopbench.backends.common.small_graphs import PeerBatcher, SmallGraph
from hopbench.backends.common.torch_workers import with_worker_transform
from hopsampler.sampling.batch import Batch, map_tensors


@dataclass(frozen=True)
class _MovedToDevice:
    """`GraphDataLoader` takes no device, so every batch is moved in the consumer, as DGL's users do."""

    loader: Iterable[Any]
    device: str

    def __iter__(self) -> Iterator[Any]:
        return (map_tensors(batch, lambda value: value.to(self.device)) for batch in self.loader)


class DglBatcher(PeerBatcher):
    def to_framework_graph(self, graph: SmallGraph) -> Any:
        """A `DGLGraph` holds no graph-level attributes, so an item that has some is a pair of a graph and a dict."""
        import dgl

        dgl_graph = dgl.heterograph(graph.edges, graph.node_counts)
        for node_type in graph.node_counts:
            dgl_graph.nodes[node_type].data.update(graph.type_data[node_type])
        for edge_type in graph.edges:
            dgl_graph.edges[edge_type].data.update(graph.type_data[edge_type])
        if not graph.graph_data:
            return dgl_graph
        return dgl_graph, {alias: rows[0] for alias, rows in graph.graph_data.items()}

    def collate_function(self) -> Callable[[list[Any]], Any]:
        import dgl

        collate: Callable[[list[Any]], Any] = dgl.dataloading.GraphCollator().collate
        return collate

    def framework_loader(self, dataset: list[Any], **options: Any) -> Iterable[Any]:
        import dgl

        loader: Iterable[Any] = with_worker_transform(dgl.dataloading.GraphDataLoader(dataset, **options), self.setup)
        return _MovedToDevice(loader, self.setup.device) if self.setup.place.uses_gpu else loader

    def overwrite(self, result: Any, nodes: Any, update: Callable[[Any], Any]) -> None:
        self.payload(result).apply_nodes(lambda node_batch: {"x": update(node_batch.data["x"])}, nodes)

    def to_batch(self, result: Any) -> Batch:
        self.peer.kernels.add("dgl.batch")
        collated, graph_ids = result
        graph, graph_data = collated if isinstance(collated, list | tuple) else (collated, {})
        node_types, edge_types = self.node_aliases.values(), self.edge_aliases.values()
        stores: dict[Any, Any] = {alias: graph.nodes[alias].data for alias in node_types}
        stores |= {alias: graph.edges[alias].data for alias in edge_types}
        return self.assemble_batch(
            graph_ids=graph_ids,
            graph_data=graph_data,
            nodes_per_graph={alias: graph.batch_num_nodes(alias) for alias in node_types},
            edges={alias: graph.edges(etype=alias) for alias in edge_types},
            stores=stores,
        )
