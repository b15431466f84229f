"""Whether a cell has become slower, by its times and by its instructions. See docs/reference/tracking.md."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from hopbench.schema.results import TimingResult
from hopbench.timing.statistics import Ratio, interleaved, ratio_of_rounds, rounds_of
from hopsampler.errors import InputError, quote

# The smallest changes that count, by default. Several fresh processes resolve smaller ones than one does.
THRESHOLD = 0.10
GATE_THRESHOLD = 0.05
COUNT_THRESHOLD = 0.01
# The most that noise alone may convict any one of all the compared cells, at any of the times that it is judged.
FALSE_ALARM_RATE = 0.02
MIN_ROUNDS = 3
# Per cell and side. A cell is judged after each process from the one number to the other.
MIN_PROCESSES, MAX_PROCESSES = 4, 12
# The share of a process's rounds that is left out at each end. Most of them were interrupted by something else.
_TRIMMED = 0.2
# Runs at different times also differ in ways that their rounds cannot show, so a change must be this much larger.
BETWEEN_RUNS = 1.10


@dataclass(frozen=True)
class Thresholds:
    time: float = THRESHOLD
    count: float = COUNT_THRESHOLD

    def __post_init__(self) -> None:
        for threshold in (self.time, self.count):
            if not 0 <= threshold < 100:
                raise InputError(f"the threshold is a fraction, such as 0.1 for 10%, not {quote(threshold)}")


@dataclass(frozen=True)
class Finding:
    outcome: str  # slower, faster, same or inconclusive
    ratio: Ratio | None = None  # new over old
    note: str = ""


def judge_counts(old: TimingResult, new: TimingResult, threshold: float) -> Finding | None:
    """None if neither side was meant to be counted, or only one."""
    if old.instructions_per_batch and new.instructions_per_batch:
        value = new.instructions_per_batch / old.instructions_per_batch
        outcome = "slower" if value > 1 + threshold else "faster" if value < 1 / (1 + threshold) else "same"
        return Finding(outcome, Ratio(value, value, value))
    if all(result.instructions_per_batch or result.count_error for result in (old, new)):
        return Finding("inconclusive", note=f"it could not be counted: {new.count_error or old.count_error}")
    return None


def judge_times(old: TimingResult, new: TimingResult, threshold: float, num_cells: int) -> Finding:
    """Both must be timed, on equal work and on one machine. `num_cells` is how many are being compared in all."""
    is_paired = interleaved(old, new)
    if is_paired and old.rounds_per_process and old.rounds_per_process == new.rounds_per_process:
        return judge_processes(_by_process(old), _by_process(new), threshold, num_cells)
    old_rounds, new_rounds = rounds_of(old), rounds_of(new)
    ratio = ratio_of_rounds(new_rounds, old_rounds, paired=is_paired)
    if min(len(old_rounds), len(new_rounds)) < MIN_ROUNDS:
        return Finding("inconclusive", ratio, f"fewer than {MIN_ROUNDS} rounds: raise --rounds")

    tolerated = 1 + threshold
    must_exceed = tolerated if is_paired else tolerated * BETWEEN_RUNS
    # One stalled round widens an interval on both sides, though it can only add to the evidence of a slowdown.
    if ratio.low > must_exceed or min(new_rounds) > must_exceed * max(old_rounds):
        return Finding("slower", ratio)
    if ratio.high <= tolerated:
        return Finding("faster" if ratio.high < 1 / must_exceed else "same", ratio)
    if ratio.low > tolerated:
        return Finding("inconclusive", ratio, "separate runs cannot settle so small a change: use `hopbench gate`")
    return Finding("inconclusive", ratio, "the interval is too wide: raise --rounds and --seconds")


def judge_processes(old: list[list[float]], new: list[list[float]], threshold: float, num_cells: int) -> Finding:
    """From interleaved rounds, listed by process.

    A process can be slow for its whole life by chance, which its rounds cannot show. So a change counts only if it
    stands out from the differences between pairs of processes, which are this cell's own noise.
    """
    from scipy.stats import mstats, trim_mean

    logs_by_process = [np.log(new_rounds) - np.log(old_rounds) for old_rounds, new_rounds in zip(old, new, strict=True)]
    tolerated = 1 + threshold
    if len(logs_by_process) < MIN_PROCESSES:
        # The rounds alone can clear a cell, with a margin for the luck of its processes. They cannot convict it.
        logs = np.concatenate(logs_by_process)
        ends = np.exp(mstats.trimmed_mean_ci(logs, (_TRIMMED, _TRIMMED))).tolist() if len(logs) >= MIN_ROUNDS else []
        ratio = Ratio(math.exp(trim_mean(logs, _TRIMMED)), *ends)
        if 1 / (1 + 2 * threshold) <= ratio.value <= tolerated and ratio.high <= 1 + 1.5 * threshold:
            return Finding("same", ratio)
        return Finding("inconclusive", ratio, "it ran in too few processes")

    process_ratios = [math.exp(trim_mean(logs, _TRIMMED)) for logs in logs_by_process]
    ones = [1.0] * len(process_ratios)
    ratio = ratio_of_rounds(process_ratios, ones, paired=True)
    num_tests = num_cells * (MAX_PROCESSES - MIN_PROCESSES + 1)
    strict = ratio_of_rounds(process_ratios, ones, paired=True, confidence=1 - 2 * FALSE_ALARM_RATE / num_tests)
    if ratio.value > tolerated and strict.low > 1:
        return Finding("slower", ratio)
    if ratio.value < 1 / tolerated and strict.high < 1:
        return Finding("faster", ratio)
    if ratio.value <= tolerated and ratio.high <= 1 + 2 * threshold:
        return Finding("same", ratio)
    return Finding("inconclusive", ratio, "its times are too noisy: try again on a quieter machine")


def _by_process(result: TimingResult) -> list[list[float]]:
    rounds = rounds_of(result)
    return [rounds[start:end] for start, end in pairwise(accumulate(result.rounds_per_process, initial=0))]
