"""Whether a count is too far from its expectation to be chance.

The bound is Chernoff's, in Hoeffding's form. It holds at any sample size, for trials with unequal
chances, and for draws without replacement, so the false-alarm rates are limits and not estimates.
"""

import math

# The most that one comparison raises a false alarm. docs/checks.md adds these up.
FALSE_ALARM = 1e-9


def log_chance(count: float, trials: float, share: float) -> float:
    """The log of a bound on the chance of a count this far out, where `share` is a trial's mean chance."""
    divergence = 0.0
    for seen, due in ((count, trials * share), (trials - count, trials * (1 - share))):
        if seen > 0:
            divergence += seen * math.log(seen / due) if due > 0 else math.inf
    return -divergence


def is_surprising(count: float, trials: float, share: float) -> bool:
    """Whether `count` of `trials` is too many or too few."""
    return log_chance(count, trials, share) < math.log(FALSE_ALARM / 2)


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"
