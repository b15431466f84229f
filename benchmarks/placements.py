"""The native backend by placement: where the graph and the sampling are. All but `cpu` need a GPU."""

import math
from typing import Any

from hopbench import asv
from hopbench.asv import Figure

from . import common
from .common import ARXIV, LOADER, SAMPLER

ON_A_GPU = ["pinned", "cuda-graph", "cuda"]
_LARGE_BATCHES = ARXIV | {"batch_size": 1024, "batches": 8}


class Loader(common.Speed):
    fixed = _LARGE_BATCHES | LOADER
    axes = {"placement": ["cpu", "cpu-to-cuda", *ON_A_GPU]}

    @asv.unit("bytes")
    def track_device_peak(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result.get("peak_device_bytes", math.nan)])


class Workers(common.Speed):
    fixed = _LARGE_BATCHES | LOADER | {"workers": 2, "start_method": "thread"}
    axes = {"placement": ["cpu-to-cuda", *ON_A_GPU]}


class Sampler(common.Speed):
    fixed = _LARGE_BATCHES | SAMPLER | {"placement": "cuda"}
    axes = {"backend": ["native", "plain-torch"], "frontier": ["new", "all"]}
