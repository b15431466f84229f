"""`Attempt`: one configuration in a search, with its timed rounds and the reason that it was dropped."""

import math
from collections.abc import Callable, Iterable
from statistics import fmean, geometric_mean

from hopbench.schema.outcome import Verdict
from hopbench.schema.results import TimingResult
from hopbench.timing.cell_runner import CellEndedError, CellRunner
from hopbench.timing.statistics import Ratio, ratio_of_rounds

# The fates of an attempt that is dropped.
SLOWER, TIED, OVER_THE_CAP, OUT_OF_TIME = "slower", "within the noise", "over the memory cap", "out of time"


class Attempt:
    def __init__(self, runner: CellRunner) -> None:
        self.runner, self.cell = runner, runner.cell
        self.rounds: dict[int, float] = {}  # its seconds per batch, by the search's number for each round
        self.round_seconds = 0.0  # what its latest round took in all
        self.is_alive = True
        self.is_checking = self.is_checked = False
        self.fate: str | None = None
        self._early_result: TimingResult | None = None

    def do(self, step: Callable[[CellRunner], object]) -> bool:
        """Take a step, if it is alive. Returns whether it still is."""
        try:
            if self.is_alive:
                step(self.runner)
        except CellEndedError as ended:
            self._early_result = ended.result
            self.close()
        return self.is_alive

    def close(self, fate: str | None = None) -> None:
        self.fate = self.fate or fate
        self.is_alive = False
        self.runner.close()

    @property
    def result(self) -> TimingResult | None:
        """As `hopbench run` would record it. An attempt that was dropped before its check has none."""
        return self._early_result or (self.runner.result() if self.is_checked and self.rounds else None)

    @property
    def verdict(self) -> Verdict | None:
        result = self.result
        return result.verdict if result else None

    @property
    def can_be_recommended(self) -> bool:
        return self.verdict == "ok" and self.fate != OVER_THE_CAP

    def seconds(self, rounds: Iterable[int] = ()) -> float:
        """Per batch, in those of these rounds that it took part in, or else in all of its rounds."""
        times = [self.rounds[number] for number in rounds if number in self.rounds] or list(self.rounds.values())
        return geometric_mean(times) if times else math.inf

    def against(self, other: "Attempt") -> Ratio:
        """How many times as long it takes as `other`, by the rounds that they took in turn if there are some."""
        shared = sorted(self.rounds.keys() & other.rounds.keys())
        times = [self.rounds[number] for number in shared or self.rounds]
        other_times = [other.rounds[number] for number in shared or other.rounds]
        return ratio_of_rounds(times, other_times, paired=bool(shared))

    def steady_wait(self) -> float:
        """The seconds per batch that the model waits, once an epoch is under way."""
        after_the_first = [
            wait for waits in self.runner.samples for number, wait in enumerate(waits) if number % self.cell.batches
        ]
        return max(0.0, fmean(after_the_first) - self.cell.step_ms / 1e3)
