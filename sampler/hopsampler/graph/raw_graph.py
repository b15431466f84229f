"""`RawGraph`: a graph's edges and attributes as the user gave them, grouped by type and not yet validated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hopsampler.errors import one_of
from hopsampler.graph.attributes import EDGE_FIELDS, NODE_FIELDS
from hopsampler.graph.schema import EDGE, NODE


@dataclass(frozen=True)
class RawGraph:
    typed: bool  # whether the graph is heterogeneous
    edges: Any  # (src, dst) by edge type
    num_nodes: Any  # by node type, or None
    attributes: Mapping[str, Any]  # by field, such as "weight", and then by type

    @classmethod
    def homogeneous(cls, src: Any, dst: Any, num_nodes: Any = None, **attributes: Any) -> "RawGraph":
        """A homogeneous graph, from the arguments of `Graph.from_edges`."""
        return cls(
            typed=False,
            edges={EDGE: (src, dst)},
            num_nodes={NODE: num_nodes},
            attributes=attributes_by_type(False, attributes),
        )


def attributes_by_type(typed: bool, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Validate the field names, and key a homogeneous graph's values by type, as a heterogeneous graph's are."""
    for field in attributes:
        one_of("attribute", field, (*NODE_FIELDS, *EDGE_FIELDS))
    if typed:
        return dict(attributes)
    return {field: {NODE if field in NODE_FIELDS else EDGE: value} for field, value in attributes.items()}
