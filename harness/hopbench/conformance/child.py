"""The child process that runs conformance checks on one backend, under the backend's own interpreter."""

from collections.abc import Callable
from dataclasses import replace

from hopbench.backends.gpu import Gpu
from hopbench.backends.proof import proof_of
from hopbench.backends.registry import get_backend
from hopbench.conformance.context import CheckContext, CheckFailedError, NotApplicableError
from hopbench.conformance.on_graph import GRAPH_CHECKS, UserGraph
from hopbench.conformance.suite import CHECKS, Check
from hopbench.schema.messages import BackendLoaded, CheckJudged, PrepareChecks, RunCheck
from hopbench.schema.outcome import Outcome
from hopbench.supervisor.child_server import ChildServer
from hopsampler.graph.graph import Graph
from hopsampler.sampling.placement import PLACEMENTS


def judge(context: CheckContext, check: Check) -> CheckJudged:
    """The verdict of one check, unless the backend raises. Then `context.input` says on which input."""
    context.threads = check.threads
    context.input = ""
    comparisons_before = context.comparisons
    frontiers = context.backend.frontiers
    try:
        for algorithm in check.algorithms_of(context.backend):
            for frontier in frontiers if check.each_frontier else frontiers[:1]:
                context.algorithm, context.frontier = algorithm, frontier
                check.run(context)
    except NotApplicableError as error:
        return CheckJudged(Outcome(verdict="skipped", reason=str(error)))
    except CheckFailedError as error:
        return CheckJudged(
            Outcome(verdict="wrong", reason=str(error), input=context.input, expected=error.expected, got=error.got)
        )
    return CheckJudged(Outcome(verdict="ok", reason=""), context.comparisons - comparisons_before)


class _Checker:
    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report

    def prepare(self, request: PrepareChecks) -> BackendLoaded:
        backend = get_backend(request.backend)
        uses_gpu = PLACEMENTS[request.placement].uses_gpu
        loaded = Gpu(backend, request.placement).describe() if uses_gpu else BackendLoaded()
        self._context = CheckContext(backend, self._report, request.placement)
        self._user_graph = None
        if request.graph:
            self._user_graph = UserGraph(Graph.from_handle(request.graph), request.graph_name, request.fanouts or ())
        return replace(loaded, versions=proof_of(backend)["versions"])

    def run(self, request: RunCheck) -> CheckJudged:
        (check,) = (check for check in CHECKS if check.name == request.check)
        if graph := self._user_graph:
            check = replace(check, run=lambda context: GRAPH_CHECKS[request.check](context, graph))
        return judge(self._context, check)


if __name__ == "__main__":
    server = ChildServer()
    checker = _Checker(server.report)
    server.on(PrepareChecks, checker.prepare)
    server.on(RunCheck, checker.run)
    server.serve()
