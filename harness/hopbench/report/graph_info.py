"""A graph's summary as terminal tables."""

from typing import Any

from rich.console import Console

from hopbench.errors import counted
from hopbench.processes.limits import format_bytes
from hopbench.report.terminal import say, show_table


def show_info(out: Console, info: dict[str, Any]) -> None:
    sizes = f"{counted(info['num_nodes'], 'node')}, {counted(info['num_edges'], 'edge')}"
    sizes = f"{counted(info['num_graphs'], 'graph')}, {sizes}" if info["num_graphs"] else sizes
    say(out, f"{info['graph']}: {sizes}, {format_bytes(info['bytes'])}", "bold")
    for note in info["notes"]:
        say(out, f"  {note}")
    if info["graph_attrs"]:
        say(out, f"  each graph has {', '.join(info['graph_attrs'])}")
    say(out)
    nodes = [
        [
            own["name"],
            f"{own['num_nodes']:,}",
            f"{own['without_in_edges']:,}",
            f"{own['isolated']:,}",
            _features(own["features"]),
            _attributes(own),
        ]
        for own in info["node_types"]
    ]
    headers = ["node type", "nodes", "with no in-edge", "isolated", "features", "attributes"]
    show_table(out, headers, nodes, left={"node type", "features", "attributes"})
    say(out)
    edges = [
        [
            " ".join(own["name"]),
            f"{own['num_edges']:,}",
            *(f"{degree:,}" for degree in own["in_degree"].values()),
            f"{own['self_loops']:,}",
            f"{own['repeats']:,}",
            _attributes(own),
        ]
        for own in info["edge_types"]
    ]
    headers = ["edge type", "edges", "in-degree: median", "p99", "max", "self-loops", "repeats", "attributes"]
    show_table(out, headers, edges, left={"edge type", "attributes"})


def _features(features: dict[str, Any] | None) -> str:
    return " × ".join([*map(str, features["shape"] or [1]), features["dtype"]]) if features else "-"


def _attributes(own: dict[str, Any]) -> str:
    return ", ".join([*(name for name in ("weights", "times") if own.get(name)), *own["attrs"]]) or "-"
