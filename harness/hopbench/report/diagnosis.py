"""The text of a diagnosis: its cause, its evidence and its fix."""

from rich.console import Console

from hopbench.recorded_outcome import diagnosis_of
from hopbench.report.terminal import say
from hopbench.schema.outcome import Diagnosis, Observations, Outcome
from hopsampler.system.limits import format_bytes


def cause_text(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.cause}: {diagnosis.explanation}"


def evidence_lines(diagnosis: Diagnosis) -> list[str]:
    evidence = diagnosis.evidence
    lines = [_exit_text(evidence), evidence.message, *evidence.waits, _resources_text(evidence)]
    return [line for line in lines if line]


def _exit_text(evidence: Observations) -> str:
    """How and where the process ended."""
    facts = []
    if evidence.signal:
        facts.append(evidence.signal)
    if evidence.exit_status is not None:
        facts.append(f"exit status {evidence.exit_status}")
    if evidence.place is not None:
        facts.append(f"in {evidence.place}")
    return ", ".join(facts)


def _resources_text(evidence: Observations) -> str:
    facts = []
    if evidence.free_shared_bytes is not None and evidence.shared_bytes is not None:
        free, size = format_bytes(evidence.free_shared_bytes), format_bytes(evidence.shared_bytes)
        facts.append(f"shared memory free: {free} of {size}")
    if evidence.descriptors is not None and evidence.descriptor_limit is not None:
        facts.append(f"descriptors: {evidence.descriptors:,} of {evidence.descriptor_limit:,}")
    if evidence.oom_kills is not None:
        facts.append(f"out-of-memory kills: {evidence.oom_kills}")
    return "; ".join(facts)


def diagnosis_lines(diagnosis: Diagnosis | None, already_shown: str = "") -> list[str]:
    """The cause, the evidence and the fix, under aligned labels. Evidence in `already_shown` is not repeated."""
    if diagnosis is None:
        return []
    sections = {
        "cause:": [cause_text(diagnosis)],
        "evidence:": [line for line in evidence_lines(diagnosis) if line not in already_shown],
        "fix:": [diagnosis.fix],
    }
    return [
        f"{label if index == 0 else '':<9} {line}"
        for label, lines in sections.items()
        for index, line in enumerate(lines)
    ]


def show_diagnosis(out: Console, outcome: Outcome, indent: int) -> None:
    for line in diagnosis_lines(diagnosis_of(outcome), outcome.reason):
        say(out, " " * indent + line)
