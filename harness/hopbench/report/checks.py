"""The results of `hopbench check`: a table of check by backend, and each finding in full."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from hopbench.conformance.suite import CHECKS
from hopbench.errors import counted
from hopbench.records.frame import versions_text
from hopbench.records.identity import backends_of
from hopbench.records.record import BAD_VERDICTS, Result
from hopbench.report.diagnosis import show_diagnosis
from hopbench.report.terminal import say, show_table, verdict_text

# How the table shows a failed check that is no defect, and what that means.
EXCUSED = {
    "difference": ("differs", "its documentation gives the input another meaning"),
    "unpromised": ("unpromised", "it never promised this"),
}


def outcome_word(cell: Result) -> str:
    """Its verdict, or the word for a failure that is no defect."""
    return EXCUSED[cell["finding"]][0] if cell.get("finding") in EXCUSED else str(cell["verdict"])


def _word(cell: Result | None) -> Text:
    if cell is None:
        return Text("-")
    return Text(outcome_word(cell), "yellow") if cell["finding"] in EXCUSED else verdict_text(cell["verdict"])


def show_checks(out: Console, cells: Sequence[Result]) -> None:
    backends = backends_of(cells)
    found = {(cell["check"], cell["backend"]): cell for cell in cells}
    checks = [check for check in CHECKS if any((check.name, name) in found for name in backends)]
    rows = [
        [
            check.group if not number or checks[number - 1].group != check.group else "",
            check.name,
            *(_word(found.get((check.name, name))) for name in backends),
        ]
        for number, check in enumerate(checks)
    ]
    headers = ["group", "check", *backends]
    say(out)
    show_table(out, headers, rows, left=headers)
    for finding, (word, meaning) in EXCUSED.items():
        if any(cell["finding"] == finding for cell in cells):
            say(out, f"{word}: no defect, since {meaning}")
    for name in backends:
        _show_backend(out, name, [found[check.name, name] for check in checks if (check.name, name) in found])


def _show_backend(out: Console, name: str, cells: list[Result]) -> None:
    versions = versions_text(cells[0])
    defects = [cell for cell in cells if cell["finding"] == "defect"]
    say(out)
    if not versions:
        say(out, f"{name}: {cells[0]['verdict']}: {cells[0]['reason']}", "bold")
        show_diagnosis(out, cells[0], 2)
        return
    say(out, f"{name}: a defect in {counted(len(defects), 'check')}" if defects else f"{name}: no defect", "bold")
    where = "interpreted" if cells[0].get("interpreted") else cells[0].get("gpu")
    say(out, f"  {versions}" + f"; {where}" * bool(where), "dim")
    for cell in defects:
        say(out, f"  {cell['check']}: {cell['verdict']}", "bold red")
        for field in ("input", "expected", "got"):
            say(out, f"    {field + ':':<9} {cell[field]}")
        show_diagnosis(out, cell, 4)
        say(out, f"    rerun:    {cell['rerun']}")
    reasons: dict[str, list[str]] = {}
    for cell in cells:
        if cell["verdict"] != "ok" and cell["finding"] != "defect":
            reasons.setdefault(f"{_word(cell)}: {cell['reason']}", []).append(cell["check"])
    for reason, names in reasons.items():
        say(out, f"  {', '.join(names)}: {reason}")


def show_progress_row(out: Console, cell: Result, own: Sequence[Result], total: int) -> None:
    """A line for a check that failed, and one when a backend's `total` checks are done."""
    if cell["verdict"] in BAD_VERDICTS:
        say(out, f"[{len(own)}/{total}] {cell['backend']}, {cell['check']}: {cell['verdict']}")
    if len(own) == total:
        say(out, f"{cell['backend']}: {sum(each['verdict'] == 'ok' for each in own)} of {counted(total, 'check')} ok")
