"""What `hopbench partition` wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from hopbench.errors import counted
from hopbench.processes.limits import format_bytes
from hopbench.report.terminal import say, show_table


def show_parts(out: Console, manifest: Mapping[str, Any], folder: Path) -> None:
    rows = [
        [number, f"{own['nodes']:,}", f"{own['edges']:,}", format_bytes(own["bytes"])]
        for number, own in enumerate(manifest["sizes"])
    ]
    show_table(out, ("part", "nodes", "in-edges", "size"), rows, left=())
    balance = ", ".join(f"{value:.3f} in {name}" for name, value in manifest["balance"].items())
    largest = max(own["bytes"] for own in manifest["sizes"])
    say(out)
    say(out, f"Balance, as the largest part over the mean: {balance}")
    say(out, f"Edge cut: {manifest['edge_cut']:.1%} ({counted(manifest['edges_cut'], 'edge')} between parts)")
    whole = manifest["graph_bytes"]
    say(out, f"The largest part is {largest / whole:.1%} of the graph's {format_bytes(whole)}")
    say(out, f"The parts are in {folder}. Open it with load_graph, in each of {counted(manifest['parts'], 'rank')}")
