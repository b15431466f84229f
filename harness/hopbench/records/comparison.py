"""Judging a new record against an old one, cell by cell. docs/comparing.md gives the rules."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from hopbench.errors import InputError, quote
from hopbench.records.identity import CELL, grouped, key_of
from hopbench.records.machine import differences
from hopbench.records.record import Record, Result
from hopbench.records.statistics import EQUAL_WORK, Ratio, interleaved, ratio, ratio_of_rounds, rounds_of

THRESHOLD = 0.10
FEWEST_ROUNDS = 3
# Runs at different times also differ in ways that their own rounds cannot show, so a change must be this much larger.
BETWEEN_RUNS = 1.10
_PACE_WORTH_NAMING = 0.05

# A cell's outcomes, the most urgent first.
OUTCOMES = ("violation", "slower", "inconclusive", "still bad", "removed", "added", "fixed", "faster", "same")
REGRESSIONS = ("violation", "slower")
_SEVERITY = {"ok": 0, "wrong": 1, "refused": 1, "failed": 2, "crashed": 2, "hung": 2}


@dataclass(frozen=True)
class Change:
    """What became of one cell. `ratio` is how many times as long it now takes."""

    old: Result | None
    new: Result | None
    outcome: str
    note: str = ""
    ratio: Ratio | None = None

    @property
    def cell(self) -> Result:
        either = self.new or self.old
        assert either
        return either


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]  # the most urgent first
    warnings: list[str]  # each is a reason not to trust a quiet result
    threshold: float

    @property
    def counts(self) -> Counter[str]:
        return Counter(change.outcome for change in self.changes)

    @property
    def judgement(self) -> str:
        """`regression`, `inconclusive` or `no regression`."""
        counts = self.counts
        if any(counts[outcome] for outcome in REGRESSIONS):
            return "regression"
        in_doubt = counts["inconclusive"] or counts["removed"] or self.warnings
        return "inconclusive" if in_doubt else "no regression"


def compare(old: Record, new: Record, threshold: float = THRESHOLD) -> Comparison:
    if not 0 <= threshold < 100:
        raise InputError(f"the threshold is a share, such as 0.1 for 10%, not {quote(threshold)}")
    olds, news = _cells_run(old), _cells_run(new)
    machines = differences(old.machine, new.machine)
    changes = [_judge(olds[key], news[key], threshold, bool(machines)) for key in news if key in olds]
    changes += _unmatched(olds, news, new)
    warnings = [f"the machines differ ({'; '.join(machines)}), so times are not judged"] * bool(machines)
    for name, record in (("old", old), ("new", new)):
        if record.extra.get("complete") is False:
            warnings.append(f"the {name} record's run was interrupted")
    if not olds.keys() & news.keys():
        warnings.append("the records have no cell in common: run both with the same graphs and flags")
    return Comparison(sorted(changes, key=lambda change: OUTCOMES.index(change.outcome)), warnings, threshold)


def _cells_run(record: Record) -> dict[str, Result]:
    """Of two cells that are the same set-up, the worse stands."""
    run = [cell for cell in record.cells if cell["verdict"] != "skipped"]
    return {key: max(cells, key=lambda cell: _SEVERITY[cell["verdict"]]) for key, cells in grouped(run, CELL).items()}


def _unmatched(olds: dict[str, Result], news: dict[str, Result], new: Record) -> Iterator[Change]:
    """The cells that only one side ran. They are held only against a backend that both sides ran."""
    compared = {cell["backend"] for key, cell in news.items() if key in olds}
    spotless = compared - {cell["backend"] for cell in olds.values() if cell["verdict"] != "ok"}
    for key, cell in news.items():
        if key not in olds:
            blamed = cell["verdict"] != "ok" and cell["backend"] in spotless
            yield Change(None, cell, "violation" if blamed else "added", cell["reason"])
    skipped = {key_of(cell, CELL): cell for cell in new.cells if not cell.get("finding")}
    for key, cell in olds.items():
        if key not in news:
            now = skipped.get(key)
            lost_feature = now and cell["verdict"] == "ok" and cell["backend"] in compared
            yield Change(cell, now, "violation" if lost_feature else "removed", now["reason"] if now else "")


def _judge(old: Result, new: Result, threshold: float, other_machine: bool) -> Change:
    if _SEVERITY[new["verdict"]] > _SEVERITY[old["verdict"]]:
        return Change(old, new, "violation", new["reason"])
    before = {case["case"]: case["verdict"] for case in old.get("cases") or ()}
    for case in new.get("cases") or ():  # a hazard's worst case must not hide another that has gone bad
        if _SEVERITY.get(case["verdict"], 0) > _SEVERITY.get(before.get(case["case"], ""), 2):
            worse = new | {"diagnosis": None} | case
            return Change(old, worse, "violation", f"{case['case']}: {case['reason']}")
    if old.get("seconds_per_batch") and new.get("seconds_per_batch"):
        timing = _judge_times(old, new, threshold, other_machine)
        # The cost of a fix, and of code that is still wrong, is a cost all the same.
        if timing.outcome == "slower" or old["verdict"] == "ok":
            return timing
    if new["verdict"] != "ok":
        return Change(old, new, "still bad", new["reason"])
    if old["verdict"] != "ok":
        return Change(old, new, "fixed")
    if old.get("interpreted") and new.get("interpreted"):
        return Change(old, new, "same", "interpreted, so only checked")
    return Change(old, new, "inconclusive", "a record lacks its time") if "graph" in new else Change(old, new, "same")


def _judge_times(old: Result, new: Result, threshold: float, other_machine: bool) -> Change:
    if (found := ratio(new, old)) is None:
        return Change(old, new, "inconclusive", f"edges a batch differ by over {EQUAL_WORK:.0%}")
    if other_machine:
        return Change(old, new, "inconclusive", "the machines differ", found)
    if old.get("gpu") != new.get("gpu"):
        return Change(old, new, "inconclusive", f"the GPUs differ ({old.get('gpu')} against {new.get('gpu')})", found)
    if min(len(old["rounds"]), len(new["rounds"])) < FEWEST_ROUNDS:
        return Change(old, new, "inconclusive", f"fewer than {FEWEST_ROUNDS} rounds: raise --rounds", found)
    doubt, bar = "the interval is too wide: raise --rounds and --seconds", 1 + threshold
    low, high = found.low, found.high
    if not interleaved(old, new):
        bar *= BETWEEN_RUNS
        if old.get("yardsticks") and new.get("yardsticks"):
            # A judgement must hold whether or not the change in the machine's own pace is allowed for.
            paced = ratio_of_rounds(_in_yardsticks(new), _in_yardsticks(old), paired=False)
            low, high = min(low, paced.low), max(high, paced.high)
            if abs((pace := found.value / paced.value) - 1) > _PACE_WORTH_NAMING:
                doubt = f"the machine itself took {pace:.2f} times as long"
        if low > 1 + threshold:
            doubt = "separate runs cannot settle so small a change: interleave them"
    if low > bar:
        return Change(old, new, "slower", ratio=found)
    if high <= 1 + threshold:
        return Change(old, new, "faster" if high < 1 / bar else "same", ratio=found)
    return Change(old, new, "inconclusive", doubt, found)


def _in_yardsticks(cell: Result) -> list[float]:
    return [seconds / yardstick for seconds, yardstick in zip(rounds_of(cell), cell["yardsticks"], strict=True)]
