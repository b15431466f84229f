"""The results of `hopbench hazards`: a table of hazard by backend, and each failure with its diagnosis."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from hopbench.errors import counted
from hopbench.records.frame import versions_text
from hopbench.records.identity import backends_of
from hopbench.records.record import BAD_VERDICTS, Result
from hopbench.report.diagnosis import show_diagnosis
from hopbench.report.terminal import printable, say, show_table, verdict_text
from hopbench.running.verdicts import diagnosis_of


def cause_of(cell: Result) -> str:
    return str(found["cause"]) if (found := diagnosis_of(cell)) else ""


def remarks(cell: Result) -> list[str]:
    """What a table puts under a hazard's verdict: the causes, or why an `ok` is not just right batches."""
    cases = cell.get("cases") or [cell]
    if cell["verdict"] != "ok":
        return list(dict.fromkeys(filter(None, map(cause_of, [cell, *cases]))))
    skipped = sum(case["verdict"] == "skipped" for case in cases)
    by_error = any(case["verdict"] == "ok" and case["reason"] for case in cases)
    return ["clear error"] * by_error + [f"{skipped} skipped"] * bool(skipped)


def _entry(cell: Result | None) -> Text:
    if cell is None:
        return Text("-")
    return Text("\n").join([verdict_text(cell["verdict"]), *(Text(printable(each), "dim") for each in remarks(cell))])


def show_hazards(out: Console, cells: Sequence[Result]) -> None:
    """The table comes last, since the details are long."""
    backends, found = backends_of(cells), {(cell["hazard"], cell["backend"]): cell for cell in cells}
    for name in backends:
        _show_backend(out, name, [cell for cell in cells if cell["backend"] == name])
    hazards = dict.fromkeys(cell["hazard"] for cell in cells)
    rows = [[hazard, *(_entry(found.get((hazard, name))) for name in backends)] for hazard in hazards]
    say(out)
    show_table(out, ["hazard", *backends], rows, left=["hazard", *backends])
    say(out, "ok: the expected outcome in every case. Under any other verdict are the causes.", "dim")


def _show_backend(out: Console, name: str, cells: list[Result]) -> None:
    bad = [cell for cell in cells if cell["verdict"] in BAD_VERDICTS]
    run = sum(cell["verdict"] != "skipped" for cell in cells)
    say(out)
    say(out, f"{name}: the expected outcome in {run - len(bad)} of {counted(run, 'hazard')} run", "bold")
    if versions := next(filter(None, map(versions_text, cells)), ""):
        say(out, f"  {versions}", "dim")
    skipped: dict[str, list[str]] = {}
    for cell in cells:
        for cases in _alike(cell["cases"]):
            first, names = cases[0], f"{cell['hazard']} ({', '.join(case['case'] for case in cases)})"
            if first["verdict"] == "skipped":
                skipped.setdefault(first["reason"], []).append(cell["hazard"] if cases == cell["cases"] else names)
            elif first["verdict"] != "ok":
                say(out, f"  {names}: {first['verdict']}", "bold red")
                say(out, f"    expected: {cell['expected']}")
                say(out, f"    got:      {first['reason']}")
                show_diagnosis(out, first, 4)
                say(out, f"    rerun:    {first['rerun']}")
            elif first["reason"]:
                say(out, f"  {names}: ok, by {first['reason']}")
    for reason, names_skipped in skipped.items():
        say(out, f"  {'all' if not run and len(skipped) == 1 else ', '.join(names_skipped)}: skipped: {reason}")


def _alike(cases: Sequence[Result]) -> list[list[Result]]:
    """Cases with one verdict and one cause are shown once."""
    groups: dict[tuple[str, object], list[Result]] = {}
    for case in cases:
        is_met = case["verdict"] == "ok"  # its reason is then empty, or "a clear error: ItsClass: ..."
        likeness = "".join(case["reason"].split(": ")[1:2]) if is_met else cause_of(case).replace("unknown", "")
        groups.setdefault((case["verdict"], likeness or case["reason"]), []).append(case)
    return list(groups.values())


def show_progress_row(out: Console, cell: Result, number: int, total: int) -> None:
    more = f" ({', '.join(remarks(cell))})" if remarks(cell) else ""
    say(out, f"[{number}/{total}] {cell['backend']}, {cell['hazard']}: {cell['verdict']}{more}")
