"""Reading asv's results folder into series over commits."""

import json
import math
import subprocess
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from hopbench.errors import InputError

# Of asv's result files and of its list of benchmarks.
ASV_FORMAT = 2


@dataclass(frozen=True)
class Commit:
    hash: str
    date: float  # seconds since 1970
    subject: str = ""


@dataclass(frozen=True)
class Point:
    value: float | None  # None if it was run and gave no figure
    interval: tuple[float, float] | None = None  # asv's 99% interval of the median


@dataclass
class Series:
    """One benchmark with one choice of parameters, under one version, on one machine and environment."""

    benchmark: str
    parameters: dict[str, str]
    unit: str
    machine: str
    earlier_version: str | None  # if today's suite has another
    points: dict[str, Point] = field(default_factory=dict)  # by commit, the oldest first


@dataclass(frozen=True)
class History:
    commits: list[Commit]  # the oldest first
    series: list[Series]


def load_history(folder: Path) -> History:
    """Commits that git knows to be off the checked-out branch are left out, as `asv publish` does."""
    if not (folder / "benchmarks.json").is_file():
        raise InputError(f"{folder} has no benchmarks.json: name asv's results folder, or fill it with `asv run`")
    benchmarks = _read(folder / "benchmarks.json")
    files = {path: _read(path) for path in sorted(folder.glob("*/*.json")) if path.name != "machine.json"}
    runs: list[tuple[Commit, Path]] = []
    log = _git_log(folder)
    for path, data in files.items():
        known, date = data.get("commit_hash"), data.get("date")
        if not (isinstance(known, str) and isinstance(date, int | float) and 0 <= date < 1e14):
            raise _damaged(path, "it names no commit")
        runs.append((Commit(known, date / 1000, log.get(known, "")), path))
    if any(commit.hash in log for commit, _ in runs):
        order = {known: place for place, known in enumerate(log)}
        runs = sorted((run for run in runs if run[0].hash in log), key=lambda run: order[run[0].hash])
    else:
        runs.sort(key=lambda run: run[0].date)
    series: dict[str, Series] = {}
    machines = _machine_names(files)
    for commit, path in runs:
        try:
            _add(series, files[path], benchmarks, commit.hash, machines[path])
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise _damaged(path, f"{type(error).__name__}: {error}") from None
    return History(list({commit.hash: commit for commit, _ in runs}.values()), list(series.values()))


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
    """Each commit's subject, the oldest first. Empty outside a repository, and in one whose history is cut."""

    def git(*arguments: str) -> str:
        try:
            return subprocess.run(["git", "-C", folder, *arguments], capture_output=True).stdout.decode(
                errors="replace"
            )
        except OSError:
            return ""

    if git("rev-parse", "--is-shallow-repository").strip() != "false":
        return {}
    entries = git("log", "-z", "--topo-order", "--reverse", "--no-show-signature", "--format=%H %s").split("\0")
    return {entry.partition(" ")[0]: entry.partition(" ")[2] for entry in entries if entry}


def _machine_names(files: dict[Path, dict[str, Any]]) -> dict[Path, str]:
    """A machine's environments are numbered where it has several, since their figures cannot share a line."""
    environments: dict[str, list[str]] = {}
    for path in sorted(files, key=lambda path: files[path]["date"]):
        own = environments.setdefault(path.parent.name, [])
        own += {str(files[path].get("env_name"))} - set(own)
    return {
        path: path.parent.name + f", environment {1 + own.index(str(data.get('env_name')))}" * (len(own) > 1)
        for path, data in files.items()
        for own in [environments[path.parent.name]]
    }


def _add(
    series: dict[str, Series], data: dict[str, Any], benchmarks: dict[str, Any], commit: str, machine: str
) -> None:
    for name, values in data["results"].items():
        row, today = dict(zip(data["result_columns"], values, strict=False)), benchmarks.get(name, {})
        choices = list(product(*row.get("params") or []))
        columns = [row.get(key) or [None] * len(choices) for key in ("result", "stats_ci_99_a", "stats_ci_99_b")]
        earlier = None if row.get("version") == today.get("version") else str(row.get("version"))
        for choice, value, low, high in zip(choices, *columns, strict=True):
            if value is None or math.isfinite(value):  # NaN is a skip
                names = today.get("param_names", [])
                names = names if len(names) == len(choice) else range(1, 1 + len(choice))
                parameters = {str(key): text.strip("'") for key, text in zip(names, choice, strict=True)}
                blank = Series(name, parameters, str(today.get("unit", "")), machine, earlier)
                bounded = None not in (value, low, high) and math.isfinite(high - low)
                own = series.setdefault(repr((name, choice, machine, earlier)), blank)
                own.points[commit] = Point(value, (low, high) if bounded else None)
