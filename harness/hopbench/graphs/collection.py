"""`GraphCollection`: many small graphs, packed end to end as one."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hopbench.errors import InputError, counted, quote, whole_number
from hopbench.graphs.arrays import Array, as_ids
from hopbench.graphs.attributes import as_rows, by_name, by_type, named_arrays, of_type
from hopbench.graphs.graph import Graph, require_graph
from hopbench.graphs.packing import pack, parts_of
from hopbench.graphs.schema import EDGE, NODE, EdgeType


class GraphCollection(Graph):
    """It is also the `Graph` of all its members side by side, so it is stored, mapped and pickled as one is."""

    @staticmethod
    def from_graphs(graphs: Iterable[Any], graph_attrs: Mapping[str, Any] | None = None) -> "GraphCollection":
        """Each of `graphs` is a `Graph`, a dict of `from_edges` arguments, or a graph of PyG or DGL.

        `graph_attrs` has one row a graph for each name. PyG's attributes of whole graphs are added to it.
        """
        parts, node_counts, edge_counts, own_attrs = pack(graphs)
        attrs = (graphs.graph_attrs() if isinstance(graphs, GraphCollection) else own_attrs) | _named(graph_attrs)
        return _bounded(Graph.from_parts(parts), node_counts, edge_counts, attrs)

    @staticmethod
    def from_packed(
        graph: Graph, num_nodes: Any, num_edges: Any, graph_attrs: Mapping[str, Any] | None = None
    ) -> "GraphCollection":
        """The graphs that lie end to end in `graph`, from each one's counts. On a typed graph those are dicts."""
        if not require_graph(graph).typed:
            num_nodes, num_edges = {NODE: num_nodes}, {EDGE: num_edges}
        counts = by_type(num_nodes, "num_nodes", "node"), by_type(num_edges, "num_edges", "edge")
        collection = _bounded(graph, *counts, _named(graph_attrs))
        for kind in graph.edge_types:
            member = np.repeat(np.arange(len(collection)), np.diff(collection.edge_starts(kind)))
            for ends, name in zip(graph.edges(kind), kind[::2], strict=True):
                starts = collection.node_starts(name)
                if (outside := (ends < starts[member]) | (ends >= starts[member + 1])).any():
                    at = int(outside.argmax())
                    raise InputError(
                        f"edge {at} is of graph {member[at]}, and its end {ends[at]} is not: put each graph's "
                        "nodes and edges together, and check the counts"
                    )
        return collection

    def __len__(self) -> int:
        return len(self.contents.arrays["node_starts/0"]) - 1

    def __getitem__(self, number: int) -> Graph:
        """A copy of one member. Its attributes as a whole stay in `graph_attrs`."""
        if not -len(self) <= (number := whole_number("a graph's number", number, -(2**63))) < len(self):
            raise IndexError(f"graph {number} is out of range: the collection has {counted(len(self), 'graph')}")
        number %= len(self)
        nodes = {name: slice(*self.node_starts(name)[number : number + 2].tolist()) for name in self.node_types}
        edges = {kind: slice(*self.edge_starts(kind)[number : number + 2].tolist()) for kind in self.edge_types}
        return Graph.from_parts(parts_of(self, nodes, edges))

    def node_starts(self, node_type: str | None = None) -> Array:
        """Where each graph's nodes begin, and then their total."""
        return self.contents.arrays[f"node_starts/{self.schema.node_number(node_type)}"]

    def edge_starts(self, edge_type: EdgeType | None = None) -> Array:
        """Where each graph's edges begin, and then their total."""
        return self.contents.arrays[f"edge_starts/{self.schema.edge_number(edge_type)}"]

    def graph_attrs(self) -> dict[str, Array]:
        return named_arrays(self.contents.arrays, "graph_attrs/")

    def __repr__(self) -> str:
        return super().__repr__().replace("Graph(", f"GraphCollection(num_graphs={len(self)}, ")


def require_collection(value: object) -> GraphCollection:
    """`value` if it is a GraphCollection, or an error that says how to make one."""
    if not isinstance(value, GraphCollection):
        raise InputError(
            f"expected a collection of small graphs, not {quote(value)}: use GraphCollection.from_graphs, "
            "or load a TU folder"
        )
    return value


def _named(graph_attrs: object) -> dict[str, Any]:
    return {} if graph_attrs is None else dict(by_name(graph_attrs, "graph_attrs"))


def _bounded(
    graph: Graph, node_counts: Mapping[str, Any], edge_counts: Mapping[EdgeType, Any], attrs: Mapping[str, Any]
) -> GraphCollection:
    arrays: dict[str, Array | None] = dict.fromkeys(
        name for name in graph.contents.arrays if name.startswith("graph_attrs/")
    )
    sizes = set()
    by_owner: list[tuple[str, Mapping[Any, int], Mapping[Any, Any]]] = [
        ("node", graph.schema.num_nodes, node_counts),
        ("edge", graph.schema.num_edges, edge_counts),
    ]
    for owner, totals, given in by_owner:
        for number, (kind, total) in enumerate(totals.items()):
            what = f"num_{owner}s" + of_type(graph.typed, kind)
            counts = as_ids(given.get(kind, []), what)
            if not len(counts) or counts.min() < 0 or sum(counts.tolist()) != total:
                raise InputError(f"{what} must have a count for each graph, and those must add up to {total:,}")
            arrays[f"{owner}_starts/{number}"] = np.cumsum(np.append(0, counts.astype(np.int64)), dtype="<i8")
            sizes.add(len(counts))
    if len(sizes) > 1:
        raise InputError(f"the counts are for {min(sizes):,} and for {max(sizes):,} graphs: give each one of each")
    for name, values in attrs.items():
        if len(rows := as_rows(values, f"graph_attrs[{quote(name)}]")) not in sizes:
            raise InputError(
                f"graph_attrs[{quote(name)}] has {counted(len(rows), 'row')}, but there are "
                f"{counted(min(sizes), 'graph')}: give one row a graph"
            )
        arrays[f"graph_attrs/{name}"] = rows.astype(rows.dtype.newbyteorder("<"), order="C")
    return require_collection(graph.with_arrays(arrays))
