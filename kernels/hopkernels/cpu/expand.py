"""The second pass of a hop: draw each planned block's edges, and relabel their sources.

Blocks can be drawn in any order, but must be relabelled in order. So one leading thread relabels,
and draws whenever its next block is not ready, while any number of helpers only draw. The result is
the same for every number of helpers.
"""

import numpy as np

from hopkernels.cpu.intrinsics import atomic_add, atomic_load, prefetch, select, yield_core
from hopkernels.cpu.jit import kernel, step
from hopkernels.cpu.pick import fork, pick_block
from hopkernels.cpu.relabel import relabel
from hopkernels.cpu.tables import DESTINATION, EDGE_ID, SOURCE, Array

# `progress` has the next block to draw, then a state for each block.
_NEXT = 0
_WAITING, _DRAWN, _DAMAGED = range(3)
_AHEAD = 48


@kernel
def expand_hop(
    marks: Array,
    leading: bool,
    in_edges: Array,
    state: np.uint64,
    replace: bool,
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

    `marks` is the calling thread's own. `progress` starts as zeros, one longer than `blocks`.
    """
    if leading:
        _carry(relations, earlier, edges)
    relabelled, all_claimed = 0, False
    while relabelled < len(blocks):
        ready = atomic_load(progress, 1 + relabelled) if leading else _WAITING
        if ready == _DAMAGED:
            return False
        if ready == _DRAWN:
            block = blocks[relabelled]
            sources = edges[SOURCE][block["first_edge"] : block["end_edge"]]
            relabel(table, base, lists[relations[block["relation"]]["source"]], nodes, sources)
            relabelled += 1
        elif not all_claimed:
            claimed = atomic_add(progress, _NEXT, 1)
            all_claimed = claimed >= len(blocks)
            if not all_claimed:
                block = blocks[claimed]
                own = slice(block["first_edge"], block["end_edge"])
                positions = edges[EDGE_ID][own]
                own_state = fork(state, block["relation"])
                pick_block(rows, block, own_state, replace, marks, positions, edges[DESTINATION][own])
                num_sources = lists[relations[block["relation"]]["source"]]["size"]
                sound = _read(in_edges, num_sources, positions, edges[SOURCE][own])
                atomic_add(progress, 1 + claimed, select(sound, _DRAWN, _DAMAGED))
        elif leading:
            yield_core()
        else:
            break
    return True


@step
def _carry(relations: Array, earlier: Array, edges: Array) -> None:
    """Copy the edges of earlier hops to the front of each type's new place."""
    for number in range(len(relations)):
        relation = relations[number]
        for field in range(3):
            old, new = earlier[field][relation["earlier_at"] :], edges[field][relation["at"] :]
            for i in range(relation["earlier_count"]):
                new[i] = old[i]


@step
def _read(in_edges: Array, num_sources: int, positions: Array, sources: Array) -> bool:
    """Replace each position by its edge's id, and write the edge's source. False if one is no node.

    This is a pass of its own because a tight loop keeps the most cache misses in flight: prefetching
    while picking is a fifth slower on a large graph.
    """
    highest = np.uint64(0)
    for i in range(min(_AHEAD, len(positions))):
        prefetch(in_edges, positions[i])
    for i in range(len(positions)):
        prefetch(in_edges, positions[np.uint64(min(i + _AHEAD, len(positions) - 1))])
        entry = in_edges[np.uint64(positions[i])]
        positions[i], sources[i] = entry["edge"], entry["source"]
        highest = max(highest, np.uint64(np.int64(entry["source"])))
    return highest < np.uint64(num_sources)  # type: ignore[return-value]
