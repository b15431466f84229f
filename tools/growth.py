"""Measures how the native sampler's costs grow, and its cold start. docs/reference/performance.md explains each figure.

python -m tools.growth
"""

import json
import os
import subprocess
import sys
import tempfile

import numpy as np

import hopbench as hb
from hopbench.report.formatting import milliseconds
from hopkernels.cache import CACHE_VARIABLE
from hopsampler.system.limits import format_bytes
from hopsampler.system.process_tree import ProcessTree

GRAPH, FANOUTS, BATCH_SIZE, BATCHES = "products-like", [15, 10, 5], 1024, 24
# Pairs of the graph's scale and the batch size.
SIZES = ((0.1, BATCH_SIZE), (1.0, BATCH_SIZE // 10), (1.0, BATCH_SIZE), (1.0, 10 * BATCH_SIZE))
# These scripts run in fresh processes, so that no memory or loaded kernel carries over between measurements.
_STEADY_STATE_SCRIPT = f"""
import json, sys, time, numpy as np, hopbench as hb
from hopsampler.system.limits import read_counters
scale, batch_size = float(sys.argv[1]), int(sys.argv[2])
hb.NeighborSampler(hb.load_graph("tiny"), [1], features=False).sample([0])  # loads the kernels
graph = hb.load_graph("{GRAPH}", scale=scale)
graph.page_in()
sampler = hb.NeighborSampler(graph, {FANOUTS}, features=False)
before = read_counters("/proc/self/status")["RssAnon"]
times, edges = [], []
for key, seeds in enumerate(np.random.RandomState(0).randint(graph.num_nodes, size=({BATCHES}, batch_size))):
    start = time.perf_counter()
    batch = sampler.sample(seeds, key)
    times.append(time.perf_counter() - start)
    edges.append(len(batch.edge))
print(json.dumps([np.median(times), np.mean(edges), read_counters("/proc/self/status")["RssAnon"] - before]))
"""
_FIRST_SAMPLE_SCRIPT = """
import time, torch, hopbench as hb
sampler = hb.NeighborSampler(hb.load_graph("tiny"), [10, 5])
start = time.perf_counter()
batch = sampler.sample([0])
print(time.perf_counter() - start)
"""


def growth() -> None:
    for scale, batch_size in SIZES:
        output = subprocess.check_output([sys.executable, "-c", _STEADY_STATE_SCRIPT, str(scale), str(batch_size)])
        seconds, edges, memory = json.loads(output)
        print(
            f"{GRAPH}@{scale:g}, batches of {batch_size:,}: {edges:,.0f} edges in {milliseconds(seconds)}, "
            f"{1e9 * seconds / edges:.0f} ns per edge, with {format_bytes(memory)} of private memory"
        )


def cold_start() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("an empty", "a warm"):
            environment = os.environ | {CACHE_VARIABLE: cache}
            seconds = subprocess.check_output([sys.executable, "-c", _FIRST_SAMPLE_SCRIPT], env=environment)
            print(f"the first sample, with {state} cache: {float(seconds):.2f} s")


def added_by_two_workers(graph: hb.Graph, start_method: str) -> int:
    """How much the process tree's private memory grows when two workers start and draw two epochs.

    Batches are in shared memory and a stored graph is a mapped file, so neither counts unless it is copied.
    """
    tree = ProcessTree(os.getpid())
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
        added_by_two_workers(tiny, start_method)  # starts the processes that stay, such as the fork server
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
