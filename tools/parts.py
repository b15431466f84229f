"""Measures what a rank maps and sends with a graph in parts. docs/performance.md explains each figure.

python -m tools.parts [GRAPH [PARTS]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import hopbench as hb
from hopbench.processes.limits import format_bytes, read_counters
from hopbench.ranks.joining import join
from hopkernels.cache import cache_folder

FANOUTS, BATCH_SIZE, STEPS = [15, 10, 5], 1024, 8


def mapped_graph_bytes() -> int:
    """Of every part, stored graph and shared graph that this process maps, whether or not it has read them."""
    rows = (line.split(None, 5) for line in Path("/proc/self/maps").read_text().splitlines())
    spans = (
        row[0].split("-")
        for row in rows
        if any(name in row[-1] for name in (".hoppart", ".hopgraph", "hopbench-graph"))
    )
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def rank(number: int, parts: int, folder: str, whole: int) -> None:
    join(number, parts, f"{folder}/store")
    graph, before = hb.load_graph(f"{folder}/parts", timeout=600), read_counters("/proc/self/status")["RssAnon"]
    seeds = np.random.RandomState(0).randint(graph.num_nodes, size=STEPS * parts * BATCH_SIZE)
    sampler, totals = hb.NeighborSampler(graph, FANOUTS), np.zeros(2)
    with hb.Loader(sampler, seeds, BATCH_SIZE, num_workers=1, timeout=600) as loader:
        for batch in loader:
            totals += len(batch.node), len(batch.edge)
        private = read_counters("/proc/self/status")["RssAnon"] - before
    mapped, (nodes, edges) = mapped_graph_bytes(), totals / STEPS
    sys.stdout.write(  # in one piece, since the ranks write at once
        f"rank {number}: maps {format_bytes(mapped)}, {mapped / whole:.1%} of the graph (target 35% with four parts), "
        f"and adds {format_bytes(private)} of its own. A batch has {nodes:,.0f} nodes and {edges:,.0f} edges, "
        f"and the rank sends {format_bytes(loader.bytes_sent / STEPS)} a step\n"
    )


def main(name: str = "products-like", parts: str = "4") -> None:
    graph = hb.load_graph(name)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        manifest = hb.partition_graph(graph, int(parts), f"{folder}/parts", "hash")
        print(f"{name}, {format_bytes(graph.nbytes)}, in {parts} parts by hash: edge cut {manifest['edge_cut']:.1%}")
        torch.multiprocessing.spawn(rank, (int(parts), folder, graph.nbytes), int(parts))  # type: ignore[attr-defined, no-untyped-call]


if __name__ == "__main__":
    main(*sys.argv[1:])
