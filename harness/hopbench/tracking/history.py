"""Reading asv's results folder into series over commits."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from hopbench.tracking.git import Repository
from hopbench.tracking.rerun_log import Rerun, load_reruns
from hopsampler.errors import InputError

# The format version of asv's result files and of its list of benchmarks.
ASV_FORMAT = 2
# The values of these parameters need no name beside them.
_SELF_EXPLANATORY = ("backend", "start_method", "placement")
# Units by the name of a series, for benchmarks that the suites no longer have.
_RETIRED_UNITS = {"track_relative": "yardsticks"}


@dataclass(frozen=True)
class Commit:
    hash: str
    date: float  # seconds since 1970
    subject: str = ""


@dataclass(frozen=True)
class Point:
    value: float | None  # None if the benchmark ran and failed
    interval: tuple[float, float] | None = None  # asv's 99% interval of the median


@dataclass
class Series:
    """One benchmark with one choice of parameters, under one version, on one machine and environment."""

    benchmark: str
    parameters: dict[str, str]
    unit: str
    machine: str
    earlier_version: str | None  # its version, if the current suite has a different one
    cpu: str
    points: dict[str, Point] = field(default_factory=dict)  # by commit, the oldest first

    @property
    def parameters_text(self) -> str:
        return ", ".join(
            value if name in _SELF_EXPLANATORY else f"{name} {value}" for name, value in self.parameters.items()
        )

    @property
    def name(self) -> str:
        return f"{self.benchmark} ({self.parameters_text})" if self.parameters else self.benchmark


@dataclass(frozen=True)
class History:
    commits: list[Commit]  # the oldest first
    series: list[Series]
    reruns: list[Rerun]
    # Every commit of the branch, measured or not, with its subject, the oldest first. Empty if git does not know them.
    branch: dict[str, str]


def load_history(folder: Path) -> History:
    """Commits that git knows to be off the checked-out branch are left out, as `asv publish` does."""
    if not (folder / "benchmarks.json").is_file():
        raise InputError(f"{folder} has no benchmarks.json: name asv's results folder, or fill it with `asv run`")
    benchmarks = _read(folder / "benchmarks.json")
    files = {path: _read(path) for path in sorted(folder.glob("*/*.json")) if path.name != "machine.json"}
    branch = _git_log(folder)
    runs = _runs_in_order(files, branch)
    machines = _machine_names(files)

    series_by_key: dict[str, Series] = {}
    for commit, path in runs:
        try:
            for key, series, point in _points(files[path], benchmarks, machines[path]):
                series_by_key.setdefault(key, series).points[commit.hash] = point
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise _damaged(path, f"{type(error).__name__}: {error}") from None
    commits = {commit.hash: commit for commit, _ in runs}
    if branch.keys().isdisjoint(commits):  # the results are another repository's
        branch = {}
    return History(list(commits.values()), list(series_by_key.values()), load_reruns(folder), branch)


def _runs_in_order(files: dict[Path, dict[str, Any]], subjects: dict[str, str]) -> list[tuple[Commit, Path]]:
    """Each result file with its commit, the oldest first: in git's order if it knows any of them, or else by date."""
    runs = []
    for path, data in files.items():
        commit_hash, milliseconds = data.get("commit_hash"), data.get("date")
        if not (isinstance(commit_hash, str) and isinstance(milliseconds, int | float) and 0 <= milliseconds < 1e14):
            raise _damaged(path, "it names no commit")
        runs.append((Commit(commit_hash, milliseconds / 1000, subjects.get(commit_hash, "")), path))

    on_branch = [(commit, path) for commit, path in runs if commit.hash in subjects]
    if not on_branch:
        return sorted(runs, key=lambda run: run[0].date)
    positions = {commit_hash: position for position, commit_hash in enumerate(subjects)}
    return sorted(on_branch, key=lambda run: positions[run[0].hash])


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is not one of asv's files, or is damaged ({cause}): restore it, or move it away")


def _read(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes()) if path.is_file() else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise _damaged(path, str(error)) from None
    if not isinstance(data, dict) or not isinstance(version := data.get("version"), int):
        raise _damaged(path, "it has no version")
    if version != ASV_FORMAT:
        fix = "upgrade hopbench" if version > ASV_FORMAT else "run `asv update`"
        raise InputError(f"{path} is in asv's format {version} and this reads {ASV_FORMAT}: {fix}")
    return data


def _git_log(folder: Path) -> dict[str, str]:
    """Each commit's subject by its hash, the oldest first. Empty outside a repository, and in a shallow clone."""
    try:
        repository = Repository.around(folder)
        return {} if repository.is_shallow else repository.subjects()
    except InputError:
        return {}


def _machine_names(files: dict[Path, dict[str, Any]]) -> dict[Path, str]:
    """The machine of each file. Where it has several environments they are numbered, since their times differ."""
    environments_by_machine: dict[str, list[str]] = {}
    for path in sorted(files, key=lambda path: files[path]["date"]):
        environments = environments_by_machine.setdefault(path.parent.name, [])
        environment = str(files[path].get("env_name"))
        if environment not in environments:
            environments.append(environment)

    names = {}
    for path, data in files.items():
        names[path] = path.parent.name
        environments = environments_by_machine[path.parent.name]
        if len(environments) > 1:
            names[path] += f", environment {environments.index(str(data.get('env_name'))) + 1}"
    return names


def _points(data: dict[str, Any], benchmarks: dict[str, Any], machine: str) -> Iterator[tuple[str, Series, Point]]:
    """Each point in one result file, after the key of its series and that series with no points."""
    cpu = str(data.get("params", {}).get("cpu", ""))
    for name, stored_row in data["results"].items():
        row = dict(zip(data["result_columns"], stored_row, strict=False))  # asv leaves out trailing empty columns
        current = benchmarks.get(name) or _retired(name, benchmarks)
        earlier_version = None if row.get("version") == current.get("version") else str(row.get("version"))
        combinations = list(product(*(row.get("params") or [])))
        absent = [None] * len(combinations)
        values, lows, highs = (row.get(column) or absent for column in ("result", "stats_ci_99_a", "stats_ci_99_b"))
        for combination, value, low, high in zip(combinations, values, lows, highs, strict=True):
            if value is not None and not math.isfinite(value):  # NaN is a skip
                continue
            parameters = _named_parameters(current.get("param_names", []), combination)
            series = Series(name, parameters, str(current.get("unit", "")), machine, earlier_version, cpu)
            interval = None
            if value is not None and low is not None and high is not None and math.isfinite(high - low):
                interval = (low, high)
            key = repr((name, combination, machine, earlier_version))
            yield key, series, Point(value, interval)


def _retired(name: str, benchmarks: dict[str, Any]) -> dict[str, Any]:
    """What is known of a benchmark that asv has dropped from its list: its suite's parameters, and perhaps its unit."""
    suite, _, series = name.rpartition(".")
    siblings = [listed for other, listed in benchmarks.items() if other.rpartition(".")[0] == suite and suite]
    return {
        "unit": _RETIRED_UNITS.get(series, ""),
        "param_names": siblings[0].get("param_names", []) if siblings else [],
    }


def _named_parameters(names: list[str], values: tuple[str, ...]) -> dict[str, str]:
    """They are numbered if the current suite has a different number of them. asv stores each value's `repr`."""
    if len(names) != len(values):
        names = [str(number) for number in range(1, len(values) + 1)]
    return {str(name): value.strip("'") for name, value in zip(names, values, strict=True)}
