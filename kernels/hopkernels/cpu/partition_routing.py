"""The extra passes of partitioned sampling: sorting ids by partition, answering other ranks, and merging the answers.

A node's *home* is `id_in_partition * num_partitions + partition`.
"""

import numpy as np

from hopkernels.cpu.expand import copy_previous_edges, inherit_owners, pick_edges, prefetch_output
from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import kernel
from hopkernels.cpu.read_edges import read_edges
from hopkernels.cpu.relabel import append_all, relabel
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.interface import NOT_DISJOINT, Array

_PREFETCH_DISTANCE = 16


@kernel
def route(homes: Array, owner_shift: int, entries: Array, starts: Array, entry_homes: Array, routed: Array) -> bool:
    """Sort a node list's entries by partition, with a stable counting sort. Returns False if a home is negative.

    Args:
        starts: zeros, two more than there are partitions. Partition p ends up with `starts[p]:starts[p + 1]`.
        entry_homes: scratch, as long as `entries`.
        routed: gets two rows: each entry with its id replaced by its id in the partition, and its place in `entries`.
    """
    num_partitions = len(starts) - 2
    node_mask = (1 << owner_shift) - 1
    for i in range(len(entries)):
        prefetch(homes, entries[np.uint64(min(i + _PREFETCH_DISTANCE, len(entries) - 1))] & node_mask)
        entry_homes[i] = homes[np.uint64(entries[i] & node_mask)]
        if entry_homes[i] < 0:
            return False
        starts[np.uint64(entry_homes[i]) % np.uint64(num_partitions) + np.uint64(2)] += 1
    for partition in range(2, len(starts)):
        starts[partition] += starts[partition - 1]
    for i in range(len(entries)):
        id_in_partition = np.int64(np.uint64(entry_homes[i]) // np.uint64(num_partitions))
        bucket = np.uint64(entry_homes[i] - id_in_partition * num_partitions + 1)
        column = np.uint64(starts[bucket])
        routed[0, column] = (entries[i] & ~node_mask) | id_in_partition
        routed[1, column] = i
        starts[bucket] += 1
    return True


@kernel
def serve_hop(
    scratch: Array,
    in_edges: Array,
    totals: Array | None,
    state: np.uint64,
    replace: bool,
    holes: Array,
    row_holes: Array,
    node_lists: Array,
    relations: Array,
    rows: Array,
    blocks: Array,
    places: Array,
    edges: Array,
    counts: Array,
) -> bool:
    """Draw a planned hop for another rank, without relabeling. Returns False if the index is damaged.

    `places` has, for each entry of the node lists, its place in that rank's frontier, which selects its random stream.
    Each row's number of edges is added to `counts`. The other arguments are as in `expand_hop`.
    """
    for i in range(len(blocks)):
        block = blocks[i]
        relation = relations[block["relation"]]
        columns = slice(block["first_edge"], block["end_edge"])
        row_places = places[node_lists[relation["destination"]]["start"] :]
        sources = edges[SOURCE][columns]
        destinations = edges[DESTINATION][columns]
        positions = edges[EDGE_ID][columns]
        prefetch_output(edges.shape[1], positions, destinations, sources)
        pick_edges(
            in_edges,
            scratch,
            totals,
            state,
            replace,
            holes,
            row_holes,
            rows,
            block,
            row_places,
            positions,
            destinations,
        )
        if not read_edges(in_edges, node_lists[relation["source"]]["graph_size"], positions, sources):
            return False
        for destination in destinations:
            counts[np.uint64(block["first_row"] + destination - block["local_id"])] += 1
    return True


@kernel
def place_edges(rows: Array, counts: Array, drawn: Array, starts: Array, destinations: Array, edges: Array) -> None:
    """Copy one partition's answer into `edges`.

    Args:
        rows, counts: which of the hop's rows the partition drew, and how many edges each gave.
        drawn: two rows: those edges' sources, and their ids.
        starts, destinations: for each of the hop's rows, its first column in `edges`, and its node's local id.
    """
    num_copied = 0
    for i in range(len(rows)):
        start, destination = starts[np.uint64(rows[i])], destinations[np.uint64(rows[i])]
        for j in range(counts[i]):
            column, drawn_column = np.uint64(start + j), np.uint64(num_copied + j)
            source, edge_id = drawn[0, drawn_column], drawn[1, drawn_column]
            edges[SOURCE, column] = source
            edges[DESTINATION, column] = destination
            edges[EDGE_ID, column] = edge_id
        num_copied += counts[i]


@kernel
def finish_hop(
    owner_shift: int,
    deduplicate: bool,
    node_lists: Array,
    nodes: Array,
    table: Array,
    base: int,
    relations: Array,
    previous_edges: Array,
    edges: Array,
) -> None:
    """The rest of `expand_hop`, for edges that `place_edges` wrote: add the earlier hops' edges, and relabel."""
    copy_previous_edges(relations, previous_edges, edges)
    for edge_type in range(len(relations)):
        relation = relations[edge_type]
        columns = slice(relation["start"] + relation["previous_count"], relation["start"] + relation["count"])
        sources = edges[SOURCE][columns]
        source_list = node_lists[relation["source"]]
        if owner_shift != NOT_DISJOINT:
            destination_nodes = nodes[node_lists[relation["destination"]]["start"] :]
            inherit_owners(owner_shift, destination_nodes, edges[DESTINATION][columns], sources)
        if deduplicate:
            relabel(table, base, source_list, nodes, sources)
        else:
            append_all(source_list, nodes, sources)
