"""A small batch in one kernel call. On a few thousand edges, a call a hop would cost more than the sampling."""

from functools import partial
from typing import Any

import numpy as np

from hopkernels.cpu.draws import fork
from hopkernels.cpu.expand import expand_hop
from hopkernels.cpu.jit import entry_point, kernel
from hopkernels.cpu.pick import scratch_size
from hopkernels.cpu.plan import PLANNED, plan_hop
from hopkernels.cpu.relabel import enter_nodes, list_seeds
from hopkernels.cpu.tables import BLOCK, ROW, ROW_HOLES
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.problem import SHARED, Array, Rules
from hopkernels.stream import DRAWS

# The most edges and nodes of one type, and the most rows in a hop. Pages that are never written cost nothing.
SMALL, _ROWS = 1 << 16, 1 << 18
# Arrays that lie a multiple of 4 KB apart share cache sets, and a load from one waits for a store to the other.
_SKEW = 88


class SmallSpace:
    """Fixed memory for small uniform batches, beside a workspace with a dense table.

    After a `draw`, the batch is at the start of `nodes` and of `edges`. `counts` has a row for each node type and
    then for each edge type, with what the seeds and each hop added to it.
    """

    def __init__(self, space: Workspace, rules: Rules, offsets: Array, in_edges: Array) -> None:
        lists = space.lists.copy()
        lists["room"] = 1 + 2 * SMALL // len(lists) + np.minimum(lists["size"], SMALL)
        lists["at"] = lists["room"].cumsum() - lists["room"]
        self.nodes, stages = np.empty(lists["room"].sum(), np.int64), np.empty((2, 3, SMALL + _SKEW), np.int64)
        fanouts = np.array(rules.fanouts, np.int64).reshape(len(rules.fanouts), len(rules.relations))
        self.edges: Array = stages[len(fanouts) % 2]
        self.counts = np.zeros((len(lists) + len(space.relations), 1 + len(fanouts)), np.int64)
        self.seed_counts, self._most_nodes = lists["needed"], int(lists["room"].max())
        fixed = (
            *(fanouts, rules.replace, rules.expand_all, lists, self.nodes, space.table),
            *(space.relations.copy(), *(np.empty(_ROWS, own) for own in (ROW, BLOCK, ROW_HOLES))),
            *(np.empty(scratch_size(SMALL), np.int64), np.empty(1 + _ROWS, np.int64), stages, self.counts),
        )
        each_time = (offsets, in_edges, NO_HOLES, NO_HOLES, np.uint64(0), 0)
        self._draw = partial(entry_point(_draw_small, *fixed, *each_time), *fixed)

    def draw(self, space: Workspace, offsets: Array, in_edges: Array, seeds: Array, holes: Array, key: int) -> bool:
        """False if the batch is not small, a seed is no node, or the index is damaged.

        `seeds` are contiguous int64, with `seed_counts` of each type if there are several types.
        """
        space.clear_table()
        space.most_nodes = self._most_nodes
        return self._draw(offsets, in_edges, seeds, holes, key, space.base)  # type: ignore[no-any-return]


@kernel
def _draw_small(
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
    stages: Array,
    counts: Array,
    offsets: Array,
    in_edges: Array,
    seeds: Array,
    holes: Array,
    key: np.uint64,
    base: int,
) -> bool:
    # A constant argument would compile the kernels again, for itself.
    shared: Any = np.int64(SHARED)
    no, yes = len(lists) < 0, len(lists) >= 0
    if len(lists) == 1:
        lists[0]["needed"] = len(seeds)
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
        if status != PLANNED or num_edges > SMALL:
            return False
        for number in range(1 + num_blocks):
            progress[number] = 0
        if not expand_hop(
            *(scratch, yes, in_edges, None, fork(fork(key, DRAWS), hop), replace, shared, yes, holes, row_holes),
            *(lists, nodes, table, base, relations, rows, blocks[:num_blocks], progress),
            *(stages[hop % 2], stages[1 - hop % 2]),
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
