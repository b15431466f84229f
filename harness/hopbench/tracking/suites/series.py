"""The base classes of asv suites. A suite lists its cells or checks, and inherits its `track_` series from here.

asv starts a process for every series, and runs all those of one commit in one folder. The first series that needs a
result has it measured, and leaves it there for the others. They only read a file, so they import nothing heavy.
"""

import hashlib
import json
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from hopbench.tracking.versions import COUNTING, GENERATORS, TIMING

if TYPE_CHECKING:
    from hopbench.tracking.suites.fetch import Fetcher

Function = TypeVar("Function", bound=Callable[..., Any])
Message = dict[str, Any]
# What asv takes from a series: a number, samples, NaN for a skip, or None for a failure.
Figure = float | Message | None

# The units that `regressions` tells apart.
SECONDS, RATIO, INSTRUCTIONS, VIOLATIONS = "seconds", "ratio", "instructions", "violations"


def unit(name: str) -> Callable[[Function], Function]:
    """A decorator that gives a series its unit."""

    def mark(function: Function) -> Function:
        vars(function)["unit"] = name
        return function

    return mark


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _cache_file(key: Any) -> Path:
    return Path(f"{_digest(key)}.json")


def _cached(key: Any, keys: Sequence[Any], fetch: Callable[[list[Any]], list[Message]]) -> Message:
    """The result for `key`. If it is not cached, `fetch` gives those of all the `keys` that are not."""
    if not _cache_file(key).exists():
        pending = [other for other in keys if not _cache_file(other).exists()]
        for other, result in zip(pending, fetch(pending), strict=True):
            _cache_file(other).write_text(json.dumps(result))
    result = json.loads(_cache_file(key).read_text())
    assert isinstance(result, dict)
    return result


def _explain(result: Message) -> None:
    """Print why a result is not ok. `asv run --show-stderr` shows it."""
    if result["verdict"] != "ok":
        print(f"{result['verdict']}: {result['reason']}")
    if diagnosis := result.get("diagnosis"):
        print("{cause}: {explanation}. Evidence: {evidence}. Fix: {fix}".format_map(diagnosis))


def _violations(results: Sequence[Message]) -> float:
    """How many results are bad in any way. NaN, which asv takes as a skip, if none was run."""
    for result in results:
        _explain(result)
    verdicts = [result["verdict"] for result in results]
    if set(verdicts) == {"skipped"}:
        return math.nan
    return sum(verdict not in ("ok", "skipped") for verdict in verdicts)


def _figure(results: Sequence[Message], needed: str, samples: Callable[[], Sequence[float]]) -> Figure:
    """`samples` is called if every result has the field `needed`."""
    if reasons := [result["incomparable"] for result in results if "incomparable" in result]:
        print(f"skipped: {reasons[0]}")
        return math.nan
    if lacking := [result for result in results if not result.get(needed)]:
        _explain(lacking[0])
        return math.nan if any(result["verdict"] == "skipped" for result in lacking) else None
    values = samples()
    if len(values) == 1:
        return values[0]
    return {"samples": [float(f"{value:.4g}") for value in values], "number": 1}


class Suite(ABC):
    timeout = 7200  # long, since the harness detects and diagnoses hangs, where asv would only record a failure
    backend: str | None = None  # None for that of `[tool.hopbench]`. An axis of this name overrides it
    optional = False  # whether a peer that is not installed is skipped. Otherwise that is a violation
    # The settings that vary, with their values. They must be the same on every machine, so that one machine's run
    # does not hide the series of another.
    axes: Mapping[str, Sequence[Any]] = {}
    param_names: list[str]
    params: list[list[Any]]

    def __init_subclass__(cls) -> None:
        cls.param_names = list(cls.axes)
        cls.params = [list(values) for values in cls.axes.values()]

    @property
    @abstractmethod
    def fixed(self) -> Mapping[str, Any]:
        """The settings that all of its cells have in common. Without them a class is abstract, and asv passes it by."""

    def setup_cache(self) -> None:  # noqa: B027
        """asv runs all series that share this method in one folder, which is where results are cached."""

    def cell(self, *values: Any) -> Message:
        return {"backend": self.backend, **self.fixed, **dict(zip(self.param_names, values, strict=True))}

    def cells(self) -> list[Message]:
        return [self.cell(*values) for values in product(*self.params)]

    def _cells_like(self, cell: Message) -> list[Message]:
        """Those of its cells that have the same backend, and so can be measured along with this one."""
        return [other for other in self.cells() if other["backend"] == cell["backend"]]

    def _fetcher(self, backend: str | None) -> "Fetcher":
        from hopbench.tracking.project import Project
        from hopbench.tracking.suites.fetch import Fetcher

        source = Path(str(sys.modules[type(self).__module__].__file__))
        return Fetcher(Project.around(source.parent), backend, self.optional)


class Cells(Suite):
    """Timed cells: one for each combination of the axes, with their rounds interleaved."""

    reference: str | None = None  # the commit whose times the ratios divide by
    rounds = 15
    seconds = 1.5
    copies = 1  # how many fresh processes measure each cell

    @property
    def version(self) -> str:
        """It changes with the workload and the method. A new value on an axis keeps the others' history."""
        return _digest([self.backend, self.fixed, self._method(), TIMING, GENERATORS])

    def _method(self) -> list[Any]:
        return [self.rounds, self.seconds, self.copies, self.reference]

    def results(self, values: Sequence[Any]) -> list[Message]:
        """One for each copy."""
        return [self._result(self.cell(*values), copy) for copy in range(self.copies)]

    def _key(self, cell: Message, copy: int) -> list[Any]:
        return [cell, copy, self._method()]

    def _result(self, cell: Message, copy: int) -> Message:
        def fetch(keys: list[Any]) -> list[Message]:
            cells = [key[0] for key in keys]
            return self._fetcher(cell["backend"]).timed(cells, self.rounds, self.seconds, self.reference)

        return _cached(self._key(cell, copy), [self._key(other, copy) for other in self._cells_like(cell)], fetch)

    def figure(self, values: Sequence[Any], samples_of: Callable[[Message], Sequence[float]]) -> Figure:
        """The samples of all copies. A failure gives None, which `track_violations` counts."""
        results = self.results(values)
        return _figure(results, "seconds_per_batch", lambda: [x for result in results for x in samples_of(result)])


