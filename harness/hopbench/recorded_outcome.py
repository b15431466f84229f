"""Preparing an outcome for a record: every bad verdict gets a diagnosis, and no text keeps a path of this machine."""

from dataclasses import replace
from typing import Any

from hopbench.oracle.causes import (
    BY_GROUP,
    BY_RULE,
    FIXES_FOR_AUTHORS,
    FIXES_WITH_THREADS,
    FIXES_WITHOUT_WORKERS,
    cause_group,
)
from hopbench.oracle.violation import RULES
from hopbench.schema.json_object import JsonObject
from hopbench.schema.outcome import Diagnosis, Outcome
from hopbench.schema.privacy import without_paths
from hopbench.schema.results import CheckResult
from hopbench.supervisor.diagnosis import UNKNOWN, diagnose, diagnosis
from hopbench.supervisor.evidence import Evidence
from hopbench.supervisor.known_causes import Cause

REFUSED = Cause("refused", "The backend does not take this input", "Do as its message says, or use another backend")


def for_the_record(
    outcome: Outcome,
    check_group: str | None = None,
    is_built_in: bool = True,
    has_workers: bool = True,
    has_threads: bool = False,
) -> Outcome:
    """`check_group` is that of the conformance check, if the outcome is a check's.

    Unless the backend `is_built_in`, whoever reads the fix is taken to be its author.
    """
    diagnosed = diagnosis_of(outcome, check_group)
    if diagnosed:
        fixes = {} if has_workers else FIXES_WITHOUT_WORKERS | (FIXES_WITH_THREADS if has_threads else {})
        if not is_built_in:
            fixes |= FIXES_FOR_AUTHORS
        diagnosed = replace(diagnosed, fix=fixes.get(diagnosed.cause, diagnosed.fix))
    cleaned: Outcome = _without_paths(replace(outcome, diagnosis=diagnosed))
    return cleaned


def _without_paths(value: Any) -> Any:
    if isinstance(value, JsonObject):
        return replace(value, **{name: _without_paths(item) for name, item in vars(value).items()})
    if isinstance(value, list):
        return [_without_paths(item) for item in value]
    return without_paths(value) if isinstance(value, str) else value


def diagnosis_of(outcome: Outcome, check_group: str | None = None) -> Diagnosis | None:
    """The diagnosis of a bad verdict. If the outcome has none, one is worked out from its texts."""
    if not outcome.is_bad:
        return None
    if isinstance(outcome, CheckResult):
        check_group = cause_group(outcome.group or "", outcome.check)
    if outcome.verdict == "wrong" and not outcome.diagnosis:
        cause = _cause_of_broken_rule(outcome) or BY_GROUP.get(check_group or "", UNKNOWN)
        return diagnosis(cause, Evidence(), outcome.reason)

    text = f"{outcome.output or ''}\n{outcome.reason}"
    diagnosed = outcome.diagnosis or diagnose(Evidence(text, crashes=outcome.stacks or ""))
    if diagnosed.cause == "segfault" and check_group == "bad-ids":
        return replace(diagnosis(BY_GROUP["bad-ids"], Evidence()), evidence=diagnosed.evidence)
    if diagnosed.cause == UNKNOWN.name and outcome.verdict == "refused":
        evidence = replace(diagnosed.evidence, message=diagnosed.evidence.message or outcome.reason)
        return replace(diagnosis(REFUSED, Evidence()), evidence=evidence)
    return diagnosed


def _cause_of_broken_rule(outcome: Outcome) -> Cause | None:
    for rule, cause in BY_RULE.items():
        if outcome.reason.startswith(f"{rule}: ") or (rule in RULES and outcome.expected == RULES[rule]):
            return cause
    return None
