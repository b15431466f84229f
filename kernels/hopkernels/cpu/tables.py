"""The small tables that the kernels pass to each other, as NumPy record types."""

import math
from typing import Any, Protocol

import numpy as np

from hopkernels.problem import Array


class Allocator(Protocol):
    """Where a batch's arrays go."""

    def take(self, size: int) -> Array:
        """`size` writable bytes, aligned for any dtype."""


def take_ids(out: Allocator, *shape: int) -> Array:
    return np.ndarray(shape, np.int64, out.take(8 * math.prod(shape)))


def _record(*fields: str) -> np.dtype[Any]:
    return np.dtype([(field, np.int64) for field in fields], align=True)


# One for each node type: the batch's nodes of that type, which are nodes[at:at + count].
NODE_LIST = _record(
    "size",  # how many nodes of this type the graph has
    "first_key",  # how many nodes of earlier types it has
    "at",
    "room",  # how many entries of `nodes` this list may use
    "count",
    "seeds",  # how many of them are seeds
    "needed",  # the room that the planned hop could fill
    "expanded",  # how many of them earlier hops have expanded
)

# One for each edge type: the batch's edges of that type, which are columns at:at + count of the output.
RELATION = _record(
    "source",  # node type
    "destination",  # node type
    "timed",  # whether a seed's time limits its edges
    "first_offset",  # where its rows begin in the graph's offsets
    "at",
    "count",
    "earlier_at",  # `at` and `count` before the planned hop
    "earlier_count",
)

# One for each node that a hop expands along each edge type: its in-edges in the graph's index.
ROW = _record("start", "degree")
# Beside each row, where edges are excluded: which of the batch's holes are in it.
ROW_HOLES = _record("first", "count")

# A run of one edge type's rows, with few enough edges to stay in cache through all passes.
BLOCK = _record(
    "relation",
    "fanout",
    "first_row",  # in the hop's rows
    "end_row",
    "frontier_row",  # the first row's place in the frontier, which names its random stream
    "local_id",  # the first row's node, as an index into its node list
    "first_edge",  # in the output
    "end_edge",
)

# The rows of the edge output.
SOURCE, DESTINATION, EDGE_ID = range(3)
# The columns of the seeds' spans of time.
EARLIEST, LATEST = range(2)
