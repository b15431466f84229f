"""PyG's `NeighborLoader` and `LinkNeighborLoader`, on hopbench's sampler. See docs/pyg.md."""

from importlib.util import find_spec

if find_spec("torch_geometric") is None:
    raise ImportError("hopbench.pyg makes PyG batches, and PyG is absent: run `pip install torch_geometric`")

from hopbench.pyg.links import LinkNeighborLoader
from hopbench.pyg.nodes import NeighborLoader

__all__ = ["LinkNeighborLoader", "NeighborLoader"]
