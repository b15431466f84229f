"""`Graph`, an immutable snapshot of edges and their attributes, and `GraphCollection`, many small graphs as one.

The two classes share a module because each needs the other: a collection is a `Graph`, and opening, unpickling or
copying a graph gives a `GraphCollection` whenever its arrays hold one.
"""

import io
import os
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hopsampler.errors import InputError, counted, quote, whole_number
from hopsampler.graph import collection_bounds, collection_packing, convert, store
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import attribute_arrays, by_name, by_type, is_named_attribute, named_arrays
from hopsampler.graph.build import build_arrays
from hopsampler.graph.mapped_files import unchanged
from hopsampler.graph.raw_graph import RawGraph, attributes_by_type
from hopsampler.graph.schema import EDGE, NODE, EdgeType, Schema
from hopsampler.graph.sharing import Backing, Handle, SharedArrays
from hopsampler.system.files import atomic_write
from hopsampler.system.limits import require_memory


class Graph(SharedArrays):
    """A directed graph, homogeneous or heterogeneous. Build one with `from_edges`, `from_typed_edges` or `load_graph`.

    A graph copies its input and never changes. Only memory-mapped features stay in their file, which must not change.
    Sending a graph to a worker copies nothing, and neither does pickling one that is mapped from a file. A node type
    or edge type may be left out if the graph has only one.
    """

    _is_graph = True

    @staticmethod
    def of(source: store.Contents | Backing) -> "Graph":
        """Wrap finished arrays without copying them. The result is a `GraphCollection` if they hold one."""
        contents = source.contents if isinstance(source, Backing) else source
        if collection_bounds.has_bounds(contents):
            return GraphCollection(source)
        return Graph(source)

    @staticmethod
    def from_parts(parts: RawGraph) -> "Graph":
        """Validate, copy and index a `RawGraph`. Every other constructor and every file reader ends here."""
        schema, arrays = build_arrays(parts)
        return Graph(store.Contents(uuid.uuid4().hex, schema, arrays))

    @staticmethod
    def from_edges(
        src: Any,
        dst: Any,
        num_nodes: int | None = None,
        weight: Any = None,
        time: Any = None,
        features: Any = None,
        node_time: Any = None,
        node_attrs: Mapping[str, Any] | None = None,
        edge_attrs: Mapping[str, Any] | None = None,
    ) -> "Graph":
        """Build a homogeneous graph, whose edge `i` runs from `src[i]` to `dst[i]`."""
        raw_graph = RawGraph.homogeneous(
            src,
            dst,
            num_nodes,
            weight=weight,
            time=time,
            features=features,
            node_time=node_time,
            node_attrs=node_attrs,
            edge_attrs=edge_attrs,
        )
        return Graph.from_parts(raw_graph)

    @staticmethod
    def from_typed_edges(
        edges: Mapping[EdgeType, Any],
        num_nodes: Mapping[str, int] | None = None,
        weight: Mapping[EdgeType, Any] | None = None,
        time: Mapping[EdgeType, Any] | None = None,
        features: Mapping[str, Any] | None = None,
        node_time: Mapping[str, Any] | None = None,
        node_attrs: Mapping[str, Mapping[str, Any]] | None = None,
        edge_attrs: Mapping[EdgeType, Mapping[str, Any]] | None = None,
    ) -> "Graph":
        """Build a heterogeneous graph. `edges` maps `(source type, relation, destination type)` to `(src, dst)`."""
        attributes = {
            "weight": weight,
            "time": time,
            "features": features,
            "node_time": node_time,
            "node_attrs": node_attrs,
            "edge_attrs": edge_attrs,
        }
        return Graph.from_parts(RawGraph(typed=True, edges=edges, num_nodes=num_nodes, attributes=attributes))

    @staticmethod
    def from_pyg(data: Any, weight: str | None = None, time: str | None = None) -> "Graph":
        """Convert PyG's `Data` or `HeteroData`. `weight` and `time` name the attributes to sample by."""
        return Graph.from_parts(convert.from_pyg(data, weight, time))

    @staticmethod
    def from_dgl(graph: Any, weight: str | None = None, time: str | None = None, features: str = "feat") -> "Graph":
        """Convert a `DGLGraph`.

        `weight` and `time` name the attributes to sample by. `features` names the one that becomes a batch's `x`.
        """
        return Graph.from_parts(convert.from_dgl(graph, weight, time, features))

    @staticmethod
    def from_scipy(matrix: Any, weight: bool = False) -> "Graph":
        """Convert a sparse matrix, whose entry (i, j) is an edge from i to j. `weight` uses its values as weights."""
        return Graph.from_parts(convert.from_scipy(matrix, weight))

    @staticmethod
    def from_handle(handle: Sequence[Any]) -> "Graph":
        """Map the graph whose `handle()` was taken in another process."""
        return Graph.of(Backing.from_handle(Handle(*handle)))

    def with_attributes(self, **attributes: Any) -> "Graph":
        """A graph with these attributes added or replaced. Pass them as to `from_edges` or `from_typed_edges`."""
        return self.with_arrays(attribute_arrays(self.schema, attributes_by_type(self.typed, attributes)))

    @property
    def has_named_attributes(self) -> bool:
        return any(map(is_named_attribute, self.contents.arrays))

    def without_named_attributes(self) -> "Graph":
        """A graph with the same features, weights and times."""
        return self.with_arrays(dict.fromkeys(filter(is_named_attribute, self.contents.arrays)))

    def with_arrays(self, changes: Mapping[str, Array | None]) -> "Graph":
        """A graph with these stored arrays replaced, or removed where they are None. Nothing is validated."""
        merged = {**self.contents.arrays, **changes}
        arrays = {name: array for name, array in merged.items() if array is not None}
        return Graph.of(store.Contents(uuid.uuid4().hex, self.schema, arrays))

    @cached_property
    def schema(self) -> Schema:
        return self.contents.schema

    @property
    def typed(self) -> bool:
        """Whether the graph is heterogeneous."""
        return self.schema.typed

    @property
    def node_types(self) -> tuple[str, ...]:
        return self.schema.node_types

    @property
    def edge_types(self) -> tuple[EdgeType, ...]:
        return self.schema.edge_types

    @property
    def num_nodes(self) -> int:
        return sum(self.schema.num_nodes.values())

    @property
    def num_edges(self) -> int:
        return self.schema.edge_starts[-1]

    @property
    def nbytes(self) -> int:
        """The size of the edge list, the index and all attributes."""
        return sum(array.nbytes for array in self.contents.arrays.values())

    def edges(self, edge_type: EdgeType | None = None) -> tuple[Array, Array]:
        """`(src, dst)`, in input order."""
        number = self.schema.edge_number(edge_type)
        start, end = self.schema.edge_starts[number : number + 2]
        return self.contents.arrays["src"][start:end], self.contents.arrays["dst"][start:end]

    def weights(self, edge_type: EdgeType | None = None) -> Array | None:
        return self.contents.arrays.get(f"weight/{self.schema.edge_number(edge_type)}")

    def times(self, edge_type: EdgeType | None = None) -> Array | None:
        return self.contents.arrays.get(f"time/{self.schema.edge_number(edge_type)}")

    def features(self, node_type: str | None = None) -> Array | None:
        rows = self.contents.arrays.get(f"features/{self.schema.node_number(node_type)}")
        return None if rows is None else unchanged(rows)

    def node_times(self, node_type: str | None = None) -> Array | None:
        return self.contents.arrays.get(f"node_time/{self.schema.node_number(node_type)}")

    def node_attrs(self, node_type: str | None = None) -> dict[str, Array]:
        return named_arrays(self.contents.arrays, f"node_attrs/{self.schema.node_number(node_type)}/")

    def edge_attrs(self, edge_type: EdgeType | None = None) -> dict[str, Array]:
        return named_arrays(self.contents.arrays, f"edge_attrs/{self.schema.edge_number(edge_type)}/")

    def index(self) -> tuple[Array, Array]:
        """`(offsets, in_edges)`: the in-edge index, which `hopsampler.graph.index` describes."""
        arrays = self.contents.arrays
        return arrays["offsets"], arrays["in_edges"]

    def in_degrees(self, edge_type: EdgeType | None = None) -> Array:
        number = self.schema.edge_number(edge_type)
        first_row, end_row = self.schema.offset_starts[number : number + 2]
        offsets, _ = self.index()
        return np.diff(offsets[first_row : end_row + 1])

    def original_ids(self, node_type: str | None = None) -> Array | None:
        """Each node's id in the file that the graph was read from, or None if the file gave nodes no ids."""
        number = self.schema.node_number(node_type)
        ids = self.contents.arrays.get(f"ids/{number}")
        string_ends = self.contents.arrays.get(f"id_ends/{number}")
        if ids is None or string_ends is None:
            return ids
        # String ids are stored as their concatenated UTF-8 bytes.
        text = ids.tobytes()
        return np.array([text[start:end].decode() for start, end in pairwise([0, *string_ends.tolist()])], object)

    def with_original_ids(self, ids: Array | Sequence[str], node_type: str | None = None) -> "Graph":
        """A graph whose `original_ids` are `ids`: one integer or one string per node."""
        number = self.schema.node_number(node_type)
        num_nodes = self.schema.num_nodes[self.node_types[number]]
        if len(ids) != num_nodes:
            raise InputError(f"{len(ids):,} original ids were given for {num_nodes:,} nodes: give one per node")
        if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
            return self.with_arrays({f"ids/{number}": ids.astype("<i8"), f"id_ends/{number}": None})
        encoded = [str(node_id).encode() for node_id in ids]
        string_ends = np.cumsum([len(text) for text in encoded], dtype="<i8")
        concatenated = np.frombuffer(b"".join(encoded), np.uint8)
        return self.with_arrays({f"ids/{number}": concatenated, f"id_ends/{number}": string_ends})

    def digest(self, most_edges: int | None = None) -> str:
        """A checksum of the edge list with its weights and times, or of about `most_edges` evenly spaced edges."""
        step = max(1, self.num_edges // most_edges) if most_edges else 1
        arrays = self.contents.arrays
        weights_and_times = sorted(name for name in arrays if name.startswith(("weight/", "time/", "node_time/")))
        checksum = 0
        for name in ("src", "dst", *weights_and_times):
            checksum = zlib.crc32(np.ascontiguousarray(arrays[name][::step]).data, checksum)
        return f"{checksum:08x}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph to one file, atomically. `load_graph` memory-maps that file instead of reading it."""
        with atomic_write(Path(path)) as file:
            store.write(file, self.contents)

    def _slice(self, node_ranges: Mapping[str, slice], edge_ranges: Mapping[EdgeType, slice]) -> RawGraph:
        """These ranges of nodes and edges, by type, as a graph whose nodes are numbered from 0."""
        edges = {}
        for edge_type, edge_range in edge_ranges.items():
            src_type, _, dst_type = edge_type
            src, dst = self.edges(edge_type)
            edges[edge_type] = (
                src[edge_range] - node_ranges[src_type].start,
                dst[edge_range] - node_ranges[dst_type].start,
            )
        return RawGraph(
            typed=self.typed,
            edges=edges,
            num_nodes={node_type: nodes.stop - nodes.start for node_type, nodes in node_ranges.items()},
            attributes=collection_packing.slice_attributes(self.contents, node_ranges, edge_ranges),
        )

    def _to_raw_graph(self) -> RawGraph:
        all_nodes = {node_type: slice(0, count) for node_type, count in self.schema.num_nodes.items()}
        all_edges = dict.fromkeys(self.edge_types, slice(None))
        return self._slice(all_nodes, all_edges)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_stored or self._will_outlive_pickle():
            return Graph.from_handle, (tuple(self.handle()),)
        require_memory(2 * self.nbytes, "a pickle of this graph", "save it with graph.save(path), and pass the path")
        stored = io.BytesIO()
        store.write(stored, self.contents)
        return _from_stored_bytes, (stored.getvalue(),)

    def __repr__(self) -> str:
        return f"Graph({self._describe_sizes()})"

    def _describe_sizes(self) -> str:
        sizes = f"num_nodes={self.num_nodes}, num_edges={self.num_edges}"
        if self.typed:
            sizes += f", node_types={len(self.node_types)}, edge_types={len(self.edge_types)}"
        return sizes


def _from_stored_bytes(stored: bytes) -> Graph:
    """Pickles name this function, so it must stay here."""
    return Graph.of(Backing.from_bytes(stored))


class GraphCollection(Graph):
    """Many small graphs, such as molecules, packed end to end.

    A collection is also the `Graph` that is the disjoint union of its members, so it is stored, mapped and pickled
    like any other graph.
    """

    @staticmethod
    def from_graphs(graphs: Iterable[Any], graph_attrs: Mapping[str, Any] | None = None) -> "GraphCollection":
        """Pack `graphs`, each of which is a `Graph`, a dict of `from_edges` arguments, or a PyG or DGL graph.

        `graph_attrs` maps names to arrays with one row per graph. PyG's graph-level attributes are added to it.
        """
        members = [
            member._to_raw_graph() if isinstance(member, Graph) else member
            for member in collection_packing.list_members(graphs)
        ]
        packed = collection_packing.pack(members)
        inherited_attrs = graphs.graph_attrs() if isinstance(graphs, GraphCollection) else packed.graph_attrs
        all_attrs = inherited_attrs | _checked_graph_attrs(graph_attrs)
        return _as_collection(Graph.from_parts(packed.graph), packed.node_counts, packed.edge_counts, all_attrs)

    @staticmethod
    def from_packed(
        graph: Graph, num_nodes: Any, num_edges: Any, graph_attrs: Mapping[str, Any] | None = None
    ) -> "GraphCollection":
        """The collection whose members already lie end to end in `graph`.

        `num_nodes` and `num_edges` have one count per member. For a heterogeneous graph they are dicts by type.
        """
        if not require_graph(graph).typed:
            num_nodes = {NODE: num_nodes}
            num_edges = {EDGE: num_edges}
        node_counts = by_type(num_nodes, "num_nodes", "node")
        edge_counts = by_type(num_edges, "num_edges", "edge")
        collection = _as_collection(graph, node_counts, edge_counts, _checked_graph_attrs(graph_attrs))
        collection_bounds.check_edges_stay_within_members(collection.contents)
        return collection

    def __len__(self) -> int:
        return len(self.contents.arrays["node_starts/0"]) - 1

    def __getitem__(self, number: int) -> Graph:
        """A copy of one member. Its graph-level attributes stay in `graph_attrs`."""
        number = whole_number("a graph's number", number, -(2**63))
        if not -len(self) <= number < len(self):
            raise IndexError(f"graph {number} is out of range: the collection has {counted(len(self), 'graph')}")
        number %= len(self)

        def member_range(starts: Array) -> slice:
            return slice(int(starts[number]), int(starts[number + 1]))

        node_ranges = {node_type: member_range(self.node_starts(node_type)) for node_type in self.node_types}
        edge_ranges = {edge_type: member_range(self.edge_starts(edge_type)) for edge_type in self.edge_types}
        return Graph.from_parts(self._slice(node_ranges, edge_ranges))

    def node_starts(self, node_type: str | None = None) -> Array:
        """Where each member's nodes begin, followed by the total number of nodes."""
        return self.contents.arrays[f"node_starts/{self.schema.node_number(node_type)}"]

    def edge_starts(self, edge_type: EdgeType | None = None) -> Array:
        """Where each member's edges begin, followed by the total number of edges."""
        return self.contents.arrays[f"edge_starts/{self.schema.edge_number(edge_type)}"]

    def graph_attrs(self) -> dict[str, Array]:
        """The graph-level attributes by name, each with one row per member."""
        return named_arrays(self.contents.arrays, "graph_attrs/")

    def __repr__(self) -> str:
        return f"GraphCollection(num_graphs={len(self)}, {self._describe_sizes()})"


def require_graph(value: object) -> Graph:
    """Return `value` if it is a Graph, or raise an error that says how to make one."""
    if not isinstance(value, Graph):
        raise InputError(f"expected a Graph, not {quote(value)}: use Graph.from_edges or load_graph")
    return value


def require_collection(value: object) -> GraphCollection:
    """Return `value` if it is a GraphCollection, or raise an error that says how to make one."""
    if not isinstance(value, GraphCollection):
        raise InputError(
            f"expected a collection of small graphs, not {quote(value)}: use GraphCollection.from_graphs, "
            "or load a TUDataset folder"
        )
    return value


def _checked_graph_attrs(graph_attrs: object) -> dict[str, Any]:
    return {} if graph_attrs is None else dict(by_name(graph_attrs, "graph_attrs"))


def _as_collection(
    graph: Graph, node_counts: Mapping[str, Any], edge_counts: Mapping[EdgeType, Any], graph_attrs: Mapping[str, Any]
) -> GraphCollection:
    """Split `graph` into members of these sizes. Any graph-level attributes that it had are dropped."""
    dropped = dict.fromkeys(name for name in graph.contents.arrays if name.startswith("graph_attrs/"))
    added = collection_bounds.collection_arrays(graph.schema, node_counts, edge_counts, graph_attrs)
    return require_collection(graph.with_arrays({**dropped, **added}))
