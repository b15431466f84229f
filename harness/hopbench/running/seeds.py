"""The seeds of a cell's epoch. Every backend gets the same."""

import numpy as np

from hopbench.checks.audit import LEADING
from hopbench.errors import InputError
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.processes.limits import require_memory
from hopbench.running.cell import Cell
from hopbench.sampling.seeds import dead_end

# The shared seeds are the best connected of this many random nodes, and at most this share of a batch.
_CANDIDATES = 256
_MOST_SHARED = 1 / 8


def epoch_seeds(graph: Graph, cell: Cell) -> tuple[Array, int]:
    """One row of distinct random nodes a batch, and how many at the start of a row all rows share.

    Workers with one random stream give themselves away by drawing the same edges for the shared seeds.
    The first two rows are the same throughout, for samplers that do not draw in the order of the seeds.
    A graph with too few nodes is gone over again, so that every worker has batches to draw.
    """
    if reason := dead_end(graph.schema, cell.seed_type):
        raise InputError(f"{reason}, or choose another --seed-type")
    count = graph.schema.num_nodes[cell.seed_type]
    if not count:
        raise InputError("there are no nodes to take seeds from: choose another graph or --seed-type")
    size, random = min(cell.batch_size, count), np.random.RandomState(cell.seed)
    require_memory(32 * size * cell.batches, "an epoch's seeds", "use fewer --batches")
    order = random.permutation(count)
    shared = min(LEADING, int(size * _MOST_SHARED)) if cell.fanouts[0] > 0 else 0
    degrees = [graph.in_degrees(kind)[order[:_CANDIDATES]] for kind in graph.edge_types if kind[2] == cell.seed_type]
    best = np.argsort(-np.log1p(degrees).sum(axis=0), kind="stable")[:shared]
    leading, others = order[best], np.delete(order, best)
    rows: list[Array] = []
    while len(rows) < cell.batches:
        fitting = min(cell.batches - len(rows), len(others) // (size - shared))
        rows += list(others[: fitting * (size - shared)].reshape(fitting, -1).copy())
        random.shuffle(others)
    rows[:2] = rows[:1] * min(2, len(rows))
    return np.hstack([np.tile(leading, (cell.batches, 1)), rows]).astype(np.int64), shared
