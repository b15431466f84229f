"""Comparing a new record with an old one, result by result. docs/reference/tracking.md gives the rules."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from hopbench.schema.identity import Key, identity_of
from hopbench.schema.machine import differences
from hopbench.schema.record import Record
from hopbench.schema.results import CheckResult, HazardCase, HazardResult, Result, TimingResult
from hopbench.timing.statistics import EQUAL_WORK, Ratio, interleaved, ratio
from hopbench.tracking.slowdowns import Finding, Thresholds, judge_counts, judge_times

# On identical code, separate runs on a shared machine have differed by up to 38%.
_LARGEST_DRIFT = 1.5

# What can become of a result, the most urgent first.
OUTCOMES = ("violation", "slower", "inconclusive", "still bad", "removed", "added", "fixed", "faster", "same")
REGRESSIONS = ("violation", "slower")
_SEVERITY = {"ok": 0, "wrong": 1, "refused": 1, "failed": 2, "crashed": 2, "hung": 2}


@dataclass(frozen=True)
class Change:
    """What became of one timing, check or hazard."""

    old: Result | None
    new: Result | None
    outcome: str
    note: str = ""
    ratio: Ratio | None = None  # new over old
    is_count: bool = False  # whether it is about a cell's instructions, and not its time or verdict

    @property
    def result(self) -> Result:
        """The new result, or the old one if it was removed."""
        latest = self.new or self.old
        assert latest
        return latest

    @property
    def is_regression(self) -> bool:
        return self.outcome in REGRESSIONS


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]  # the most urgent first
    warnings: list[str]  # reasons why a regression could have been missed
    thresholds: Thresholds
    notes: list[str] = field(default_factory=list)  # what was left out, and leaves no doubt about the rest

    @property
    def counts(self) -> Counter[str]:
        return Counter(change.outcome for change in self.changes)

    @property
    def judgement(self) -> str:
        """`regression`, `inconclusive` or `no regression`."""
        if any(change.is_regression for change in self.changes):
            return "regression"
        counts = self.counts
        in_doubt = counts["inconclusive"] or counts["removed"] or self.warnings
        return "inconclusive" if in_doubt else "no regression"


def compare(old: Record, new: Record, thresholds: Thresholds | None = None) -> Comparison:
    thresholds = thresholds or Thresholds()
    old_results = _results_that_ran(old)
    new_results = _results_that_ran(new)
    machine_differences = differences(old.machine, new.machine)
    pairs = [(old_results[key], result) for key, result in new_results.items() if key in old_results]
    judge = _Judge(thresholds, not machine_differences, sum(isinstance(result, TimingResult) for result, _ in pairs))
    changes = [change for pair in pairs for change in judge.changes(*pair)]
    changes += _unmatched(old_results, new_results, new)
    changes.sort(key=lambda change: OUTCOMES.index(change.outcome))

    warnings = []
    if machine_differences:
        warnings.append(f"the machines differ ({'; '.join(machine_differences)}), so times are not judged")
    for name, record in (("old", old), ("new", new)):
        if record.extra.get("complete") is False:
            warnings.append(f"the {name} record's run was interrupted")
    if not old_results.keys() & new_results.keys():
        warnings.append("the records have no cell in common: run both with the same graphs and flags")
    return Comparison(changes, warnings, thresholds)


def _results_that_ran(record: Record) -> dict[Key, Result]:
    """By identity. If a record has the same thing twice, the worse verdict is kept."""
    results: dict[Key, Result] = {}
    for result in record.results:
        if result.verdict == "skipped":
            continue
        key = identity_of(result)
        if key not in results or _SEVERITY[result.verdict] > _SEVERITY[results[key].verdict]:
            results[key] = result
    return results


def _unmatched(old_results: dict[Key, Result], new_results: dict[Key, Result], new: Record) -> Iterator[Change]:
    """The results that only one side ran. They count as violations only for a backend that both sides ran."""
    shared_backends = {result.backend for key, result in new_results.items() if key in old_results}
    were_all_ok = shared_backends - {result.backend for result in old_results.values() if result.is_bad}
    for key, result in new_results.items():
        if key not in old_results:
            is_violation = result.is_bad and result.backend in were_all_ok
            yield Change(None, result, "violation" if is_violation else "added", result.reason)

    # A check that is skipped with a finding is excused, so it is not a lost feature.
    unexcused = {
        identity_of(result): result
        for result in new.results
        if not (isinstance(result, CheckResult) and result.finding)
    }
    for key, result in old_results.items():
        if key in new_results:
            continue
        now_skipped = unexcused.get(key)
        if now_skipped is None:
            yield Change(result, None, "removed")
        else:
            lost_feature = result.verdict == "ok" and result.backend in shared_backends
            yield Change(result, now_skipped, "violation" if lost_feature else "removed", now_skipped.reason)


@dataclass(frozen=True)
class _Judge:
    thresholds: Thresholds
    same_machine: bool
    num_cells: int

    def changes(self, old: Result, new: Result) -> list[Change]:
        """One change, and a second for a cell whose instructions were counted."""
        if _SEVERITY[new.verdict] > _SEVERITY[old.verdict]:
            return [Change(old, new, "violation", new.reason)]
        if isinstance(old, HazardResult) and isinstance(new, HazardResult) and (case := _worsened_case(old, new)):
            as_that_case = replace(new, **case.as_arguments(), rerun=case.rerun or new.rerun)
            return [Change(old, as_that_case, "violation", f"{case.case}: {case.reason}")]
        if not (isinstance(old, TimingResult) and isinstance(new, TimingResult) and old.is_timed and new.is_timed):
            return [_change_of_verdict(old, new)]

        time, count = self._findings(old, new)
        # A slowdown counts even if it came with a fix, or in code that is still wrong.
        if time.outcome == "slower" or old.verdict == "ok":
            changes = [Change(old, new, time.outcome, time.note, time.ratio)]
        else:
            changes = [_change_of_verdict(old, new)]
        if count:
            changes.append(Change(old, new, count.outcome, count.note, count.ratio, is_count=True))
        return changes

    def _findings(self, old: TimingResult, new: TimingResult) -> tuple[Finding, Finding | None]:
        """By time, and by instructions."""
        time_ratio = ratio(new, old)
        if time_ratio is None:
            return self._judge_unequal_work(old, new), None
        if not self.same_machine:
            return Finding("inconclusive", time_ratio, "the machines differ"), None
        if old.gpu != new.gpu:
            return Finding("inconclusive", time_ratio, f"the GPUs differ ({old.gpu} against {new.gpu})"), None
        time = judge_times(old, new, self.thresholds.time, self.num_cells)
        count = judge_counts(old, new, self.thresholds.count)
        if count and interleaved(old, new) and (time.outcome, count.outcome) == ("faster", "slower"):
            count = replace(count, outcome="same", note="more instructions, but less time")
        may_be_drift = not interleaved(old, new) and time_ratio.value < _LARGEST_DRIFT
        if count and may_be_drift and (time.outcome, count.outcome) == ("slower", "same"):
            note = "the instructions are the same, so the machine may have slowed: use `hopbench gate`"
            time = replace(time, outcome="inconclusive", note=note)
        return time, count

    def _judge_unequal_work(self, old: TimingResult, new: TimingResult) -> Finding:
        """The gate gave both sides the same input, so there a slowdown counts if the extra edges cannot explain it."""
        note = f"edges per batch differ by over {EQUAL_WORK:.0%}"
        if new.rounds_per_process and interleaved(old, new) and old.edges_per_batch and new.edges_per_batch:
            threshold = (1 + self.thresholds.time) * max(1, new.edges_per_batch / old.edges_per_batch) - 1
            finding = judge_times(old, new, threshold, self.num_cells)
            if finding.outcome == "slower":
                return replace(finding, note=note)
        return Finding("inconclusive", note=note)


def _change_of_verdict(old: Result, new: Result) -> Change:
    """For results whose times are not compared, and whose verdict is no worse."""
    if new.is_bad:
        return Change(old, new, "still bad", new.reason)
    if old.is_bad:
        return Change(old, new, "fixed")
    if old.interpreted and new.interpreted:
        return Change(old, new, "same", "interpreted, so only checked")
    if isinstance(new, TimingResult):
        return Change(old, new, "inconclusive", "a record lacks its time")
    return Change(old, new, "same")


def _worsened_case(old: HazardResult, new: HazardResult) -> HazardCase | None:
    """A hazard's verdict is that of its worst case, which could hide another case that has gone bad."""
    old_severities = {case.case: _SEVERITY[case.verdict] for case in old.cases if case.verdict != "skipped"}
    for case in new.cases:
        if case.is_bad and case.case in old_severities and _SEVERITY[case.verdict] > old_severities[case.case]:
            return case
    return None
