"""The short way to a batch of a plain graph. Checking and packing a small one takes longer than sampling it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hopbench.errors import ResourceError
from hopbench.graphs.graph import Graph
from hopbench.sampling.batch import Batch
from hopbench.sampling.spec import Spec
from hopkernels.cpu.tables import Allocator

if TYPE_CHECKING:
    from hopkernels.cpu.sampler import CpuSampler

_INT64 = np.dtype(np.int64)


class Express:
    """For a graph with no types, and a spec with no options and nothing to gather."""

    def __init__(self, graph: Graph, spec: Spec, kernels: "CpuSampler", out: Allocator) -> None:
        import torch

        self._index, self._frontier, self._draw = graph.index, spec.frontier, kernels.draw_untyped
        self._tensor_type, self._tensor, self._out = torch.Tensor, torch.from_numpy, out

    def sample(self, seeds: Any, key: Any) -> Batch | None:
        """None for all that is unusual or wrong, which the general way then draws or explains."""
        if type(seeds) is self._tensor_type:
            try:
                seeds = seeds.numpy()
            except (TypeError, RuntimeError):
                return None
        if type(seeds) is not np.ndarray or seeds.dtype is not _INT64 or seeds.strides != (8,):
            return None
        if type(key) is not int or not 0 <= key < 2**64:
            return None
        offsets, in_edges = self._index()
        try:
            drawn = self._draw(offsets, in_edges, seeds, key, self._out)
        except (ResourceError, MemoryError):  # the general way takes only what a batch needs
            return None
        if not drawn:
            return None
        (nodes, edges, by_hop, edges_by_hop), tensor = drawn, self._tensor
        row, col, edge = tensor(edges[0]), tensor(edges[1]), tensor(edges[2])
        return Batch(tensor(nodes), row, col, edge, None, by_hop, edges_by_hop, key, self._frontier)
