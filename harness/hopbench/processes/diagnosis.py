"""From evidence to a likely cause and its fix. A diagnosis is a plain dict, as a record holds it."""

import re
from dataclasses import asdict
from typing import Any

from hopbench.processes.causes import CAUSES, Cause
from hopbench.processes.evidence import Evidence
from hopbench.processes.waits import place_in

Diagnosis = dict[str, Any]

UNKNOWN = Cause(
    "unknown", "The evidence fits no known cause", "Read the evidence. Running with no workers may tell more"
)
# Errors that only say that another process or thread has met one, or say nothing.
_ECHO = re.compile(
    r"DataLoader worker \(pid|DataLoader timed out|Pin memory thread exited|Caught \w+ in|Process(Raised|Exited)Exc|"
    r"ChildFailedError|WorkerError|^EOFError|^_?queue\.Empty|^Connection\w+Error|^BrokenPipeError|^KeyboardInterrupt|"
    r"^AssertionError$|"
    r"pickle data was trunc|can only (test|join) a child|^FileNotFoundError: \[Errno 2\] No such file or directory$"
)


def diagnose(evidence: Evidence) -> Diagnosis:
    """An error that the program survived long ago is no evidence against the one that ended it."""
    errors = evidence.errors
    raised = bool(errors) and not evidence.stall and (evidence.code or 0) >= 0
    by_echo = not raised or bool(_ECHO.search(errors[0]))
    # After a fault in compiled code, earlier errors count only if it aborted: that prints why.
    by_itself = evidence.code is not None and evidence.code < 0 and evidence.signal != "SIGABRT"
    lines = [] if by_itself else [*errors, *reversed(evidence.text.splitlines())] if by_echo else _last_error(evidence)
    for cause in CAUSES:
        line = next((line for line in lines if cause.message and re.search(cause.message, line)), None)
        if line or (by_echo and cause.shows(evidence)):
            return diagnosis(cause, evidence, line)
    return diagnosis(UNKNOWN, evidence)


def _last_error(evidence: Evidence) -> list[str]:
    """The last exception's line, and the rest of its message."""
    return [evidence.errors[0], *evidence.text.rpartition(evidence.errors[0])[2].splitlines()]


def diagnosis(cause: Cause, evidence: Evidence, message: str | None = None) -> Diagnosis:
    telling = [line for line in evidence.errors if not _ECHO.search(line)] or evidence.errors
    facts = {
        "signal": evidence.signal,
        "exit_status": evidence.code if evidence.code and evidence.code > 0 else None,
        "message": (message or next(iter(telling), "")).strip()[:500] or None,
        "place": place_in(evidence.crashes),
        "waits": [each.sentence for each in evidence.sightings if each.role != "helper"] or None,
        **asdict(evidence.pressure),
    }
    known = {name: value for name, value in facts.items() if value is not None}
    return {"cause": cause.name, "explanation": cause.explanation, "evidence": known, "fix": cause.fix}
