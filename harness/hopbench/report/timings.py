"""The results of `hopbench run` in the terminal: a table for each workload, then the details of each failure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from hopbench.report.algorithms import show_algorithms
from hopbench.report.diagnosis import show_diagnosis
from hopbench.report.formatting import (
    cell_phrase,
    floor_text,
    milliseconds,
    ranks_text,
    ratio_text,
    setup_phrase,
    wait_per_batch,
    workload_phrase,
)
from hopbench.report.learning import show_learning
from hopbench.report.terminal import say, show_table, verdict_text
from hopbench.schema.axes import Role
from hopbench.schema.identity import SETUP_AXES, WORKLOAD_AXES, backends_of, grouped, key_of, setup_order
from hopbench.schema.metrics import MILLISECONDS, Unit
from hopbench.schema.results import METRICS, TimingResult
from hopbench.timing.statistics import EQUAL_WORK, ratio
from hopsampler.errors import counted

_UNEQUAL_WORK = "unequal work"


@dataclass(frozen=True)
class _Column:
    header: str
    entry: Callable[[TimingResult], str | Text]
    align_left: bool = False


def show_timings(out: Console, results: Sequence[TimingResult]) -> None:
    backends = backends_of(results)
    for table in grouped(results, WORKLOAD_AXES).values():
        if any(result.verdict != "skipped" for result in table):
            table.sort(key=lambda result: (*setup_order(result.cell), backends.index(result.backend)))
            _show_workload(out, table)
    show_algorithms(out, results)
    show_learning(out, results)
    _show_check_notes(out, results)
    # A framework that is not installed skips all its cells for one reason, which is shown once.
    skipped_by_reason = {result.reason: result for result in results if result.verdict == "skipped"}
    for result in results:
        if result.is_bad or skipped_by_reason.get(result.reason) is result:
            say(out)
            show_failure(out, result)


def _show_check_notes(out: Console, results: Sequence[TimingResult]) -> None:
    """Point to `hopbench check`, since a verdict covers only the inputs of its workload."""
    known_defects = {result.backend: result.known_defects for result in results if result.verdict == "ok"}
    wrong_backends = {result.backend for result in results if result.verdict == "wrong"}
    notes = [
        f"{backend} has defects that these workloads did not show ({', '.join(checks)}): see `hopbench check`."
        for backend, checks in known_defects.items()
        if checks and backend not in wrong_backends
    ]
    unchecked = [backend for backend, checks in known_defects.items() if checks is None and backend != "native"]
    if unchecked:
        notes.append(
            f"ok covers only these workloads. `hopbench check` tests {', '.join(unchecked)} on more difficult inputs."
        )
    if notes:
        say(out)
    for note in notes:
        say(out, note)


def _show_workload(out: Console, results: list[TimingResult]) -> None:
    timed = [result for result in results if result.is_timed]
    columns = [*_setup_columns(results), *_metric_columns(timed)]
    if len(backends_of(timed)) > 1:
        columns.append(_ratio_column(timed))
    columns.append(_Column("verdict", _verdict_entry, align_left=True))
    rows = [[column.entry(result) for column in columns] for result in results]

    say(out)
    say(out, workload_phrase(results[0].cell), "bold")
    left = [column.header for column in columns if column.align_left]
    show_table(out, [column.header for column in columns], rows, left=left)
    if gpus := sorted({result.gpu for result in timed if result.gpu}):
        say(out, f"GPU: {', '.join(gpus)}")
    if any(result.interpreted for result in results):
        say(out, "interpreted: TRITON_INTERPRET was set, so these cells were checked and not timed")
    if any(result.oversubscribed for result in results):
        say(out, "* more busy processes or threads than cores")
    if any(_UNEQUAL_WORK in row for row in rows):
        advice = "If that is by chance, raise --batches"
        say(out, f"{_UNEQUAL_WORK}: edges per batch differ by over {EQUAL_WORK:.0%}. {advice}")
    for backend, waived in {result.backend: result.waived for result in results}.items():
        for rule, reason in waived.items():
            say(out, f"{backend} waives the rule {rule}: {reason}")
    for result in timed:
        if result.count_error:
            say(out, f"{setup_phrase(result.cell)} could not be counted: {result.count_error}")
    for sentence in floor_sentences(results):
        say(out, sentence)
    if fastest := fastest_sentence(results):
        say(out, fastest)


def _setup_columns(results: Sequence[TimingResult]) -> list[_Column]:
    """The columns that say what each row ran. Those that are at their default in every row are left out."""
    cells = [result.cell for result in results]
    entries: dict[str, Callable[[TimingResult], str]] = {"level": lambda result: result.cell.level}
    if any(cell.is_distributed for cell in cells):
        entries["ranks"] = lambda result: ranks_text(result.cell)
    if any(cell.placement != "cpu" for cell in cells):
        entries["placement"] = lambda result: result.cell.placement
    entries["workers"] = _workers_entry
    if any(cell.phrases(Role.SETUP) for cell in cells):
        entries["options"] = lambda result: ", ".join(result.cell.phrases(Role.SETUP)) or "-"
    entries["backend"] = lambda result: result.backend
    return [_Column(header, entry, align_left=True) for header, entry in entries.items()]


def _workers_entry(result: TimingResult) -> str:
    """`2 spawn`, or `0 (2 threads)`. A star marks a cell that had too few cores."""
    cell = result.cell
    text = f"{cell.workers} {cell.start_method}" if cell.start_method else str(cell.workers)
    if cell.threads > 1:
        text += f" ({cell.threads} threads)"
    return f"{text}*" if result.oversubscribed else text


def _metric_columns(timed: Sequence[TimingResult]) -> list[_Column]:
    """A column for each table metric that was measured in some row."""
    columns = []
    for metric in METRICS.values():
        if metric.in_table and any(metric.value(result) is not None for result in timed):
            columns.append(_number_column(metric.label, metric.unit, metric.value))
            if metric.name == "waiting_share":  # the same wait as a time, which records do not store
                columns.append(_number_column("wait per batch", MILLISECONDS, wait_per_batch))
    return columns


def _number_column(label: str, unit: Unit, value_of: Callable[[TimingResult], float | None]) -> _Column:
    def entry(result: TimingResult) -> str:
        value = value_of(result) if result.is_timed else None
        return "-" if value is None else unit.format(value)

    return _Column(_on_two_lines(f"{label} ({unit.symbol})" if unit.symbol else label), entry)


def _on_two_lines(header: str) -> str:
    """Break a header at the space that makes its column narrowest."""
    words = header.split()
    breaks = [(" ".join(words[:count]), " ".join(words[count:])) for count in range(len(words) - 1, 0, -1)]
    return "\n".join(min(breaks, key=lambda lines: max(map(len, lines)), default=(header,)))


def _ratio_column(timed: Sequence[TimingResult]) -> _Column:
    """Each time over that of the same configuration on native, or on the first backend if native was not timed."""
    base_backend = backends_of(timed)[0]
    bases = {key_of(result.cell, SETUP_AXES): result for result in timed if result.backend == base_backend}

    def entry(result: TimingResult) -> str:
        base = bases.get(key_of(result.cell, SETUP_AXES))
        if base is None or not result.is_timed:
            return "-"
        if result is base:
            return "1"
        time_ratio = ratio(result, base)
        return ratio_text(time_ratio) if time_ratio else _UNEQUAL_WORK

    return _Column(f"time relative\nto {base_backend}", entry)


def _verdict_entry(result: TimingResult) -> Text:
    text = verdict_text(result.verdict)
    if result.waived:
        text += ", with waivers"
    return text + ", interpreted" if result.interpreted else text


@dataclass(frozen=True)
class Ranking:
    """The results of one workload that compete to be its fastest."""

    level: str  # "loader" if any loader ran, and otherwise "sampler"
    candidates: list[TimingResult]  # all that ran at that level
    correct: list[TimingResult]  # the candidates that are ok and timed, fastest first


def ranking_of(results: Sequence[TimingResult]) -> Ranking:
    ran = [result for result in results if result.verdict != "skipped" and not result.interpreted]
    level = "loader" if any(result.cell.level == "loader" for result in ran) else "sampler"
    candidates = [result for result in ran if result.cell.level == level]
    correct = [result for result in candidates if result.verdict == "ok" and result.is_timed]
    return Ranking(level, candidates, sorted(correct, key=lambda result: result.seconds_per_batch or math.inf))


def floor_sentences(results: Sequence[TimingResult]) -> list[str]:
    return [
        f"On {counted(result.cell.threads, 'thread')}, bare {result.backend} takes {text}."
        if result.cell.level == "sampler"
        else f"The loader of {setup_phrase(result.cell)} takes {text}."
        for result in results
        if (text := floor_text(result))
    ]


def fastest_sentence(results: Sequence[TimingResult]) -> str | None:
    """Which correct configuration is fastest, and by how much. None if there is nothing to compare."""
    ranking = ranking_of(results)
    if len(ranking.candidates) < 2:
        return None
    if not ranking.correct:
        return f"No {ranking.level} configuration is correct here."
    best, *slower = ranking.correct
    sentence = f"The fastest correct {ranking.level} is {setup_phrase(best.cell)}"
    if not slower:
        return f"{sentence}."

    # The best of another backend says more than a second configuration of the same one.
    runner_up = next((result for result in slower if result.backend != best.backend), slower[0])
    time_ratio = ratio(runner_up, best)
    if time_ratio is None:
        return f"{sentence}."
    sentence += f"; {setup_phrase(runner_up.cell)} takes {ratio_text(time_ratio)} as long"
    if not time_ratio.significant and time_ratio.high < math.inf:
        sentence += ", which is within the noise"
    if best.seconds_per_epoch is not None and best.versions.get("torch") != runner_up.versions.get("torch"):
        sentence += ". Their models ran on different builds of torch, so compare their waits too"
    return f"{sentence}."


def show_row(out: Console, result: TimingResult, number: int, total: int) -> None:
    """One line for a cell that has just finished."""
    line = f"[{number}/{total}] {cell_phrase(result.cell)}: {result.verdict}"
    if result.seconds_per_batch is not None:
        line += f", {milliseconds(result.seconds_per_batch)} per batch"
    if result.interpreted:
        line += ", interpreted"
    say(out, line)


def show_failure(out: Console, result: TimingResult) -> None:
    """Why a cell is not ok, and the command that runs it again."""
    say(out, f"{result.verdict}: {cell_phrase(result.cell)}", "bold")
    reason = result.reason
    if result.num_violations and result.num_violations > 1:
        reason += f" (and {counted(result.num_violations - 1, 'more violation')})"
    say(out, f"  {reason}")
    show_diagnosis(out, result, 2)
    if recorded := [name for name, text in (("output", result.output), ("stacks", result.stacks)) if text]:
        say(out, f"  the record has its {' and '.join(recorded)}")
    say(out, f"  rerun:    {result.rerun}")
