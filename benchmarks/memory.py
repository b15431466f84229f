"""What the whole process tree holds. These are the cells of `loader.Workers`, which has their verdicts."""

import math
from typing import Any

from . import fetch, loader, series
from .series import Figure, unit


class Workers(series.Cells):
    fixed, axes = loader.Workers.fixed, loader.Workers.axes

    @property
    def version(self) -> str:
        return fetch.digest([super().version, fetch.MEMORY])

    @unit("bytes")
    def track_peak(self, *values: Any) -> Figure:
        figure = self.figure(values, lambda result: [result["peak_memory_bytes"]])
        return math.nan if fetch.lacks(fetch.MEMORY) else figure

    @unit("descriptors")
    def track_descriptors(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result["peak_descriptors"]])
