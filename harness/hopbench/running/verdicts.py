"""The diagnosis that every bad verdict carries, and a result's fields as a record keeps them."""

from typing import Any

from hopbench.checks.causes import BY_GROUP, BY_RULE
from hopbench.checks.violation import RULES
from hopbench.processes.causes import Cause
from hopbench.processes.channel import Message
from hopbench.processes.diagnosis import UNKNOWN, Diagnosis, diagnose, diagnosis
from hopbench.processes.evidence import Evidence
from hopbench.records.privacy import without_paths
from hopbench.records.record import BAD_VERDICTS, Result

REFUSED = Cause("refused", "The backend does not take this input", "Do as its message says, or use another backend")


def settled(fields: Message) -> Message:
    """The fields of a result as a record keeps them: with a diagnosis only if it is bad, and with no local path."""
    own = {name: value for name, value in fields.items() if name != "diagnosis"}
    found = diagnosis_of(fields)
    return {name: _private(value) for name, value in (own | ({"diagnosis": found} if found else {})).items()}


def _private(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _private(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_private, value))
    return without_paths(value) if isinstance(value, str) else value


def diagnosis_of(cell: Result) -> Diagnosis | None:
    """That of a bad verdict. For a cell that has none, it is worked out from what the cell says."""
    if cell["verdict"] not in BAD_VERDICTS:
        return None
    if cell["verdict"] == "wrong" and not cell.get("diagnosis"):
        rules = (rule for rule in BY_RULE if cell["reason"].startswith(f"{rule}: ") or _expects(cell, rule))
        cause = BY_RULE.get(next(rules, "")) or BY_GROUP.get(cell.get("group") or "", UNKNOWN)
        return diagnosis(cause, Evidence(), cell["reason"])
    found: Diagnosis = cell.get("diagnosis") or diagnose(
        Evidence(f"{cell.get('output') or ''}\n{cell['reason']}", crashes=cell.get("stacks") or "")
    )
    if found["cause"] == "segfault" and cell.get("group") == "bad-ids":
        return diagnosis(BY_GROUP["bad-ids"], Evidence()) | {"evidence": found["evidence"]}
    if found["cause"] == UNKNOWN.name and cell["verdict"] == "refused":
        return diagnosis(REFUSED, Evidence()) | {"evidence": {"message": cell["reason"]} | found["evidence"]}
    return found


def _expects(cell: Result, rule: str) -> bool:
    return rule in RULES and cell.get("expected") == RULES[rule]
