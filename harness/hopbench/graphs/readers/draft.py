"""`Draft`: what a reader has found, and the graph that the options for all formats then make of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hopbench.errors import InputError, counted, quote
from hopbench.graphs import convert
from hopbench.graphs.attributes import EDGE_FIELDS
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.generators import with_random
from hopbench.graphs.graph import Graph
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.meter import BYTES_AN_EDGE, SMALLER, tell
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.readers.plain import characters
from hopbench.graphs.schema import EDGE, EdgeType
from hopbench.processes.limits import require_memory

_SLOW_EDGES = 1 << 23


class Members(NamedTuple):
    """Of a collection of homogeneous graphs."""

    num_nodes: Any
    attributes: dict[str, Any]


@dataclass
class Draft:
    parts: Parts
    notes: list[str]
    ids: dict[str, Any] = field(default_factory=dict)  # by node type: int64, or Arrow strings
    members: Members | None = None

    @classmethod
    def of_named(
        cls, structure: Parts, nodes: convert.Stores, edges: convert.Stores, options: ReadOptions, notes: list[str]
    ) -> "Draft":
        """From attributes by type and name. `x` is the features, and `--weight` and `--time` choose among the rest."""
        weight, time = (None if own is None else str(own) for own in (options.weight, options.time))
        return cls(convert.with_attributes(structure, nodes, edges, weight, time, "x"), notes)

    def add_reverses(self, kinds: Iterable[EdgeType]) -> None:
        """Within one node type they follow the type's own edges, and between two they are a type of their own."""
        edges, attributes, added = self.parts.edges, self.parts.attributes, 0
        kinds = list(kinds)
        size = (BYTES_AN_EDGE + 8) * sum(len(edges[kind][0]) for kind in kinds)
        require_memory(size, "adding the reverse edges", f"drop --undirected, {SMALLER}")
        for kind in kinds:
            (src, dst), is_within = edges[kind], kind[0] == kind[2]
            back = kind if is_within else (kind[2], f"rev_{kind[1]}", kind[0])
            if not is_within and back in edges:
                raise InputError(f"the graph has {quote(back)} already: drop --undirected")
            apart = src != dst if is_within else None
            edges[back] = (np.append(src, dst[apart]), np.append(dst, src[apart])) if is_within else (dst, src)
            for by_type in filter(None, map(attributes.get, EDGE_FIELDS)):
                by_type[back] = _each(by_type.get(kind), lambda rows, apart=apart: _mirrored(rows, apart))
            added += len(edges[back][0]) - len(src) * is_within
        self.notes.append(f"{counted(added, 'reverse edge')} added; a self-loop is its own")

    def finish(self, options: ReadOptions) -> Graph:
        if options.undirected:
            self.add_reverses(self.parts.edges)
        sizes = self._group_by_member(self.members) if self.members else None
        if (count := sum(len(src) for src, _ in self.parts.edges.values())) > _SLOW_EDGES:
            tell(f"indexing {counted(count, 'edge')}")
        pa.default_memory_pool().release_unused()
        graph = Graph.from_parts(self.parts)
        for name, ids in self.ids.items():
            graph = graph.with_original_ids(ids, name) if isinstance(ids, np.ndarray) else _with_names(graph, name, ids)
        if width := options.feature_width:
            require_memory(12 * width * graph.num_nodes, f"--feature-width {width}", "use a smaller one")
            graph = with_random(graph, "features", width)
            self.notes.append(f"every node has {counted(width, 'random feature')}")
        if self.members:
            return GraphCollection.from_packed(graph, self.members.num_nodes, sizes, self.members.attributes)
        return graph

    def _group_by_member(self, members: Members) -> Any:
        """Put each graph's edges together, and count them."""
        src, dst = self.parts.edges[EDGE]
        member = np.searchsorted(np.cumsum(members.num_nodes), src, side="right")
        if (np.diff(member) < 0).any():
            order = np.argsort(member, kind="stable")
            attributes = {
                name: {EDGE: _each(own.get(EDGE), lambda rows: rows[order])} if name in EDGE_FIELDS else own
                for name, own in self.parts.attributes.items()
            }
            self.parts = replace(self.parts, edges={EDGE: (src[order], dst[order])}, attributes=attributes)
            self.notes.append("edges are put in the order of their graphs")
        return np.bincount(member, minlength=len(members.num_nodes))


class Source(NamedTuple):
    """A reader's claim on a path: every file that the graph depends on, and how to read them."""

    inputs: list[Path]
    read: Callable[[], Draft]


def _each(values: Any, change: Callable[..., Any]) -> Any:
    """Of an attribute, a dict of them, or None."""
    if isinstance(values, dict):
        return {name: change(rows) for name, rows in values.items()}
    return None if values is None else change(values)


def _mirrored(rows: Any, apart: Any) -> Any:
    return rows if apart is None else np.concatenate([rows, rows[apart]])


def _with_names(graph: Graph, node_type: str, names: Any) -> Graph:
    (text, bounds), number = characters(names), graph.schema.node_number(node_type)
    return graph.with_arrays({f"ids/{number}": text.copy(), f"id_ends/{number}": bounds[1:].astype("<i8")})
