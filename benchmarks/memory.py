"""What the whole process tree holds. These are the cells of `loader.Workers`, which has their verdicts."""

from typing import Any

from . import loader, series
from .series import Figure, unit


class Workers(series.Cells):
    fixed, axes = loader.Workers.fixed, loader.Workers.axes

    @unit("bytes")
    def track_peak(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result["peak_memory_bytes"]])

    @unit("descriptors")
    def track_descriptors(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result["peak_descriptors"]])
