"""The second pass of a hop: draw the edges of each planned block, and relabel their sources.

Blocks can be drawn in any order, but must be relabeled in order. So one thread, the leader, does all the relabeling,
and draws blocks whenever the next one is not ready. Any number of helper threads only draw. The result is the same for
every number of helpers. If the leader draws the block that is next to be relabeled, it reads and relabels in one loop.
"""

import numpy as np

from hopkernels.cpu.intrinsics import (
    CACHE_LINE,
    PREFETCH_THRESHOLD,
    atomic_add,
    atomic_load,
    prefetch,
    select,
    yield_core,
)
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.random_stream import fork
from hopkernels.cpu.read_edges import read_and_relabel, read_edges
from hopkernels.cpu.relabel import append_all, relabel
from hopkernels.cpu.search import skip_holes
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.cpu.uniform import pick_uniform
from hopkernels.cpu.weighted import pick_weighted
from hopkernels.interface import NOT_DISJOINT, Array

# `progress[_NEXT_BLOCK]` is the next block to draw, and `progress[1 + b]` is the status of block b.
_NEXT_BLOCK = 0
_WAITING, _DRAWN, _DAMAGED = range(3)


@kernel
def expand_hop(
    scratch: Array,
    spare_row: Array,
    is_leader: bool,
    in_edges: Array,
    totals: Array | None,
    state: np.uint64,
    replace: bool,
    owner_shift: int,
    deduplicate: bool,
    holes: Array,
    row_holes: Array,
    node_lists: Array,
    nodes: Array,
    table: Array,
    base: int,
    relations: Array,
    rows: Array,
    blocks: Array,
    progress: Array,
    previous_edges: Array,
    edges: Array,
) -> bool:
    """Fill `edges` with `previous_edges` and this hop's edges. Returns False if the index holds an invalid node id.

    Args:
        scratch, spare_row, is_leader: the only arguments that differ between the threads of a hop. If `edges` has no
            row of edge ids, `spare_row` stands in for it. It must then be as long as any block.
        in_edges, totals: as in `Index`.
        state: the hop's random stream.
        deduplicate: False for a tree, where every sampled source becomes a new node.
        node_lists, nodes: the batch's nodes so far, to which new ones are added.
        table, base: the map from nodes to local ids, as `relabel` describes it.
        holes, row_holes, relations, rows, blocks: the hop, as `plan_hop` left it.
        progress: zeros, one more than there are blocks. The threads coordinate through it.
    """
    if is_leader:
        copy_previous_edges(relations, previous_edges, edges)
    num_relabeled = 0
    all_claimed = False
    while num_relabeled < len(blocks):
        status = atomic_load(progress, 1 + num_relabeled) if is_leader else _WAITING
        if status == _DAMAGED:
            return False
        if status == _DRAWN:
            block = blocks[num_relabeled]
            sources = edges[SOURCE][block["first_edge"] : block["end_edge"]]
            source_list = node_lists[relations[block["relation"]]["source"]]
            if deduplicate:
                relabel(table, base, source_list, nodes, sources)
            else:
                append_all(source_list, nodes, sources)
            num_relabeled += 1
        elif not all_claimed:
            claimed = atomic_add(progress, _NEXT_BLOCK, 1)
            all_claimed = claimed >= len(blocks)
            if not all_claimed:
                block = blocks[claimed]
                relation = relations[block["relation"]]
                columns = slice(block["first_edge"], block["end_edge"])
                sources = edges[SOURCE][columns]
                destinations = edges[DESTINATION][columns]
                # Reading replaces each position by its edge's id.
                positions = edges[EDGE_ID][columns] if len(edges) > EDGE_ID else spare_row[: len(sources)]
                source_list = node_lists[relation["source"]]
                is_next = is_leader and claimed == num_relabeled
                in_one_loop = (
                    is_next and deduplicate and owner_shift == NOT_DISJOINT and len(in_edges) > PREFETCH_THRESHOLD
                )
                if not in_one_loop:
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
                    None,
                    positions,
                    destinations,
                )
                if in_one_loop:
                    if not read_and_relabel(
                        in_edges, table, base, source_list, nodes, positions, sources, destinations
                    ):
                        return False
                    num_relabeled += 1
                    continue
                is_valid = read_edges(in_edges, source_list["graph_size"], positions, sources)
                if owner_shift != NOT_DISJOINT:
                    destination_nodes = nodes[node_lists[relation["destination"]]["start"] :]
                    inherit_owners(owner_shift, destination_nodes, destinations, sources)
                atomic_add(progress, 1 + claimed, select(is_valid, _DRAWN, _DAMAGED))
        elif is_leader:
            yield_core()
        else:
            break
    return True


@inline
def prefetch_output(num_edges: int, positions: Array, destinations: Array, sources: Array) -> None:
    """Prefetch a block's part of the output, if the output is large. Otherwise each store would wait for its line."""
    num_prefetched = len(sources) if num_edges > PREFETCH_THRESHOLD else 0
    for i in range(0, num_prefetched, CACHE_LINE // 8):
        prefetch(positions, i)
        prefetch(destinations, i)
        prefetch(sources, i)


@inline
def pick_edges(
    in_edges: Array,
    scratch: Array,
    totals: Array | None,
    state: np.uint64,
    replace: bool,
    holes: Array,
    row_holes: Array,
    rows: Array,
    block: np.void,
    places: Array | None,
    positions: Array,
    destinations: Array,
) -> None:
    """Write the position and the destination of each of a block's edges. For `places`, see `frontier_place`."""
    state = fork(state, block["relation"])
    if totals is not None:
        pick_weighted(totals, holes, row_holes, rows, block, state, places, replace, scratch, positions, destinations)
    else:
        pick_uniform(in_edges, rows, block, state, places, replace, scratch, positions, destinations)
        if len(holes):
            _skip_all_holes(holes, row_holes, block, positions, destinations)


@inline
def copy_previous_edges(relations: Array, previous_edges: Array, edges: Array) -> None:
    """Copy the earlier hops' edges to the front of each type's new columns, unless both arrays are the same memory."""
    if previous_edges.ctypes.data == edges.ctypes.data:
        return
    for edge_type in range(len(relations)):
        relation = relations[edge_type]
        for field in range(len(edges)):
            old = previous_edges[field][relation["previous_start"] :]
            new = edges[field][relation["start"] :]
            for i in range(relation["previous_count"]):
                new[i] = old[i]


@inline
def _skip_all_holes(holes: Array, row_holes: Array, block: np.void, positions: Array, destinations: Array) -> None:
    """Correct positions that were picked as if the rows had no holes."""
    num_holes = 0
    for row in range(block["first_row"], block["end_row"]):
        num_holes += row_holes[np.uint64(row)]["count"]
    for i in range(len(positions) if num_holes else 0):
        hole_range = row_holes[np.uint64(block["first_row"] + destinations[i] - block["local_id"])]
        if hole_range["count"]:
            positions[i] = skip_holes(holes, hole_range["first"], hole_range["count"], positions[i])


@inline
def inherit_owners(owner_shift: int, destination_nodes: Array, destinations: Array, sources: Array) -> None:
    """Put each source in the subgraph of its destination."""
    for i in range(len(sources)):
        owner = destination_nodes[np.uint64(destinations[i])] >> owner_shift
        sources[i] |= owner << owner_shift
