"""The drop-in replacement for `torch_geometric.sampler.NeighborSampler`.

`hopbench.pyg.NeighborSampler` is another class: PyG's old loader of that name.
"""

from hopsampler.pyg.sampler import NeighborSampler

__all__ = ["NeighborSampler"]
