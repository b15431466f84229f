"""The one driver of child processes: it starts them, asks them, turns their failures into verdicts, and closes them.

Timings, checks and hazards all use it. `child_server` is the other end.
"""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from hopbench.schema.messages import Raised, Request, decode, encode
from hopbench.schema.outcome import Outcome, Verdict
from hopbench.supervisor.child_environment import start_child
from hopbench.supervisor.child_process import Child, ChildLostError, Timeouts
from hopbench.supervisor.diagnosis import diagnose, diagnosis
from hopbench.supervisor.evidence import Evidence
from hopbench.supervisor.known_causes import Cause

Reply = TypeVar("Reply")

_MOST_OUTPUT_CHARACTERS = 12_000


class ChildFailedError(Exception):
    """A child could not start, raised an exception, crashed or hung. Only one that raised can be asked again."""

    def __init__(self, outcome: Outcome, child_is_lost: bool = True) -> None:
        super().__init__(outcome.reason)
        self.outcome, self.child_is_lost = outcome, child_is_lost


class Driver:
    """Children that run one module under one interpreter and work together: a single child, or one per rank.

    `each_tick` is called about ten times a second during every wait, which it can end by raising.
    """

    def __init__(
        self, python: str, module: str, timeouts: Timeouts, each_tick: Callable[[], None] | None = None
    ) -> None:
        self.children: list[Child] = []
        self.each_tick = each_tick
        self._python, self._module, self._timeouts = python, module, timeouts
        self._resources = ExitStack()
        self._has_lost_a_child = False

    def start(self, launcher: Sequence[str] = (), variables: Mapping[str, str] | None = None) -> Child:
        """Start one more child. `launcher` is a command that executes the one that follows it."""
        try:
            child = start_child(self._python, self._timeouts, launcher, variables, module=self._module)
        except OSError as error:
            raise ChildFailedError(Outcome(verdict="failed", reason=f"cannot start its process: {error}")) from error
        self.children.append(self._resources.enter_context(child))
        return child

    def ask(self, request: Request[Reply]) -> Reply:
        """The reply of the only child. Raises ChildFailedError."""
        self.send([request])
        (answer,) = self.answers()
        if isinstance(answer, Outcome):
            raise ChildFailedError(answer, self._has_lost_a_child)
        reply: Reply = answer
        return reply

    def send(self, requests: Sequence[Request[Any]]) -> None:
        """Send each child its request, and do not wait."""
        for child, request in zip(self.children, requests, strict=True):
            child.send(encode(request))

    def answers(self) -> list[Any]:
        """Each child's reply, or the `Outcome` of its failure. After a failure, those not yet heard from have None."""
        answers: dict[Child, Any] = dict.fromkeys(self.children)
        try:
            for child, message in Child.replies(self.children, self.each_tick):
                answers[child] = reply = decode(message)
                if isinstance(reply, Raised):
                    answers[child] = outcome = _outcome_of_exception(child, reply)
                    if not is_caused_by_another_rank(outcome):
                        break
        except ChildLostError as error:
            self._has_lost_a_child = True
            answers[error.child] = failure(error.verdict, error.reason, error.evidence)
        return list(answers.values())

    def close(self) -> None:
        """Kill the children, and every process that they started."""
        self._resources.close()
        self.children.clear()
        self._has_lost_a_child = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def ask_new_child(python: str, module: str, request: Request[Reply], timeouts: Timeouts) -> Reply:
    """One request, to a child that ends afterwards. Raises ChildFailedError."""
    with Driver(python, module, timeouts) as driver:
        driver.start()
        return driver.ask(request)


def failure(verdict: Verdict, reason: str, evidence: Evidence, cause: Cause | None = None) -> Outcome:
    """The outcome with its evidence, and a diagnosis: of `cause`, or of the likeliest one."""
    return Outcome(
        verdict=verdict,
        reason=reason,
        output=evidence.text[-_MOST_OUTPUT_CHARACTERS:],
        stacks=evidence.stacks or None,
        diagnosis=diagnosis(cause, evidence, reason) if cause else diagnose(evidence),
    )


def is_caused_by_another_rank(outcome: Outcome) -> bool:
    return outcome.diagnosis is not None and outcome.diagnosis.cause == "rank-lost"


def _outcome_of_exception(child: Child, raised: Raised) -> Outcome:
    evidence = child.evidence(raised.traceback)
    # Under forkserver, torch does not learn the signal that ended a worker.
    verdict: Verdict = "crashed" if raised.verdict == "failed" and evidence.crashes else raised.verdict
    return failure(verdict, raised.summary, evidence)


def temporary_folder() -> "tempfile.TemporaryDirectory[str]":
    """A folder for children's temporary files. Raises ChildFailedError."""
    try:
        return tempfile.TemporaryDirectory(prefix="hb", ignore_cleanup_errors=True)
    except OSError as error:
        reason = f"cannot make a temporary folder: {error}. Set TMPDIR to a writable folder with free space"
        raise ChildFailedError(Outcome(verdict="failed", reason=reason)) from error
