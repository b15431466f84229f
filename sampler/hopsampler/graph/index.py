"""The in-edge index that the kernels read: all edges in CSC form, grouped by edge type and then by destination.

There is one row per edge type and destination node. Row `r` is `in_edges[offsets[r]:offsets[r + 1]]`, in input order.
An entry holds the source node next to the edge id, so that sampling an edge costs one cache miss instead of two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hopsampler.graph.arrays import CHUNK_SIZE, Array
from hopsampler.graph.schema import Schema


@dataclass(frozen=True)
class IndexTypes:
    """The integer dtypes of the index. Each is int32 unless its values need int64."""

    node: np.dtype[Any]
    edge: np.dtype[Any]
    offset: np.dtype[Any]

    @classmethod
    def of(cls, schema: Schema) -> "IndexTypes":
        return cls(
            node=_index_dtype(max(schema.num_nodes.values(), default=0)),
            edge=_index_dtype(max(schema.num_edges.values(), default=0)),
            offset=_index_dtype(schema.edge_starts[-1]),
        )

    @property
    def entry(self) -> np.dtype[Any]:
        return np.dtype([("source", self.node), ("edge", self.edge)])


def _index_dtype(count: int) -> np.dtype[Any]:
    """The narrower of int32 and int64 that can hold `count`."""
    return np.dtype("<i4" if count < 2**31 else "<i8")


def bytes_to_build(schema: Schema) -> int:
    """Peak memory of a graph's edge list and index while they are built."""
    dtypes = IndexTypes.of(schema)
    edge_bytes = schema.edge_starts[-1] * (2 * dtypes.node.itemsize + dtypes.entry.itemsize)
    offset_bytes = schema.offset_starts[-1] * dtypes.offset.itemsize
    # Edge types are indexed one at a time, with a temporary int64 per edge and per destination node.
    temporary_words = max(
        (count + schema.num_nodes[dst_type] for (_, _, dst_type), count in schema.num_edges.items()), default=0
    )
    return edge_bytes + offset_bytes + 8 * temporary_words


def build_index(schema: Schema, src: Array, dst: Array) -> tuple[Array, Array]:
    """Build `offsets` and `in_edges` from the concatenated edges of all types."""
    dtypes = IndexTypes.of(schema)
    offsets = np.zeros(schema.offset_starts[-1] + 1, dtypes.offset)
    in_edges = np.empty(len(src), dtypes.entry)
    for number, (_, _, dst_type) in enumerate(schema.edge_types):
        first_edge, end_edge = schema.edge_starts[number : number + 2]
        type_src = src[first_edge:end_edge]
        type_dst = dst[first_edge:end_edge]
        entries = in_edges[first_edge:end_edge]
        num_rows = schema.num_nodes[dst_type]

        row_ends = offsets[schema.offset_starts[number] + 1 :][:num_rows]
        np.cumsum(np.bincount(type_dst, minlength=num_rows), out=row_ends)
        row_ends += first_edge

        order = stable_order(type_dst, num_rows)
        for start in range(0, len(order), CHUNK_SIZE):
            chunk = slice(start, start + CHUNK_SIZE)
            entries[chunk]["edge"] = order[chunk]
            entries[chunk]["source"] = type_src.take(order[chunk])
    return offsets, in_edges


def stable_order(keys: Array, limit: int) -> Array:
    """A stable argsort of keys below `limit`.

    If a key and its position fit in one int64, sorting those packed words is several times faster than `np.argsort`.
    """
    position_bits = len(keys).bit_length()
    if position_bits + limit.bit_length() > 63:
        return np.argsort(keys, kind="stable")
    packed = np.arange(len(keys), dtype=np.int64)
    for start in range(0, len(keys), CHUNK_SIZE):
        chunk = slice(start, start + CHUNK_SIZE)
        packed[chunk] |= keys[chunk].astype(np.int64) << position_bits
    packed.sort()
    packed &= (1 << position_bits) - 1
    return packed
