"""Concatenating small graphs from a packed collection into one batch.

`members` lists the batch's graphs. Graph g has the nodes, or the edges, `starts[g]:starts[g + 1]` of the collection.
"""

import numpy as np

from hopkernels.cpu.jit import kernel
from hopkernels.interface import Array


@kernel
def member_bounds(starts: Array, members: Array, bounds: Array) -> int:
    """Fill `bounds` with where each member begins in the batch, and then the total. Returns the total."""
    total = 0
    for i in range(len(members)):
        bounds[i] = total
        total += starts[members[i] + 1] - starts[members[i]]
    bounds[len(members)] = total
    return total


@kernel
def collate_nodes(starts: Array, members: Array, nodes: Array, owners: Array) -> None:
    """Write the members' node ids to `nodes`, and each node's place in `members` to `owners`."""
    count = 0
    for i in range(len(members)):
        for node in range(starts[members[i]], starts[members[i] + 1]):
            nodes[np.uint64(count)] = node
            owners[np.uint64(count)] = i
            count += 1


@kernel
def collate_endpoints(
    ends: Array, edge_starts: Array, node_starts: Array, bounds: Array, members: Array, indices: Array, ids: Array
) -> bool:
    """Write one endpoint of each of the members' edges to `indices`, as a local id, and the edge's id to `ids`.

    `ends` has that endpoint for all edges of the collection, and `bounds` is `member_bounds` its node type.
    Returns False if an endpoint is in another graph than its edge.
    """
    count = 0
    is_valid = True
    for i in range(len(members)):
        first_node = node_starts[members[i]]
        num_nodes = np.uint64(bounds[i + 1] - bounds[i])
        for edge in range(edge_starts[members[i]], edge_starts[members[i] + 1]):
            node_in_graph = ends[np.uint64(edge)] - first_node
            is_valid &= np.uint64(node_in_graph) < num_nodes  # type: ignore[assignment]
            indices[np.uint64(count)] = bounds[i] + node_in_graph
            ids[np.uint64(count)] = edge
            count += 1
    return is_valid
