"""Measures what a rank maps and sends with a partitioned graph. docs/reference/performance.md explains each figure.

python -m tools.partitions [GRAPH [NUM_PARTITIONS]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import hopbench as hb
from hopkernels.cache import cache_folder
from hopsampler.distributed.process_group_setup import join
from hopsampler.system.limits import format_bytes, read_counters

FANOUTS, BATCH_SIZE, STEPS = [15, 10, 5], 1024, 8


def mapped_graph_bytes() -> int:
    """The size of every partition, stored graph and shared graph that this process maps, whether read or not."""
    total = 0
    for line in Path("/proc/self/maps").read_text().splitlines():
        addresses, *_, path = line.split(None, 5)
        if any(name in path for name in (".hoppart", ".hopgraph", "hopbench-graph")):
            start, end = addresses.split("-")
            total += int(end, 16) - int(start, 16)
    return total


def private_bytes() -> int:
    return read_counters("/proc/self/status")["RssAnon"]


def run_rank(rank: int, num_ranks: int, folder: str, graph_bytes: int) -> None:
    join(rank, num_ranks, f"{folder}/store")
    graph = hb.load_graph(f"{folder}/parts", timeout=600)
    private_before = private_bytes()
    seeds = np.random.RandomState(0).randint(graph.num_nodes, size=STEPS * num_ranks * BATCH_SIZE)
    sampler = hb.NeighborSampler(graph, FANOUTS)
    nodes = edges = 0
    with hb.Loader(sampler, seeds, BATCH_SIZE, num_workers=1, timeout=600) as loader:
        for batch in loader:
            nodes += len(batch.node)
            edges += len(batch.edge)
        private = private_bytes() - private_before
    mapped = mapped_graph_bytes()
    sys.stdout.write(  # in one piece, since the ranks write at the same time
        f"rank {rank}: maps {format_bytes(mapped)}, {mapped / graph_bytes:.1%} of the graph "
        f"(target 35% with four partitions), and adds {format_bytes(private)} of private memory. "
        f"A batch has {nodes / STEPS:,.0f} nodes and {edges / STEPS:,.0f} edges, "
        f"and the rank sends {format_bytes(loader.bytes_sent / STEPS)} per step\n"
    )


def main(name: str = "products-like", num_partitions: str = "4") -> None:
    graph = hb.load_graph(name)
    num_ranks = int(num_partitions)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        edge_cut = hb.partition_graph(graph, num_ranks, f"{folder}/parts", "hash")["edge_cut"]
        print(f"{name}, {format_bytes(graph.nbytes)}, in {num_ranks} hash partitions: edge cut {edge_cut:.1%}")
        torch.multiprocessing.spawn(run_rank, (num_ranks, folder, graph.nbytes), num_ranks)  # type: ignore[attr-defined, no-untyped-call]


if __name__ == "__main__":
    main(*sys.argv[1:])