class Speed(Cells):
    """The time per batch, its ratio to that of the reference commit, and the number of bad verdicts."""

    # A process can be fast or slow for its whole life by chance.
    copies = 3
    rounds = 8
    seconds = 0.5
    measure = "rounds"  # the field of a result that holds its times

    def _times(self, result: Message) -> list[float]:
        times = result[self.measure]
        return times if isinstance(times, list) else [times]

    @unit(SECONDS)
    def track_seconds(self, *values: Any) -> Figure:
        return self.figure(values, self._times)

    @unit(RATIO)
    def track_ratio(self, *values: Any) -> Figure:
        results = self.results(values)
        references = [result["reference"] for result in results if "reference" in result]

        def ratios() -> list[float]:
            # A slow side skips its later rounds.
            return [
                seconds / reference_seconds
                for result, reference in zip(results, references, strict=True)
                for seconds, reference_seconds in zip(self._times(result), self._times(reference), strict=False)
            ]

        # It is no fault of this commit if the reference cannot be timed.
        untimed = [reference for reference in references if not reference.get("seconds_per_batch")]
        if untimed and all(result.get("seconds_per_batch") for result in results):
            print(f"skipped, for lack of a reference: {untimed[0]['reason']}")
            return math.nan
        return _figure(results, "seconds_per_batch", ratios)

    @unit(VIOLATIONS)
    def track_violations(self, *values: Any) -> float:
        """asv runs this series last. If it is the only one that was chosen, one copy is enough."""
        cell = self.cell(*values)
        copies = [copy for copy in range(self.copies) if not copy or _cache_file(self._key(cell, copy)).exists()]
        return min(_violations([self._result(cell, copy) for copy in copies]), 1)


class Training(Speed):
    """The time per training step, and how much of it is the wait for its batch."""

    copies = 1
    rounds = 5

    @unit("share")
    def track_waiting(self, *values: Any) -> Figure:
        return self.figure(values, lambda result: [result["waiting_share"]])


class FirstBatch(Speed):
    """The wait for the first batch, in several fresh processes."""

    copies = 5
    rounds = 3
    seconds = 0.01
    measure = "first_batch_seconds"


class Counts(Suite):
    """The instructions per batch, and whether counting failed. Its cells must have one thread and no workers."""

    @property
    def version(self) -> str:
        return _digest([self.backend, self.fixed, COUNTING, GENERATORS])

    def counted_together(self, cell: Message) -> list[Message]:
        """The cells that share one process with this one. Each process takes half a minute to start."""
        return self._cells_like(cell)

    def _result(self, values: Sequence[Any]) -> Message:
        cell = self.cell(*values)

        def fetch(keys: list[Any]) -> list[Message]:
            return self._fetcher(cell["backend"]).counted([key[0] for key in keys])

        return _cached([cell, COUNTING], [[other, COUNTING] for other in self.counted_together(cell)], fetch)

    @unit(INSTRUCTIONS)
    def track_instructions(self, *values: Any) -> Figure:
        result = self._result(values)
        return _figure([result], "instructions_per_batch", lambda: [result["instructions_per_batch"]])

    @unit(VIOLATIONS)
    def track_violations(self, *values: Any) -> float:
        return _violations([self._result(values)])


class Checks(Suite):
    """Conformance checks: 0 if one passes, and 1 if it fails, crashes or hangs.

    Each is a benchmark of its own, since asv keeps one version per benchmark.
    """

    kind = "check"  # or "hazard"
    names: Sequence[str] = ()  # of checks, groups of checks or hazards. If there are none, it has them all
    versions: dict[str, int]  # by the name of each check or hazard

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.fixed = {}  # type: ignore[assignment, method-assign]
        cls.versions = _versions(cls.kind, tuple(cls.names))
        for name, version in cls.versions.items():
            setattr(cls, f"track_{name.replace('-', '_')}", _check_series(cls.kind, name, version))

    def _result(self, name: str, values: Sequence[Any]) -> Message:
        backend = self.cell(*values)["backend"]

        def fetch(keys: list[Any]) -> list[Message]:
            return self._fetcher(backend).judged(self.kind, {key[0]: self.versions[key[0]] for key in keys})

        return _cached([name, self.kind, backend], [[other, self.kind, backend] for other in self.versions], fetch)


def _versions(kind: str, names: tuple[str, ...]) -> dict[str, int]:
    if kind == "hazard":
        from hopbench.hazards import catalogue

        return {hazard.name: hazard.version for hazard in catalogue.select(names)}

    from hopbench.conformance import suite

    return {check.name: check.version for check in suite.select(names)}


def _check_series(kind: str, name: str, version: int) -> Callable[..., float]:
    @unit(VIOLATIONS)
    def track(self: Checks, *values: Any) -> float:
        return _violations([self._result(name, values)])

    command = "hazards" if kind == "hazard" else kind
    vars(track).update(version=f"{name}@{version}", pretty_source=f"hopbench {command} --{kind} {name}")
    return track
