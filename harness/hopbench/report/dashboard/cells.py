"""What the page knows of each cell: the values that filters test, its details, and its line of CSV."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hopbench.processes.limits import format_bytes
from hopbench.records.frame import flat_row, versions_text
from hopbench.records.identity import value_of
from hopbench.records.record import Record, Result
from hopbench.report.checks import outcome_word
from hopbench.report.diagnosis import cause_text, diagnosis_lines, evidence_lines
from hopbench.report.words import cell_phrase, floor_text, milliseconds, ranks_text, training_text, workload_details
from hopbench.running.verdicts import diagnosis_of

NO_WORKERS = "no workers"
# Each verdict has a shape as well as a word and a colour.
MARKS = {"ok": "✓", "wrong": "✗", "refused": "⊘", "failed": "!", "crashed": "↯", "hung": "∞", "skipped": "–"}
MARKS |= {"differs": "≠", "unpromised": "○"}
# A spreadsheet takes a field that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@dataclass(frozen=True)
class Source:
    """A record, under the name that the page gives it."""

    name: str
    record: Record


def tags(source: Source, cell: Result) -> dict[str, str]:
    """A filter hides what has another value for it. It leaves alone what has none."""
    own = {"record": source.name, "backend": cell["backend"]}
    if "graph" in cell:
        own |= {name: value_of(cell, name) for name in ("graph", "workload", "frontier", "placement")}
        own["method"] = cell["start_method"] or NO_WORKERS
        own["ranks"] = ranks_text(cell) or "1 rank"
    return own


def details(source: Source, cell: Result) -> dict[str, Any]:
    facts = {name: cell.get(name) for name in ("input", "expected", "got")}
    if found := diagnosis_of(cell):
        facts |= {"likely cause": cause_text(found), "fix": found["fix"]}
    if "graph" in cell:
        facts |= {"workload": workload_details(cell), "placement": cell["placement"]}
    if cell.get("seconds_per_batch"):
        facts |= {
            "a batch": f"{milliseconds(cell['seconds_per_batch'])}, with {cell['edges_per_batch']:,.0f} edges",
            "an epoch": "{} s, of which {} is waiting: {} ms a batch".format(*training_text(cell))
            * ("seconds_per_epoch" in cell),
            "each rank, a batch": ", ".join(map(milliseconds, cell.get("rank_seconds_per_batch") or ())),
            "exchanged a batch": cell.get("bytes_exchanged_per_batch")
            and format_bytes(cell["bytes_exchanged_per_batch"]),
            "it takes": floor_text(cell),
            "p99": milliseconds(cell["p99_seconds"]),
            "first batch": f"{cell['first_batch_seconds']:.2f} s",
            "peak memory": format_bytes(cell["peak_memory_bytes"]),
            "cores": "fewer than its busy processes and threads" * bool(cell.get("oversubscribed")),
        }
    facts |= {
        "GPU": "none, as its kernels were interpreted" if cell.get("interpreted") else cell.get("gpu"),
        "peak GPU memory": cell.get("peak_device_bytes") and format_bytes(cell["peak_device_bytes"]),
        "defects on other inputs": ", ".join(cell.get("known_defects") or ()),
        "versions": versions_text(cell),
        "record": source.name,
    }
    cases = cell.get("cases") or ()
    worst = next((case for case in cases if case["verdict"] == cell["verdict"]), cell)
    blocks = {
        "Evidence": found and "\n".join(evidence_lines(found)),
        "Cases": "\n".join(line for case in cases for line in _case_lines(case, case is worst)),
        "More violations": "\n".join(each for each in cell.get("violations") or () if each != cell["reason"]),
        "Stacks": worst.get("stacks"),
        "Output": worst.get("output"),
    }
    return {
        "title": cell_phrase(cell),
        "word": outcome_word(cell),
        "reason": cell["reason"] or ("It finished, and passed its checks." if cell["verdict"] == "ok" else ""),
        "facts": [fact for fact in facts.items() if fact[1]],
        "blocks": [block for block in blocks.items() if block[1]],
        "rerun": cell.get("rerun") or "",
        "tags": tags(source, cell),
        "csv": csv_line(flat_row(source.name, source.record, cell).values()),
    }


def _case_lines(case: Result, shown_above: bool) -> list[str]:
    outcome = ": ".join(filter(None, [case["case"], case["verdict"], case["reason"]]))
    return [outcome, *(f"    {line}" for line in diagnosis_lines(None if shown_above else diagnosis_of(case), outcome))]


def csv_line(values: Iterable[object]) -> str:
    """Text that would be run as a formula gets an apostrophe before it."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
        for value in values
    )
    return line.getvalue()
