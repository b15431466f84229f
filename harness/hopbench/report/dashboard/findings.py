"""Why each result is not simply ok, and an index of failures by their cause and their error text."""

import re
from collections.abc import Sequence
from typing import Any

from hopbench.recorded_outcome import diagnosis_of
from hopbench.report.checks import outcome_word
from hopbench.report.dashboard.sources import Source, all_results
from hopbench.report.hazards import remarks
from hopbench.report.terminal import printable
from hopbench.schema.outcome import Outcome
from hopbench.schema.results import HazardResult, Result
from hopbench.supervisor.diagnosis import UNKNOWN
from hopbench.supervisor.known_causes import CAUSES

_BOILERPLATE = re.compile(r"^\s|:$|^Extension modules:")


def findings(sources: Sequence[Source]) -> dict[str, dict[str, str]]:
    """By id."""
    return {
        source.id_of(result): _finding(result)
        for source, result in all_results(sources)
        if result.verdict != "ok" or isinstance(result, HazardResult)
    }


def _finding(result: Result) -> dict[str, str]:
    diagnosis = diagnosis_of(result)
    texts = {
        "reason": result.reason,
        "input": result.input,
        "expected": result.expected,
        "got": result.got,
        "cause": diagnosis and diagnosis.explanation,
        "remarks": ", ".join(remarks(result)) if isinstance(result, HazardResult) else None,
    }
    return {name: printable(text) for name, text in texts.items() if text} | {"rerun": result.rerun or ""}


def causes(sources: Sequence[Source]) -> list[dict[str, Any]]:
    """The causes that these records show, the most common first, and the others that hopbench knows."""
    known = {cause.name: cause for cause in CAUSES}
    by_name: dict[str, dict[str, Any]] = {}

    def entry(name: str, explanation: str, fix: str) -> dict[str, Any]:
        cause = known.get(name)
        patterns = [cause.message, cause.vague and cause.vague[0]] if cause else []
        described = {
            "name": printable(name),
            "explanation": printable(cause.explanation if cause else explanation),
            "fix": printable(cause.fix if cause else fix),
            "pattern": "|".join(filter(None, patterns)),
        }
        return by_name.setdefault(name, described | {"seen": []})

    for source, result in all_results(sources):
        for outcome in _failures_in(result):
            if diagnosis := diagnosis_of(outcome):
                evidence = diagnosis.evidence
                entry(diagnosis.cause, diagnosis.explanation, diagnosis.fix)["seen"].append(
                    {
                        "id": source.id_of(result),
                        "message": printable(outcome.reason),
                        "lines": _message_lines(evidence.signal, evidence.message, outcome.output, outcome.stacks),
                    }
                )
    for cause in CAUSES:
        entry(cause.name, cause.explanation, cause.fix)
    return sorted(by_name.values(), key=lambda cause: (cause["name"] == UNKNOWN.name, -len(cause["seen"])))


def _failures_in(result: Result) -> Sequence[Outcome]:
    """A wrong batch outside a hazard prints no error, so it is left to the pages of the frameworks."""
    if isinstance(result, HazardResult):
        return result.cases or [result]
    return [result] if outcome_word(result) in ("refused", "failed", "crashed", "hung") else []


def _message_lines(*texts: str | None) -> list[str]:
    """The lines of some output, without the frames and the headings that all tracebacks share."""
    lines = (line.rstrip() for text in texts if text for line in text.replace("\0", "\n").splitlines())
    return list(dict.fromkeys(printable(line) for line in lines if line and not _BOILERPLATE.search(line)))
