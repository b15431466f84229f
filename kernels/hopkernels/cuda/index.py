"""The index as the CUDA kernels read it. It is validated once, on the host: a bad read would kill the CUDA context."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from hopkernels.interface import Array, DamagedIndexError, Index, Rules


class DeviceIndex(NamedTuple):
    """An `Index` as int64 tensors, on the device or in pinned memory."""

    offsets: Any
    in_edges: Any  # one word per edge, whose low half is the source, or two words if `wide`
    times: Any
    totals: Any
    wide: bool
    longest_rows: Sequence[int]  # by edge type

    @classmethod
    def of(cls, stored: Sequence[torch.Tensor | None], index: Index, longest_rows: Sequence[int]) -> "DeviceIndex":
        """`stored` holds the bytes of `stored_arrays(index)`."""
        offsets, in_edges, times, totals = (None if array is None else array.view(torch.int64) for array in stored)
        return cls(offsets, in_edges, times, totals, is_wide(index), longest_rows)


def first_offsets(rules: Rules) -> list[int]:
    """Where each edge type's rows begin in the offsets, and then the total number of rows."""
    num_rows = [rules.node_counts[relation.destination] for relation in rules.relations]
    type_offsets: list[int] = np.cumsum([0, *num_rows]).tolist()
    return type_offsets


def is_wide(index: Index) -> bool:
    """Whether an edge's source and id need more than 32 bits each."""
    return bool(index.in_edges.itemsize != 8)


def stored_bytes(index: Index) -> int:
    """The total size of `stored_arrays(index)`."""
    optional_words = sum(len(array) for array in (index.times, index.totals) if array is not None)
    words_per_edge = 2 if is_wide(index) else 1
    return 8 * (len(index.offsets) + len(index.in_edges) * words_per_edge + optional_words)


def stored_arrays(index: Index) -> list[Array | None]:
    """What the first four fields of a `DeviceIndex` hold."""
    entry = np.dtype([("source", np.int64), ("edge", np.int64)]) if is_wide(index) else index.in_edges.dtype
    return [index.offsets.astype(np.int64), index.in_edges.astype(entry, copy=False), index.times, index.totals]


def longest_rows(index: Index, rules: Rules, edge_counts: Sequence[int]) -> list[int]:
    """Each edge type's largest degree. Raises DamagedIndexError if a kernel could read out of bounds."""
    offsets = index.offsets
    type_offsets = first_offsets(rules)
    sources = [relation.source for relation in rules.relations]
    if offsets[0] < 0 or offsets[-1] > len(index.in_edges) or (offsets[1:] < offsets[:-1]).any():
        raise DamagedIndexError
    if sources != sorted(sources):
        raise DamagedIndexError
    longest = []
    for edge_type, (source, num_edges) in enumerate(zip(sources, edge_counts, strict=True)):
        row_offsets = offsets[type_offsets[edge_type] : type_offsets[edge_type + 1] + 1]
        for field, limit in (("source", rules.node_counts[source]), ("edge", num_edges)):
            ids = index.in_edges[field][row_offsets[0] : row_offsets[-1]]
            if len(ids) and ids.view(f"u{ids.itemsize}").max() >= limit:  # a negative id is a large one here
                raise DamagedIndexError
        longest.append(int(np.diff(row_offsets).max(initial=0)))
    return longest
