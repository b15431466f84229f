"""The native backend by where the graph and the work are. With no GPU, all but `cpu` are skipped."""

import math
from typing import Any

from . import series
from .series import ARXIV, LOADER, SAMPLER, Figure, unit

ON_A_GPU = ["pinned", "cuda-graph", "cuda"]
_LARGE_BATCHES = ARXIV | {"batch_size": 1024, "batches": 8}


class Loader(series.Speed):
    fixed = _LARGE_BATCHES | LOADER
    axes = {"placement": ["cpu", "cpu-to-cuda", *ON_A_GPU]}

    @unit("bytes")
    def track_device_peak(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result.get("peak_device_bytes", math.nan)])


class Workers(series.Speed):
    fixed = _LARGE_BATCHES | LOADER | {"workers": 2, "start_method": "thread"}
    axes = {"placement": ["cpu-to-cuda", *ON_A_GPU]}


class Sampler(series.Speed):
    fixed = _LARGE_BATCHES | SAMPLER | {"placement": "cuda"}
    axes = {"backend": ["native", "plain-torch"], "frontier": ["new", "all"]}
