"""The results of `hopbench hazards` in the terminal: each failure with its diagnosis, then a table by backend."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from hopbench.recorded_outcome import diagnosis_of
from hopbench.report.diagnosis import show_diagnosis
from hopbench.report.formatting import versions_text
from hopbench.report.terminal import printable, say, show_table, verdict_text
from hopbench.schema.identity import backends_of
from hopbench.schema.outcome import Outcome
from hopbench.schema.results import HazardCase, HazardResult
from hopsampler.errors import counted


def _cause_of(outcome: Outcome) -> str:
    diagnosis = diagnosis_of(outcome)
    return diagnosis.cause if diagnosis else ""


def remarks(result: HazardResult) -> list[str]:
    """What a table shows under a verdict: the causes of a failure, or what an `ok` involved besides correct batches."""
    cases: Sequence[Outcome] = result.cases or [result]
    if result.verdict != "ok":
        causes = [_cause_of(outcome) for outcome in (result, *cases)]
        return list(dict.fromkeys(cause for cause in causes if cause))
    notes = []
    if any(case.verdict == "ok" and case.reason for case in cases):
        notes.append("clear error")
    if num_skipped := sum(case.verdict == "skipped" for case in cases):
        notes.append(f"{num_skipped} skipped")
    return notes


def by_hazard_and_backend(results: Sequence[HazardResult]) -> dict[str, dict[str, HazardResult]]:
    table: dict[str, dict[str, HazardResult]] = {}
    for result in results:
        table.setdefault(result.hazard, {})[result.backend] = result
    return table


def _table_entry(result: HazardResult | None) -> Text:
    if result is None:
        return Text("-")
    notes = [Text(printable(remark), "dim") for remark in remarks(result)]
    return Text("\n").join([verdict_text(result.verdict), *notes])


def show_hazards(out: Console, results: Sequence[HazardResult]) -> None:
    """The table comes last, since the details are long."""
    backends = backends_of(results)
    for backend in backends:
        _show_backend(out, backend, [result for result in results if result.backend == backend])
    rows = [
        [hazard, *(_table_entry(by_backend.get(backend)) for backend in backends)]
        for hazard, by_backend in by_hazard_and_backend(results).items()
    ]
    headers = ["hazard", *backends]
    say(out)
    show_table(out, headers, rows, left=headers)
    say(out, "ok: the expected outcome in every case. Any other verdict has its causes listed below it.", "dim")


def _show_backend(out: Console, backend: str, results: list[HazardResult]) -> None:
    num_ok = sum(result.verdict == "ok" for result in results)
    num_run = sum(result.verdict != "skipped" for result in results)
    say(out)
    say(out, f"{backend}: the expected outcome in {num_ok} of {counted(num_run, 'hazard')} run", "bold")
    if started := next((result for result in results if result.versions), None):
        say(out, f"  {versions_text(started)}", "dim")

    skipped_by_reason: dict[str, list[str]] = {}
    for result in results:
        for cases in _similar_cases(result.cases):
            first = cases[0]
            title = f"{result.hazard} ({', '.join(case.case for case in cases)})"
            if first.verdict == "skipped":
                is_whole_hazard = len(cases) == len(result.cases)
                skipped_by_reason.setdefault(first.reason, []).append(result.hazard if is_whole_hazard else title)
            elif first.is_bad:
                _show_failure(out, title, result, first)
            elif first.reason:
                say(out, f"  {title}: ok, by {first.reason}")
    for reason, titles in skipped_by_reason.items():
        names = "all" if num_run == 0 and len(skipped_by_reason) == 1 else ", ".join(titles)
        say(out, f"  {names}: skipped: {reason}")


def _show_failure(out: Console, title: str, result: HazardResult, case: HazardCase) -> None:
    say(out, f"  {title}: {case.verdict}", "bold red")
    say(out, f"    expected: {result.expected}")
    say(out, f"    got:      {case.reason}")
    show_diagnosis(out, case, 4)
    say(out, f"    rerun:    {case.rerun}")


def _similar_cases(cases: Sequence[HazardCase]) -> list[list[HazardCase]]:
    """Group the cases that ended in the same way, so that each way is shown once."""
    groups: dict[tuple[str, str], list[HazardCase]] = {}
    for case in cases:
        groups.setdefault((case.verdict, _ending(case)), []).append(case)
    return list(groups.values())


def _ending(case: HazardCase) -> str:
    """The class of the error that an `ok` case raised, or the known cause of a failure, or else the whole reason."""
    if case.verdict == "ok":  # its reason is empty, or "a clear error: ErrorClass: ..."
        pieces = case.reason.split(": ")
        return pieces[1] if len(pieces) > 1 else case.reason
    cause = _cause_of(case)
    return case.reason if cause in ("", "unknown") else cause


def show_progress_row(out: Console, result: HazardResult, number: int, total: int) -> None:
    line = f"[{number}/{total}] {result.backend}, {result.hazard}: {result.verdict}"
    if notes := remarks(result):
        line += f" ({', '.join(notes)})"
    say(out, line)
