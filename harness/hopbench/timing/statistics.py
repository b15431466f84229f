"""Metrics from raw timings, and ratios with confidence intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hopbench.schema.results import TimingResult

CONFIDENCE = 0.95
# Two cells did equal work if their mean edges per batch agree this closely.
EQUAL_WORK = 0.02
# Or, where a cell records the standard error of that mean, within this many standard errors.
CHANCE_ERRORS = 3.5
# In logarithms. With two rounds and a high confidence, a margin could overflow.
_WIDEST_MARGIN = 50.0


def with_samples(result: TimingResult, samples: Sequence[Sequence[float]]) -> TimingResult:
    """The result with the metrics of these samples: the seconds that each batch of each round took to arrive.

    Workers deliver in bursts, so the median wait is no measure of speed. The time per batch is the mean
    within a round, which counts every stall, and then the geometric mean over rounds, as in ratios.
    """
    rounds = [sum(waits) / len(waits) for waits in samples]
    seconds_per_batch = math.exp(np.log(rounds).mean())
    all_waits = np.concatenate(samples)
    return replace(
        result,
        seconds_per_batch=seconds_per_batch,
        edges_per_second=(result.edges_per_batch or 0) / seconds_per_batch,
        median_seconds=float(np.median(all_waits)),
        p99_seconds=float(np.percentile(all_waits, 99, method="higher")),
        rounds=rounds,
        samples=[[float(f"{wait:.4g}") for wait in waits] for waits in samples],
    )


@dataclass(frozen=True)
class Ratio:
    """How many times as long one thing takes as another. With fewer than two rounds, the interval is unbounded."""

    value: float
    low: float = 0.0
    high: float = math.inf

    @property
    def significant(self) -> bool:
        return not self.low <= 1 <= self.high


def ratio_of_rounds(
    times: Sequence[float], base: Sequence[float], paired: bool, confidence: float = CONFIDENCE
) -> Ratio:
    """The geometric mean of `times` over `base`, with a t interval on the logarithms.

    Paired rounds were interleaved, so a drift in the machine's speed cancels. Others get Welch's interval.
    """
    from scipy.special import stdtrit

    log_times, log_base = np.log(times), np.log(base)
    num_pairs = min(len(log_times), len(log_base))
    terms = [log_times[:num_pairs] - log_base[:num_pairs]] if paired else [log_times, -log_base]
    middle = float(sum(term.mean() for term in terms))
    if num_pairs < 2:
        return Ratio(math.exp(middle))
    variances = [float(term.var(ddof=1)) / len(term) for term in terms]
    spread = sum(variance**2 / (len(term) - 1) for variance, term in zip(variances, terms, strict=True))
    margin = 0.0
    if spread:
        degrees_of_freedom = sum(variances) ** 2 / spread
        margin = stdtrit(degrees_of_freedom, (1 + confidence) / 2) * math.sqrt(sum(variances))
    margin = min(margin, _WIDEST_MARGIN)
    return Ratio(math.exp(middle), math.exp(middle - margin), math.exp(middle + margin))


def did_equal_work(result: TimingResult, base: TimingResult) -> bool:
    if result.edges_per_batch is None or not base.edges_per_batch:
        return False
    chance = CHANCE_ERRORS * math.hypot(result.edges_standard_error or 0, base.edges_standard_error or 0)
    return abs(result.edges_per_batch - base.edges_per_batch) <= max(EQUAL_WORK * base.edges_per_batch, chance)


def ratio(result: TimingResult, base: TimingResult) -> Ratio | None:
    """How many times as long `result` takes as `base`, or None unless both were timed on equal work."""
    if not (result.is_timed and base.is_timed and did_equal_work(result, base)):
        return None
    return ratio_of_rounds(rounds_of(result), rounds_of(base), paired=interleaved(result, base))


def against_floor(result: TimingResult) -> Ratio | None:
    """How many times as long a cell takes as its memory floor, if that was timed."""
    if not result.floor_rounds:
        return None
    return ratio_of_rounds(result.rounds_beside_floor, result.floor_rounds, paired=True)


def rounds_of(result: TimingResult) -> list[float]:
    """Its rounds, scaled to its stated time, so that ratios agree with the stated times in an edited record too."""
    if result.seconds_per_batch is None:
        return []
    scale = result.seconds_per_batch / math.exp(np.log(result.rounds).mean())
    return [scale * seconds for seconds in result.rounds]


def interleaved(result: TimingResult, other: TimingResult) -> bool:
    """Whether two cells took their rounds in turn."""
    return result.wave is not None and result.wave == other.wave
