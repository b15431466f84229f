"""The parent's side of `hopbench check`: it runs the suite on each backend, in supervised child processes."""

import shlex
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from hopbench.backends.backend_info import BackendInfo
from hopbench.backends.gpu import surely_no_device
from hopbench.conformance.known_defects import remember, require_known_excuses
from hopbench.conformance.on_graph import UserGraph
from hopbench.conformance.suite import Check, expectation
from hopbench.oracle.causes import cause_group
from hopbench.recorded_outcome import for_the_record
from hopbench.schema.capabilities import Requirements
from hopbench.schema.messages import BackendLoaded, CheckJudged, PrepareChecks, RunCheck
from hopbench.schema.outcome import Outcome
from hopbench.schema.results import CheckResult
from hopbench.supervisor.child_environment import packages_folder
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.driver import ChildFailedError, Driver
from hopbench.supervisor.namespaces import isolating

# Called with a backend's label and a check's name, before the check runs.
Status = Callable[[str, str], None]


def check_backends(
    backends: Sequence[BackendInfo],
    checks: Sequence[Check],
    timeouts: Timeouts,
    status: Status,
    placement: str = "cpu",
    graph: UserGraph | None = None,
) -> Generator[CheckResult, None, None]:
    """Each check's result on each backend. Defects are remembered, for the footnotes of `hopbench run`."""
    for backend in backends:
        with closing(check_backend(backend, checks, timeouts, status, placement, graph)) as results:
            for result in results:
                if result.versions and placement == "cpu" and graph is None:
                    remember(backend, result.versions, result.check, defect=result.finding == "defect")
                yield result


def check_backend(
    backend: BackendInfo,
    checks: Sequence[Check],
    timeouts: Timeouts,
    status: Status,
    placement: str = "cpu",
    graph: UserGraph | None = None,
) -> Generator[CheckResult, None, None]:
    """Each check's result on one backend. A result has no versions if the backend could not start."""
    with check_runner(backend, timeouts, placement, graph) as runner:
        for check in sorted(checks, key=lambda check: check.run_order):
            status(backend.label, check.name)
            yield runner.run(check)


@contextmanager
def check_runner(
    backend: BackendInfo, timeouts: Timeouts, placement: str = "cpu", graph: UserGraph | None = None
) -> Iterator["CheckRunner"]:
    require_known_excuses(backend)
    with Driver(backend.python, "hopbench.conformance.child", timeouts) as driver:
        yield CheckRunner(driver, backend, timeouts, placement, graph)


class CheckRunner:
    """One child runs check after check, until it raises, is lost, or may have corrupted its memory."""

    def __init__(
        self, driver: Driver, backend: BackendInfo, timeouts: Timeouts, placement: str, graph: UserGraph | None
    ) -> None:
        self._driver, self._backend, self._timeouts, self._placement = driver, backend, timeouts, placement
        self._graph = graph
        self._loaded = BackendLoaded()
        # The outcome of every check, once the backend has proved unable to start.
        self._unable: Outcome | None = None
        if reason := surely_no_device(placement) or backend.lacks(Requirements(placement=placement)):
            self._unable = Outcome(verdict="skipped", reason=reason)

    def run(self, check: Check) -> CheckResult:
        if not self._driver.children and not self._unable:
            self._start_child()
        start = time.monotonic()
        judged = CheckJudged(self._unable) if self._unable else self._ask(check)
        seconds = round(time.monotonic() - start, 2)
        outcome, finding = judged.outcome, None
        if outcome.is_bad and not self._unable:
            outcome, finding = self._classified(check, outcome)
        if check.corrupts or outcome.output is not None:
            self._driver.close()

        flags = [f"--backend={self._backend.flag}", f"--check={check.name}", *self._timeouts.flags]
        label, placement = self._backend.label, None
        if self._placement != "cpu":  # these are other kernels, so they get a column of their own
            label, placement = f"{label} on {self._placement}", self._placement
            flags.append(f"--placement={self._placement}")
        if self._graph:
            label = f"{label} on {self._graph.name}"
            flags += self._graph.flags
        return CheckResult(
            **for_the_record(
                outcome,
                cause_group(check.group, check.name),
                self._backend.is_built_in,
                has_workers=check.has_workers,
                has_threads=check.threads > 1,
            ).as_arguments(),
            backend=label,
            check=check.name,
            group=check.group,
            placement=placement,
            graph=self._graph.name if self._graph else None,
            finding=finding,
            comparisons=judged.comparisons,
            seconds=seconds,
            gpu=self._loaded.gpu,
            interpreted=self._loaded.interpreted,
            proof={"versions": self._loaded.versions},
            rerun=shlex.join(["hopbench", "check", *flags]),
        )

    def _start_child(self) -> None:
        try:
            self._driver.start(isolating(network=True) if self._backend.capabilities.private_network else ())
            request = PrepareChecks(self._backend.name, self._placement)
            if graph := self._graph:
                handle = list(graph.graph.handle(packages_folder().parent))
                request = replace(request, graph=handle, graph_name=graph.name, fanouts=graph.fanouts)
            self._loaded = self._driver.ask(request)
        except ChildFailedError as error:
            self._unable, self._loaded = error.outcome, BackendLoaded()

    def _ask(self, check: Check) -> CheckJudged:
        try:
            return self._driver.ask(RunCheck(check.name))
        except ChildFailedError as error:
            return CheckJudged(replace(error.outcome, input=self._driver.children[0].note))

    def _classified(self, check: Check, outcome: Outcome) -> tuple[Outcome, str]:
        """A bad outcome is a defect, unless the backend has declared it. Nothing excuses an error, crash or hang."""
        if outcome.expected is None:
            outcome = replace(outcome, expected=expectation(check), got=outcome.reason)
        declared = self._backend.capabilities
        if outcome.verdict in ("wrong", "refused"):
            for finding, reasons in (("unpromised", declared.unpromised), ("difference", declared.differences)):
                if check.name in reasons:
                    reason = reasons[check.name]
                    return (replace(outcome, verdict="skipped", reason=reason) if reason else outcome), finding
        return outcome, "defect"
