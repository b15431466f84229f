"""The contents of the dialog that shows one result."""

from typing import Any

from hopbench.recorded_outcome import diagnosis_of
from hopbench.report.dashboard.axes import value_text
from hopbench.report.dashboard.backends import tuning_text
from hopbench.report.dashboard.measurements import relative_times
from hopbench.report.dashboard.sources import Source
from hopbench.report.diagnosis import cause_text, diagnosis_lines, evidence_lines
from hopbench.report.formatting import floor_text, milliseconds, result_phrase, versions_text, wait_per_batch
from hopbench.report.terminal import printable
from hopbench.schema.axes import Axis, Role
from hopbench.schema.cell import AXES, Cell
from hopbench.schema.outcome import Diagnosis, Outcome
from hopbench.schema.results import METRICS, HazardCase, HazardResult, Result, TimingResult

# Texts by their headings. Those that are None or empty are not shown.
Texts = dict[str, str | None]


def record_details(source: Source) -> dict[str, dict[str, Any]]:
    """By id."""
    by_id = {source.id_of(result): _details(source, result) for result in source.record.results}
    for result_id, texts in relative_times(source).items():
        by_id[result_id]["relative"] = texts["long"]
    return by_id


def _details(source: Source, result: Result) -> dict[str, Any]:
    diagnosis = diagnosis_of(result)
    reason = result.reason
    if not reason and result.verdict == "ok":
        is_timing = isinstance(result, TimingResult)
        reason = "Its batches were correct on this workload." if is_timing else "The outcome was the expected one."
    return {
        "title": printable(result_phrase(result)),
        "reason": printable(reason),
        "facts": [(name, printable(text)) for name, text in _facts(source, result, diagnosis).items() if text],
        "blocks": [(name, text) for name, text in _blocks(result, diagnosis).items() if text],
        "rerun": result.rerun or "",
    }


def _facts(source: Source, result: Result, diagnosis: Diagnosis | None) -> Texts:
    """The dialog's short entries."""
    facts: Texts = {"input": result.input, "expected": result.expected, "got": result.got}
    if diagnosis:
        facts |= {"likely cause": cause_text(diagnosis), "fix": diagnosis.fix}
    if isinstance(result, TimingResult):
        if tuning := tuning_text(result.backend):
            facts["not applied here" if result.cell.defaults else "what was tuned"] = tuning
        if result.is_timed:
            facts |= _measurements(result)
        facts |= _axis_values(result.cell)
        facts["rules that it waives"] = "; ".join(f"{rule}: {reason}" for rule, reason in result.waived.items())
        facts["checks that it fails"] = ", ".join(result.known_defects or ())
    facts["GPU"] = "none: its kernels were interpreted" if result.interpreted else result.gpu
    facts["versions"] = versions_text(result)
    facts["machine"] = source.machine
    facts["record"] = source.name
    return facts


def _measurements(result: TimingResult) -> Texts:
    facts: Texts = {metric.label: metric.text(result) for metric in METRICS.values()}
    if (wait := wait_per_batch(result)) is not None:
        facts["wait per batch"] = milliseconds(wait)
    facts["per batch, by rank"] = ", ".join(map(milliseconds, result.rank_seconds_per_batch))
    facts["memory floor"] = floor_text(result)
    if result.oversubscribed:
        facts["cores"] = "fewer than its busy processes and threads"
    return facts


def _axis_values(cell: Cell) -> Texts:
    """Every axis that has a value. Optional ones are left out at their default, as they are in labels."""
    facts: Texts = {}
    for name, axis in AXES.items():
        value = getattr(cell, name)
        is_optional = not axis.words and (axis.phrase is not None or axis.role is Role.DETAIL)
        if value is not None and not (is_optional and value == axis.default):
            facts[axis.label] = _fact_text(axis, value)
    return facts


def _fact_text(axis: Axis, value: object) -> str:
    if axis.words or axis.phrase:
        return value_text(axis, value)
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return f"{value:,}" if isinstance(value, int) else str(value)


def _blocks(result: Result, diagnosis: Diagnosis | None) -> Texts:
    """The dialog's long, preformatted entries."""
    blocks: Texts = {"Evidence": "\n".join(evidence_lines(diagnosis)) if diagnosis else None}
    worst: Outcome = result
    if isinstance(result, HazardResult):
        worst = next((case for case in result.cases if case.verdict == result.verdict), result)
        lines = [line for case in result.cases for line in _case_lines(case, with_diagnosis=case is not worst)]
        blocks["Cases"] = "\n".join(lines)
    if isinstance(result, TimingResult):
        blocks["More violations"] = "\n".join(text for text in result.violations if text != result.reason)
    blocks["Stacks"] = worst.stacks
    blocks["Output"] = worst.output
    return blocks


def _case_lines(case: HazardCase, with_diagnosis: bool) -> list[str]:
    summary = ": ".join(text for text in (case.case, case.verdict, case.reason) if text)
    diagnosis = diagnosis_of(case) if with_diagnosis else None
    return [summary, *(f"    {line}" for line in diagnosis_lines(diagnosis, summary))]
