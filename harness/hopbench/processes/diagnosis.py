"""From evidence to a likely cause and its fix. A diagnosis is a plain dict, as a record holds it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from hopbench.processes.causes import CAUSES, Cause
from hopbench.processes.evidence import Evidence, Raised
from hopbench.processes.waits import place_in

Diagnosis = dict[str, Any]
_Found = Iterator[tuple[Cause, str | None]]

UNKNOWN = Cause(
    "unknown", "The evidence fits no known cause", "Read the evidence. Running with no workers may tell more"
)
# Errors that only say that another process or thread has met one.
_ECHO = re.compile(
    r"DataLoader worker \(pid|DataLoader timed out|Pin memory thread exited|Caught \w+ in|Process(Raised|Exited)Exc|"
    r"ChildFailedError|WorkerError|^EOFError|^_?queue\.Empty|^Connection\w+Error|^BrokenPipeError|^KeyboardInterrupt|"
    r"pickle data was trunc|can only (test|join) a child|^FileNotFoundError: \[Errno 2\] No such file or directory$|"
    r"Connection (closed|reset) by peer|RankError"
)
# These say what is seen, and an earlier error may say why.
_SYMPTOMS = ("lost-batch", "uneven-ranks", "abort")


def diagnose(evidence: Evidence) -> Diagnosis:
    cause, message = next(_candidates(evidence), (UNKNOWN, None))
    return diagnosis(cause, evidence, message)


def _candidates(evidence: Evidence) -> _Found:
    """The best first. An error that the program survived is no evidence against what ended it or holds it up."""
    errors, last = evidence.errors, evidence.fatal_error
    if last and not _ECHO.search(last.line):
        yield from _by_text([last])
        return
    shown = [cause for cause in CAUSES if cause.shows(evidence)]
    yield from ((cause, None) for cause in shown if cause.name not in _SYMPTOMS)
    if evidence.signal == "SIGABRT" or not (errors or evidence.stall):  # compiled code says why in a plain line
        yield from _by_text([Raised("", "\n".join(evidence.text.splitlines()[-3:]))])
    if last or shown:
        yield from _by_text(error for error in errors if not _ECHO.search(error.line))
    yield from _by_text(filter(None, [last]))
    yield from ((cause, None) for cause in shown)


def _by_text(errors: Iterable[Raised]) -> _Found:
    for error in errors:
        for cause in CAUSES:
            if line := cause.line_of(error):
                yield cause, line


def diagnosis(cause: Cause, evidence: Evidence, message: str | None = None) -> Diagnosis:
    latest = evidence.fatal_error or next(iter(evidence.errors), None)
    facts = {
        "signal": evidence.signal,
        "exit_status": evidence.code if evidence.code and evidence.code > 0 else None,
        "message": (message or (latest.line if latest else "")).strip()[:500] or None,
        "place": place_in(evidence.crashes),
        "waits": [each.sentence for each in evidence.sightings if each.role != "helper"] or None,
        **asdict(evidence.pressure),
    }
    known = {name: value for name, value in facts.items() if value is not None}
    return {"cause": cause.name, "explanation": cause.explanation, "evidence": known, "fix": cause.fix}
