"""`Graph`: an immutable snapshot of edges and their attributes."""

import os
import uuid
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.errors import InputError, quote
from hopbench.files import atomic_write
from hopbench.graphs import store
from hopbench.graphs.arrays import Array, read_only
from hopbench.graphs.build import build
from hopbench.graphs.schema import EDGE, NODE, EdgeType, Schema
from hopbench.graphs.sharing import Backing, Handle


class Graph:
    """A directed graph, homogeneous or typed. Build one with `from_edges`, `from_typed_edges` or `load_graph`.

    It copies its input and never changes. It pickles as a handle to shared memory or to its file, so
    sending it to a worker copies nothing. Where a method takes a type, None stands for the only one.
    """

    def __init__(self, source: store.Contents | Backing) -> None:
        self._source = source
        for array in self._contents.arrays.values():
            read_only(array)

    @classmethod
    def from_edges(
        cls,
        src: Any,
        dst: Any,
        num_nodes: int | None = None,
        weight: Any = None,
        time: Any = None,
        features: Any = None,
    ) -> "Graph":
        """A homogeneous graph, whose edge `i` runs from `src[i]` to `dst[i]`."""
        edges = {EDGE: (src, dst)}
        built = build(False, edges, {NODE: num_nodes}, {EDGE: weight}, {EDGE: time}, {NODE: features})
        return cls(store.Contents(uuid.uuid4().hex, *built))

    @classmethod
    def from_typed_edges(
        cls,
        edges: Mapping[EdgeType, Any],
        num_nodes: Mapping[str, int] | None = None,
        weight: Mapping[EdgeType, Any] | None = None,
        time: Mapping[EdgeType, Any] | None = None,
        features: Mapping[str, Any] | None = None,
    ) -> "Graph":
        """A typed graph, from `(src, dst)` for each `(source type, relation, destination type)`."""
        return cls(store.Contents(uuid.uuid4().hex, *build(True, edges, num_nodes, weight, time, features)))

    @classmethod
    def from_handle(cls, handle: Sequence[Any]) -> "Graph":
        """The graph whose `handle()` another process took."""
        return cls(Backing.from_handle(Handle(*handle)))

    @property
    def _contents(self) -> store.Contents:
        source = self._source
        return source.contents if isinstance(source, Backing) else source

    @property
    def schema(self) -> Schema:
        return self._contents.schema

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
        return sum(array.nbytes for array in self._contents.arrays.values())

    def edges(self, edge_type: EdgeType | None = None) -> tuple[Array, Array]:
        """`(src, dst)`, in input order."""
        number = self.schema.edge_number(edge_type)
        rows = slice(*self.schema.edge_starts[number : number + 2])
        return self._contents.arrays["src"][rows], self._contents.arrays["dst"][rows]

    def weights(self, edge_type: EdgeType | None = None) -> Array | None:
        return self._contents.arrays.get(f"weight/{self.schema.edge_number(edge_type)}")

    def times(self, edge_type: EdgeType | None = None) -> Array | None:
        return self._contents.arrays.get(f"time/{self.schema.edge_number(edge_type)}")

    def features(self, node_type: str | None = None) -> Array | None:
        return self._contents.arrays.get(f"features/{self.schema.node_number(node_type)}")

    def index(self) -> tuple[Array, Array]:
        """`(offsets, in_edges)`, as `graphs.index` describes them."""
        arrays = self._contents.arrays
        return arrays["offsets"], arrays["in_edges"]

    def in_degrees(self, edge_type: EdgeType | None = None) -> Array:
        number = self.schema.edge_number(edge_type)
        first, last = self.schema.offset_starts[number : number + 2]
        return np.diff(self.index()[0][first : last + 1])

    def original_ids(self, node_type: str | None = None) -> Array | None:
        """Each node's id in the file that it was read from, or None if it was not read from one."""
        number, arrays = self.schema.node_number(node_type), self._contents.arrays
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
        arrays = dict(self._contents.arrays)
        arrays.pop(f"id_ends/{number}", None)
        if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
            arrays[f"ids/{number}"] = ids.astype("<i8")
        else:
            encoded = [str(text).encode() for text in ids]
            arrays[f"ids/{number}"] = np.frombuffer(b"".join(encoded), np.uint8)
            arrays[f"id_ends/{number}"] = np.cumsum([len(text) for text in encoded], dtype="<i8")
        return Graph(store.Contents(uuid.uuid4().hex, self.schema, arrays))

    def digest(self, most_edges: int | None = None) -> str:
        """A checksum of the edge list, or of about `most_edges` evenly spaced edges."""
        checksum, step = 0, max(1, self.num_edges // most_edges) if most_edges else 1
        for name in ("src", "dst"):
            checksum = zlib.crc32(np.ascontiguousarray(self._contents.arrays[name][::step]).data, checksum)
        return f"{checksum:08x}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph to one file, atomically. `load_graph` maps it without reading it."""
        with atomic_write(Path(path)) as file:
            store.write(file, self._contents)

    def handle(self, folder: Path | None = None) -> Handle:
        """What another process needs to map this graph.

        One built in memory first moves to a memfd or, given a folder, to a file there that has no name.
        """
        if not isinstance(self._source, Backing):
            moved = Backing.anonymous(self._contents, folder)
            # Another thread may have moved it meanwhile, and its handle must stay good.
            if not isinstance(self._source, Backing):
                self._source = moved
        return self._source.handle()

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph.from_handle, (tuple(self.handle()),)

    def __deepcopy__(self, memo: object) -> "Graph":
        return self

    def __repr__(self) -> str:
        types = f", node_types={len(self.node_types)}, edge_types={len(self.edge_types)}"
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges}{types if self.typed else ''})"


def require_graph(value: object) -> Graph:
    """`value` if it is a Graph, or an error that says how to make one."""
    if not isinstance(value, Graph):
        raise InputError(f"expected a Graph, not {quote(value)}: use Graph.from_edges or load_graph")
    return value
