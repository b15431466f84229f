"""A small batch in one kernel call. On a few thousand edges, a call a hop would cost more than the sampling."""

from functools import partial

import numpy as np

from hopkernels.cpu.at_once import draw_at_once
from hopkernels.cpu.jit import entry_point
from hopkernels.cpu.pick import scratch_size
from hopkernels.cpu.tables import BLOCK, ROW, ROW_HOLES
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.problem import Array, Rules

# The most edges and nodes of one type, and the most rows in a hop. Pages that are never written cost nothing.
SMALL, _ROWS = 1 << 16, 1 << 18
# Arrays that lie a multiple of 4 KB apart share cache sets, and a load from one waits for a store to the other.
_SKEW = 88


class SmallSpace:
    """Fixed memory for small uniform batches, beside a workspace with a dense table.

    After a `draw`, the batch is at the start of `nodes` and of `edges`, with its `counts`.
    """

    def __init__(self, space: Workspace, rules: Rules, offsets: Array, in_edges: Array) -> None:
        lists = space.lists.copy()
        lists["room"] = 1 + 2 * SMALL // len(lists) + np.minimum(lists["size"], SMALL)
        lists["at"] = lists["room"].cumsum() - lists["room"]
        self.nodes, stages = np.empty(lists["room"].sum(), np.int64), np.empty((2, 3, SMALL + _SKEW), np.int64)
        # Until it has freed a larger block, glibc hands each copy of a batch back to the system, to be faulted in anew.
        np.empty_like(stages)
        fanouts = np.array(rules.fanouts, np.int64).reshape(len(rules.fanouts), len(rules.relations))
        self.edges: Array = stages[len(fanouts) % 2]
        self.counts = np.zeros((len(lists) + len(space.relations), 1 + len(fanouts)), np.int64)
        self.seed_counts, self._most_nodes = lists["needed"], int(lists["room"].max())
        fixed = (
            *(fanouts, rules.replace, rules.expand_all, lists, self.nodes, space.table),
            *(space.relations.copy(), *(np.empty(_ROWS, own) for own in (ROW, BLOCK, ROW_HOLES))),
            *(np.empty(scratch_size(self.edges.shape[1]), np.int64), np.empty(1 + _ROWS, np.int64)),
            *(*stages, self.counts),
        )
        each_time = (offsets, in_edges, NO_HOLES, NO_HOLES, np.uint64(0), 0)
        self._draw = partial(entry_point(draw_at_once, *fixed, *each_time), *fixed)

    def draw(self, space: Workspace, offsets: Array, in_edges: Array, seeds: Array, holes: Array, key: int) -> bool:
        """False if the batch is not small, a seed is no node, or the index is damaged.

        `seeds` are contiguous int64, with `seed_counts` of each type if there are several types.
        """
        space.clear_table()
        space.most_nodes = self._most_nodes
        return self._draw(offsets, in_edges, seeds, holes, key, space.base)  # type: ignore[no-any-return]
