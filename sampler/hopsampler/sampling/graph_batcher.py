"""`GraphBatcher`, which collates the small graphs of a collection into batches for graph-level tasks."""

from typing import Any

import numpy as np

from hopkernels.cpu.tables import Allocator, take_ids
from hopkernels.interface import DamagedIndexError, SampledSubgraph, per_hop
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import GraphCollection, require_collection
from hopsampler.sampling.base import NativeSampler
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.spec import WHOLE, Spec


class GraphBatcher(NativeSampler):
    """A sampler whose seeds are graph numbers. A batch is the disjoint union of those graphs, and is not random."""

    def __init__(
        self, collection: GraphCollection, threads: int = 1, device: Any = "cpu", features: bool = True
    ) -> None:
        device_placement = DevicePlacement.of(device, None)
        if device_placement.placement.uses_gpu:
            raise InputError("small graphs are batched on the CPU: give the Loader placement='cpu-to-cuda'")
        self._collection = require_collection(collection)
        spec = Spec(fanouts=(), features=features, subgraph=WHOLE)
        super().__init__(self._collection, spec, threads, device_placement)

    def _draw(self, seeds: Seeds, key: int, out: Allocator) -> tuple[SampledSubgraph, dict[str, Any]]:
        from hopkernels.cpu.collate import collate_endpoints, collate_nodes, member_bounds

        collection = self._collection
        (graph_ids,) = seeds.lists
        # For each type, where each graph's nodes or edges begin in the collection.
        node_starts = {node_type: collection.node_starts(node_type) for node_type in collection.node_types}
        edge_starts = {edge_type: collection.edge_starts(edge_type) for edge_type in collection.edge_types}
        # Where they begin in the batch. `member_bounds` fills these in, and only the totals are needed for edges.
        ptr = {node_type: np.empty(len(graph_ids) + 1, np.int64) for node_type in node_starts}
        edge_ptr = np.empty(len(graph_ids) + 1, np.int64)
        node_totals = [member_bounds(starts, graph_ids, ptr[node_type]) for node_type, starts in node_starts.items()]
        edge_totals = [member_bounds(starts, graph_ids, edge_ptr) for starts in edge_starts.values()]

        nodes = take_ids(out, sum(node_totals))
        graph_of_node = take_ids(out, sum(node_totals))
        offset = 0
        for starts, count in zip(node_starts.values(), node_totals, strict=True):
            collate_nodes(starts, graph_ids, nodes[offset:], graph_of_node[offset:])
            offset += count

        edges = take_ids(out, 3, sum(edge_totals))
        offset = 0
        for (edge_type, starts), count in zip(edge_starts.items(), edge_totals, strict=True):
            # Row 0 of `edges` gets the sources, row 1 the destinations, and row 2 the edge ids.
            for row, (ids, node_type) in enumerate(zip(collection.edges(edge_type), edge_type[::2], strict=True)):
                endpoints, edge_ids = edges[row, offset:], edges[2, offset:]
                is_valid = collate_endpoints(
                    ids, starts, node_starts[node_type], ptr[node_type], graph_ids, endpoints, edge_ids
                )
                if not is_valid:
                    raise DamagedIndexError
            offset += count

        fields = {"graph": graph_ids, "ptr": ptr if collection.typed else ptr[collection.node_types[0]]}
        return SampledSubgraph(nodes, edges, per_hop([node_totals]), per_hop([edge_totals]), graph_of_node), fields

    def _gather(self, subgraph: SampledSubgraph, seeds: Seeds, out: Allocator) -> dict[str, Array]:
        graph_attrs = self._collection.graph_attrs() if self._spec.features else {}
        graph_rows = {f"graph_attrs/{name}": rows.take(seeds.lists[0], axis=0) for name, rows in graph_attrs.items()}
        return super()._gather(subgraph, seeds, out) | graph_rows

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._graph}, threads={self._threads})"
