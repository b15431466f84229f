"""From evidence to a likely cause and its fix."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from hopbench.schema.outcome import Diagnosis, Observations
from hopbench.supervisor.blocked_processes import innermost_location
from hopbench.supervisor.evidence import Evidence, Raised
from hopbench.supervisor.known_causes import CAUSES, Cause

# Causes, each with the line of output that points to it, if one does.
_Candidates = Iterator[tuple[Cause, str | None]]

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
# These causes only describe what was seen. An earlier error may say why it happened.
_SYMPTOMS = ("lost-batch", "uneven-ranks", "abort")


def diagnose(evidence: Evidence) -> Diagnosis:
    cause, message = next(_candidates(evidence), (UNKNOWN, None))
    return diagnosis(cause, evidence, message)


def _candidates(evidence: Evidence) -> _Candidates:
    """The likeliest first. An error that the program survived counts for less than what ended it or stalls it."""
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


def _by_text(errors: Iterable[Raised]) -> _Candidates:
    for error in errors:
        for cause in CAUSES:
            if line := cause.line_of(error):
                yield cause, line


def diagnosis(cause: Cause, evidence: Evidence, message: str | None = None) -> Diagnosis:
    latest = evidence.fatal_error or next(iter(evidence.errors), None)
    message = message or (latest.line if latest else "")
    observations = Observations(
        signal=evidence.signal,
        exit_status=evidence.code if evidence.code and evidence.code > 0 else None,
        message=message.strip()[:500] or None,
        place=innermost_location(evidence.crashes),
        waits=[process.sentence for process in evidence.blocked_processes if process.role != "helper"],
        **asdict(evidence.pressure),
    )
    return Diagnosis(cause=cause.name, explanation=cause.explanation, evidence=observations, fix=cause.fix)
