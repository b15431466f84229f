"""Measures the native sampler against its targets. docs/performance.md explains each figure.

python -m tools.targets [GRAPH]
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

import hopbench as hb
from hopbench.graphs.arrays import Array
from hopbench.processes.limits import format_bytes
from hopbench.processes.tree import Tree
from hopbench.records.statistics import ratio_of_rounds
from hopbench.report.words import ratio_text
from hopkernels.cpu.intrinsics import prefetch

FANOUTS, BATCH_SIZE, BATCHES, ROUNDS = [15, 10, 5], 1024, 24, 20
AHEAD = 48


def read_only_the_neighbours(neighbours: Array, positions: Array, out: Array) -> None:
    for i in range(len(positions)):
        prefetch(neighbours, positions[np.uint64(min(i + AHEAD, len(positions) - 1))])
        out[i] = neighbours[np.uint64(positions[i])]


def seeds_of(graph: hb.Graph) -> Array:
    return np.random.RandomState(0).randint(graph.num_nodes, size=(BATCHES, BATCH_SIZE))


def floor(graph: hb.Graph) -> Callable[[], None]:
    """A pass that reads the neighbour ids which the sampler reads, in the kindest form for the floor.

    They are packed on their own, without edge ids between them, in memory that may use huge pages.
    """
    in_edges = graph.index()[1]
    neighbours = np.ascontiguousarray(in_edges["source"])
    position_of = np.empty(graph.num_edges, np.int64)
    position_of[in_edges["edge"]] = np.arange(graph.num_edges)
    sampler, read = hb.NeighborSampler(graph, FANOUTS, features=False), numba.njit(read_only_the_neighbours)
    out, batches = np.empty(BATCH_SIZE * 1000, neighbours.dtype), []
    for key, seeds in enumerate(seeds_of(graph)):
        batch = sampler.sample(seeds, key)
        batches.append(position_of[batch.edge.numpy()])
        read(neighbours, batches[-1], out)
        assert not hb.check_batch(graph, sampler.spec, seeds, batch, ordered=True)
        assert np.array_equal(out[: len(batch.row)], batch.node[batch.row].numpy())

    def epoch() -> None:
        for positions in batches:
            read(neighbours, positions, out)

    return epoch


def sample_all(sampler: hb.NeighborSampler, batches: Array) -> None:
    for key, seeds in enumerate(batches):
        _held = sampler.sample(seeds, key)


def speed(graph: hb.Graph) -> None:
    epochs = {"floor": floor(graph)}
    for name, threads in (("one thread", 1), ("two threads", 2)):
        sampler = hb.NeighborSampler(graph, FANOUTS, threads=threads, features=False)
        epochs[name] = partial(sample_all, sampler, seeds_of(graph))
    times: dict[str, list[float]] = {name: [] for name in epochs}
    for number in range(-1, ROUNDS):  # round -1 only warms up
        for name in list(epochs)[:: -1 if number % 2 else 1]:
            start = time.perf_counter()
            epochs[name]()
            times[name] += [(time.perf_counter() - start) / BATCHES] * (number >= 0)
    for name, own in times.items():
        print(f"{name}: {1e3 * np.exp(np.log(own).mean()):.2f} ms a batch")
    for slow, fast, target in (("one thread", "floor", "at most 6"), ("one thread", "two threads", "at least 1.4")):
        print(f"{slow} over {fast}: {ratio_text(ratio_of_rounds(times[slow], times[fast], True))}, target {target}")


def added_by_two_workers(graph: hb.Graph, start_method: str) -> int:
    """How much the tree's private memory grows when two workers start and draw two epochs.

    Slots are shared memory and a stored graph is a mapped file, so neither counts, unless it is copied.
    """
    tree = Tree(os.getpid())
    before = tree.usage()
    sampler = hb.NeighborSampler(graph, FANOUTS)
    with hb.Loader(sampler, seeds_of(graph).ravel(), BATCH_SIZE, num_workers=2, start_method=start_method) as loader:
        for _ in range(2):
            for _batch in loader:
                pass
        after = tree.usage()
    return after.private - before.private


def memory(graph: hb.Graph) -> None:
    tiny = hb.load_graph("tiny")
    for start_method in ("fork", "spawn", "forkserver"):
        added_by_two_workers(tiny, start_method)  # starts the helpers that stay, such as the fork server
        interpreters = added_by_two_workers(tiny, start_method)
        beyond = added_by_two_workers(graph, start_method) - interpreters
        print(
            f"two {start_method} workers: {format_bytes(beyond)} beyond {format_bytes(interpreters)} of interpreters, "
            f"{beyond / graph.nbytes:.1%} of the graph's {format_bytes(graph.nbytes)}, target under 10%"
        )


if __name__ == "__main__":
    subject = hb.load_graph(sys.argv[1] if len(sys.argv) > 1 else "products-like")
    memory(subject)
    speed(subject)
