"""Prints the graph summary of `hopbench info` as terminal tables."""

from typing import Any

from rich.console import Console

from hopbench.report.terminal import say, show_table
from hopsampler.errors import counted
from hopsampler.system.limits import format_bytes


def show_info(out: Console, summary: dict[str, Any]) -> None:
    sizes = f"{counted(summary['num_nodes'], 'node')}, {counted(summary['num_edges'], 'edge')}"
    if summary["num_graphs"]:
        sizes = f"{counted(summary['num_graphs'], 'graph')}, {sizes}"
    say(out, f"{summary['graph']}: {sizes}, {format_bytes(summary['bytes'])}", "bold")
    for note in summary["notes"]:
        say(out, f"  {note}")
    if summary["graph_attrs"]:
        say(out, f"  graph attributes: {', '.join(summary['graph_attrs'])}")
    say(out)
    _show_node_types(out, summary["node_types"])
    say(out)
    _show_edge_types(out, summary["edge_types"])


def _show_node_types(out: Console, node_types: list[dict[str, Any]]) -> None:
    headers = ["node type", "nodes", "no in-edges", "isolated", "features", "attributes"]
    rows = [
        [
            node_type["name"],
            f"{node_type['num_nodes']:,}",
            f"{node_type['without_in_edges']:,}",
            f"{node_type['isolated']:,}",
            _format_features(node_type["features"]),
            _format_attributes(node_type),
        ]
        for node_type in node_types
    ]
    show_table(out, headers, rows, left={"node type", "features", "attributes"})


def _show_edge_types(out: Console, edge_types: list[dict[str, Any]]) -> None:
    headers = ["edge type", "edges", "in-degree: median", "p99", "max", "self-loops", "duplicates", "attributes"]
    rows = [
        [
            " ".join(edge_type["name"]),
            f"{edge_type['num_edges']:,}",
            *(f"{degree:,}" for degree in edge_type["in_degree"].values()),
            f"{edge_type['self_loops']:,}",
            f"{edge_type['repeats']:,}",
            _format_attributes(edge_type),
        ]
        for edge_type in edge_types
    ]
    show_table(out, headers, rows, left={"edge type", "attributes"})


def _format_features(features: dict[str, Any] | None) -> str:
    if not features:
        return "-"
    shape = features["shape"] or [1]
    return " × ".join([*map(str, shape), features["dtype"]])


def _format_attributes(type_summary: dict[str, Any]) -> str:
    names = [name for name in ("weights", "times") if type_summary.get(name)]
    return ", ".join([*names, *type_summary["attrs"]]) or "-"
