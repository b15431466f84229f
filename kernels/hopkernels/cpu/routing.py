"""The passes that sampling across parts adds: sorting ids by their owner, and putting the owners' answers in order.

A node's home is its number within its part times the number of parts, plus the part's number.
"""

import numpy as np

from hopkernels.cpu.expand import announce_output, carry, inherit_owners, pick_edges
from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import kernel
from hopkernels.cpu.read import read
from hopkernels.cpu.relabel import append_all, relabel
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.problem import SHARED, Array

_AHEAD = 16


@kernel
def route(homes: Array, owner_shift: int, entries: Array, starts: Array, parts: Array, routed: Array) -> bool:
    """Sort a node list's entries by their part, stably. False if a home is negative.

    `routed` gets two rows: each entry with its number within the part for its id, and its place in `entries`.
    Part p's are columns `starts[p]:starts[p + 1]`. `starts` begins as zeros, two longer than there are parts.
    """
    num_parts, node_bits = len(starts) - 2, (1 << owner_shift) - 1
    for i in range(len(entries)):
        prefetch(homes, entries[np.uint64(min(i + _AHEAD, len(entries) - 1))] & node_bits)
        parts[i] = homes[np.uint64(entries[i] & node_bits)]
        if parts[i] < 0:
            return False
        starts[np.uint64(parts[i]) % np.uint64(num_parts) + np.uint64(2)] += 1
    for part in range(2, len(starts)):
        starts[part] += starts[part - 1]
    for i in range(len(entries)):
        number = np.int64(np.uint64(parts[i]) // np.uint64(num_parts))
        next_of = np.uint64(parts[i] - number * num_parts + 1)
        at = np.uint64(starts[next_of])
        routed[0, at], routed[1, at] = entries[i] & ~node_bits | number, i
        starts[next_of] += 1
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
    lists: Array,
    relations: Array,
    rows: Array,
    blocks: Array,
    places: Array,
    edges: Array,
    counts: Array,
) -> bool:
    """Draw a planned hop for another rank, and add each row's edges to `counts`. False if the index is damaged.

    `places` has, beside each entry of the node lists, its row in that rank's frontier, which names its stream.
    """
    for number in range(len(blocks)):
        block = blocks[number]
        relation, span = relations[block["relation"]], slice(block["first_edge"], block["end_edge"])
        own = places[lists[relation["destination"]]["at"] :]
        sources, destinations, positions = edges[SOURCE][span], edges[DESTINATION][span], edges[EDGE_ID][span]
        announce_output(edges.size, positions, destinations, sources)
        pick_edges(
            in_edges, scratch, totals, state, replace, holes, row_holes, rows, block, own, positions, destinations
        )
        if not read(in_edges, lists[relation["source"]]["size"], positions, sources):
            return False
        for destination in destinations:
            counts[np.uint64(block["first_row"] + destination - block["local_id"])] += 1
    return True


@kernel
def place_edges(rows: Array, counts: Array, drawn: Array, starts: Array, destinations: Array, edges: Array) -> None:
    """Copy one part's answer to where its `rows` of the hop start. `drawn` has two rows: sources, and edge ids."""
    at = 0
    for i in range(len(rows)):
        start, destination = starts[np.uint64(rows[i])], destinations[np.uint64(rows[i])]
        for j in range(counts[i]):
            to, own = np.uint64(start + j), np.uint64(at + j)
            edges[SOURCE, to], edges[DESTINATION, to], edges[EDGE_ID, to] = drawn[0, own], destination, drawn[1, own]
        at += counts[i]


@kernel
def finish_hop(
    owner_shift: int,
    merges: bool,
    lists: Array,
    nodes: Array,
    table: Array,
    base: int,
    relations: Array,
    earlier: Array,
    edges: Array,
) -> None:
    """What `expand_hop` does after drawing, for edges that are in place."""
    carry(relations, earlier, edges)
    for number in range(len(relations)):
        relation = relations[number]
        own = slice(relation["at"] + relation["earlier_count"], relation["at"] + relation["count"])
        sources, listed = edges[SOURCE][own], lists[relation["source"]]
        if owner_shift != SHARED:
            inherit_owners(owner_shift, nodes[lists[relation["destination"]]["at"] :], edges[DESTINATION][own], sources)
        if merges:
            relabel(table, base, listed, nodes, sources)
        else:
            append_all(listed, nodes, sources)
