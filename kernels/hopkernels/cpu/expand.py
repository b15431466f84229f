"""The second pass of a hop: draw each planned block's edges, and relabel their sources.

Blocks can be drawn in any order, but must be relabelled in order. So one leading thread relabels,
and draws whenever its next block is not ready, while any number of helpers only draw. The result is
the same for every number of helpers. A block that the leader draws just when it is due is read and relabelled
in one loop.
"""

import numpy as np

from hopkernels.cpu.draws import fork
from hopkernels.cpu.intrinsics import LINE, NEAR, atomic_add, atomic_load, prefetch, select, yield_core
from hopkernels.cpu.jit import kernel, step
from hopkernels.cpu.pick import pick_block
from hopkernels.cpu.read import read, read_and_relabel
from hopkernels.cpu.relabel import append_all, relabel
from hopkernels.cpu.search import skip_holes
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE
from hopkernels.cpu.weighted import pick_weighted
from hopkernels.problem import SHARED, Array

# `progress` has the next block to draw, then a state for each block.
_NEXT = 0
_WAITING, _DRAWN, _DAMAGED = range(3)


@kernel
def expand_hop(
    scratch: Array,
    leading: bool,
    in_edges: Array,
    totals: Array | None,
    state: np.uint64,
    replace: bool,
    owner_shift: int,
    merges: bool,
    holes: Array,
    row_holes: Array,
    lists: Array,
    nodes: Array,
    table: Array,
    base: int,
    relations: Array,
    rows: Array,
    blocks: Array,
    progress: Array,
    earlier: Array,
    edges: Array,
) -> bool:
    """Fill `edges` with those of `earlier` hops and of this one. False if the index holds a bad node id.

    `scratch` is the calling thread's own. `progress` starts as zeros, one longer than `blocks`.
    """
    if leading:
        carry(relations, earlier, edges)
    relabelled, all_claimed = 0, False
    while relabelled < len(blocks):
        ready = atomic_load(progress, 1 + relabelled) if leading else _WAITING
        if ready == _DAMAGED:
            return False
        if ready == _DRAWN:
            block = blocks[relabelled]
            sources = edges[SOURCE][block["first_edge"] : block["end_edge"]]
            listed = lists[relations[block["relation"]]["source"]]
            if merges:
                relabel(table, base, listed, nodes, sources)
            else:
                append_all(listed, nodes, sources)
            relabelled += 1
        elif not all_claimed:
            claimed = atomic_add(progress, _NEXT, 1)
            all_claimed = claimed >= len(blocks)
            if not all_claimed:
                block = blocks[claimed]
                relation, own = relations[block["relation"]], slice(block["first_edge"], block["end_edge"])
                sources, destinations, positions = edges[SOURCE][own], edges[DESTINATION][own], edges[EDGE_ID][own]
                listed, is_next = lists[relation["source"]], leading and claimed == relabelled
                at_once = is_next and merges and owner_shift == SHARED and len(in_edges) > NEAR
                if not at_once:
                    announce_output(edges.size, positions, destinations, sources)
                pick_edges(
                    *(in_edges, scratch, totals, state, replace, holes, row_holes, rows, block),
                    *(None, positions, destinations),
                )
                if at_once:
                    if not read_and_relabel(in_edges, table, base, listed, nodes, positions, sources, destinations):
                        return False
                    relabelled += 1
                    continue
                sound = read(in_edges, listed["size"], positions, sources)
                if owner_shift != SHARED:
                    inherit_owners(owner_shift, nodes[lists[relation["destination"]]["at"] :], destinations, sources)
                atomic_add(progress, 1 + claimed, select(sound, _DRAWN, _DAMAGED))
        elif leading:
            yield_core()
        else:
            break
    return True


@step
def announce_output(size: int, positions: Array, destinations: Array, sources: Array) -> None:
    """Request a block's part of an output with `size` ids in all, or each store would wait for its line."""
    for i in range(0, len(sources) * (size > 3 * NEAR), LINE // 8):
        prefetch(positions, i)
        prefetch(destinations, i)
        prefetch(sources, i)


@step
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
    """Write the index position and the destination of each of a block's edges. `places` is as `place_of` has it."""
    state = fork(state, block["relation"])
    if totals is not None:
        pick_weighted(totals, holes, row_holes, rows, block, state, places, replace, scratch, positions, destinations)
    else:
        pick_block(in_edges, rows, block, state, places, replace, scratch, positions, destinations)
        if len(holes):
            _skip_all_holes(holes, row_holes, block, positions, destinations)


@step
def carry(relations: Array, earlier: Array, edges: Array) -> None:
    """Copy the edges of earlier hops to the front of each type's new place, unless the arrays are one."""
    if earlier.ctypes.data == edges.ctypes.data:
        return
    for number in range(len(relations)):
        relation = relations[number]
        for field in range(3):
            old, new = earlier[field][relation["earlier_at"] :], edges[field][relation["at"] :]
            for i in range(relation["earlier_count"]):
                new[i] = old[i]


@step
def _skip_all_holes(holes: Array, row_holes: Array, block: np.void, positions: Array, destinations: Array) -> None:
    """The positions were picked as if each row were closed up over its holes."""
    num_holes = 0
    for row in range(block["first_row"], block["end_row"]):
        num_holes += row_holes[np.uint64(row)]["count"]
    for i in range(len(positions) if num_holes else 0):
        own = row_holes[np.uint64(block["first_row"] + destinations[i] - block["local_id"])]
        if own["count"]:
            positions[i] = skip_holes(holes, own["first"], own["count"], positions[i])


@step
def inherit_owners(owner_shift: int, targets: Array, destinations: Array, sources: Array) -> None:
    """Put each source in the subgraph of its destination."""
    for i in range(len(sources)):
        sources[i] |= targets[np.uint64(destinations[i])] >> owner_shift << owner_shift
