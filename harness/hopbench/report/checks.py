"""The results of `hopbench check` in the terminal: a table of check by backend, then each finding in full."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from hopbench.conformance.suite import CHECKS
from hopbench.report.diagnosis import show_diagnosis
from hopbench.report.formatting import versions_text
from hopbench.report.terminal import say, show_table, verdict_text
from hopbench.schema.identity import backends_of
from hopbench.schema.results import CheckResult, Result
from hopsampler.errors import counted


class Excuse(NamedTuple):
    """Why a failed check is not a defect."""

    word: str  # shown in place of the verdict
    meaning: str


# By `CheckResult.finding`.
EXCUSES = {
    "difference": Excuse("differs", "its documentation gives the input another meaning"),
    "unpromised": Excuse("unpromised", "it never promised this"),
}


def outcome_word(result: Result) -> str:
    """Its verdict, or the word for a failed check that is not a defect."""
    if isinstance(result, CheckResult) and result.finding in EXCUSES:
        return EXCUSES[result.finding].word
    return result.verdict


def _table_entry(result: CheckResult | None) -> Text:
    if result is None:
        return Text("-")
    return Text(outcome_word(result), "yellow") if result.finding in EXCUSES else verdict_text(result.verdict)


def show_checks(out: Console, results: Sequence[CheckResult]) -> None:
    backends = backends_of(results)
    by_check: dict[str, dict[str, CheckResult]] = {}
    for result in results:
        by_check.setdefault(result.check, {})[result.backend] = result
    checks = [check for check in CHECKS if check.name in by_check]

    rows = []
    previous_group = None
    for check in checks:
        entries = [_table_entry(by_check[check.name].get(backend)) for backend in backends]
        rows.append([check.group if check.group != previous_group else "", check.name, *entries])
        previous_group = check.group
    headers = ["group", "check", *backends]
    say(out)
    show_table(out, headers, rows, left=headers)

    for finding, excuse in EXCUSES.items():
        if any(result.finding == finding for result in results):
            say(out, f"{excuse.word}: not a defect, since {excuse.meaning}")
    for backend in backends:
        in_table_order = [by_check[check.name][backend] for check in checks if backend in by_check[check.name]]
        _show_backend(out, backend, in_table_order)


def _show_backend(out: Console, backend: str, results: list[CheckResult]) -> None:
    first = results[0]
    say(out)
    if not first.versions:  # it never started, so all its checks have the same outcome
        say(out, f"{backend}: {first.verdict}: {first.reason}", "bold")
        show_diagnosis(out, first, 2)
        return

    defects = [result for result in results if result.finding == "defect"]
    summary = f"a defect in {counted(len(defects), 'check')}" if defects else "no defect"
    say(out, f"{backend}: {summary}", "bold")
    device = "interpreted" if first.interpreted else first.gpu
    say(out, f"  {versions_text(first)}; {device}" if device else f"  {versions_text(first)}", "dim")
    for defect in defects:
        _show_defect(out, defect)

    checks_by_reason: dict[str, list[str]] = {}
    for result in results:
        if result.verdict != "ok" and result.finding != "defect":
            checks_by_reason.setdefault(f"{outcome_word(result)}: {result.reason}", []).append(result.check)
    for reason, checks in checks_by_reason.items():
        say(out, f"  {', '.join(checks)}: {reason}")


def _show_defect(out: Console, result: CheckResult) -> None:
    say(out, f"  {result.check}: {result.verdict}", "bold red")
    say(out, f"    input:    {result.input}")
    say(out, f"    expected: {result.expected}")
    say(out, f"    got:      {result.got}")
    show_diagnosis(out, result, 4)
    say(out, f"    rerun:    {result.rerun}")


def show_progress_row(out: Console, result: CheckResult, backend_results: Sequence[CheckResult], total: int) -> None:
    """A line for a check that failed, and a summary once `backend_results` holds all `total` checks of its backend."""
    if result.is_bad:
        say(out, f"[{len(backend_results)}/{total}] {result.backend}, {result.check}: {result.verdict}")
    if len(backend_results) == total:
        num_passed = sum(finished.verdict == "ok" for finished in backend_results)
        say(out, f"{result.backend}: {num_passed} of {counted(total, 'check')} ok")
