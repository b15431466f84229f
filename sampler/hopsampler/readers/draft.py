"""What readers return: a `Source` for a path that they recognize, and a `Draft` of the graph once they have read it.

`Draft.finish` applies the options that all formats share, such as `--undirected`, and builds the `Graph`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hopsampler.errors import InputError, counted, quote
from hopsampler.graph import convert
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import EDGE_FIELDS
from hopsampler.graph.generators import with_random
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, EdgeType
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import BYTES_PER_EDGE, OUT_OF_MEMORY_FIX, report_status
from hopsampler.readers.tables.arrow_fast_path import string_buffers
from hopsampler.system.limits import require_memory

# Indexing more edges takes long enough to deserve a status line.
_SLOW_EDGES = 1 << 23


class Members(NamedTuple):
    """The graphs in a collection of homogeneous graphs, with one row per graph in every array."""

    num_nodes: Array
    attributes: dict[str, Array]


@dataclass
class Draft:
    """A graph's arrays as they were read, before they are validated and indexed."""

    raw_graph: RawGraph
    notes: list[str]  # tell the user how the file was read
    original_ids: dict[str, Any] = field(default_factory=dict)  # by node type: int64, or Arrow strings
    members: Members | None = None  # set if the file holds a collection of graphs
    doubts: list[str] = field(default_factory=list)  # why the file may have been misread. Each becomes a warning

    @classmethod
    def from_attributes(
        cls,
        structure: RawGraph,
        node_attrs: convert.Stores,
        edge_attrs: convert.Stores,
        options: ReadOptions,
        notes: list[str],
    ) -> "Draft":
        """Attach attributes, given by type and name. `x` is the features, and `--weight` and `--time` name others."""
        weight = None if options.weight is None else str(options.weight)
        time = None if options.time is None else str(options.time)
        return cls(convert.with_attributes(structure, node_attrs, edge_attrs, weight, time, "x"), notes)

    def add_reverse_edges(self, edge_types: Iterable[EdgeType]) -> None:
        """Within one node type, append the reverse edges to their edge type. Between two, add a `rev_` edge type."""
        edge_types = list(edge_types)
        num_edges = sum(len(self.raw_graph.edges[edge_type][0]) for edge_type in edge_types)
        fix = f"remove --undirected, {OUT_OF_MEMORY_FIX}"
        require_memory((BYTES_PER_EDGE + 8) * num_edges, "adding the reverse edges", fix)
        num_added = 0
        for edge_type in edge_types:
            if edge_type[0] == edge_type[2]:
                num_added += self._append_reverse_edges(edge_type)
            else:
                num_added += self._add_reverse_type(edge_type)
        self.notes.append(f"added {counted(num_added, 'reverse edge')} (self-loops are not duplicated)")

    def _append_reverse_edges(self, edge_type: EdgeType) -> int:
        src, dst = self.raw_graph.edges[edge_type]
        not_loop = src != dst
        self.raw_graph.edges[edge_type] = (np.append(src, dst[not_loop]), np.append(dst, src[not_loop]))
        for by_type in self._edge_fields():
            by_type[edge_type] = _map_arrays(
                by_type.get(edge_type), lambda rows: np.concatenate([rows, rows[not_loop]])
            )
        return len(self.raw_graph.edges[edge_type][0]) - len(src)

    def _add_reverse_type(self, edge_type: EdgeType) -> int:
        src_type, relation, dst_type = edge_type
        reverse_type = (dst_type, f"rev_{relation}", src_type)
        if reverse_type in self.raw_graph.edges:
            raise InputError(f"the graph already has the edge type {quote(reverse_type)}: remove --undirected")
        src, dst = self.raw_graph.edges[edge_type]
        self.raw_graph.edges[reverse_type] = (dst, src)
        for by_type in self._edge_fields():
            by_type[reverse_type] = _map_arrays(by_type.get(edge_type), lambda rows: rows)
        return len(dst)

    def _edge_fields(self) -> list[dict[EdgeType, Any]]:
        """The edge weights, times and attributes that the graph has, by edge type."""
        attributes = self.raw_graph.attributes
        return [attributes[name] for name in EDGE_FIELDS if attributes.get(name)]

    def finish(self, options: ReadOptions) -> Graph:
        """Apply the options that all formats share, and build the graph."""
        if options.undirected:
            self.add_reverse_edges(self.raw_graph.edges)
        if self.members is None:
            return self._build_graph(options)
        edges_per_graph = self._group_edges_by_graph(self.members)
        graph = self._build_graph(options)
        return GraphCollection.from_packed(graph, self.members.num_nodes, edges_per_graph, self.members.attributes)

    def _build_graph(self, options: ReadOptions) -> Graph:
        num_edges = sum(len(src) for src, _ in self.raw_graph.edges.values())
        if num_edges > _SLOW_EDGES:
            report_status(f"indexing {counted(num_edges, 'edge')}")
        pa.default_memory_pool().release_unused()
        graph = Graph.from_parts(self.raw_graph)
        for node_type, ids in self.original_ids.items():
            if isinstance(ids, np.ndarray):
                graph = graph.with_original_ids(ids, node_type)
            else:
                graph = _with_text_ids(graph, node_type, ids)
        if width := options.feature_width:
            require_memory(12 * width * graph.num_nodes, f"--feature-width {width}", "use a smaller width")
            graph = with_random(graph, "features", width)
            self.notes.append(f"generated {counted(width, 'random feature')} per node")
        return graph

    def _group_edges_by_graph(self, members: Members) -> Array:
        """Make every member graph's edges contiguous, and return the number of edges per graph."""
        src, dst = self.raw_graph.edges[EDGE]
        graph_of_edge = np.searchsorted(np.cumsum(members.num_nodes), src, side="right")
        if (np.diff(graph_of_edge) < 0).any():
            order = np.argsort(graph_of_edge, kind="stable")
            attributes = dict(self.raw_graph.attributes)
            for name in EDGE_FIELDS:
                if name in attributes:
                    attributes[name] = {EDGE: _map_arrays(attributes[name].get(EDGE), lambda rows: rows[order])}
            self.raw_graph = replace(self.raw_graph, edges={EDGE: (src[order], dst[order])}, attributes=attributes)
            self.notes.append("sorted the edges by graph")
        return np.bincount(graph_of_edge, minlength=len(members.num_nodes))


class Source(NamedTuple):
    """A path that a reader has recognized: every file that the graph depends on, and a function that reads them."""

    inputs: list[Path]
    read: Callable[[], Draft]


def _map_arrays(values: Any, transform: Callable[[Array], Array]) -> Any:
    """Transform an array, or every array in a dict. None stays None."""
    if isinstance(values, dict):
        return {name: transform(rows) for name, rows in values.items()}
    return None if values is None else transform(values)


def _with_text_ids(graph: Graph, node_type: str, ids: Any) -> Graph:
    """Store Arrow strings as the original ids, without making a Python string of every one."""
    data, offsets = string_buffers(ids)
    type_number = graph.schema.node_number(node_type)
    return graph.with_arrays({f"ids/{type_number}": data.copy(), f"id_ends/{type_number}": offsets[1:].astype("<i8")})
