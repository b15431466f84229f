"""An asv history as the page shows it: charts over commits, and the list of regressions."""

from datetime import UTC, datetime
from typing import Any

from hopbench.processes.limits import format_bytes
from hopbench.records.history import History, Series
from hopbench.records.regressions import VIOLATIONS, Regression, find_regressions
from hopbench.report.words import figure, milliseconds

# What a chart's axis shows of a unit, and the factor that gives it.
_AXES = {"seconds": ("ms", 1e3), "bytes": ("MB", 1e-6)}


def trends(history: History) -> dict[str, Any]:
    places = {commit.hash: place for place, commit in enumerate(history.commits)}
    regressions = sorted(find_regressions(history), key=lambda each: -places[each.commit])
    several = len({series.machine for series in history.series}) > 1
    charts: dict[str, dict[str, Any]] = {}
    counts: dict[tuple[str, str], dict[int, list[str]]] = {}
    for series in history.series:
        if series.unit == VIOLATIONS:
            own = counts.setdefault((_backend(series), f" on {series.machine}" * several), {})
            for commit, point in series.points.items():
                own.setdefault(places[commit], []).extend([_name(series)] * (point.value != 0))
        else:
            axis, factor = _AXES.get(series.unit, (series.unit, 1.0))
            chart = charts.setdefault(_chart(series, several), {"axis": axis, "lines": []})
            marked = [places[each.commit] for each in regressions if each.series is series]
            chart["lines"].append(_line(series, places, factor) | {"regressions": marked})
    risen = {(_backend(each.series), places[each.commit]) for each in regressions if each.series.unit == VIOLATIONS}
    return {
        "commits": [
            {
                "hash": each.hash[:7],
                "subject": each.subject,
                "date": f"{datetime.fromtimestamp(each.date, UTC):%Y-%m-%d}",
            }
            for each in history.commits
        ],
        "machines": sorted({series.machine for series in history.series}),
        "charts": [{"name": name, **chart} for name, chart in sorted(charts.items())],
        "violations": [
            {
                "backend": backend,
                "label": backend + machine,
                "x": sorted(own),
                "series": [own[place] for place in sorted(own)],
                "regressions": [place for place in own if (backend, place) in risen],
            }
            for (backend, machine), own in counts.items()
        ],
        "regressions": [
            {
                "commit": places[each.commit],
                "backend": _backend(each.series),
                "series": _name(each.series) + f" on {each.series.machine}" * several,
                "chart": None if each.series.unit == VIOLATIONS else _chart(each.series, several),
                "change": _change(each),
            }
            for each in regressions
            if each.series.unit != "yardsticks"  # its twin in seconds is listed
        ],
    }


def _backend(series: Series) -> str:
    return series.parameters.get("backend", "native")


def _label(series: Series) -> str:
    return ", ".join(
        value if name in ("backend", "start_method", "placement") else f"{name} {value}"
        for name, value in series.parameters.items()
    )


def _name(series: Series) -> str:
    return series.benchmark + (f" ({_label(series)})" if series.parameters else "")


def _chart(series: Series, several_machines: bool) -> str:
    version = f", earlier version {series.earlier_version[:8]}" if series.earlier_version else ""
    return series.benchmark + version + f" on {series.machine}" * several_machines


def _line(series: Series, places: dict[str, int], factor: float) -> dict[str, Any]:
    points = series.points.values()
    return {
        "backend": _backend(series),
        "label": _label(series) or "native",
        "x": [places[commit] for commit in series.points],
        "y": [None if point.value is None else factor * point.value for point in points],
        "ranges": [point.interval and [factor * end for end in point.interval] for point in points],
    }


def _change(regression: Regression) -> str:
    def text(value: float) -> str:
        unit = regression.series.unit
        if unit in _AXES:
            return milliseconds(value) if unit == "seconds" else format_bytes(value)
        return f"{value:.4g}"

    before, after = regression.before, regression.after
    if after is None:
        return f"{text(before)} → no figure"
    unit = "" if regression.series.unit in _AXES else f" {regression.series.unit}"
    return f"{text(before)} → {text(after)}{unit}" + (f" ({figure(after / before)}×)" if before > 0 else "")
