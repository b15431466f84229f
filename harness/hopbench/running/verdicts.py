"""From a lost child or an error to a result's fields, and the diagnosis that every bad verdict carries."""

from collections.abc import Callable, Sequence
from typing import Any

from hopbench.checks.causes import BY_GROUP, BY_RULE
from hopbench.checks.violation import RULES
from hopbench.processes.causes import Cause
from hopbench.processes.channel import Message
from hopbench.processes.diagnosis import UNKNOWN, Diagnosis, diagnose, diagnosis
from hopbench.processes.evidence import Evidence
from hopbench.processes.supervisor import Child, ChildLostError
from hopbench.records.privacy import without_paths
from hopbench.records.record import BAD_VERDICTS, Result

REFUSED = Cause("refused", "The backend does not take this input", "Do as its message says, or use another backend")
_MOST_CHARACTERS = 12_000


def answer_of(child: Child, each_tick: Callable[[], None] | None = None) -> Message:
    """The child's next reply or, if it raised or was lost, a `verdict` with its `reason`, `output` and `diagnosis`."""
    (answer,) = answers_of([child], each_tick)
    return answer


def answers_of(children: Sequence[Child], each_tick: Callable[[], None] | None = None) -> list[Message]:
    """`answer_of` each of several that work together. After the first trouble, the rest are empty."""
    answers: dict[Child, Message] = {child: {} for child in children}
    try:
        for child, reply in Child.replies(children, each_tick):
            answers[child] = _raised(child, reply) if "error" in reply else reply
            if "error" in reply and not _is_echo(answers[child]):
                break
    except ChildLostError as error:
        answers[error.child] = trouble(error.verdict, error.reason, error.evidence)
    return list(answers.values())


def _raised(child: Child, reply: Message) -> Message:
    evidence = child.evidence(reply["traceback"])
    # Under forkserver, torch does not learn the signal that ended a worker.
    verdict = "crashed" if reply["verdict"] == "failed" and evidence.crashes else reply["verdict"]
    return trouble(verdict, reply["error"], evidence)


def _is_echo(answer: Message) -> bool:
    return bool(answer["diagnosis"]) and answer["diagnosis"]["cause"] == "rank-lost"


def telling(answer: Message) -> tuple[bool, bool]:
    """Of several ranks' troubles, the greatest by this is the likeliest cause of the others."""
    return not _is_echo(answer), answer["verdict"] != "hung"


def trouble(verdict: str, reason: str, evidence: Evidence, cause: Cause | None = None) -> Message:
    texts = {"output": evidence.text[-_MOST_CHARACTERS:]} | ({"stacks": evidence.stacks} if evidence.stacks else {})
    found = diagnosis(cause, evidence, reason) if cause else diagnose(evidence)
    return {"verdict": verdict, "reason": reason, **texts, "diagnosis": found}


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
