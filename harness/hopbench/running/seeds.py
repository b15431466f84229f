"""The seeds of a cell's epoch. Every backend gets the same."""

from dataclasses import dataclass

import numpy as np

from hopbench.checks.audit import LEADING
from hopbench.errors import InputError
from hopbench.graphs.arrays import Array
from hopbench.graphs.collection import require_collection
from hopbench.graphs.graph import Graph
from hopbench.processes.limits import require_memory
from hopbench.running.cell import Cell
from hopbench.sampling.seeds import Seeds, dead_end

# The shared seeds are the best connected of this many random nodes, and at most this share of a batch.
_CANDIDATES = 256
_MOST_SHARED = 1 / 8


@dataclass(frozen=True)
class Epoch:
    seeds: Seeds
    batch_size: int
    shared: int = 0  # how many seeds at its start each batch has in common with the others

    def batches(self) -> list[Seeds]:
        places = np.arange(len(self.seeds))
        return [
            self.seeds.take(places[start : start + self.batch_size]) for start in places[:: self.batch_size].tolist()
        ]


def epoch_seeds(graph: Graph, cell: Cell) -> Epoch:
    """Distinct random seeds for each batch, or every node in order.

    Workers with one random stream give themselves away by drawing the same edges for the shared seeds.
    The first two batches are the same throughout, for samplers that do not draw in the order of the seeds.
    A graph with too few seeds is gone over again, so that every worker has batches to draw.
    """
    random, schema = np.random.RandomState(cell.seed), graph.schema
    if cell.work.seeds == "graphs":
        rows = _rows(random.permutation(len(require_collection(graph))), 0, cell, random)
        return Epoch(Seeds([rows.ravel()]), rows.shape[1])
    if reason := dead_end(schema, cell.seed_type):
        raise InputError(f"{reason}, or choose another --seed-type")
    incoming = [kind for kind in graph.edge_types if kind[2] == cell.seed_type]
    link_type = max(incoming, key=schema.num_edges.__getitem__)
    count = schema.num_edges[link_type] if cell.work.seeds == "links" else schema.num_nodes[cell.seed_type]
    if not count:
        raise InputError("there is nothing to take seeds from: choose another graph or --seed-type")

    def nodes(ids: Array, times: Array | None = None) -> Seeds:
        return Seeds([ids if name == cell.seed_type else ids[:0] for name in graph.node_types], time=times)

    if cell.work.seeds == "every node":
        return Epoch(nodes(np.arange(count)), cell.batch_size)
    order = random.permutation(count)
    if cell.work.seeds == "links":
        rows = _rows(order, 0, cell, random)
        ends = [ids[rows.ravel()].astype(np.int64) for ids in graph.edges(link_type)]
        return Epoch(Seeds(ends, schema.edge_number(link_type)), rows.shape[1])
    shared = min(LEADING, int(min(cell.batch_size, count) * _MOST_SHARED)) if cell.fanouts[0] > 0 else 0
    degrees = [graph.in_degrees(kind)[order[:_CANDIDATES]] for kind in incoming]
    best = np.argsort(-np.log1p(degrees).sum(axis=0), kind="stable")[:shared]
    rows = _rows(np.concatenate([order[best], np.delete(order, best)]), shared, cell, random)
    times = _times(graph, count, random)[rows.ravel()] if cell.spec.temporal else None
    return Epoch(nodes(rows.ravel(), times), rows.shape[1], shared)


def _rows(order: Array, shared: int, cell: Cell, random: np.random.RandomState) -> Array:
    """One row a batch, each starting with the first `shared` of `order`."""
    size, (leading, others) = min(cell.batch_size, len(order)), np.split(order, [shared])
    require_memory(32 * size * cell.batches, "an epoch's seeds", "use fewer --batches")
    rows: list[Array] = []
    while len(rows) < cell.batches:
        fitting = min(cell.batches - len(rows), len(others) // (size - shared))
        rows += list(others[: fitting * (size - shared)].reshape(fitting, -1).copy())
        random.shuffle(others)
    rows[:2] = rows[:1] * min(2, len(rows))
    return np.hstack([np.tile(leading, (cell.batches, 1)), rows]).astype(np.int64)


def _times(graph: Graph, count: int, random: np.random.RandomState) -> Array:
    """For each node, one of the graph's own times, so that a seed sees about half of its edges."""
    known = [
        own
        for own in (*map(graph.times, graph.edge_types), *map(graph.node_times, graph.node_types))
        if own is not None
    ]
    times = np.concatenate(known)
    return times[random.randint(len(times), size=count)] if len(times) else np.zeros(count, np.int64)
