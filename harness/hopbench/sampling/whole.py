"""`GraphBatcher`: batches of the small graphs in a collection."""

from typing import Any

import numpy as np

from hopbench.errors import InputError
from hopbench.graphs.arrays import Array
from hopbench.graphs.collection import GraphCollection, require_collection
from hopbench.sampling.base import NativeSampler
from hopbench.sampling.seeds import Seeds
from hopbench.sampling.site import Site
from hopbench.sampling.spec import WHOLE, Spec
from hopkernels.cpu.tables import Allocator, take_ids
from hopkernels.problem import DamagedIndexError, Drawn


class GraphBatcher(NativeSampler):
    """A sampler whose seeds are numbers of graphs. A batch is a copy of them side by side, and nothing is drawn."""

    def __init__(
        self, collection: GraphCollection, threads: int = 1, device: Any = "cpu", features: bool = True
    ) -> None:
        if (site := Site.of(device, None)).placement.uses_gpu:
            raise InputError("small graphs are batched on the CPU: give the Loader placement='cpu-to-cuda'")
        super().__init__(require_collection(collection), Spec((), features=features, subgraph=WHOLE), threads, site)
        self._collection = collection

    def _draw(self, seeds: Seeds, key: int, out: Allocator) -> tuple[Drawn, dict[str, Any]]:
        from hopkernels.cpu.collate import bounds_of, collate_ends, collate_nodes

        graphs, (members,) = self._collection, seeds.lists
        node_starts = {name: graphs.node_starts(name) for name in graphs.node_types}
        edge_starts = {kind: graphs.edge_starts(kind) for kind in graphs.edge_types}
        bounds = {name: np.empty(len(members) + 1, np.int64) for name in (*node_starts, None)}
        node_totals = [bounds_of(starts, members, bounds[name]) for name, starts in node_starts.items()]
        edge_totals = [bounds_of(starts, members, bounds[None]) for starts in edge_starts.values()]

        nodes, owners, at = take_ids(out, sum(node_totals)), take_ids(out, sum(node_totals)), 0
        for starts, count in zip(node_starts.values(), node_totals, strict=True):
            collate_nodes(starts, members, nodes[at:], owners[at:])
            at += count
        edges, at = take_ids(out, 3, sum(edge_totals)), 0
        for (kind, starts), count in zip(edge_starts.items(), edge_totals, strict=True):
            for end, (ids, name) in enumerate(zip(graphs.edges(kind), kind[::2], strict=True)):
                if not collate_ends(
                    ids, starts, node_starts[name], bounds[name], members, edges[end, at:], edges[2, at:]
                ):
                    raise DamagedIndexError
            at += count
        ptr = {name: bounds[name] for name in node_starts} if graphs.typed else bounds[graphs.node_types[0]]
        return Drawn(nodes, edges, [node_totals], [edge_totals], owners), {"graph": members, "ptr": ptr}

    def _gather(self, drawn: Drawn, seeds: Seeds, out: Allocator) -> dict[str, Array]:
        attrs = self._collection.graph_attrs() if self._spec.features else {}
        of_graphs = {f"graph_attrs/{name}": rows.take(seeds.lists[0], axis=0) for name, rows in attrs.items()}
        return super()._gather(drawn, seeds, out) | of_graphs

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._graph}, threads={self._threads})"
