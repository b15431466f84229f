"""The inputs of the random walk kernels, on any device.

A node2vec step is drawn by rejection: an out-edge is proposed as in a plain walk, and accepted with a probability in
proportion to the bias of its *class*. Under extreme values of p and q nearly every proposal is rejected. So after as
many attempts as the row has edges, plus `EXTRA_ATTEMPTS`, the step is drawn from a scan of the whole row. Both ways
give the same distribution, and both use only integers, so that all devices agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from hopkernels.interface import Array

# The classes of a step's candidates: the previous node, one of that node's out-neighbors, or any other.
RETURN, NEAR, FAR = range(3)
NUM_CLASSES = 3
ALL_CLASSES = 2**NUM_CLASSES - 1
FULL_BIAS = 2**62
EXTRA_ATTEMPTS = 16
# The weight of an edge in a scan, if the index has no weights. It keeps the total of any row below 2**62.
UNIT_WEIGHT = 2**30


class WalkIndex(NamedTuple):
    """Out-edges by edge type and source. Row r leads to the ascending `targets[offsets[r]:offsets[r + 1]]`."""

    offsets: Any
    targets: Any
    totals: Any = None  # the cumulative weights, as `cpu.weighted` describes them


@dataclass(frozen=True)
class WalkRules:
    length: int
    first_rows: Sequence[int]  # where the rows of each step's edge type begin. A longer walk repeats them
    p: float = 1
    q: float = 1

    @property
    def is_biased(self) -> bool:
        return (self.p, self.q) != (1, 1)

    def bias_table(self) -> Array:
        """Row m has each class's bias, if a row's candidates are of the classes in the bit mask m.

        The largest of those is `FULL_BIAS`. So a class that is absent costs the others no precision.
        """
        biases = [1 / Fraction(self.p), Fraction(1), 1 / Fraction(self.q)]
        table = np.zeros((1 + ALL_CLASSES, NUM_CLASSES), np.int64)
        for mask in range(1, 1 + ALL_CLASSES):
            present = [number for number in range(NUM_CLASSES) if mask >> number & 1]
            largest = max(biases[number] for number in present)
            table[mask, present] = [int(FULL_BIAS * biases[number] / largest) for number in present]
        return table
