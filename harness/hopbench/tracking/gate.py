"""Judging one copy of a project against another: by its checks, its times and its instructions."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from hopbench.schema.identity import Key, identity_of
from hopbench.schema.record import Record
from hopbench.schema.results import TimingResult
from hopbench.timing.counting.launch import is_countable, why_no_counts
from hopbench.tracking.cells import CellSettings
from hopbench.tracking.comparison import Comparison, compare
from hopbench.tracking.counts import count_cells, with_count
from hopbench.tracking.paired_timing import Pair, Progress, time_until_settled
from hopbench.tracking.project import Project
from hopbench.tracking.sides import Side, run_checks, why_untimable
from hopbench.tracking.slowdowns import COUNT_THRESHOLD, GATE_THRESHOLD, Thresholds, judge_times
from hopbench.tracking.trees import build_tree
from hopsampler.errors import counted

SUMMARY, BASE_RECORD, HEAD_RECORD = "summary.md", "base.json", "head.json"


@dataclass(frozen=True)
class Plan:
    """What is measured on each side."""

    project: Project
    backend: str
    cells: Sequence[CellSettings]
    checks: dict[str, int]  # their versions, by name
    thresholds: Thresholds
    counts: bool = True  # whether the cells that allow it are also counted

    @classmethod
    def of(cls, project: Project, backend: str, threshold: float | None = None) -> "Plan":
        """From the project's settings, which `threshold` overrides."""
        settings = project.settings
        time = next(value for value in (threshold, settings.threshold, GATE_THRESHOLD) if value is not None)
        count = COUNT_THRESHOLD if settings.count_threshold is None else settings.count_threshold
        checks = {check.name: check.version for check in project.checks()}
        return cls(project, backend, project.cells(backend), checks, Thresholds(time, count))


@contextmanager
def built_side(plan: Plan, commit: str | None, name: str) -> Iterator[Side]:
    """A commit, or the working tree for None, built in a temporary folder. Raises UnusableTreeError."""
    with ExitStack() as resources:
        folder = resources.enter_context(TemporaryDirectory(prefix="hopbench-", ignore_cleanup_errors=True))
        side = resources.enter_context(Side(build_tree(plan.project, plan.backend, commit, Path(folder, "tree"), name)))
        side.require_backend(plan.backend)
        yield side


@dataclass
class Trial:
    """The measurements of two sides so far. Each step raises BrokenSideError if a side stops answering."""

    plan: Plan
    old: Side
    new: Side
    progress: Progress
    cells_by_identity: dict[Key, CellSettings] = field(default_factory=dict)
    _warnings: list[str] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.old_record, self.new_record = Record(self.old.machine), Record(self.new.machine)

    def run(self, stop_at_first_regression: bool = False) -> Comparison:
        for step in (self._check, self._time, self._count):
            step()
            if stop_at_first_regression and self._comparison().judgement == "regression":
                break
        return self._comparison()

    def _comparison(self) -> Comparison:
        comparison = compare(self.old_record, self.new_record, self.plan.thresholds)
        comparison.warnings.extend(self._warnings)
        comparison.notes.extend(self._notes)
        return comparison

    def _check(self) -> None:
        if self.plan.checks:
            self.progress(f"running {counted(len(self.plan.checks), 'check')} on each side")
            old_results, new_results = run_checks([self.old, self.new], self.plan.backend, self.plan.checks)
            self.old_record.results += old_results
            self.new_record.results += new_results

    def _time(self) -> None:
        cells = []
        for cell in self.plan.cells:
            if lacking := why_untimable(cell, self.old, self.new):
                self._warnings.append(f"a cell on {Path(cell['graph']).name} went untimed: {lacking}")
            else:
                cells.append(cell)

        def is_settled(pair: Pair) -> bool:
            old, new = pair
            has_violation = new.is_bad and not old.is_bad
            return (
                has_violation or judge_times(old, new, self.plan.thresholds.time, len(cells)).outcome != "inconclusive"
            )

        pairs = time_until_settled(self.old, self.new, cells, is_settled, self.progress)
        for cell, (old, new) in zip(cells, pairs, strict=True):
            self.cells_by_identity[identity_of(new)] = cell
            self.old_record.results.append(old)
            self.new_record.results.append(new)
            if old.verdict == new.verdict == "skipped":
                self._notes.append(f"a cell on {new.cell.graph} was skipped: {new.reason}")
            elif old.is_bad and not old.is_timed:
                self._warnings.append(f"a cell on {old.cell.graph} has no time on {self.old.tree.name}: {old.reason}")
        if pairs and all(old.verdict == "skipped" for old, _ in pairs):
            self._warnings.append(
                "every cell was skipped: list some that the backend supports in [tool.hopbench.cells]"
            )

    def _count(self) -> None:
        countable = [
            (old, new)
            for old, new in zip(self.old_record.timings, self.new_record.timings, strict=True)
            if old.is_timed and new.is_timed and is_countable(new.cell)
        ]
        if not (self.plan.counts and countable):
            return
        if reason := why_no_counts():
            self._notes.append(f"instructions were not counted, since {reason}")
            return
        self.progress(f"counting the instructions of {counted(len(countable), 'cell')} on each side")
        cells = [self.cells_by_identity[identity_of(new)] for _, new in countable]
        old_counts, new_counts = count_cells([self.old, self.new], cells)
        for (old, new), old_count, new_count in zip(countable, old_counts, new_counts, strict=True):
            _add_count(self.old_record, old, old_count)
            _add_count(self.new_record, new, new_count)


def _add_count(record: Record, timed: TimingResult, count: TimingResult) -> None:
    record.results[record.results.index(timed)] = with_count(timed, count)
