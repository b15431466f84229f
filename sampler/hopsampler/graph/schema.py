"""`Schema`: a graph's node types and edge types, and how many nodes and edges each has."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from hopsampler.errors import InputError, listing, quote

EdgeType = tuple[str, str, str]

# Internally, a homogeneous graph is a heterogeneous graph with only these two types.
NODE = "node"
EDGE: EdgeType = (NODE, "to", NODE)


@dataclass(frozen=True)
class Schema:
    """Node and edge counts by type. Types are in sorted order, and a type's position is its number."""

    typed: bool  # whether the graph is heterogeneous
    num_nodes: dict[str, int]
    num_edges: dict[EdgeType, int]

    @cached_property
    def node_types(self) -> tuple[str, ...]:
        return tuple(self.num_nodes)

    @cached_property
    def edge_types(self) -> tuple[EdgeType, ...]:
        return tuple(self.num_edges)

    @cached_property
    def edge_starts(self) -> tuple[int, ...]:
        """Where each type's edges begin in the arrays that hold all types, followed by the total."""
        return (0, *accumulate(self.num_edges.values()))

    @cached_property
    def offset_starts(self) -> tuple[int, ...]:
        """Where each edge type's rows begin in the index, followed by the total. There is one row per destination."""
        return (0, *accumulate(self.num_nodes[dst_type] for _, _, dst_type in self.num_edges))

    @cached_property
    def _type_numbers(self) -> dict[object, int]:
        return {name: number for names in (self.node_types, self.edge_types) for number, name in enumerate(names)}

    def node_number(self, node_type: object = None) -> int:
        """The number of a node type. None is allowed if there is only one."""
        return self._type_number(node_type, "node", str, self.node_types)

    def edge_number(self, edge_type: object = None) -> int:
        """The number of an edge type. None is allowed if there is only one."""
        return self._type_number(edge_type, "edge", tuple, self.edge_types)

    def _type_number(self, name: object, unit: str, name_class: type, known: tuple[object, ...]) -> int:
        if name is None and len(known) == 1:
            return 0
        # Anything else might not be hashable.
        is_name = isinstance(name, str) or (isinstance(name, tuple) and all(isinstance(item, str) for item in name))
        if is_name and isinstance(name, name_class) and name in self._type_numbers:
            return self._type_numbers[name]
        problem = f"no {unit} type was given" if name is None else f"unknown {unit} type {quote(name)}"
        raise InputError(f"{problem}: the graph has {listing(known) or 'none'}")

    def reverse_of(
        self, edge_type: EdgeType, declared: Mapping[EdgeType, EdgeType | None] | None = None
    ) -> EdgeType | None:
        """The edge type that holds the reverses of this type's edges, or None. Raises if that is ambiguous.

        The first of these rules that applies decides:

        1. the user has `declared` the pair, in either direction;
        2. a type runs the other way, and its relation differs only by the prefix `rev_`;
        3. both endpoints are of one node type, so the type is its own reverse;
        4. exactly one unpaired type runs the other way.
        """
        declared = declared or {}
        pairs = {**{reverse: original for original, reverse in declared.items() if reverse}, **declared}
        if edge_type in pairs:
            return pairs[edge_type]

        src_type, _, dst_type = edge_type
        undeclared = [other for other in self.edge_types if other not in pairs]
        forward = [other for other in undeclared if other[0] == src_type and other[2] == dst_type]
        backward = [other for other in undeclared if other[0] == dst_type and other[2] == src_type]
        if matches := _reverses_by_name(edge_type, backward):
            return matches[0]
        if src_type == dst_type:
            return edge_type

        unpaired_forward = [other for other in forward if not _reverses_by_name(other, backward)]
        unpaired_backward = [other for other in backward if not _reverses_by_name(other, forward)]
        if not unpaired_backward:
            return None
        if len(unpaired_backward) > 1 or len(unpaired_forward) > 1:
            raise InputError(
                f"it is not clear whether {listing(unpaired_backward)} is the reverse of {quote(edge_type)}: "
                "name the reverse type, or None, as in reverse_types={edge type: its reverse}"
            )
        return unpaired_backward[0]

    def largest_type_into(self, node_type: str) -> EdgeType:
        """The edge type with the most edges among those that lead to this node type."""
        incoming = [edge_type for edge_type in self.edge_types if edge_type[2] == node_type]
        if not incoming:
            raise InputError(f"no edge leads to node type {quote(node_type)}: choose another type for the seeds")
        return max(incoming, key=self.num_edges.__getitem__)

    def describe(self, node_type: str) -> str:
        """How an error message refers to the nodes of one type."""
        return f"node type {quote(node_type)}" if self.typed else "the graph"

    def to_json(self) -> dict[str, Any]:
        return {
            "typed": self.typed,
            "nodes": list(self.num_nodes.items()),
            "edges": list(self.num_edges.items()),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Schema":
        num_nodes = {node_type: int(count) for node_type, count in data["nodes"]}
        num_edges = {(src, relation, dst): int(count) for (src, relation, dst), count in data["edges"]}
        return cls(bool(data["typed"]), num_nodes, num_edges)


def _reverses_by_name(edge_type: EdgeType, candidates: list[EdgeType]) -> list[EdgeType]:
    """The candidates whose relation is that of `edge_type` with the prefix `rev_` added or removed."""
    relation = edge_type[1]
    return [other for other in candidates if other[1] == f"rev_{relation}" or relation == f"rev_{other[1]}"]
