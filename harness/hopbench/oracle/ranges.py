"""Expands rows, each a start and a count, into the positions of their entries."""

import numpy as np

from hopsampler.graph.arrays import Array


def ranges(starts: Array, counts: Array) -> Array:
    """`range(start, start + count)` of every row, concatenated."""
    return np.asarray(np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts))
