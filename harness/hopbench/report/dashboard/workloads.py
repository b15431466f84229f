"""A workload as the page shows it: its verdict grid, and the figures behind its answer and its charts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.processes.limits import format_bytes
from hopbench.records.identity import SETUP, backends_of, grouped, setup_order, value_of
from hopbench.records.record import Result
from hopbench.records.statistics import ratio, ratio_of_rounds, rounds_of
from hopbench.report.dashboard.cells import Source, tags
from hopbench.report.timings import contest, fastest_sentence, floor_sentences
from hopbench.report.words import milliseconds, ranks_text, ratio_text, setup_label, workload_details, workload_label

# Gives a cell's place in the page's list of cells.
Numbering = Callable[[Result], int]


@dataclass(frozen=True)
class Workload:
    """The cells of one record that did the same work. Ratios are never taken across records."""

    source: Source
    cells: Sequence[Result]

    @property
    def tags(self) -> dict[str, str]:
        return {name: tags(self.source, self.cells[0])[name] for name in ("record", "graph", "workload", "frontier")}

    @property
    def label(self) -> str:
        return workload_label(self.cells[0])

    @property
    def details(self) -> str:
        first = self.cells[0]
        return f"{first['num_nodes']:,} nodes, {first['num_edges']:,} edges; {workload_details(first)}"

    @property
    def sentence(self) -> str | None:
        return fastest_sentence(self.cells)

    @property
    def backends(self) -> list[str]:
        return backends_of(self.cells)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The grid: for each set-up, the cell of each backend that has one."""
        return [
            {
                "label": setup_label(cells[0], placement=False),
                "tags": {name: tags(self.source, cells[0])[name] for name in ("method", "placement", "ranks")},
                "cells": {cell["backend"]: cell for cell in cells},
            }
            for cells in grouped(sorted(self.cells, key=setup_order), SETUP).values()
        ]

    def data(self, number: Numbering) -> dict[str, Any]:
        """Filters decide which cell is the fastest, so each has its ratio to every one that could be."""
        level, entrants, correct = contest(self.cells)
        return {
            "tags": self.tags,
            "label": self.label,
            "details": self.details,
            "level": level,
            "floors": floor_sentences(self.cells),
            "cells": [_figures(cell) | {"cell": number(cell)} for cell in sorted(self.cells, key=setup_order)],
            "against": {
                number(base): {number(cell): _against(cell, base) for cell in entrants if cell["seconds_per_batch"]}
                for base in correct
            },
        }


def _against(cell: Result, base: Result) -> dict[str, Any] | None:
    if (found := ratio(cell, base)) is None:
        return None
    bounded = found.high < math.inf
    return {
        "text": ratio_text(found),
        "range": [found.low, found.high] if bounded else None,
        "noise": bounded and not found.significant,
    }


def _figures(cell: Result) -> dict[str, Any]:
    figures = {name: value_of(cell, name) for name in ("backend", "verdict", *SETUP)}
    figures |= {"setup": setup_label(cell), "layout": ranks_text(cell)}
    if not cell["seconds_per_batch"]:
        return figures | {"interpreted": bool(cell.get("interpreted"))}
    if on_gpu := cell.get("peak_device_bytes"):
        figures |= {"gpu_memory": on_gpu / 1e6, "gpu_memory_text": format_bytes(on_gpu)}
    mean = ratio_of_rounds(rounds_of(cell), [1.0] * len(cell["rounds"]), paired=True)
    return figures | {
        "ms": 1e3 * cell["seconds_per_batch"],
        "time": milliseconds(cell["seconds_per_batch"]),
        "range": [1e3 * mean.low, 1e3 * mean.high] if mean.high < math.inf else None,
        "quantiles": (1e3 * np.percentile(np.concatenate(cell["samples"]), [1, 25, 50, 75, 99])).tolist(),
        "first": cell["first_batch_seconds"],
        "memory": cell["peak_memory_bytes"] / 1e6,
        "memory_text": format_bytes(cell["peak_memory_bytes"]),
    }
