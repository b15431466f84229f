"""Finding the commits at which a series got worse."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from hopbench.errors import InputError
from hopbench.records.comparison import THRESHOLD
from hopbench.records.history import History, Series

VIOLATIONS = "violations"
# A time in seconds moves with the machine. Its twin in yardsticks says whether the code moved too.
_SECONDS, _RELATIVE = ".track_seconds", ".track_relative"


@dataclass(frozen=True)
class Regression:
    series: Series
    commit: str
    before: float
    after: float | None  # None if it gave no figure


def find_regressions(history: History) -> list[Regression]:
    """Those that have since been mended too. A time counts only if it rose both in seconds and in yardsticks."""
    places = {commit.hash: place for place, commit in enumerate(history.commits)}
    versions: dict[str, list[Series]] = {}
    for series in history.series:
        versions.setdefault(_identity(series, series.benchmark), []).append(series)
    found = [regression for own in versions.values() for regression in _breakages(own, places)]
    steps = [step for series in history.series if series.unit != VIOLATIONS for step in _steps_up(series)]
    risen = {(_identity(step.series, step.series.benchmark), places[step.commit]) for step in steps}

    def confirmed(step: Regression) -> bool:
        name, place = step.series.benchmark, places[step.commit]
        stem = name.removesuffix(_SECONDS).removesuffix(_RELATIVE)
        twins = {_identity(step.series, stem + ending) for ending in (_SECONDS, _RELATIVE) if stem != name}
        # One noisy point moves a step by a commit.
        return all(any((twin, place + off) in risen for off in (-1, 0, 1)) for twin in twins & versions.keys())

    return found + list(filter(confirmed, steps))


def _identity(series: Series, benchmark: str) -> str:
    return repr((benchmark, series.parameters, series.machine))


def _breakages(versions: list[Series], places: dict[str, int]) -> Iterator[Regression]:
    """Counts of violations that rose, and figures that stopped coming. A new version excuses neither."""
    points = [(commit, point.value, series) for series in versions for commit, point in series.points.items()]
    for (_, before, _), (commit, after, series) in pairwise(sorted(points, key=lambda point: places[point[0]])):
        if before is not None and (after is None or (series.unit == VIOLATIONS and after > before)):
            yield Regression(series, commit, before, after)


def _steps_up(series: Series) -> Iterator[Regression]:
    """Steps as `asv publish` finds them, between intervals that do not meet. Also sure rises that it smooths away."""
    try:
        from asv.step_detect import detect_steps
    except ImportError:
        raise InputError("finding regressions in a history needs asv: install hopbench with its asv extra") from None

    points = [(commit, each.value, each.interval) for commit, each in series.points.items() if each.value is not None]
    weights = [2 / (ends[1] - ends[0]) if ends and ends[1] > ends[0] else None for _, _, ends in points]
    steps = detect_steps([value for _, value, _ in points], weights) if points else []
    levels = {
        first: (before, after)
        for (_, _, before, _, noise), (first, _, after, _, more_noise) in pairwise(steps)
        if after - before > max(THRESHOLD * before, noise, more_noise)
    }
    for place, ((_, before, earlier), (commit, after, later)) in enumerate(pairwise(points), 1):
        if place in levels and (not (earlier and later) or later[0] > earlier[1]):
            yield Regression(series, commit, *levels[place])
        elif earlier and later and later[0] > (1 + THRESHOLD) * earlier[1]:
            yield Regression(series, commit, before, after)
