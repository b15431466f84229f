"""A comparison of two records, for a terminal and as Markdown."""

import re

from rich.console import Console
from rich.text import Text

from hopbench.errors import counted
from hopbench.records.comparison import OUTCOMES, REGRESSIONS, Change, Comparison
from hopbench.records.record import Result
from hopbench.report.diagnosis import diagnosis_lines
from hopbench.report.terminal import printable, say, show_table
from hopbench.report.words import cell_phrase, milliseconds, ratio_text, workload_details
from hopbench.running.verdicts import diagnosis_of

_HEADERS = ("outcome", "cell", "old", "new", "new over old")
_STYLES = dict.fromkeys(REGRESSIONS, "bold red") | {"inconclusive": "yellow", "faster": "green", "fixed": "green"}


def headline(comparison: Comparison) -> str:
    """`Regression: 1 slower, 53 same.`"""
    counts = comparison.counts
    parts = [
        counted(counts[outcome], "new violation") if outcome == "violation" else f"{counts[outcome]} {outcome}"
        for outcome in OUTCOMES
        if counts[outcome]
    ]
    return f"{comparison.judgement.capitalize()}: {', '.join(parts) or 'nothing was run'}."


def _method(comparison: Comparison) -> str:
    return f"Brackets are 95% intervals. A slowdown counts when it is surely over {100 * comparison.threshold:g}%."


def _worth_a_row(comparison: Comparison) -> list[Change]:
    """Checks that pass on both sides are only counted."""
    return [change for change in comparison.changes if change.outcome != "same" or change.ratio]


def _phrases(changes: list[Change]) -> list[str]:
    """Each cell in words, with its whole workload where less would not tell it from another."""
    short = [cell_phrase(change.cell) for change in changes]
    return [
        f"{phrase} ({workload_details(cell)}, {cell['placement']})"
        if short.count(phrase) > 1 and "graph" in cell
        else phrase
        for phrase, cell in zip(short, (change.cell for change in changes), strict=True)
    ]


def _side(cell: Result | None) -> str:
    if cell is None:
        return "-"
    time = milliseconds(cell["seconds_per_batch"]) if cell.get("seconds_per_batch") else ""
    return ", ".join(filter(None, [time, cell["verdict"] if cell["verdict"] != "ok" or not time else ""]))


def _figures(change: Change) -> list[str]:
    return [_side(change.old), _side(change.new), ratio_text(change.ratio) if change.ratio else "-"]


def _diagnosis(change: Change) -> list[str]:
    return diagnosis_lines(diagnosis_of(change.new), change.note) if change.new else []


def show_comparison(out: Console, comparison: Comparison) -> None:
    changes = _worth_a_row(comparison)
    if changes:
        rows = [
            [Text(change.outcome, _STYLES.get(change.outcome, "")), phrase, *_figures(change)]
            for change, phrase in zip(changes, _phrases(changes), strict=True)
        ]
        show_table(out, _HEADERS, rows, left=_HEADERS[:2])
        say(out, _method(comparison), "dim")
    for change in changes:
        if change.outcome in REGRESSIONS or _diagnosis(change):
            say(out)
            say(out, f"{change.outcome}: {cell_phrase(change.cell)}", "bold")
            rerun = change.cell.get("rerun") and f"rerun: {change.cell['rerun']}"
            for line in filter(None, [change.note, *_diagnosis(change), rerun]):
                say(out, f"  {line}")
    say(out)
    doubts = [change.note for change in changes if change.outcome == "inconclusive"]
    for doubt in dict.fromkeys(doubts):
        say(out, f"inconclusive in {counted(doubts.count(doubt), 'cell')}: {doubt}")
    for warning in comparison.warnings:
        say(out, f"warning: {warning}", "yellow")
    say(out, headline(comparison), "bold")


def _code(text: str) -> str:
    """A code span, which no markup, link or mention in `text` can leave, even in a table."""
    text = printable(text).replace("|", "¦")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if text else ""


def markdown(comparison: Comparison, old_name: str, new_name: str) -> str:
    lines = [f"## {headline(comparison)}", "", f"Old: {_code(old_name)}. New: {_code(new_name)}.", ""]
    for warning in comparison.warnings:
        lines += [f"> **Warning:** {_code(warning)}", ""]
    if changes := _worth_a_row(comparison):
        lines += [f"| {' | '.join(_HEADERS)} | note |", "|---|---|--:|--:|--:|---|"]
        for change, phrase in zip(changes, _phrases(changes), strict=True):
            outcome = f"**{change.outcome}**" if change.outcome in REGRESSIONS else change.outcome
            row = [outcome, _code(phrase), *_figures(change), _code(change.note)]
            lines.append(f"| {' | '.join(row)} |")
        lines += ["", _method(comparison), ""]
    for change in filter(_diagnosis, changes):
        lines += [f"Why {_code(cell_phrase(change.cell))} is bad:", ""]
        lines += [*(f"    {printable(line)}" for line in _diagnosis(change)), ""]
    if reruns := [each.cell["rerun"] for each in changes if each.outcome in REGRESSIONS and each.cell.get("rerun")]:
        lines += ["To run the regressions again:", "", *(f"    {printable(rerun)}" for rerun in reruns), ""]
    return "\n".join(lines)
