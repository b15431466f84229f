"""A shortcut for plain sampling on a homogeneous graph: from an array of seeds to the kernels, and on to a `Batch`.

For a small batch, validating the seeds in Python and packing the result take longer than the sampling, so both are
skipped. `sample`, the loaders and their thread workers all take it.
"""

from dataclasses import MISSING, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from hopkernels.cpu.tables import Allocator
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.spec import Spec

if TYPE_CHECKING:
    from hopkernels.cpu.sampler import CpuSampler

# The fields of `Spec` that the fast path implements. Every other field must be at its default, so a new option
# takes the general path until it is listed here.
SUPPORTED_FIELDS = frozenset({"fanouts", "replace", "frontier", "features", "edge_ids", "id_dtype"})

_INT64 = np.dtype(np.int64)


class FastPath:
    """Samples on the CPU from a homogeneous graph, by a spec that it `supports`. The sampler gathers the attributes."""

    def __init__(self, graph: Graph, spec: Spec, kernels: "CpuSampler", out: Allocator) -> None:
        import torch

        # Bound here to save attribute look-ups per batch.
        self._index = graph.index
        self._frontier = spec.frontier
        self._has_edge_ids = spec.edge_ids
        self._draw = kernels.draw_homogeneous
        self._tensor_class = torch.Tensor
        self.from_numpy = torch.from_numpy
        self._out = out

    @staticmethod
    def supports(spec: Spec) -> bool:
        """Whether every field of `spec` is either in `SUPPORTED_FIELDS` or at its default."""
        for field in fields(spec):
            if field.name not in SUPPORTED_FIELDS:
                default = field.default if field.default_factory is MISSING else field.default_factory()
                if getattr(spec, field.name) != default:
                    return False
        return True

    def plain_ids(self, seeds: Any) -> Array | None:
        """A user's seeds if they are a contiguous int64 vector, or else None. The kernels check their range."""
        if type(seeds) is self._tensor_class:
            try:
                seeds = seeds.numpy()
            except (TypeError, RuntimeError):
                return None
        return seeds if type(seeds) is np.ndarray and seeds.dtype is _INT64 and seeds.strides == (8,) else None

    def draw(self, ids: Array, key: int) -> tuple[Batch, Array, Array]:
        """The batch without its attributes, and its nodes and edges as arrays."""
        offsets, in_edges = self._index()
        nodes, edges, nodes_per_hop, edges_per_hop = self._draw(offsets, in_edges, ids, key, self._out)
        from_numpy = self.from_numpy
        row, col = from_numpy(edges[0]), from_numpy(edges[1])
        edge = from_numpy(edges[2]) if self._has_edge_ids else None
        # Positional arguments are faster than keywords. The None is `x`.
        batch = Batch(from_numpy(nodes), row, col, edge, None, nodes_per_hop, edges_per_hop, key, self._frontier)
        return batch, nodes, edges
