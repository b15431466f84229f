"""The least that any sampler must do: read each neighbour's id from memory."""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import kernel
from hopkernels.problem import Array

_AHEAD = 48


@kernel
def read_neighbours(neighbours: Array, positions: Array, out: Array) -> None:
    """`out[:len(positions)] = neighbours[positions]`. Nothing is checked."""
    for i in range(len(positions)):
        prefetch(neighbours, positions[np.uint64(min(i + _AHEAD, len(positions) - 1))])
        out[i] = neighbours[np.uint64(positions[i])]
