"""A child's reply, or what became of it, as the fields of a result."""

from collections.abc import Callable, Sequence

from hopbench.processes.causes import Cause
from hopbench.processes.channel import Message
from hopbench.processes.diagnosis import diagnose, diagnosis
from hopbench.processes.evidence import Evidence
from hopbench.processes.supervisor import Child, ChildLostError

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
