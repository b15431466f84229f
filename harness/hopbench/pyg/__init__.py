"""Drop-in replacements for PyG's neighbor loaders and sampler. See docs/how-to/drop-in.md.

Every other name of `torch_geometric.loader` can be imported from here too, and is PyG's own.
"""

from importlib.util import find_spec
from typing import Any

from hopsampler.errors import require_linux

require_linux()
if find_spec("torch_geometric") is None:
    raise ImportError("hopbench.pyg needs PyG, which is not installed: run `pip install torch_geometric`")

import torch_geometric.loader

from hopsampler.pyg.link_neighbor_loader import LinkNeighborLoader
from hopsampler.pyg.neighbor_loader import NeighborLoader
from hopsampler.pyg.node2vec_loader import Node2VecLoader

__all__ = ["LinkNeighborLoader", "NeighborLoader", "Node2VecLoader"]
__all__ += [name for name in torch_geometric.loader.__all__ if name not in __all__]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(torch_geometric.loader, name)
