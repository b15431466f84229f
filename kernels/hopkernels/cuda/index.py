"""The index as the kernels read it. It is checked once, on the host: a bad read would end the CUDA context."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from hopkernels.problem import Array, DamagedIndexError, Index, Rules


class DeviceIndex(NamedTuple):
    """An `Index` as int64 tensors, on the device or in pinned memory."""

    offsets: Any
    in_edges: Any  # one word an edge, whose low half is the source, or two words if `wide`
    times: Any
    totals: Any
    wide: bool
    longest_rows: Sequence[int]  # by edge type

    @classmethod
    def of(cls, stored: Sequence[torch.Tensor | None], index: Index, longest_rows: Sequence[int]) -> "DeviceIndex":
        """From the bytes of `stored_arrays(index)`."""
        offsets, in_edges, times, totals = (None if own is None else own.view(torch.int64) for own in stored)
        return cls(offsets, in_edges, times, totals, is_wide(index), longest_rows)


def first_offsets(rules: Rules) -> list[int]:
    """Where each edge type's rows begin in the offsets, and then how many there are."""
    firsts: list[int] = np.cumsum([0, *(rules.node_counts[each.destination] for each in rules.relations)]).tolist()
    return firsts


def is_wide(index: Index) -> bool:
    return bool(index.in_edges.itemsize != 8)


def stored_bytes(index: Index) -> int:
    """The size of `stored_arrays`."""
    extras = sum(len(own) for own in (index.times, index.totals) if own is not None)
    return 8 * (len(index.offsets) + len(index.in_edges) * (1 + is_wide(index)) + extras)


def stored_arrays(index: Index) -> list[Array | None]:
    """What the first four fields of a `DeviceIndex` hold."""
    entry = np.dtype([("source", np.int64), ("edge", np.int64)]) if is_wide(index) else index.in_edges.dtype
    return [index.offsets.astype(np.int64), index.in_edges.astype(entry, copy=False), index.times, index.totals]


def longest_rows(index: Index, rules: Rules, edge_counts: Sequence[int]) -> list[int]:
    """Each edge type's largest degree. Raises DamagedIndexError if anything could lead a kernel astray."""
    offsets, firsts, longest = index.offsets, first_offsets(rules), []
    sources = [each.source for each in rules.relations]
    if offsets[0] < 0 or offsets[-1] > len(index.in_edges) or (offsets[1:] < offsets[:-1]).any():
        raise DamagedIndexError
    if sources != sorted(sources):
        raise DamagedIndexError
    for number, (source, count) in enumerate(zip(sources, edge_counts, strict=True)):
        own = offsets[firsts[number] : firsts[number + 1] + 1]
        for field, limit in (("source", rules.node_counts[source]), ("edge", count)):
            ids = index.in_edges[field][own[0] : own[-1]]
            if len(ids) and ids.view(f"u{ids.itemsize}").max() >= limit:  # a negative id is a large one here
                raise DamagedIndexError
        longest.append(int(np.diff(own).max(initial=0)))
    return longest
