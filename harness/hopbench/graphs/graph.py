"""`Graph`: an immutable snapshot of edges and their attributes."""

import os
import uuid
import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.errors import InputError, quote
from hopbench.files import atomic_write
from hopbench.graphs import convert, store
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import attribute_arrays, named_arrays
from hopbench.graphs.build import build
from hopbench.graphs.parts import Parts, attributes_by_type
from hopbench.graphs.schema import EdgeType, Schema
from hopbench.graphs.sharing import Backing, Handle, Shared


class Graph(Shared):
    """A directed graph, homogeneous or typed. Build one with `from_edges`, `from_typed_edges` or `load_graph`.

    It copies its input and never changes. It pickles as a handle to shared memory or to its file, so
    sending it to a worker copies nothing. Where a method takes a type, None stands for the only one.
    """

    _is_graph = True

    @staticmethod
    def of(source: store.Contents | Backing) -> "Graph":
        """The graph over these arrays, which is a `GraphCollection` if they hold its bounds."""
        from hopbench.graphs.collection import GraphCollection

        contents = source.contents if isinstance(source, Backing) else source
        return (GraphCollection if "node_starts/0" in contents.arrays else Graph)(source)

    @staticmethod
    def from_parts(parts: Parts) -> "Graph":
        return Graph(store.Contents(uuid.uuid4().hex, *build(parts)))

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
        """A homogeneous graph, whose edge `i` runs from `src[i]` to `dst[i]`."""
        attributes = {"weight": weight, "time": time, "features": features, "node_time": node_time}
        return Graph.from_parts(
            Parts.plain(src, dst, num_nodes, **attributes, node_attrs=node_attrs, edge_attrs=edge_attrs)
        )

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
        """A typed graph, from `(src, dst)` for each `(source type, relation, destination type)`."""
        attributes = {"weight": weight, "time": time, "features": features, "node_time": node_time}
        return Graph.from_parts(
            Parts(True, edges, num_nodes, {**attributes, "node_attrs": node_attrs, "edge_attrs": edge_attrs})
        )

    @staticmethod
    def from_pyg(data: Any, weight: str | None = None, time: str | None = None) -> "Graph":
        """PyG's `Data` or `HeteroData`. `weight` and `time` name the attributes to sample by."""
        return Graph.from_parts(convert.from_pyg(data, weight, time))

    @staticmethod
    def from_dgl(graph: Any, weight: str | None = None, time: str | None = None, features: str = "feat") -> "Graph":
        """A `DGLGraph`. The arguments name the attributes to sample by, and the one that is `x`."""
        return Graph.from_parts(convert.from_dgl(graph, weight, time, features))

    @staticmethod
    def from_scipy(matrix: Any, weight: bool = False) -> "Graph":
        """A sparse matrix, whose entry (i, j) is an edge from i to j. `weight` takes the values as weights."""
        return Graph.from_parts(convert.from_scipy(matrix, weight))

    @staticmethod
    def from_handle(handle: Sequence[Any]) -> "Graph":
        """The graph whose `handle()` another process took."""
        return Graph.of(Backing.from_handle(Handle(*handle)))

    def with_attributes(self, **attributes: Any) -> "Graph":
        """This graph with more attributes or other ones, given as `from_edges` or `from_typed_edges` takes them."""
        return self.with_arrays(attribute_arrays(self.schema, attributes_by_type(self.typed, attributes)))

    def with_arrays(self, changes: Mapping[str, Array | None]) -> "Graph":
        """This graph with these of its stored arrays set, or left out where they are None. Nothing is checked."""
        arrays = {name: array for name, array in {**self.contents.arrays, **changes}.items() if array is not None}
        return Graph.of(store.Contents(uuid.uuid4().hex, self.schema, arrays))

    @cached_property
    def schema(self) -> Schema:
        return self.contents.schema

    @property
    def typed(self) -> bool:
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
        rows = slice(*self.schema.edge_starts[number : number + 2])
        return self.contents.arrays["src"][rows], self.contents.arrays["dst"][rows]

    def weights(self, edge_type: EdgeType | None = None) -> Array | None:
        return self.contents.arrays.get(f"weight/{self.schema.edge_number(edge_type)}")

    def times(self, edge_type: EdgeType | None = None) -> Array | None:
        return self.contents.arrays.get(f"time/{self.schema.edge_number(edge_type)}")

    def features(self, node_type: str | None = None) -> Array | None:
        return self.contents.arrays.get(f"features/{self.schema.node_number(node_type)}")

    def node_times(self, node_type: str | None = None) -> Array | None:
        return self.contents.arrays.get(f"node_time/{self.schema.node_number(node_type)}")

    def node_attrs(self, node_type: str | None = None) -> dict[str, Array]:
        return named_arrays(self.contents.arrays, f"node_attrs/{self.schema.node_number(node_type)}/")

    def edge_attrs(self, edge_type: EdgeType | None = None) -> dict[str, Array]:
        return named_arrays(self.contents.arrays, f"edge_attrs/{self.schema.edge_number(edge_type)}/")

    def index(self) -> tuple[Array, Array]:
        """`(offsets, in_edges)`, as `graphs.index` describes them."""
        arrays = self.contents.arrays
        return arrays["offsets"], arrays["in_edges"]

    def in_degrees(self, edge_type: EdgeType | None = None) -> Array:
        number = self.schema.edge_number(edge_type)
        first, last = self.schema.offset_starts[number : number + 2]
        return np.diff(self.index()[0][first : last + 1])

    def original_ids(self, node_type: str | None = None) -> Array | None:
        """Each node's id in the file that it was read from, or None if no file gave its nodes ids."""
        number, arrays = self.schema.node_number(node_type), self.contents.arrays
        ids, ends = arrays.get(f"ids/{number}"), arrays.get(f"id_ends/{number}")
        if ids is None or ends is None:
            return ids
        text, bounds = ids.tobytes(), [0, *ends.tolist()]
        return np.array([text[bounds[i] : bounds[i + 1]].decode() for i in range(len(ends))], object)

    def with_original_ids(self, ids: Array | Sequence[str], node_type: str | None = None) -> "Graph":
        """This graph, with one integer or one string a node as its `original_ids`."""
        number = self.schema.node_number(node_type)
        if len(ids) != (count := self.schema.num_nodes[self.node_types[number]]):
            raise InputError(f"{len(ids):,} original ids were given for {count:,} nodes: give one a node")
        if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
            return self.with_arrays({f"ids/{number}": ids.astype("<i8"), f"id_ends/{number}": None})
        encoded = [str(text).encode() for text in ids]
        ends = np.cumsum([len(text) for text in encoded], dtype="<i8")
        return self.with_arrays(
            {f"ids/{number}": np.frombuffer(b"".join(encoded), np.uint8), f"id_ends/{number}": ends}
        )

    def digest(self, most_edges: int | None = None) -> str:
        """A checksum of the edge list with its weights and times, or of about `most_edges` evenly spaced edges."""
        checksum, step = 0, max(1, self.num_edges // most_edges) if most_edges else 1
        arrays = self.contents.arrays
        for name in (
            "src",
            "dst",
            *sorted(own for own in arrays if own.startswith(("weight/", "time/", "node_time/"))),
        ):
            checksum = zlib.crc32(np.ascontiguousarray(arrays[name][::step]).data, checksum)
        return f"{checksum:08x}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph to one file, atomically. `load_graph` maps it without reading it."""
        with atomic_write(Path(path)) as file:
            store.write(file, self.contents)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph.from_handle, (tuple(self.handle()),)

    def __repr__(self) -> str:
        types = f", node_types={len(self.node_types)}, edge_types={len(self.edge_types)}"
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges}{types if self.typed else ''})"


def require_graph(value: object) -> Graph:
    """`value` if it is a Graph, or an error that says how to make one."""
    if not isinstance(value, Graph):
        raise InputError(f"expected a Graph, not {quote(value)}: use Graph.from_edges or load_graph")
    return value
