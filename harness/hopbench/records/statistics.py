"""Figures from raw timings, and ratios with intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.records.record import Result

CONFIDENCE = 0.95
# Two cells did equal work if their mean edges a batch agree this closely.
EQUAL_WORK = 0.02


def timing_fields(samples: Sequence[Sequence[float]], edges_per_batch: float) -> dict[str, Any]:
    """A timed cell's figures, from the seconds that each batch of each round took to arrive.

    Workers deliver in bursts, so the median wait is no measure of speed. The time a batch is the mean
    within a round, which counts every stall, and then the geometric mean over rounds, as in ratios.
    """
    rounds = [sum(waits) / len(waits) for waits in samples]
    seconds, waits = math.exp(np.log(rounds).mean()), np.concatenate(samples)
    return {
        "seconds_per_batch": seconds,
        "edges_per_batch": edges_per_batch,
        "edges_per_second": edges_per_batch / seconds,
        "median_seconds": float(np.median(waits)),
        "p99_seconds": float(np.percentile(waits, 99, method="higher")),
        "rounds": rounds,
        "samples": [[float(f"{wait:.4g}") for wait in waits] for waits in samples],
    }


@dataclass(frozen=True)
class Ratio:
    """How many times as long one thing takes as another. Without two rounds, the interval is unbounded."""

    value: float
    low: float = 0.0
    high: float = math.inf

    @property
    def significant(self) -> bool:
        return not self.low <= 1 <= self.high


def ratio_of_rounds(times: Sequence[float], base: Sequence[float], paired: bool) -> Ratio:
    """The geometric mean of `times` over `base`, with a t interval on the logarithms.

    Paired rounds ran side by side, so a drift in the machine's speed cancels. Others get Welch's interval.
    """
    from scipy.special import stdtrit

    ours, theirs = np.log(times), np.log(base)
    shared = min(len(ours), len(theirs))
    parts = [ours[:shared] - theirs[:shared]] if paired else [ours, -theirs]
    middle = float(sum(part.mean() for part in parts))
    if shared < 2:
        return Ratio(math.exp(middle))
    variances = [float(part.var(ddof=1)) / len(part) for part in parts]
    spread = sum(variance**2 / (len(part) - 1) for variance, part in zip(variances, parts, strict=True))
    margin = stdtrit(sum(variances) ** 2 / spread, (1 + CONFIDENCE) / 2) * math.sqrt(sum(variances)) if spread else 0
    return Ratio(math.exp(middle), math.exp(middle - margin), math.exp(middle + margin))


def ratio(cell: Result, base: Result) -> Ratio | None:
    """How many times as long `cell` takes as `base`, or None unless both were timed on equal work."""
    if not (cell.get("seconds_per_batch") and base.get("seconds_per_batch") and base["edges_per_batch"]):
        return None
    if abs(cell["edges_per_batch"] / base["edges_per_batch"] - 1) > EQUAL_WORK:
        return None
    return ratio_of_rounds(rounds_of(cell), rounds_of(base), paired=interleaved(cell, base))


def against_floor(cell: Result) -> Ratio | None:
    """How many times as long a cell takes as its memory floor, if that was timed."""
    floors = cell.get("floor_rounds")
    return ratio_of_rounds(cell["rounds_beside_floor"], floors, paired=True) if floors else None


def rounds_of(cell: Result) -> list[float]:
    """Its rounds, about its stated time: even in an edited record, a ratio agrees with the times beside it."""
    scale = cell["seconds_per_batch"] / math.exp(np.log(cell["rounds"]).mean())
    return [scale * seconds for seconds in cell["rounds"]]


def interleaved(cell: Result, other: Result) -> bool:
    """Whether two cells took their rounds in turn."""
    return cell.get("wave") is not None and cell["wave"] == other.get("wave")
