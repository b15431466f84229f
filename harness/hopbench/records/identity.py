"""Which fields of a cell say what was run, and so which cells belong together."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from hopbench.records.record import Result

PLAIN_WORKLOAD, REPLICATED = "nodes", "replicated"
PARTITIONS = (REPLICATED, "range", "hash", "metis")
_DEFAULTS = {"workload": PLAIN_WORKLOAD, "ranks": 1, "partition": REPLICATED, "step_ms": 0.0, "defaults": False}
WORKLOAD = (
    *("workload", "graph", "graph_digest", "num_nodes", "num_edges", "seed_type"),
    *("fanouts", "replace", "frontier", "batch_size", "batches", "seed", "step_ms"),
)
SETUP = ("level", "workers", "start_method", "threads", "placement", "ranks", "partition", "defaults")
CELL = ("backend", "check", "hazard", *WORKLOAD, *SETUP)


def value_of(cell: Result, name: str) -> Any:
    """A timed cell that names no workload has the plain one, and likewise for the other fields that may be absent."""
    return cell.get(name, _DEFAULTS.get(name) if "graph" in cell else None)


def key_of(cell: Result, names: Sequence[str]) -> str:
    return json.dumps([value_of(cell, name) for name in names])


def grouped(cells: Iterable[Result], names: Sequence[str]) -> dict[str, list[Result]]:
    """The cells that agree in these fields, in order of first appearance."""
    groups: dict[str, list[Result]] = {}
    for cell in cells:
        groups.setdefault(key_of(cell, names), []).append(cell)
    return groups


def setup_order(cell: Result) -> tuple[object, ...]:
    """Sort by this: bare samplers first, then loaders by their workers."""
    ranks = value_of(cell, "ranks"), value_of(cell, "partition") != REPLICATED, value_of(cell, "partition")
    return (
        cell["level"] != "sampler",
        ranks,
        cell["placement"],
        cell["workers"],
        cell["start_method"] or "",
        cell["threads"],
    )


def backends_of(cells: Iterable[Result]) -> list[str]:
    """Native, then the others in order of first appearance."""
    return sorted(dict.fromkeys(cell["backend"] for cell in cells), key=lambda name: name != "native")
