"""The in-edge index that the kernels read: every edge, grouped by type and then by destination.

Row `r` is `in_edges[offsets[r]:offsets[r + 1]]`, in input order. An entry holds the neighbour beside
the edge's id, so that drawing an edge costs one cache miss and not two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.graphs.arrays import PIECE, Array
from hopbench.graphs.schema import Schema


@dataclass(frozen=True)
class IndexTypes:
    """Integer types of the index. Each is 32 bits wide until its own values need more."""

    node: np.dtype[Any]
    edge: np.dtype[Any]
    offset: np.dtype[Any]

    @classmethod
    def of(cls, schema: Schema) -> "IndexTypes":
        return cls(
            node=_fitting(max(schema.num_nodes.values(), default=0)),
            edge=_fitting(max(schema.num_edges.values(), default=0)),
            offset=_fitting(schema.edge_starts[-1]),
        )

    @property
    def entry(self) -> np.dtype[Any]:
        return np.dtype([("source", self.node), ("edge", self.edge)])


def _fitting(count: int) -> np.dtype[Any]:
    return np.dtype("<i4" if count < 2**31 else "<i8")


def bytes_to_build(schema: Schema) -> int:
    """Peak memory of a graph's edge list and index while they are built."""
    types = IndexTypes.of(schema)
    kept = schema.edge_starts[-1] * (2 * types.node.itemsize + types.entry.itemsize)
    kept += schema.offset_starts[-1] * types.offset.itemsize
    largest = max((count + schema.num_nodes[to] for (_, _, to), count in schema.num_edges.items()), default=0)
    return kept + 8 * largest


def build_index(schema: Schema, src: Array, dst: Array) -> tuple[Array, Array]:
    """`offsets` and `in_edges`, from the edges of all types laid end to end."""
    types = IndexTypes.of(schema)
    offsets = np.zeros(schema.offset_starts[-1] + 1, types.offset)
    in_edges = np.empty(len(src), types.entry)
    for number, (_, _, destination) in enumerate(schema.edge_types):
        edges = slice(*schema.edge_starts[number : number + 2])
        count = schema.num_nodes[destination]
        ends = offsets[schema.offset_starts[number] + 1 :][:count]
        np.cumsum(np.bincount(dst[edges], minlength=count), out=ends)
        ends += edges.start
        order = _stable_order(dst[edges], count)
        for start in range(0, len(order), PIECE):
            piece = slice(start, start + PIECE)
            in_edges[edges][piece]["edge"] = order[piece]
            in_edges[edges][piece]["source"] = src[edges].take(order[piece])
    return offsets, in_edges


def _stable_order(keys: Array, limit: int) -> Array:
    """A stable argsort. Sorting key and row packed in one word is several times as fast, where they fit."""
    row_bits = len(keys).bit_length()
    if row_bits + limit.bit_length() > 63:
        return np.argsort(keys, kind="stable")
    packed = np.arange(len(keys), dtype=np.int64)
    for start in range(0, len(keys), PIECE):
        packed[start : start + PIECE] |= keys[start : start + PIECE].astype(np.int64) << row_bits
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed
