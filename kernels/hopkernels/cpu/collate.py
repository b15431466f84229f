"""Laying members of a packed collection of graphs side by side."""

import numpy as np

from hopkernels.cpu.jit import kernel
from hopkernels.problem import Array


@kernel
def bounds_of(starts: Array, members: Array, bounds: Array) -> int:
    """Write where each member's run begins in the batch, and then the total, which is also returned."""
    total = 0
    for i in range(len(members)):
        bounds[i] = total
        total += starts[members[i] + 1] - starts[members[i]]
    bounds[len(members)] = total
    return total


@kernel
def collate_nodes(starts: Array, members: Array, nodes: Array, owners: Array) -> None:
    at = 0
    for i in range(len(members)):
        for node in range(starts[members[i]], starts[members[i] + 1]):
            nodes[np.uint64(at)], owners[np.uint64(at)] = node, i
            at += 1


@kernel
def collate_ends(
    ends: Array, edge_starts: Array, node_starts: Array, bounds: Array, members: Array, indices: Array, ids: Array
) -> bool:
    """Write one end of each edge as an index into the batch's nodes, and its id. False if it is in another graph."""
    at, sound = 0, True
    for i in range(len(members)):
        first, size = node_starts[members[i]], np.uint64(bounds[i + 1] - bounds[i])
        for edge in range(edge_starts[members[i]], edge_starts[members[i] + 1]):
            place = ends[np.uint64(edge)] - first
            sound &= np.uint64(place) < size  # type: ignore[assignment]
            indices[np.uint64(at)], ids[np.uint64(at)] = bounds[i] + place, edge
            at += 1
    return sound
