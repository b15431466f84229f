"""`Parts`: a graph's edges and attributes as a user gave them, by type and not yet checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hopbench.errors import one_of
from hopbench.graphs.attributes import EDGE_FIELDS, NODE_FIELDS
from hopbench.graphs.schema import EDGE, NODE


@dataclass(frozen=True)
class Parts:
    typed: bool
    edges: Any  # (src, dst) by edge type
    num_nodes: Any  # by node type, or None
    attributes: Mapping[str, Any]  # by field, such as "weight", and then by type

    @classmethod
    def plain(cls, src: Any, dst: Any, num_nodes: Any = None, **attributes: Any) -> "Parts":
        """Of a homogeneous graph."""
        return cls(False, {EDGE: (src, dst)}, {NODE: num_nodes}, attributes_by_type(False, attributes))


def attributes_by_type(typed: bool, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A typed graph's attributes as they are, and a homogeneous one's under its only types."""
    for field in attributes:
        one_of("attribute", field, (*NODE_FIELDS, *EDGE_FIELDS))
    return {
        field: value if typed else {NODE if field in NODE_FIELDS else EDGE: value}
        for field, value in attributes.items()
    }
