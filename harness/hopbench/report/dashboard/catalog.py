"""The data inside the page: a short row for every result, which is all that the overview needs."""

from collections.abc import Iterator, Sequence
from typing import Any

from hopbench.report.checks import EXCUSES, outcome_word
from hopbench.report.dashboard.axes import PAGE_AXES, axis_data, cell_texts
from hopbench.report.dashboard.backends import backend_data
from hopbench.report.dashboard.coverage import hazards_never_run, not_timed
from hopbench.report.dashboard.sources import Source, all_results
from hopbench.report.formatting import setup_label, versions_text, workload_phrase
from hopbench.report.terminal import printable
from hopbench.schema.identity import COMPARISON_AXES, backends_of, key_of
from hopbench.schema.results import CheckResult, HazardResult, Result, TimingResult
from hopbench.schema.workloads import WORKLOADS
from hopbench.timing.statistics import CHANCE_ERRORS, EQUAL_WORK
from hopsampler.system.limits import format_bytes

Row = dict[str, str | float | bool | None]


def catalog(sources: Sequence[Source]) -> dict[str, Any]:
    cells = [result.cell for source in sources for result in source.record.timings]
    rows_by_kind: dict[str, list[Row]] = {}
    for kind, row in _rows(sources):
        rows_by_kind.setdefault(kind, []).append(row)
    return {
        "axes": [axis_data(axis, cells) for axis in PAGE_AXES.values()],
        "backends": backend_data(backends_of(result for _, result in all_results(sources))),
        "machines": _machines(sources),
        "records": [_record_data(source) for source in sources],
        "results": {kind: _by_column(rows) for kind, rows in rows_by_kind.items()},
        "hazards_never_run": hazards_never_run(sources),
        "excuses": dict(EXCUSES.values()),
        "equal_work": EQUAL_WORK,
        "chance_errors": CHANCE_ERRORS,
    }


def _rows(sources: Sequence[Source]) -> Iterator[tuple[str, Row]]:
    comparisons: dict[object, int] = {}
    for source, result in all_results(sources):
        row: Row = {
            "id": source.id_of(result),
            "record": source.name,
            "backend": printable(result.backend),
            "verdict": outcome_word(result),
            "bad": _counts_against_backend(result),
            "interpreted": bool(result.interpreted),
        }
        if isinstance(result, TimingResult):
            # The record is part of the key, so no ratio is ever taken between two runs or two machines.
            comparison = comparisons.setdefault((source.name, key_of(result.cell, COMPARISON_AXES)), len(comparisons))
            yield "timing", row | _timing_fields(result) | {"comparison": comparison}
        elif isinstance(result, CheckResult):
            names = {"name": result.check, "group": result.group or "other", "device": result.placement or ""}
            yield "check", row | {field: printable(name) for field, name in names.items()}
        elif isinstance(result, HazardResult):
            yield "hazard", row | {"name": printable(result.hazard)}
        else:
            yield "unknown", row


def _counts_against_backend(result: Result) -> bool:
    return result.is_bad and not (isinstance(result, CheckResult) and result.finding in EXCUSES)


def _timing_fields(result: TimingResult) -> Row:
    return {
        **cell_texts(result.cell),
        "work": printable(workload_phrase(result.cell)),
        "setup": printable(setup_label(result.cell)),
        "tuned": not result.cell.defaults,
        "seconds": _rounded(result.seconds_per_batch),
        "edges": _rounded(result.edges_per_batch),
        "edges_error": _rounded(result.edges_standard_error),
        "trains": result.cell.workload in WORKLOADS and result.cell.work.trains,
        "known_defects": "\n".join(map(printable, result.known_defects or ())),
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.5g}")


def _by_column(rows: Sequence[Row]) -> dict[str, Any]:
    """Each column as its distinct values and, unless it has only one, the position of each row's value among them."""
    columns = {}
    for name in rows[0]:
        positions: dict[object, int] = {}
        codes = [positions.setdefault(row[name], len(positions)) for row in rows]
        columns[name] = {"values": list(positions), "codes": codes if 1 < len(positions) < len(rows) else None}
    return {"length": len(rows), "columns": columns}


def _machines(sources: Sequence[Source]) -> list[dict[str, Any]]:
    """The one with the most timings first."""
    by_machine: dict[str, list[Source]] = {}
    for source in sources:
        by_machine.setdefault(source.machine, []).append(source)
    machines = sorted(by_machine.items(), key=lambda item: -sum(len(source.record.timings) for source in item[1]))
    return [
        {"name": name, "not_timed": not_timed(members), "has_gpu": bool(members[0].gpus)} for name, members in machines
    ]


def _record_data(source: Source) -> dict[str, Any]:
    record = source.record
    facts = dict(record.machine)
    memory = facts.pop("memory_bytes", None)
    if isinstance(memory, int) and 0 < memory < 2**64:
        facts["memory"] = format_bytes(memory)
    facts["gpu"] = ", ".join(source.gpus)
    versions = {result.backend: versions_text(result) for result in record.results if result.versions}
    return {
        "name": source.name,
        "machine": source.machine,
        "started": printable(record.extra.get("started") or ""),
        "interrupted": record.extra.get("complete") is False,
        "synthetic": source.is_synthetic,
        "facts": [
            (printable(name), printable(f"{value:g}" if isinstance(value, float) else value))
            for name, value in facts.items()
            if value
        ],
        "versions": [(printable(backend), printable(text)) for backend, text in versions.items()],
    }
