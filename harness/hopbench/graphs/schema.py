"""A graph's types and sizes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from hopbench.errors import InputError, listing, quote

EdgeType = tuple[str, str, str]

# A homogeneous graph is a typed graph with just these.
NODE = "node"
EDGE: EdgeType = (NODE, "to", NODE)


@dataclass(frozen=True)
class Schema:
    """Node and edge counts by type. Types are in sorted order, and a type's position is its number."""

    typed: bool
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
        """Where each type's edges begin in the arrays that hold all types, then their total."""
        return (0, *accumulate(self.num_edges.values()))

    @cached_property
    def offset_starts(self) -> tuple[int, ...]:
        """Where each edge type's rows begin in the index: it has one for each destination node."""
        return (0, *accumulate(self.num_nodes[destination] for _, _, destination in self.num_edges))

    @cached_property
    def _numbers(self) -> dict[object, int]:
        return {name: i for names in (self.node_types, self.edge_types) for i, name in enumerate(names)}

    def node_number(self, node_type: object = None) -> int:
        """The number of a node type. None stands for the only one."""
        return self._number(node_type, "node", str, self.node_types)

    def edge_number(self, edge_type: object = None) -> int:
        """The number of an edge type. None stands for the only one."""
        return self._number(edge_type, "edge", tuple, self.edge_types)

    def _number(self, name: object, kind: str, form: type, known: tuple[object, ...]) -> int:
        if name is None and len(known) == 1:
            return 0
        is_name = isinstance(name, str) or (isinstance(name, tuple) and all(isinstance(part, str) for part in name))
        if is_name and isinstance(name, form) and name in self._numbers:
            return self._numbers[name]
        problem = f"no {kind} type was given" if name is None else f"unknown {kind} type {quote(name)}"
        raise InputError(f"{problem}: the graph has {listing(known) or 'none'}")

    def reverse_of(self, kind: EdgeType, given: Mapping[EdgeType, EdgeType | None] | None = None) -> EdgeType | None:
        """The type that holds the reverses of a type's edges, or None if there is none. Raises if it is unclear.

        It is as `given`, in either direction; else the one whose name differs by `rev_`; else the type itself
        if both its ends are of one type; else the only type that runs the other way.
        """
        pairs = {**{back: forth for forth, back in (given or {}).items() if back}, **(given or {})}
        if kind in pairs:
            return pairs[kind]
        source, name, destination = kind
        forth, back = (
            [each for each in self.edge_types if each[::2] == ends and each not in pairs]
            for ends in ((source, destination), (destination, source))
        )

        def named_reverses(own: str, others: list[EdgeType]) -> list[EdgeType]:
            return [other for other in others if f"rev_{own}" == other[1] or f"rev_{other[1]}" == own]

        if named := named_reverses(name, back):
            return named[0]
        if source == destination:
            return kind
        rivals = [each for each in forth if not named_reverses(each[1], back)]
        free = [each for each in back if not named_reverses(each[1], forth)]
        if len(free) > 1 or (free and len(rivals) > 1):
            raise InputError(
                f"it is not clear whether {listing(free)} is the reverse of {quote(kind)}: say which is, or None, "
                "as in reverse_types={edge type: its reverse}"
            )
        return free[0] if free else None

    def describe(self, node_type: str) -> str:
        """How a message refers to the nodes of one type."""
        return f"node type {quote(node_type)}" if self.typed else "the graph"

    def to_json(self) -> dict[str, Any]:
        return {
            "typed": self.typed,
            "nodes": list(self.num_nodes.items()),
            "edges": list(self.num_edges.items()),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Schema":
        edges = {(source, relation, to): int(count) for (source, relation, to), count in data["edges"]}
        return cls(bool(data["typed"]), {name: int(count) for name, count in data["nodes"]}, edges)
