"""A comparison of two records, for a terminal and as Markdown."""

import re
from collections import Counter

from rich.console import Console
from rich.text import Text

from hopbench.recorded_outcome import diagnosis_of
from hopbench.report.diagnosis import diagnosis_lines
from hopbench.report.formatting import milliseconds, ratio_text, result_phrase, workload_details
from hopbench.report.terminal import printable, say, show_table
from hopbench.schema.results import METRICS, Result, TimingResult
from hopbench.tracking.comparison import OUTCOMES, REGRESSIONS, Change, Comparison
from hopsampler.errors import counted

_HEADERS = ("outcome", "cell", "old", "new", "new / old")
_STYLES = dict.fromkeys(REGRESSIONS, "bold red") | {"inconclusive": "yellow", "faster": "green", "fixed": "green"}


def headline(comparison: Comparison) -> str:
    """`Regression: 1 slower, 53 same.`"""
    counts = comparison.counts
    totals = [
        counted(counts[outcome], "new violation") if outcome == "violation" else f"{counts[outcome]} {outcome}"
        for outcome in OUTCOMES
        if counts[outcome]
    ]
    return f"{comparison.judgement.capitalize()}: {', '.join(totals) or 'nothing was run'}."


def _method_note(comparison: Comparison) -> str:
    thresholds = comparison.thresholds
    note = f"Brackets are 95% confidence intervals. A slowdown must exceed {100 * thresholds.time:g}%, and the noise."
    if any(change.is_count for change in comparison.changes):
        note += f" A rise in instructions must exceed {100 * thresholds.count:g}%."
    return note


def _listed_changes(comparison: Comparison) -> list[Change]:
    """The changes that get a row. Checks that pass on both sides are only counted."""
    return [change for change in comparison.changes if change.outcome != "same" or change.ratio]


def change_phrase(change: Change) -> str:
    return result_phrase(change.result) + (", instructions" if change.is_count else "")


def _row_labels(changes: list[Change]) -> list[str]:
    """What each row ran. Rows that would have the same label also get the details of their workload."""
    uses = Counter(change_phrase(change) for change in changes)
    labels = []
    for change in changes:
        result = change.result
        label = change_phrase(change)
        if uses[label] > 1 and isinstance(result, TimingResult):
            label += f" ({workload_details(result.cell)}, {result.cell.placement})"
        labels.append(label)
    return labels


def _time_or_verdict(result: Result | None) -> str:
    if result is None:
        return "-"
    if not isinstance(result, TimingResult) or result.seconds_per_batch is None:
        return result.verdict
    time = milliseconds(result.seconds_per_batch)
    return time if result.verdict == "ok" else f"{time}, {result.verdict}"


def _old_new_and_ratio(change: Change) -> list[str]:
    if change.is_count:
        counts = [METRICS["instructions_per_batch"].text(result) or "-" for result in (change.old, change.new)]
        return [*counts, f"{change.ratio.value:.3f}×" if change.ratio else "-"]
    ratio = ratio_text(change.ratio) if change.ratio else "-"
    return [_time_or_verdict(change.old), _time_or_verdict(change.new), ratio]


def _diagnosis(change: Change) -> list[str]:
    return diagnosis_lines(diagnosis_of(change.new), change.note) if change.new and not change.is_count else []


def show_comparison(out: Console, comparison: Comparison) -> None:
    changes = _listed_changes(comparison)
    if changes:
        rows = [
            [Text(change.outcome, _STYLES.get(change.outcome, "")), label, *_old_new_and_ratio(change)]
            for change, label in zip(changes, _row_labels(changes), strict=True)
        ]
        show_table(out, _HEADERS, rows, left=_HEADERS[:2])
        say(out, _method_note(comparison), "dim")
    for change in changes:
        if change.is_regression or _diagnosis(change):
            _show_details(out, change)
    say(out)
    doubts = Counter(change.note for change in changes if change.outcome == "inconclusive")
    for note, count in doubts.items():
        say(out, f"inconclusive in {counted(count, 'cell')}: {note}")
    for note in comparison.notes:
        say(out, f"note: {note}")
    for warning in comparison.warnings:
        say(out, f"warning: {warning}", "yellow")
    say(out, headline(comparison), "bold")


def _show_details(out: Console, change: Change) -> None:
    say(out)
    say(out, f"{change.outcome}: {change_phrase(change)}", "bold")
    if change.note:
        say(out, f"  {change.note}")
    for line in _diagnosis(change):
        say(out, f"  {line}")
    if change.result.rerun:
        say(out, f"  rerun: {change.result.rerun}")


def _code_span(text: str) -> str:
    """Markdown that shows `text` literally, even in a table: no markup, link or mention in it takes effect."""
    if not text:
        return ""
    text = printable(text).replace("|", "¦")
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {text} {fence}"


def _code_block(lines: list[str]) -> list[str]:
    return [f"    {printable(line)}" for line in lines]


def unmeasurable_markdown(cause: str) -> str:
    return "\n".join(["## Regression: the working tree cannot be measured.", "", *_code_block([cause]), ""])


def markdown(comparison: Comparison, old_name: str, new_name: str) -> str:
    lines = [f"## {headline(comparison)}", "", f"Old: {_code_span(old_name)}. New: {_code_span(new_name)}.", ""]
    for warning in comparison.warnings:
        lines += [f"> **Warning:** {_code_span(warning)}", ""]
    for note in comparison.notes:
        lines += [f"> **Note:** {_code_span(note)}", ""]
    changes = _listed_changes(comparison)
    if changes:
        lines += [*_markdown_table(changes), "", _method_note(comparison), ""]
    for change in changes:
        if diagnosis := _diagnosis(change):
            lines += [f"Why {_code_span(result_phrase(change.result))} is bad:", "", *_code_block(diagnosis), ""]
    if reruns := [change.result.rerun for change in changes if change.is_regression and change.result.rerun]:
        lines += ["To run the regressions again:", "", *_code_block(list(dict.fromkeys(reruns))), ""]
    return "\n".join(lines)


def _markdown_table(changes: list[Change]) -> list[str]:
    lines = [f"| {' | '.join(_HEADERS)} | note |", "|---|---|--:|--:|--:|---|"]
    for change, label in zip(changes, _row_labels(changes), strict=True):
        outcome = f"**{change.outcome}**" if change.is_regression else change.outcome
        row = [outcome, _code_span(label), *_old_new_and_ratio(change), _code_span(change.note)]
        lines.append(f"| {' | '.join(row)} |")
    return lines
