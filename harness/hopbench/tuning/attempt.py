"""`Attempt`: one set-up in a search, with its rounds and its fate."""

import math
from collections.abc import Callable, Iterable
from statistics import fmean, geometric_mean
from typing import Any

from hopbench.records.identity import SETUP
from hopbench.records.record import Result
from hopbench.records.statistics import Ratio, ratio_of_rounds
from hopbench.running.trial import Trial, TrialEndedError

SLOWER, TIED, OVER_THE_CAP, OUT_OF_TIME = "slower", "within the noise", "over the memory cap", "out of time"


class Attempt:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.cell = trial, trial.cell
        self.rounds: dict[int, float] = {}  # its seconds a batch, by the search's number for each round
        self.round_seconds = 0.0  # what its latest round took in all
        self.is_alive, self.is_checking, self.is_checked = True, False, False
        self.fate: str | None = None  # why it was dropped
        self._ending: Result | None = None

    def do(self, step: Callable[[Trial], object]) -> bool:
        """Whether it is still alive after this."""
        try:
            if self.is_alive:
                step(self.trial)
        except TrialEndedError as ended:
            self._ending = ended.result
            self.close()
        return self.is_alive

    def close(self, fate: str | None = None) -> None:
        self.fate = self.fate or fate
        self.is_alive = False
        self.trial.close()

    @property
    def result(self) -> Result | None:
        """A cell, as `run` would record it. One that was dropped before its check has none."""
        return self._ending or (self.trial.result() if self.is_checked and self.rounds else None)

    @property
    def verdict(self) -> str | None:
        return str(result["verdict"]) if (result := self.result) else None

    @property
    def is_fit(self) -> bool:
        """To be recommended."""
        return self.verdict == "ok" and self.fate != OVER_THE_CAP

    def seconds(self, rounds: Iterable[int] = ()) -> float:
        """A batch, in those of these rounds that it had, or else in all its own."""
        chosen = [self.rounds[own] for own in rounds if own in self.rounds] or [*self.rounds.values()]
        return geometric_mean(chosen) if chosen else math.inf

    def against(self, other: "Attempt") -> Ratio:
        """By the rounds that they took in turn, where there are some."""
        shared = sorted(self.rounds.keys() & other.rounds.keys())
        ours, theirs = ([own.rounds[number] for number in shared or own.rounds] for own in (self, other))
        return ratio_of_rounds(ours, theirs, paired=bool(shared))

    def steady_wait(self) -> float:
        """The seconds a batch that the model waits once an epoch is under way."""
        later = [wait for own in self.trial.samples for at, wait in enumerate(own) if at % self.cell.batches]
        return max(0.0, fmean(later) - self.cell.step_ms / 1e3)

    def summary(self) -> dict[str, Any]:
        """As plain values."""
        setup = ("backend", "graph", "frontier", *SETUP)
        result = self.result or {}
        told: dict[str, Any] = {
            name: result[name] for name in ("verdict", "reason", "rerun", "diagnosis") if name in result
        }
        return {name: getattr(self.cell, name) for name in setup} | {
            "fate": self.fate,
            "rounds": len(self.rounds),
            **told,
        }
