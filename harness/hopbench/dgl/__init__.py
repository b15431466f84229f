"""Drop-in replacements for DGL's loader and neighbor samplers. See docs/how-to/drop-in.md.

Every other name of `dgl.dataloading`, such as `as_edge_prediction_sampler` and `negative_sampler`, can be imported from
here too, and is DGL's own.
"""

from importlib.util import find_spec
from typing import Any

from hopsampler.errors import require_linux

require_linux()
if find_spec("dgl") is None:
    raise ImportError("hopbench.dgl needs DGL, which is not installed: see https://www.dgl.ai/pages/start.html")

import dgl.dataloading

from hopsampler.dgl.loader import DataLoader
from hopsampler.dgl.sampler import LaborSampler, MultiLayerFullNeighborSampler, NeighborSampler

MultiLayerNeighborSampler = NeighborSampler

__all__ = [
    "DataLoader",
    "LaborSampler",
    "MultiLayerFullNeighborSampler",
    "MultiLayerNeighborSampler",
    "NeighborSampler",
]
__all__ += [name for name in vars(dgl.dataloading) if not name.startswith("_") and name not in __all__]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(dgl.dataloading, name)
