"""Finding the commits at which a series got worse."""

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
    found = [regression for series in history.series for regression in _rises(series)]
    tracked = {_identity(series, series.benchmark) for series in history.series}
    risen = {(_identity(each.series, each.series.benchmark), each.commit) for each in found}

    def confirmed(regression: Regression) -> bool:
        name = regression.series.benchmark
        stem = name.removesuffix(_SECONDS).removesuffix(_RELATIVE)
        twins = [_identity(regression.series, stem + ending) for ending in (_SECONDS, _RELATIVE) if stem != name]
        return all((twin, regression.commit) in risen for twin in twins if twin in tracked)

    return list(filter(confirmed, found))


def _identity(series: Series, benchmark: str) -> str:
    return repr((benchmark, series.parameters, series.machine, series.earlier_version))


def _rises(series: Series) -> list[Regression]:
    found = []
    for (_, before), (commit, after) in pairwise(series.points.items()):
        if before.value is None:
            continue
        if after.value is None or (series.unit == VIOLATIONS and after.value > before.value):
            found.append(Regression(series, commit, before.value, after.value))
    return found if series.unit == VIOLATIONS else found + _steps_up(series)


def _steps_up(series: Series) -> list[Regression]:
    """Steps as `asv publish` finds them, where the intervals on either side do not meet."""
    try:
        from asv.step_detect import detect_steps
    except ImportError:
        raise InputError("finding regressions in a history needs asv: install hopbench with its asv extra") from None

    commits = [commit for commit, point in series.points.items() if point.value is not None]
    points = [series.points[commit] for commit in commits]
    widths = [point.interval and point.interval[1] - point.interval[0] for point in points]
    steps = (
        detect_steps([point.value for point in points], [2 / width if width else None for width in widths])
        if points
        else []
    )
    found = []
    for (_, _, before, _, noise), (first, _, after, _, more_noise) in pairwise(steps):
        earlier, later = points[first - 1].interval, points[first].interval
        apart = not (earlier and later) or earlier[1] < later[0]
        if apart and after - before > max(THRESHOLD * before, noise, more_noise):
            found.append(Regression(series, commits[first], before, after))
    return found
