"""What the pytest plugin's fixtures do. The backend runs in supervised children, so a crash fails only its test."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

import pytest

from hopbench.backends.backend_info import resolve_all
from hopbench.conformance import suite
from hopbench.conformance.api import backend_flag, failure_text
from hopbench.conformance.runner import CheckRunner, check_runner
from hopbench.schema.results import CheckResult, TimingResult
from hopbench.supervisor.child_environment import SOURCES_VARIABLE
from hopbench.timing.cell_runner import CellEndedError, CellRunner, compile_kernels
from hopbench.tracking.cells import TIMEOUTS, runners_of
from hopbench.tracking.default_cells import DEFAULT_CELLS
from hopbench.tracking.project import Project
from hopbench.tracking.trees import Tree
from hopsampler.errors import HopbenchError

_SECONDS_PER_ROUND = 0.05
_clock = [0.0]


def batch_clock() -> float:
    """It moves only by the time per batch that the child measures, so the table shows nothing of the supervision."""
    return _clock[0]


def check_names(folder: Path) -> list[str]:
    """Those of the project's settings, in the order in which one child can run them."""
    try:
        checks = Project.around(folder).checks()
    except HopbenchError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    return [check.name for check in sorted(checks, key=lambda check: check.run_order)]


class Session(ExitStack):
    """It keeps one child per backend for the checks, and runs no check twice."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._check_runners: dict[str, CheckRunner] = {}
        self._checked: dict[tuple[str, str], CheckResult] = {}

    @contextmanager
    def _in_project(self) -> Iterator[Project]:
        """Children find the project's code as they do under the gate. Bad input fails the test, with no traceback."""
        try:
            project = Project.around(self._folder)
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(project.folder)
                patch.setenv(SOURCES_VARIABLE, Tree.in_place(project).python_path)
                yield project
        except HopbenchError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def _flag(self, project: Project, backend: Any) -> str:
        return project.backend(None if backend is None else backend_flag(backend))

    def _check(self, flag: str, check: suite.Check) -> CheckResult:
        if flag not in self._check_runners:
            (backend,) = resolve_all([flag], TIMEOUTS).values()
            backend.require_present()
            self._check_runners[flag] = self.enter_context(check_runner(backend, TIMEOUTS))
        if (flag, check.name) not in self._checked:
            self._checked[flag, check.name] = self._check_runners[flag].run(check)
        return self._checked[flag, check.name]

    def require_check(self, name: str, backend: Any) -> None:
        with self._in_project() as project:
            result = self._check(self._flag(project, backend), suite.select((name,))[0])
        if result.is_bad or not result.versions:
            pytest.fail(failure_text(result), pytrace=False)
        if result.verdict == "skipped":
            pytest.skip(result.reason)

    def time_cell(
        self, benchmark: Any, backend: Any, rounds: int = 10, checks: Sequence[str] = ("distribution",), **settings: Any
    ) -> dict[str, Any]:
        """One epoch is too few draws to show a small bias, so `checks` run as well. Returns the result as JSON."""
        with self._in_project() as project:
            flag = self._flag(project, backend)
            defaults = {} if "graph" in settings else DEFAULT_CELLS["sampler"] | {"level": None}
            (runner,) = runners_of([project.located(defaults | settings | {"backend": flag})])
            result = runner if isinstance(runner, TimingResult) else _time(benchmark, runner, rounds)
            names = ("verdict", "edges_per_batch", "rerun")
            benchmark.extra_info |= {name: getattr(result, name) for name in names}
            if result.is_bad:
                pytest.fail(f"{result.verdict}: {result.reason}\nTo run it again: {result.rerun}", pytrace=False)
            if result.verdict == "skipped":
                resolve_all([flag], TIMEOUTS).popitem()[1].require_present()
                pytest.skip(result.reason)
            checked = [self._check(flag, check) for check in (suite.select(tuple(checks)) if checks else ())]
        if failed := [result for result in checked if result.is_bad]:
            benchmark.extra_info["verdict"] = failed[0].verdict
            pytest.fail("\n".join(map(failure_text, failed)), pytrace=False)
        return result.to_json()


def _time(benchmark: Any, runner: CellRunner, rounds: int) -> TimingResult:
    def one_round() -> None:
        if not runner.interpreted:
            runner.time(_SECONDS_PER_ROUND)
            _clock[0] += mean(runner.samples[-1])

    compile_kernels([runner], lambda _activity, _cell: None)
    with closing(runner):
        try:
            runner.launch()
            runner.await_imports()
            runner.start()
            benchmark.pedantic(one_round, rounds=rounds)
            runner.begin_check()
            return runner.finish()
        except CellEndedError as ended:
            return ended.result
