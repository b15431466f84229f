"""What the suites are made of. A suite names cells or checks, and gets its series from a class here."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from statistics import median
from typing import Any, TypeVar

from . import fetch
from .entry import Message

Function = TypeVar("Function", bound=Callable[..., Any])
Figure = float | Message | None

_EPOCH = {"backend": "native", "placement": "cpu", "batch_size": 256, "batches": 16, "seed": 0}
ARXIV = _EPOCH | {"graph": "arxiv-like", "fanouts": [15, 10, 5]}
MAG = _EPOCH | {"graph": "mag-like", "scale": 0.1, "fanouts": [25, 10]}
SAMPLER, LOADER = {"level": "sampler"}, {"level": "loader"}
PROCESSES = ["fork", "spawn", "forkserver"]
START_METHODS = [*PROCESSES, "thread"]


def unit(name: str) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        vars(function)["unit"] = name
        return function

    return mark


class Suite(ABC):
    timeout = 7200  # the harness ends what hangs, and says so. asv would only record a failure
    # Fields of a cell, each with its values. They are the same on every machine, so that none hides another's.
    axes: Mapping[str, Sequence[Any]] = {}
    param_names: list[str]
    params: list[list[Any]]

    def __init_subclass__(cls) -> None:
        cls.param_names = list(cls.axes)
        cls.params = [list(values) for values in cls.axes.values()]

    @property
    @abstractmethod
    def fixed(self) -> Message:
        """The fields that all of the suite's cells have in common."""

    def setup_cache(self) -> None:  # noqa: B027
        """asv runs all series that share this method in one folder, which is where `fetch` keeps results."""

    def cell(self, *values: Any) -> Message:
        return self.fixed | dict(zip(self.param_names, values, strict=True))


class Cells(Suite):
    """Timed cells: one for each combination of the axes, all in one wave."""

    rounds, seconds, copies = 15, 1.5, 1

    @property
    def version(self) -> str:
        """It changes with the workload and the method. A new value on an axis keeps the others' history."""
        return fetch.digest([self.fixed, self.rounds, self.seconds, self.copies, fetch.METHODS])

    def results(self, values: Sequence[Any]) -> list[Message]:
        wave = [self.cell(*each) for each in product(*self.params)]
        return fetch.timed(self.cell(*values), wave, self.rounds, self.seconds, self.copies)

    def figure(self, values: Sequence[Any], samples_of: Callable[[Message], Sequence[float]]) -> Figure:
        """Samples as asv takes them. NaN is a skip, and None a failure, which `track_violations` counts."""
        results = self.results(values)
        if any(result["verdict"] == "skipped" for result in results):
            return math.nan
        if not all(result.get("seconds_per_batch") for result in results):
            return None
        samples = [sample for result in results for sample in samples_of(result)]
        if len(samples) == 1:
            return samples[0]
        return {"samples": [float(f"{sample:.4g}") for sample in samples], "number": 1}


class Speed(Cells):
    """The time a batch, with its verdict."""

    def timings(self, result: Message) -> list[tuple[float, float]]:
        """Each sample's seconds, and the yardstick's at the time."""
        return list(zip(result["rounds"], result["yardsticks"], strict=True))

    @unit("seconds")
    def track_seconds(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [seconds for seconds, _ in self.timings(result)])

    @unit("yardsticks")
    def track_relative(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [seconds / yardstick for seconds, yardstick in self.timings(result)])

    @unit("violations")
    def track_violations(self, *values: Any) -> float:
        return fetch.violations(self.results(values))


class Training(Speed):
    """The time a training step, and how much of it is the wait for its batch."""

    rounds = 5

    @unit("share")
    def track_waiting(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result["waiting_share"]])


class FirstBatch(Speed):
    """The wait for the first batch, in several fresh children."""

    rounds, seconds, copies = 3, 0.01, 5

    def timings(self, result: Message) -> list[tuple[float, float]]:
        return [(result["first_batch_seconds"], median(result["yardsticks"]))]


class Checks(Suite):
    """Conformance checks, or hazards. Each is a benchmark of its own, since asv keeps one version a benchmark."""

    kind = "check"  # or "hazard"
    checks: Mapping[str, int] = {}  # each name, and the version that its series is about

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, version in cls.checks.items():
            setattr(cls, f"track_{name.replace('-', '_')}", _check_series(cls.kind, name, version))


def _check_series(kind: str, name: str, version: int) -> Callable[..., float]:
    @unit("violations")
    def track(self: Checks, *values: Any) -> float:
        return fetch.violations([fetch.judged(kind, self.cell(*values)["backend"], name, self.checks)])

    vars(track).update(version=f"{name}@{version}", pretty_source=f"hopbench {fetch.COMMANDS[kind]} --{kind} {name}")
    return track
