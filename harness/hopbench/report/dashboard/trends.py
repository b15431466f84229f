"""An asv history as the page uses it. A commit is referred to by its position on the branch, which is also its x."""

from datetime import UTC, datetime
from typing import Any

from hopbench.report.history import change_text, status_text, value_text
from hopbench.report.terminal import printable
from hopbench.tracking.history import History, Series
from hopbench.tracking.regressions import Step, find_steps

# For a series' unit: the unit that its chart shows, and the factor that converts to it.
_CHART_UNITS = {
    "seconds": ("ms", 1e3),
    "bytes": ("MB", 1e-6),
    "instructions": ("million instructions per batch", 1e-6),
    "ratio": ("time ÷ the reference commit's", 1.0),
}


def trends(history: History) -> dict[str, Any]:
    commits = _commit_axis(history)
    positions = {commit["hash"]: position for position, commit in enumerate(commits)}
    numbers = {id(series): number for number, series in enumerate(history.series)}
    has_several_machines = len({series.machine for series in history.series}) > 1
    return {
        "commits": commits,
        "knows_branch": bool(history.branch),
        "series": [_series_data(series, positions, has_several_machines) for series in history.series],
        "steps": [_step_data(step, positions) | {"series": numbers[id(step.series)]} for step in find_steps(history)],
    }


def _commit_axis(history: History) -> list[dict[str, str]]:
    """Every commit from the first that was measured, whether or not it was measured too."""
    dates = {commit.hash: f"{datetime.fromtimestamp(commit.date, UTC):%Y-%m-%d}" for commit in history.commits}
    subjects = history.branch or dict.fromkeys(dates, "")
    hashes = list(subjects)
    first = hashes.index(history.commits[0].hash) if history.commits else 0
    return [
        {"hash": commit_hash, "subject": printable(subjects[commit_hash]), "date": dates.get(commit_hash, "")}
        for commit_hash in hashes[first:]
    ]


def _series_data(series: Series, positions: dict[str, int], has_several_machines: bool) -> dict[str, Any]:
    axis_unit, factor = _CHART_UNITS.get(series.unit, (series.unit, 1.0))
    version = f", earlier version {series.earlier_version[:8]}" if series.earlier_version else ""
    machine = f" on {series.machine}" if has_several_machines else ""
    return {
        "name": printable(series.name + version),
        "chart": printable(series.benchmark + version + machine),
        "label": printable(series.parameters_text or series.benchmark),
        "backend": printable(series.parameters.get("backend", "native")),
        "machine": printable(series.machine),
        "unit": series.unit,
        "axis_unit": printable(axis_unit),
        "is_current": not series.earlier_version,
        "points": [
            {
                "x": positions[commit],
                "y": None if point.value is None else factor * point.value,
                "text": "no result" if point.value is None else value_text(series.unit, point.value),
                "interval": point.interval and [factor * end for end in point.interval],
            }
            for commit, point in series.points.items()
        ],
    }


def _step_data(step: Step, positions: dict[str, int]) -> dict[str, Any]:
    return {
        "previous": positions[step.previous],
        "commit": positions[step.commit],
        "is_worse": step.is_worse,
        "status": step.status,
        "still_holds": step.still_holds,
        "change": printable(change_text(step)),
        "evidence": printable(status_text(step)),
    }
