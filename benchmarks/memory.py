"""The memory and descriptors of the whole process tree. `loader.Workers` has the verdicts of these cells."""

from typing import Any

from hopbench import asv
from hopbench.asv import Figure

from . import loader


class Workers(asv.Cells):
    fixed = loader.Workers.fixed
    axes = loader.Workers.axes
    # With the same method, the two suites share their results.
    reference = loader.Workers.reference
    rounds, seconds, copies = loader.Workers.rounds, loader.Workers.seconds, loader.Workers.copies

    @asv.unit("bytes")
    def track_peak(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result["peak_memory_bytes"]])

    @asv.unit("descriptors")
    def track_descriptors(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result["peak_descriptors"]])
