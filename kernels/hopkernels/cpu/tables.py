"""The small tables that the kernels pass to each other, as NumPy record types, and the allocator of their output."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hopkernels.interface import Array


class Allocator:
    """Provides the memory of a batch's output arrays."""

    refusals: tuple[type[Exception], ...] = (MemoryError,)  # what `take` raises if there is too little memory

    def take(self, size: int) -> Array:
        """`size` writable bytes, aligned for any dtype."""
        raise NotImplementedError

    def copy_of(self, ids: Array) -> Array:
        """A contiguous copy of an array of at most a few megabytes."""
        copy = take_ids(self, *ids.shape, dtype=ids.dtype)
        copy[...] = ids
        return copy


def take_ids(out: Allocator, *shape: int, dtype: DTypeLike = np.int64) -> Array:
    """An uninitialized array in memory from `out`."""
    return np.ndarray(shape, dtype, out.take(np.dtype(dtype).itemsize * math.prod(shape)))


class PartialBatch(NamedTuple):
    """A batch of which some hops are drawn. Its nodes are in a workspace."""

    edges: Array
    node_totals: list[list[int]]  # the nodes so far, by hop (the seeds first) and then by node type
    edge_totals: list[list[int]]  # the edges so far, by hop and then by edge type
    next_plan: tuple[int, int, int] | None = None  # what `plan_hop` returned, if the next hop is planned already


def _record(*fields: str) -> np.dtype[Any]:
    return np.dtype([(field, np.int64) for field in fields], align=True)


# `node_lists` has one record per node type. The batch's nodes of that type are `nodes[start:start + count]`.
NODE_LIST = _record(
    "graph_size",  # how many nodes of this type the graph has
    "first_key",  # how many nodes of earlier types the graph has
    "start",
    "capacity",  # how many entries of `nodes` this list may use
    "count",
    "num_seeds",
    "needed",  # the capacity that the seeds, or the planned hop, could fill
    "num_expanded",  # how many of its nodes earlier hops have expanded
)

# `relations` has one record per edge type. The batch's edges of that type are `edges[:, start:start + count]`.
RELATION = _record(
    "source",  # a node type
    "destination",  # a node type
    "timed",  # whether a seed's time limits its edges
    "first_offset",  # where its rows begin in the index's offsets
    "start",
    "count",
    "previous_start",  # `start` and `count` before the planned hop
    "previous_count",
)

# `rows` has one record per frontier node and edge type. Its edges are `in_edges[start:start + degree]`.
ROW = _record("start", "degree")
# `row_holes` parallels `rows` if any edges are excluded. The row's holes are `holes[first:first + count]`.
ROW_HOLES = _record("first", "count")

# A block is consecutive rows of one edge type, with few enough sampled edges to stay in cache through all steps.
BLOCK = _record(
    "relation",
    "fanout",
    "first_row",  # in `rows`
    "end_row",
    "frontier_row",  # the first row's place in the frontier, which selects its random stream
    "local_id",  # of the first row's node
    "first_edge",  # a column of `edges`
    "end_edge",
)

# The state of one random walk. The fields from `start` on are only for node2vec.
WALKER = _record(
    "stream",
    "node",
    "position",  # of the edge that it will take
    "start",  # of its node's row
    "degree",
    "previous",  # the node before
    "previous_start",
    "previous_degree",
    "step_stream",
    "candidate",  # the node that `position` leads to
    "low",  # with `count`, the part of the previous row that may still hold the candidate
    "count",
)

# The rows of `edges`.
SOURCE, DESTINATION, EDGE_ID = range(3)
# The columns of `Request.spans`.
EARLIEST, LATEST = range(2)
