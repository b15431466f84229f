"""Compressing a batch's edges, which are ordered by destination within each hop, to the CSC form."""

import numpy as np

from hopkernels.cpu.jit import kernel
from hopkernels.interface import Array


@kernel
def fill_offsets(destinations: Array, offsets: Array) -> None:
    """Node i gets the edges `offsets[i]:offsets[i + 1]`. `offsets` must start as zeros."""
    for i in range(len(destinations)):
        offsets[np.uint64(destinations[i] + 1)] = i + 1
    end = 0
    for node in range(len(offsets)):  # a node with no edges ends where the one before it does
        end = max(end, offsets[node])
        offsets[node] = end
