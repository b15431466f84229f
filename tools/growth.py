"""Measures how the native sampler's costs grow, and its cold start. docs/performance.md explains each figure.

python -m tools.growth
"""

import json
import os
import subprocess
import sys
import tempfile

import numpy as np

import hopbench as hb
from hopbench.processes.limits import format_bytes
from hopbench.processes.tree import Tree
from hopbench.report.words import milliseconds
from hopkernels.cache import CACHE_VARIABLE

GRAPH, FANOUTS, BATCH_SIZE, BATCHES = "products-like", [15, 10, 5], 1024, 24
SIZES = ((0.1, BATCH_SIZE), (1.0, BATCH_SIZE // 10), (1.0, BATCH_SIZE), (1.0, 10 * BATCH_SIZE))
# Each runs in a process of its own, whose memory and kernels are its own.
_STEADY = f"""
import json, sys, time, numpy as np, hopbench as hb
from hopbench.processes.limits import read_counters
hb.NeighborSampler(hb.load_graph("tiny"), [1], features=False).sample([0])
graph, times, edges = hb.load_graph("{GRAPH}", scale=float(sys.argv[1])), [], []
graph.page_in()
sampler, before = hb.NeighborSampler(graph, {FANOUTS}, features=False), read_counters("/proc/self/status")["RssAnon"]
for key, seeds in enumerate(np.random.RandomState(0).randint(graph.num_nodes, size=({BATCHES}, int(sys.argv[2])))):
    start, batch = time.perf_counter(), sampler.sample(seeds, key)
    times.append(time.perf_counter() - start)
    edges.append(len(batch.edge))
print(json.dumps([np.median(times), np.mean(edges), read_counters("/proc/self/status")["RssAnon"] - before]))
"""
_FIRST = """
import time, torch, hopbench as hb
sampler = hb.NeighborSampler(hb.load_graph("tiny"), [10, 5])
start, batch = time.perf_counter(), sampler.sample([0])
print(time.perf_counter() - start)
"""


def growth() -> None:
    for scale, size in SIZES:
        seconds, edges, memory = json.loads(
            subprocess.check_output([sys.executable, "-c", _STEADY, str(scale), str(size)])
        )
        print(
            f"{GRAPH}@{scale:g}, batches of {size:,}: {edges:,.0f} edges in {milliseconds(seconds)}, "
            f"{1e9 * seconds / edges:.0f} ns an edge, with {format_bytes(memory)} of private memory"
        )


def cold_start() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("an empty", "a warm"):
            seconds = subprocess.check_output([sys.executable, "-c", _FIRST], env=os.environ | {CACHE_VARIABLE: cache})
            print(f"the first sample, with {state} cache: {float(seconds):.2f} s")


def added_by_two_workers(graph: hb.Graph, start_method: str) -> int:
    """How much the tree's private memory grows when two workers start and draw two epochs.

    Slots are shared memory and a stored graph is a mapped file, so neither counts, unless it is copied.
    """
    tree = Tree(os.getpid())
    before = tree.usage()
    sampler = hb.NeighborSampler(graph, FANOUTS)
    seeds = np.random.RandomState(0).randint(graph.num_nodes, size=BATCHES * BATCH_SIZE)
    with hb.Loader(sampler, seeds, BATCH_SIZE, num_workers=2, start_method=start_method) as loader:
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
    memory(hb.load_graph(GRAPH))
    growth()
    cold_start()
