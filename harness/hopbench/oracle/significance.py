"""Tests whether a count is too far from its expected value to be due to chance.

The test uses the Chernoff-Hoeffding bound. That holds at any sample size, for trials with unequal probabilities, and
for draws without replacement, so the false-alarm rates are upper bounds rather than estimates.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

# An upper bound on the probability that one comparison raises a false alarm.
FALSE_ALARM = 1e-9


def log_tail_bound(count: float, trials: float, probability: float) -> float:
    """Return the log of a bound on the probability of a count this extreme. `probability` is the mean over trials."""
    divergence = 0.0
    for observed, expected in ((count, trials * probability), (trials - count, trials * (1 - probability))):
        if observed > 0:
            divergence += observed * math.log(observed / expected) if expected > 0 else math.inf
    return -divergence


def is_surprising(count: float, trials: float, probability: float) -> bool:
    """Two-sided test: whether `count` successes in `trials` are too many or too few."""
    return log_tail_bound(count, trials, probability) < math.log(FALSE_ALARM / 2)


def most_surprising(counts: ArrayLike, trials: ArrayLike, probability: float) -> int | None:
    """The index of the most extreme of many counts, if it is significant. They share one comparison's false alarms."""
    observed, totals = np.broadcast_arrays(np.asarray(counts, float), np.asarray(trials, float))
    divergence = np.zeros(len(observed))
    for count, expected in ((observed, totals * probability), (totals - observed, totals * (1 - probability))):
        occurs = count > 0
        divergence[occurs] += count[occurs] * np.log(count[occurs] / expected[occurs])
    index = int(divergence.argmax())
    return index if -divergence[index] < math.log(FALSE_ALARM / 2 / len(observed)) else None


def percent(fraction: float) -> str:
    return f"{100 * fraction:.4g}%"
