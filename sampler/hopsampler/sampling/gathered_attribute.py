"""What a sampler on either device must know of an attribute that it gathers."""

from typing import NamedTuple


class GatheredAttribute(NamedTuple):
    """A feature matrix or named attribute whose rows are copied into every batch."""

    name: str  # the name that the graph stores it under
    is_edge_attribute: bool
    type_number: int  # of its node type or edge type
    # In a bidirectional batch, mirrored edges take their rows from this attribute of the reverse edge type.
    # None if they take them from this attribute itself.
    reverse_name: str | None
