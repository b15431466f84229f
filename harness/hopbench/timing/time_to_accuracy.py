"""Reads from accuracy curves how long each training run took to reach one accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hopbench.schema.results import LearningCurve, TimingResult

# The target is this far below the best accuracy of the worst run. Nearer to a plateau, the time would be mostly noise.
TARGET_MARGIN = 0.01


class Reached(NamedTuple):
    batches: float
    wait_seconds: float
    model_seconds: float


def common_target(results: Sequence[TimingResult]) -> float:
    """An accuracy that every run of these results reaches."""
    return max(0.0, min(max(curve.accuracy) for result in results for curve in result.curves) - TARGET_MARGIN)


def reached(curve: LearningCurve, target: float) -> Reached:
    """Where the curve first crosses `target`, between two evaluations."""
    after = int(np.argmax(np.array(curve.accuracy) >= target))
    span = slice(max(0, after - 1), after + 1)
    columns = (curve.batches, curve.wait_seconds, curve.model_seconds)
    return Reached(*(float(np.interp(target, curve.accuracy[span], column[span])) for column in columns))
