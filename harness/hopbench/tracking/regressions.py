"""Finding the commits at which a series changed, and how sure that is. docs/reference/tracking.md gives the rules."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist, median
from typing import Literal

from hopbench.tracking.history import History, Series
from hopbench.tracking.rerun_log import Rerun
from hopbench.tracking.slowdowns import COUNT_THRESHOLD, GATE_THRESHOLD, THRESHOLD
from hopbench.tracking.suites.series import INSTRUCTIONS, RATIO, SECONDS, VIOLATIONS

# The chance that noise alone shows a step anywhere in a whole history.
_FALSE_ALARM_RATE = 0.05
# These do not depend on the machine's speed, so a step in them needs no rerun.
_UNTIMED_UNITS = (INSTRUCTIONS, "bytes", "descriptors")
# Earlier releases also stored each time in this unit, which has more noise than seconds have.
_IGNORED_UNIT = "yardsticks"
# With fewer differences between commits, only the points' own intervals tell a series' noise.
_FEWEST_DIFFERENCES = 4
_NORMAL = NormalDist()

Status = Literal["confirmed", "unconfirmed", "refuted"]


@dataclass(frozen=True)
class Step:
    series: Series
    previous: str  # the commit that it is measured from: the last with a point, unless the change crept in
    commit: str
    before: float
    after: float | None  # None if the benchmark failed
    status: Status = "confirmed"
    rerun: Rerun | None = None

    @property
    def is_worse(self) -> bool:
        return self.after is None or self.after > self.before

    @property
    def awaits_rerun(self) -> bool:
        """A rise in instructions is certain, but a rerun can show that it saves time."""
        is_rise_in_count = self.series.unit == INSTRUCTIONS and self.is_worse and self.after is not None
        return self.status == "unconfirmed" or (is_rise_in_count and not self.rerun and not self.series.earlier_version)

    @property
    def still_holds(self) -> bool:
        """Whether the series' latest point is nearer to the value after this step than to the one before."""
        latest = list(self.series.points.values())[-1].value
        if latest is None or self.after is None:
            return latest is None
        return (latest > (self.before + self.after) / 2) == self.is_worse


def find_regressions(history: History) -> list[Step]:
    """The steps for the worse that no rerun has refuted, including those that were fixed since."""
    return [step for step in find_steps(history) if step.is_worse and step.status != "refuted"]


def find_steps(history: History) -> list[Step]:
    positions = {commit.hash: position for position, commit in enumerate(history.commits)}
    versions_by_key: dict[str, list[Series]] = {}
    for series in history.series:
        versions_by_key.setdefault(_key(series, series.benchmark), []).append(series)
    steps = [step for versions in versions_by_key.values() for step in _breakages(versions, positions)]

    # A timed series of an earlier version cannot be rerun, since today's suite measures something else.
    measured = [
        series
        for series in history.series
        if series.unit in _UNTIMED_UNITS or not (series.earlier_version or series.unit in (VIOLATIONS, _IGNORED_UNIT))
    ]
    num_tests = sum(len(series.points) - 1 for series in measured if series.unit != INSTRUCTIONS)
    deviations = _NORMAL.inv_cdf(1 - _FALSE_ALARM_RATE / 2 / max(1, num_tests))
    ratios = {_key(series, _suite_of(series)): series for series in measured if series.unit == RATIO}
    for series in measured:
        # Seconds also move with the machine's speed, so they count only where there are no ratios.
        twin = ratios.get(_key(series, _suite_of(series))) if series.unit == SECONDS else None
        for step in _level_changes(series, deviations):
            if not (twin and {step.previous, step.commit} <= _values(twin).keys()):
                steps.append(_with_rerun(step, history))
    return steps


def _key(series: Series, name: str) -> str:
    return repr((name, series.parameters, series.machine))


def _suite_of(series: Series) -> str:
    return series.benchmark.rpartition(".")[0]


def _values(series: Series) -> dict[str, float]:
    return {commit: point.value for commit, point in series.points.items() if point.value and point.value > 0}


def _breakages(versions: list[Series], positions: dict[str, int]) -> Iterator[Step]:
    """Where a count of violations changed, or a benchmark began to fail. These count across versions too."""
    points = [(commit, point.value, series) for series in versions for commit, point in series.points.items()]
    points.sort(key=lambda point: positions[point[0]])
    for (previous, before, _), (commit, after, series) in pairwise(points):
        if before is not None and (after is None or (series.unit == VIOLATIONS and after != before)):
            yield Step(series, previous, commit, before, after)


def _level_changes(series: Series, deviations: float) -> Iterator[Step]:
    """Each point that is too far from the level of the points since the last step."""
    values = _values(series)
    differences = [abs(math.log(later / earlier)) for earlier, later in pairwise(values.values())]
    level = list(values)[:1]  # the commits since the last step
    for index, (previous, commit) in enumerate(pairwise(values)):
        if series.unit == INSTRUCTIONS:
            before = values[level[0]]
            threshold = smallest = math.log1p(COUNT_THRESHOLD)
        else:
            before = median(values[earlier] for earlier in level)
            smallest = math.log1p(GATE_THRESHOLD if series.unit == RATIO else THRESHOLD)
            noise = _noise(series, differences[:index] + differences[index + 1 :])
            threshold = max(smallest, deviations * noise * math.sqrt(1 + 1 / len(level)))
        is_sudden = differences[index] > smallest
        if series.unit == INSTRUCTIONS and is_sudden:
            before = values[previous]
        # A probe can catch one descriptor that is open only for a moment.
        is_transient = series.unit == "descriptors" and abs(values[commit] - before) <= 1
        if abs(math.log(values[commit] / before)) > threshold and not is_transient:
            # A change that crept in over several commits would not show in a rerun of the last two.
            yield Step(series, previous if is_sudden else level[0], commit, before, values[commit])
            level = []
        level.append(commit)


def _noise(series: Series, differences: list[float]) -> float:
    """The standard deviation of a point's logarithm. Medians keep the real steps out of it."""
    intervals = [point.interval for point in series.points.values() if point.interval and point.interval[0] > 0]
    widths = [math.log(high / low) for low, high in intervals if high >= low]
    within_runs = median(widths) / 2 / _NORMAL.inv_cdf(0.995) if widths else 0.0
    if len(differences) < _FEWEST_DIFFERENCES:
        return within_runs
    return max(within_runs, median(differences) / math.sqrt(2) / _NORMAL.inv_cdf(0.75))


def _with_rerun(step: Step, history: History) -> Step:
    series = step.series
    subject = (_suite_of(series), series.parameters, series.cpu, step.previous, step.commit)
    rerun = next((rerun for rerun in reversed(history.reruns) if rerun.subject == subject), None)
    outcome = rerun.outcome if rerun else "inconclusive"
    agreeing, opposite = ("slower", "faster") if step.is_worse else ("faster", "slower")
    status: Status
    if series.unit in _UNTIMED_UNITS:
        # Instructions can buy time, as those of a prefetch do.
        status = "refuted" if series.unit == INSTRUCTIONS and outcome == opposite else "confirmed"
        rerun = rerun if series.unit == INSTRUCTIONS else None
    elif outcome == "inconclusive":
        status = "unconfirmed"
    else:
        status = "confirmed" if outcome == agreeing else "refuted"
    return replace(step, status=status, rerun=rerun)
