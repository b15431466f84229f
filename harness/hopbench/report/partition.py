"""Prints the sizes, balance and edge cut of the partitions that `hopbench partition` wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from hopbench.report.terminal import say, show_table
from hopsampler.errors import counted
from hopsampler.system.limits import format_bytes


def show_partitions(out: Console, manifest: Mapping[str, Any], folder: Path) -> None:
    sizes = manifest["sizes"]
    rows = [
        [index, f"{size['nodes']:,}", f"{size['edges']:,}", format_bytes(size["bytes"])]
        for index, size in enumerate(sizes)
    ]
    show_table(out, ("partition", "nodes", "in-edges", "size"), rows, left=())

    balance = ", ".join(f"{ratio:.3f} in {name}" for name, ratio in manifest["balance"].items())
    graph_bytes = manifest["graph_bytes"]
    largest_share = max(size["bytes"] for size in sizes) / graph_bytes
    say(out)
    say(out, f"Balance (largest partition / mean): {balance}")
    say(out, f"Edge cut: {manifest['edge_cut']:.1%} ({counted(manifest['edges_cut'], 'edge')} between partitions)")
    say(out, f"The largest partition is {largest_share:.1%} of the graph's {format_bytes(graph_bytes)}")
    say(out, f"Written to {folder}. Open it with load_graph in a process group of {counted(manifest['parts'], 'rank')}")
