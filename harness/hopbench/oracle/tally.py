"""Counts of events whose probability differs from trial to trial, for the audits of LABOR and of walks."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hopbench.oracle.significance import is_surprising, log_tail_bound, percent
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array


class Tallies:
    def __init__(self) -> None:
        self._totals: dict[str, Array] = defaultdict(lambda: np.zeros(3))  # trials, occurrences and their expectation

    def __len__(self) -> int:
        return len(self._totals)

    def add(self, event: str, occurred: Array, probabilities: Array) -> None:
        """`event` starts a sentence that goes on "in 3% of cases". Each trial must be independent of those before."""
        if len(occurred):
            self._totals[event] += len(occurred), occurred.sum(), probabilities.sum()

    def violations(self) -> Iterator[Violation]:
        """The most significant first."""
        found = []
        for event, (trials, count, expected) in self._totals.items():
            # The margin keeps an event that is certain, but for rounding, from counting as impossible to miss.
            probability = float(np.clip(expected / trials, 1e-12, 1 - 1e-12))
            if is_surprising(count, trials, probability):
                message = f"{event} in {percent(count / trials)} of {trials:,.0f} cases, not {percent(probability)}"
                found.append((log_tail_bound(count, trials, probability), message))
        for _, message in sorted(found):
            yield Violation("distribution", message)
