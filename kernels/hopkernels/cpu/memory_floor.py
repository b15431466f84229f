"""The least that any sampler must do, as a lower bound on its time: read each neighbor's id from memory."""

import numpy as np

from hopkernels.cpu.intrinsics import prefetch
from hopkernels.cpu.jit import kernel
from hopkernels.interface import Array

_PREFETCH_DISTANCE = 48


@kernel
def read_neighbors(neighbors: Array, positions: Array, out: Array) -> None:
    """`out[:len(positions)] = neighbors[positions]`. Nothing is checked."""
    for i in range(len(positions)):
        prefetch(neighbors, positions[np.uint64(min(i + _PREFETCH_DISTANCE, len(positions) - 1))])
        out[i] = neighbors[np.uint64(positions[i])]
