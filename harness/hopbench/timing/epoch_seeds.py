"""The seeds of a cell's epoch. Every backend gets the same."""

from dataclasses import dataclass

import numpy as np

from hopbench.oracle.statistical_audit import LEADING_SEEDS
from hopbench.schema.cell import Cell
from hopbench.timing.chosen_seeds import ChosenSeeds
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph, require_collection
from hopsampler.sampling.seeds import Seeds, no_neighbors_reason
from hopsampler.system.limits import require_memory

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
        starts = range(0, len(places), self.batch_size)
        return [self.seeds.take(places[start : start + self.batch_size]) for start in starts]


def epoch_seeds(graph: Graph, cell: Cell) -> Epoch:
    """Distinct random seeds for each batch, or every node in order. With `--seeds`, only those are candidates.

    Workers that share one random stream give themselves away by drawing the same edges for the shared seeds.
    The first two batches are the same throughout, for samplers that do not draw in the order of the seeds.
    A graph with too few seeds is gone over again, so that every worker has batches to draw.
    """
    random, schema = np.random.RandomState(cell.seed), graph.schema
    chosen = ChosenSeeds.load(cell.seeds_digest) if cell.seeds_digest else None

    def ids_at(positions: Array) -> Array:
        return chosen.ids[positions] if chosen else positions

    if cell.work.seeds == "graphs":
        count = len(chosen.ids if chosen else require_collection(graph))
        batches = _deal_into_batches(random.permutation(count), 0, cell, random)
        return Epoch(Seeds([ids_at(batches.ravel())]), batches.shape[1])
    if reason := no_neighbors_reason(schema, cell.seed_type):
        raise InputError(f"{reason}, or choose another --seed-type")
    link_type = schema.largest_type_into(cell.seed_type)
    count = schema.num_edges[link_type] if cell.work.seeds == "links" else schema.num_nodes[cell.seed_type]
    if chosen:
        count = len(chosen.ids)
    if not count:
        raise InputError("there is nothing to take seeds from: choose another graph, --seeds or --seed-type")

    def node_seeds(positions: Array, times: Array | None = None) -> Seeds:
        ids = ids_at(positions)
        return Seeds([ids if name == cell.seed_type else ids[:0] for name in graph.node_types], time=times)

    if cell.work.seeds == "every node":
        return Epoch(node_seeds(np.arange(count)), cell.batch_size)
    order = random.permutation(count)
    if cell.work.seeds == "links":
        batches = _deal_into_batches(order, 0, cell, random)
        all_ends = chosen.ids.T if chosen else graph.edges(link_type)
        ends = [ids[batches.ravel()].astype(np.int64) for ids in all_ends]
        type_number = chosen.link_type_number if chosen else schema.edge_number(link_type)
        return Epoch(Seeds(ends, type_number), batches.shape[1])

    num_shared = min(LEADING_SEEDS, int(min(cell.batch_size, count) * _MOST_SHARED)) if cell.fanouts[:1] > (0,) else 0
    incoming_types = [edge_type for edge_type in graph.edge_types if edge_type[2] == cell.seed_type]
    degrees = [graph.in_degrees(edge_type)[ids_at(order[:_CANDIDATES])] for edge_type in incoming_types]
    best_connected = np.argsort(-np.log1p(degrees).sum(axis=0), kind="stable")[:num_shared]
    order = np.concatenate([order[best_connected], np.delete(order, best_connected)])
    batches = _deal_into_batches(order, num_shared, cell, random)
    times = None
    if cell.spec.temporal:
        all_times = chosen.times if chosen and chosen.times is not None else _seed_times(graph, count, random)
        times = all_times[batches.ravel()]
    return Epoch(node_seeds(batches.ravel(), times), batches.shape[1], num_shared)


def _deal_into_batches(order: Array, num_shared: int, cell: Cell, random: np.random.RandomState) -> Array:
    """One row per batch, each starting with the first `num_shared` of `order`."""
    batch_size = min(cell.batch_size, len(order))
    shared, others = np.split(order, [num_shared])
    require_memory(32 * batch_size * cell.batches, "an epoch's seeds", "use fewer --batches")
    num_distinct = batch_size - num_shared
    rows: list[Array] = []
    while len(rows) < cell.batches:
        num_rows = min(cell.batches - len(rows), len(others) // num_distinct)
        rows += list(others[: num_rows * num_distinct].reshape(num_rows, -1).copy())
        random.shuffle(others)
    if len(rows) > 1:
        rows[1] = rows[0]
    return np.hstack([np.tile(shared, (cell.batches, 1)), rows]).astype(np.int64)


def _seed_times(graph: Graph, count: int, random: np.random.RandomState) -> Array:
    """For each node, one of the graph's own times, so that a seed sees about half of its edges."""
    by_type = (*map(graph.times, graph.edge_types), *map(graph.node_times, graph.node_types))
    times = np.concatenate([of_type for of_type in by_type if of_type is not None])
    return times[random.randint(len(times), size=count)] if len(times) else np.zeros(count, np.int64)
