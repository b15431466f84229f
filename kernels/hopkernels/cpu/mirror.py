"""The bidirectional subgraph: each sampled edge and its mirror image, with no pair of nodes twice."""

import numpy as np

from hopkernels.cpu.jit import kernel
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.problem import Array


@kernel
def pair_up(own: Array, back: Array, edges: Array, starts: Array, last_seen: Array, staged: Array) -> int:
    """Stage one type's edges by destination: its `own` columns of `edges`, then the mirrors of those in `back`.

    A staged edge is its source, and twice its id plus 1 if it is a mirror. `starts` begins as zeros, two
    more than the destinations, and ends as each one's bounds. `last_seen` begins as -1 for each source.
    Returns how many are left without repeats.
    """
    for span, end in ((own, DESTINATION), (back, SOURCE)):
        for destination in edges[end][span[0] : span[1]]:
            starts[np.uint64(destination + 2)] += 1
    for destination in range(2, len(starts)):
        starts[destination] += starts[destination - 1]
    for span, mirrored in ((own, 0), (back, 1)):
        sources, destinations = edges[DESTINATION if mirrored else SOURCE], edges[SOURCE if mirrored else DESTINATION]
        for i in range(span[0], span[1]):
            place = np.uint64(destinations[np.uint64(i)] + 1)
            at = np.uint64(starts[place])
            starts[place] += 1
            staged[at, 0], staged[at, 1] = sources[np.uint64(i)], 2 * edges[EDGE_ID, np.uint64(i)] + mirrored

    count = first = 0
    for destination in range(len(starts) - 2):
        end = starts[destination + 1]
        for i in range(first, end):
            source = staged[np.uint64(i), 0]
            staged[np.uint64(count), 0], staged[np.uint64(count), 1] = source, staged[np.uint64(i), 1]
            count += last_seen[np.uint64(source)] != destination
            last_seen[np.uint64(source)] = destination
        first, starts[destination + 1] = end, count
    return count


@kernel
def write_pairs(starts: Array, staged: Array, first: int, edges: Array, mirrored: Array) -> None:
    """Write what `pair_up` staged, from column `first` on."""
    sources, destinations, ids = edges[SOURCE][first:], edges[DESTINATION][first:], edges[EDGE_ID][first:]
    for destination in range(len(starts) - 2):
        for i in range(starts[destination], starts[destination + 1]):
            at = np.uint64(i)
            sources[at], destinations[at], ids[at] = staged[at, 0], destination, staged[at, 1] >> 1
            mirrored[np.uint64(first + i)] = staged[at, 1] & 1
