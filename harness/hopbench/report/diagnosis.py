"""A diagnosis in words."""

from rich.console import Console

from hopbench.processes.diagnosis import Diagnosis
from hopbench.processes.limits import format_bytes
from hopbench.records.record import Result
from hopbench.report.terminal import say
from hopbench.running.verdicts import diagnosis_of


def cause_text(found: Diagnosis) -> str:
    return f"{found['cause']}: {found['explanation']}"


def evidence_lines(found: Diagnosis) -> list[str]:
    facts = found["evidence"]
    ending = [
        facts.get("signal"),
        f"exit status {facts['exit_status']}" if "exit_status" in facts else None,
        f"in {facts['place']}" if "place" in facts else None,
    ]
    pressure = []
    if "free_shared_bytes" in facts and "shared_bytes" in facts:
        free, size = format_bytes(facts["free_shared_bytes"]), format_bytes(facts["shared_bytes"])
        pressure.append(f"shared memory free: {free} of {size}")
    if "descriptors" in facts and "descriptor_limit" in facts:
        pressure.append(f"descriptors: {facts['descriptors']:,} of {facts['descriptor_limit']:,}")
    if "oom_kills" in facts:
        pressure.append(f"out-of-memory kills: {facts['oom_kills']}")
    lines = [", ".join(filter(None, ending)), facts.get("message"), *facts.get("waits", ()), "; ".join(pressure)]
    return list(filter(None, lines))


def diagnosis_lines(found: Diagnosis | None, said: str = "") -> list[str]:
    """The cause, the evidence and the fix, under aligned labels. Evidence that is within `said` is not repeated."""
    if not found:
        return []
    evidence = [line for line in evidence_lines(found) if line not in said]
    parts = (("cause:", [cause_text(found)]), ("evidence:", evidence), ("fix:", [found["fix"]]))
    return [f"{'' if number else label:<9} {line}" for label, own in parts for number, line in enumerate(own)]


def show_diagnosis(out: Console, cell: Result, indent: int) -> None:
    for line in diagnosis_lines(diagnosis_of(cell), cell["reason"]):
        say(out, " " * indent + line)
