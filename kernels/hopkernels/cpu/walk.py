"""Random walks. A step takes two dependent cache misses, so a group of walks takes each step together.

Every pass over the group prefetches what the next pass reads, and the group's misses overlap. The passes keep lists
of the walks that still have work, and append to them without branches.
"""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.node2vec import bias_steps, propose
from hopkernels.cpu.random_stream import fork
from hopkernels.cpu.tables import WALKER, Allocator, take_ids
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.interface import Array
from hopkernels.random_stream import WALKS
from hopkernels.walk_interface import WalkIndex, WalkRules

_GROUP = 256
# Waking a helper thread takes some tens of microseconds, so each must have at least this many steps to take.
_CHUNK_STEPS = 1 << 15


class CpuWalker:
    """Draws walks on one index by one set of rules. Any number of threads may call it at once."""

    def __init__(self, rules: WalkRules, index: WalkIndex, thread_pool: ThreadPool) -> None:
        self._length = rules.length
        self._thread_pool = thread_pool
        biases = rules.bias_table() if rules.is_biased else None
        self._fixed_arguments = (*index, np.array(rules.first_rows, np.int64), biases)
        self._idle_scratch: list[tuple[Array, Array]] = []

    def draw(self, seeds: Array, key: int, out: Allocator) -> Array:
        """One row per seed: the seed, and then its walk, padded with -1. `seeds` must be in range."""
        walks = take_ids(out, len(seeds), 1 + self._length)
        chunk_walks = max(_GROUP, _CHUNK_STEPS // max(1, self._length))
        if self._thread_pool.size and len(seeds) > chunk_walks:
            self._thread_pool.for_each(
                lambda first: self._fill(seeds, key, first, min(len(seeds), first + chunk_walks), walks),
                range(0, len(seeds), chunk_walks),
            )
        else:
            self._fill(seeds, key, 0, len(seeds), walks)
        return walks

    def _fill(self, seeds: Array, key: int, first: int, end: int, walks: Array) -> None:
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = np.empty(_GROUP, WALKER), np.empty((4, _GROUP + 1), np.int64)
        draw_walks(*self._fixed_arguments, *scratch, seeds, np.uint64(key), first, end, walks)
        self._idle_scratch.append(scratch)


@kernel
def draw_walks(
    offsets: Array,
    targets: Array,
    totals: Array | None,
    first_rows: Array,
    biases: Array | None,
    walkers: Array,
    lists: Array,
    seeds: Array,
    key: np.uint64,
    first: int,
    end: int,
    walks: Array,
) -> None:
    """Fill `walks[first:end]`. `biases` is the `bias_table`, or None if p and q are 1.

    `walkers` is scratch for one group, and `lists` for four lists of its walks.
    """
    state = fork(key, WALKS)
    alive = lists[0]
    for group_start in range(first, end, len(walkers)):
        num_alive = min(len(walkers), end - group_start)
        group = walks[group_start : group_start + num_alive]
        for i in range(num_alive):
            walker = walkers[i]
            group[i, 0] = walker["node"] = seeds[group_start + i]
            walker["stream"] = fork(state, group_start + i)
            prefetch(offsets, first_rows[0] + walker["node"])
            alive[i] = i
        for step in range(walks.shape[1] - 1):
            row_offsets = offsets[first_rows[step % len(first_rows)] :]
            num_alive = _pick_edges(row_offsets, targets, totals, biases, walkers, alive[:num_alive], step, group)
            if biases is not None:  # noqa: SIM102  # Numba prunes only a bare test for None
                if step:
                    bias_steps(targets, totals, biases, walkers, lists, num_alive, step)
            next_offsets = offsets[first_rows[(step + 1) % len(first_rows)] :]
            _move(next_offsets, targets, biases, walkers, alive[:num_alive], step, group)


@inline
def _pick_edges(
    offsets: Array,
    targets: Array,
    totals: Array | None,
    biases: Array | None,
    walkers: Array,
    alive: Array,
    step: int,
    group: Array,
) -> int:
    """Draw an out-edge for each walk, and end those that have none. Returns how many stay in `alive`."""
    num_alive = 0
    for number in alive:
        walker = walkers[np.uint64(number)]
        start = np.int64(offsets[np.uint64(walker["node"])])
        degree = offsets[np.uint64(walker["node"] + 1)] - start
        if not degree:
            for later in range(step + 1, group.shape[1]):
                group[np.uint64(number), np.uint64(later)] = -1
            continue
        if biases is not None:
            walker["start"], walker["degree"] = start, degree
        walker["position"] = propose(totals, start, degree, np.uint64(walker["stream"]), step)
        prefetch(targets, walker["position"])
        alive[np.uint64(num_alive)] = number
        num_alive += 1
    return num_alive


@inline
def _move(
    next_offsets: Array, targets: Array, biases: Array | None, walkers: Array, alive: Array, step: int, group: Array
) -> None:
    for number in alive:
        walker = walkers[np.uint64(number)]
        if biases is not None:
            walker["previous"] = walker["node"]
            walker["previous_start"], walker["previous_degree"] = walker["start"], walker["degree"]
        node = np.int64(targets[np.uint64(walker["position"])])
        group[np.uint64(number), np.uint64(step + 1)] = walker["node"] = node
        prefetch(next_offsets, node)
