"""A whole batch in one kernel call, in memory that was set aside before its size was known."""

import numpy as np

from hopkernels.cpu.draws import fork
from hopkernels.cpu.expand import expand_hop
from hopkernels.cpu.intrinsics import plain
from hopkernels.cpu.jit import kernel
from hopkernels.cpu.plan import PLANNED, plan_hop
from hopkernels.cpu.relabel import enter_nodes, list_seeds
from hopkernels.problem import SHARED, Array
from hopkernels.stream import DRAWS


@kernel
def draw_at_once(
    fanouts: Array,
    replace: bool,
    expand_all: bool,
    lists: Array,
    nodes: Array,
    table: Array,
    relations: Array,
    rows: Array,
    blocks: Array,
    row_holes: Array,
    scratch: Array,
    progress: Array,
    even: Array,
    odd: Array,
    counts: Array,
    offsets: Array,
    in_edges: Array,
    seeds: Array,
    holes: Array,
    key: np.uint64,
    base: int,
) -> bool:
    """Draw a uniform batch. False if it does not fit, a seed is no node, or the index is damaged.

    The edges end in `even` after an even number of hops, and else in `odd`. With one edge type, those may be one array.
    `counts` gets a row for each node type and then for each edge type, with what the seeds and each hop added to it.
    """
    shared = plain(SHARED)
    no, yes = len(lists) < 0, len(lists) >= 0  # not literals, for the same reason as `plain`
    if len(lists) == 1:
        lists[0]["needed"], lists[0]["room"] = len(seeds), len(nodes)
    if not list_seeds(seeds, shared, lists, nodes, relations):
        return False
    for i in range(lists[0]["count"]):  # the copy, which no other thread can change
        if np.uint64(nodes[i]) >= np.uint64(lists[0]["size"]):
            return False
    enter_nodes(table, base, lists, nodes)
    for number in range(len(lists)):
        counts[number, 0] = lists[number]["count"]
    for hop in range(len(fanouts)):
        status, num_blocks, num_edges = plan_hop(
            *(offsets, len(in_edges), fanouts[hop], replace, expand_all, shared, None, None, no),
            *(holes, row_holes, lists, nodes, relations, rows, blocks),
        )
        if status != PLANNED or num_edges > even.shape[1]:
            return False
        for number in range(1 + num_blocks):
            progress[number] = 0
        earlier, edges = (odd, even) if hop % 2 else (even, odd)
        if not expand_hop(
            *(scratch, yes, in_edges, None, fork(fork(key, DRAWS), hop), replace, shared, yes, holes, row_holes),
            *(lists, nodes, table, base, relations, rows, blocks[:num_blocks], progress),
            *(earlier, edges),
        ):
            return False
        for number in range(len(lists)):
            counts[number, 1 + hop] = lists[number]["count"] - lists[number]["expanded"]
        for number in range(len(relations)):
            counts[len(lists) + number, 1 + hop] = relations[number]["count"] - relations[number]["earlier_count"]
    # The lists close up, so that the types lie end to end.
    end = lists[0]["count"]
    for number in range(1, len(lists)):
        for i in range(lists[number]["count"]):
            nodes[end + i] = nodes[lists[number]["at"] + i]
        end += lists[number]["count"]
    return True
