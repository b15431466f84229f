"""The bidirectional subgraph: every sampled edge and its mirror image, with at most one edge per ordered node pair."""

import numpy as np

from hopkernels.cpu.jit import kernel
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.interface import Array


@kernel
def stage_pairs(
    forward_span: Array, reverse_span: Array, edges: Array, starts: Array, last_seen: Array, staged: Array
) -> int:
    """Sort one type's edges and mirror images by destination, and drop duplicates. Returns how many are left.

    Args:
        forward_span: the first and the end column of this type's edges in `edges`.
        reverse_span: the same for the type whose edges are mirrored into this one.
        starts: zeros, two more than there are destinations. Destination d ends up with `starts[d]:starts[d + 1]`.
        last_seen: scratch, with -1 for each source.
        staged: gets two columns: the edge's source, and twice its id, plus 1 if it is a mirror image.
    """
    # A counting sort by destination.
    for span, endpoint in ((forward_span, DESTINATION), (reverse_span, SOURCE)):
        for destination in edges[endpoint][span[0] : span[1]]:
            starts[np.uint64(destination + 2)] += 1
    for destination in range(2, len(starts)):
        starts[destination] += starts[destination - 1]
    for span, mirrored in ((forward_span, 0), (reverse_span, 1)):
        sources = edges[DESTINATION if mirrored else SOURCE]
        destinations = edges[SOURCE if mirrored else DESTINATION]
        for i in range(span[0], span[1]):
            bucket = np.uint64(destinations[np.uint64(i)] + 1)
            slot = np.uint64(starts[bucket])
            starts[bucket] += 1
            staged[slot, 0], staged[slot, 1] = sources[np.uint64(i)], 2 * edges[EDGE_ID, np.uint64(i)] + mirrored

    # Every edge is copied forward, and the next one overwrites it if it was a duplicate.
    count = first = 0
    for destination in range(len(starts) - 2):
        end = starts[destination + 1]
        for i in range(first, end):
            source = staged[np.uint64(i), 0]
            staged[np.uint64(count), 0], staged[np.uint64(count), 1] = source, staged[np.uint64(i), 1]
            count += last_seen[np.uint64(source)] != destination
            last_seen[np.uint64(source)] = destination
        first = end
        starts[destination + 1] = count
    return count


@kernel
def write_pairs(starts: Array, staged: Array, first: int, edges: Array, mirrored: Array) -> None:
    """Write the result of `stage_pairs` to `edges` and `mirrored`, from column `first` on."""
    sources, destinations, edge_ids = edges[SOURCE][first:], edges[DESTINATION][first:], edges[EDGE_ID][first:]
    for destination in range(len(starts) - 2):
        for i in range(starts[destination], starts[destination + 1]):
            slot = np.uint64(i)
            sources[slot], destinations[slot], edge_ids[slot] = staged[slot, 0], destination, staged[slot, 1] >> 1
            mirrored[np.uint64(first + i)] = staged[slot, 1] & 1
