"""Drawing LABOR batches with the CPU kernels.

A row's number of edges is known only once the row has been read. So each hop first copies the edges that it keeps to
a small index of its own. It then takes every edge of that index, as a hop of `CpuSampler` would.
"""

import numpy as np

from hopkernels.cpu.labor import pick_labor
from hopkernels.cpu.sampler import CpuSampler
from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.interface import Array, Index

# With helper threads, a hop's blocks are handed out in chunks of this many.
_BLOCKS_PER_CHUNK = 16
_INITIAL_LONGEST_ROW = 1 << 16


class CpuLaborSampler(CpuSampler):
    _longest_row = _INITIAL_LONGEST_ROW  # among those that were read so far

    def _draw_hop(
        self,
        workspace: Workspace,
        index: Index,
        fanouts: Array,
        hop: int,
        state: int,
        previous_edges: Array,
        out: Allocator | None,
    ) -> Array:
        picked = Index(offsets=None, in_edges=self._pick(workspace, index, fanouts, state))
        holes, workspace.holes = workspace.holes, NO_HOLES
        edges = super()._draw_hop(workspace, picked, -np.abs(np.sign(fanouts)), hop, state, previous_edges, out)
        workspace.holes = holes
        return edges

    def _pick(self, workspace: Workspace, index: Index, fanouts: Array, state: int) -> Array:
        """Returns the hop's edges as entries of an index, and leaves `workspace.rows` pointing at them."""
        capacities = None
        while True:
            blocks = self._find_rows(workspace, index, fanouts)
            chunk_blocks = _BLOCKS_PER_CHUNK if self._thread_pool.size else max(1, len(blocks))
            chunks = [blocks[first : first + chunk_blocks] for first in range(0, max(1, len(blocks)), chunk_blocks)]
            if capacities is None:
                expected = [int((chunk["end_edge"] - chunk["first_edge"]).sum()) for chunk in chunks]
                capacities = [count + count // 2 + 64 for count in expected]
            picked, counts = self._pick_chunks(workspace, index, state, chunks, capacities)
            if picked is not None:
                return picked
            capacities = list(map(max, capacities, counts))

    def _find_rows(self, workspace: Workspace, index: Index, fanouts: Array) -> Array:
        """Plan the hop as if it met its fanouts exactly. Only its rows, and the blocks that this returns, are kept."""
        node_lists, relations = workspace.node_lists.copy(), workspace.relations.copy()
        _, num_blocks, _ = self._plan(workspace, index, fanouts, self._rules.expand_all)
        workspace.node_lists[:], workspace.relations[:] = node_lists, relations
        return workspace.blocks[:num_blocks]

    def _pick_chunks(
        self, workspace: Workspace, index: Index, state: int, chunks: list[Array], capacities: list[int]
    ) -> tuple[Array | None, list[int]]:
        """The picked entries, or None if some memory was too small, and the number of entries of each chunk."""
        entry = index.in_edges.dtype
        starts = np.cumsum([0, *capacities]).tolist()
        picked = np.ndarray(starts[-1], entry, workspace.scratch("picked", -(-starts[-1] * entry.itemsize // 8)))
        num_ranks = self._longest_row
        idle_ranks = [workspace.scratch(("ranks", thread), num_ranks) for thread in range(1 + self._thread_pool.size)]
        sizes = [(0, 0)] * len(chunks)

        def pick_chunk(number: int) -> None:
            ranks = idle_ranks.pop()
            sizes[number] = pick_labor(
                index.in_edges,
                np.uint64(state),
                self._rules.labor == "exact",
                workspace.holes,
                workspace.row_holes,
                workspace.relations,
                workspace.rows,
                chunks[number],
                ranks,
                picked,
                starts[number],
                starts[number + 1],
            )
            idle_ranks.append(ranks)

        self._thread_pool.for_each(pick_chunk, range(len(chunks)))
        counts = [count for count, _ in sizes]
        longest_row = max(longest for _, longest in sizes)
        self._longest_row = max(num_ranks, longest_row)
        if longest_row > num_ranks or any(map(int.__gt__, counts, capacities)):
            return None, counts
        picked.setflags(write=False)  # like the graph's own index, so that the same compiled kernels serve both
        return picked, counts
