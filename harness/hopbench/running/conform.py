"""A conformance run: the suite's checks on each backend, in supervised children, into a record."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from shlex import join

from hopbench.conformance.suite import Check, expectation
from hopbench.processes.channel import Message
from hopbench.processes.namespaces import isolating
from hopbench.processes.supervisor import Child, Patience
from hopbench.records.record import BAD_VERDICTS, Result
from hopbench.running.answers import answer_of
from hopbench.running.contenders import Contender
from hopbench.running.environment import start_child
from hopbench.running.findings import remember
from hopbench.running.gpu import surely_no_device
from hopbench.running.verdicts import settled

Status = Callable[[str, str], None]


def conform(
    contenders: Sequence[Contender], checks: Sequence[Check], patience: Patience, status: Status, placement: str = "cpu"
) -> Generator[Result, None, None]:
    """Each check's result on each backend. Its defects are remembered, for the footnotes of a run."""
    for contender in contenders:
        with closing(examine(contender, checks, patience, status, placement)) as results:
            for result in results:
                if (versions := result["proof"]["versions"]) and placement == "cpu":
                    remember(contender, versions, result["check"], result["finding"] == "defect")
                yield result


def examine(
    contender: Contender, checks: Sequence[Check], patience: Patience, status: Status, placement: str = "cpu"
) -> Generator[Result, None, None]:
    """Each check's result on one backend. Its `proof` has no versions if the backend could not start."""
    with _Examiner(contender, patience, placement) as examiner:
        for check in sorted(checks, key=lambda check: check.stage):
            status(contender.label, check.name)
            yield examiner.result(check)


class _Examiner(ExitStack):
    """Runs one backend's checks. A child serves until it raises, is lost, or may be damaged."""

    def __init__(self, contender: Contender, patience: Patience, placement: str) -> None:
        super().__init__()
        self._contender, self._patience, self._placement = contender, patience, placement
        self._gpu: Message = {}
        self._child: Child | None = None
        self._versions: dict[str, str] = {}
        # The outcome of every check, once the backend has proved unable to start.
        absent = surely_no_device(placement) or contender.lacks(placement=placement)
        self._unable: Message | None = {"verdict": "skipped", "reason": absent} if absent else None

    def result(self, check: Check) -> Result:
        if self._child is None and self._unable is None:
            self._start()
        start = time.monotonic()
        outcome, finding = self._unable or self._ask({"do": "conform", "check": check.name}), None
        seconds = round(time.monotonic() - start, 2)
        if outcome["verdict"] in BAD_VERDICTS and not self._unable:
            outcome = {"expected": expectation(check), "got": outcome["reason"]} | outcome
            finding, reason = self._contender.excuses.get(check.name, ("defect", ""))
            if outcome["verdict"] not in ("wrong", "refused"):  # nothing excuses an error, a crash or a hang
                finding = "defect"
            elif reason:
                outcome |= {"verdict": "skipped", "reason": reason}
        if check.corrupts or "output" in outcome:
            self.close()
            self._child = None
        flags = [f"--backend={self._contender.flag}", f"--check={check.name}", *self._patience.flags]
        naming = {"backend": self._contender.label}
        if self._placement != "cpu":  # other kernels, so it stands beside the backend as one of its own
            naming = {"backend": f"{self._contender.label} on {self._placement}", "placement": self._placement}
            flags.append(f"--placement={self._placement}")
        return {
            **naming | self._gpu,
            **settled(outcome | {"check": check.name, "group": check.group}),
            "finding": finding,
            "seconds": seconds,
            "proof": {"versions": self._versions},
            "rerun": join(["hopbench", "check", *flags]),
        }

    def _start(self) -> None:
        launcher = isolating(network=True) * self._contender.private_network
        self._child = self.enter_context(start_child(self._contender.python, self._patience, launcher))
        if "verdict" in (
            reply := self._ask({"do": "examine", "backend": self._contender.name, "placement": self._placement})
        ):
            self._unable, self._versions = reply, {}
        else:
            self._versions, self._gpu = reply["versions"], reply["gpu"]

    def _ask(self, request: Message) -> Message:
        """The reply, or the verdict that an error or the child's loss amounts to."""
        assert self._child
        self._child.send(request)
        reply = answer_of(self._child)
        return reply | {"input": self._child.note} if "diagnosis" in reply else reply
