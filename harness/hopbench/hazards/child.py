"""The child process that runs one scenario of a hazard, under the backend's own interpreter."""

from collections.abc import Callable

from hopbench.backends.base import has_our_loader
from hopbench.backends.proof import proof_of
from hopbench.backends.registry import backend_class
from hopbench.conformance.context import CheckFailedError, NotApplicableError
from hopbench.hazards.catalogue import Scenario, select
from hopbench.hazards.context import AcceptedError, HazardContext, LeakError
from hopbench.schema.messages import BackendLoaded, PrepareScenario, RunScenario, ScenarioJudged
from hopbench.schema.outcome import Outcome
from hopbench.supervisor.child_server import ChildServer


def judge(context: HazardContext, scenario: Scenario) -> ScenarioJudged:
    """The verdict of one scenario, unless the backend raises an error that the scenario does not accept."""
    try:
        scenario.run(context)
    except NotApplicableError as error:
        return ScenarioJudged(Outcome(verdict="skipped", reason=str(error)))
    except AcceptedError as error:
        return ScenarioJudged(Outcome(verdict="ok", reason=f"a clear error: {error}"))
    except CheckFailedError as error:
        outcome = Outcome(verdict="wrong", reason=str(error), expected=error.expected)
        return ScenarioJudged(outcome, is_leak=isinstance(error, LeakError))
    return ScenarioJudged(Outcome(verdict="ok", reason=""))


class _ScenarioHost:
    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report

    def prepare(self, request: PrepareScenario) -> BackendLoaded:
        ((self._scenario,),) = select((request.case,)).values()
        backend = backend_class(request.backend)
        start_method = self._scenario.choose_start_method(backend.start_methods, has_our_loader(backend))
        self._context = HazardContext(request.backend, start_method, self._report)
        return BackendLoaded(versions=proof_of(self._context.backend)["versions"])

    def run(self, _request: RunScenario) -> ScenarioJudged:
        return judge(self._context, self._scenario)


if __name__ == "__main__":
    server = ChildServer()
    # It is a global, so the scenario's loaders live until the interpreter ends, as they do in a user's script.
    host = _ScenarioHost(server.report)
    server.on(PrepareScenario, host.prepare)
    server.on(RunScenario, host.run)
    server.serve()
