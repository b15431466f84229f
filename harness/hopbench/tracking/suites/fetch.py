"""Measuring what a suite asks for, on the commit that asv has chosen.

Every item gets a result, as a record stores it. If the commit cannot be built or measured, that result is `failed`.
"""

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hopbench.backends.environments import PEERS, install_command
from hopbench.backends.interpreters import default_python
from hopbench.backends.registry import OPTIONAL
from hopbench.schema.results import CheckResult, HazardResult
from hopbench.tracking.cells import CellSettings
from hopbench.tracking.counts import count_cells
from hopbench.tracking.entry_client import Message
from hopbench.tracking.project import Project
from hopbench.tracking.sides import COMMANDS, BrokenSideError, Side, cell_needs, take_turns, time_cells
from hopbench.tracking.trees import Tree, build_tree
from hopbench.tracking.versions import TIMING
from hopkernels.cache import cache_folder
from hopsampler.errors import HopbenchError

# asv sets these two under every type of environment. With `--python=same` it sets neither, and the working tree is
# measured where it is.
COMMIT_VARIABLE, TREES_VARIABLE = "ASV_COMMIT", "ASV_ENV_DIR"
# More cells at once might not fit in memory, and the two sides would then form different waves.
_CELLS_AT_ONCE = 6
# The name and version of the commits of hopbench itself that have no entry point.
_BEFORE_THE_ENTRY_POINT = ("hopbench", "0.1.0")


@dataclass(frozen=True)
class _Job:
    item: Any  # its entry in a request: a cell, or the name of a check or a hazard
    needs: set[str]  # capabilities


# Gives the results of these items on a side, whose backend has this name.
_Measure = Callable[[Side, str, list[Any]], list[Message]]


@dataclass(frozen=True)
class Fetcher:
    project: Project
    backend: str | None  # None for that of the project's settings
    optional: bool  # whether a peer that is not installed is skipped

    def timed(self, cells: Sequence[CellSettings], rounds: int, seconds: float, reference: str | None) -> list[Message]:
        """With a `reference` commit, each result has that commit's result of the same rounds as its `reference`."""

        def measure(side: Side, backend: str, runnable: list[CellSettings]) -> list[Message]:
            located = self._located(runnable, backend)
            chunks = [located[start : start + _CELLS_AT_ONCE] for start in range(0, len(located), _CELLS_AT_ONCE)]
            return [result for chunk in chunks for result in self._time(side, chunk, rounds, seconds, reference)]

        return self._results([_Job(cell, cell_needs(cell)) for cell in cells], measure)

    def _time(
        self, side: Side, cells: list[CellSettings], rounds: int, seconds: float, reference: str | None
    ) -> list[Message]:
        """If the reference cannot be measured, the commit is timed alone."""
        if lacking := side.lacks({TIMING}):  # its times belong to another series, but its verdicts hold
            results = time_cells([side], cells, 1, seconds / rounds)
            return [result.to_json() | {"incomparable": lacking} for (result,) in results]
        without_reference = _skipped("the suite names no reference commit")
        with ExitStack() as resources:
            try:
                if reference:
                    backend = cells[0]["backend"]
                    commit = self.project.repository.resolve(reference)
                    pinned = resources.enter_context(Side(self._tree(backend, commit, "reference")))
                    pinned.require_backend(backend)
                    if not (lacking := pinned.lacks({TIMING}.union(*map(cell_needs, cells)))):
                        pairs = time_cells([side, pinned], cells, rounds, seconds)
                        return [own.to_json() | {"reference": other.to_json()} for own, other in pairs]
                    without_reference = _skipped(lacking)
            except HopbenchError as error:
                if isinstance(error, BrokenSideError) and error.side is side:
                    raise
                without_reference = _failed(str(error))
        with Side(side.tree) as alone:  # the first entry point may be in the middle of its request
            results = time_cells([alone], cells, rounds, seconds)
        return [result.to_json() | {"reference": without_reference} for (result,) in results]

    def counted(self, cells: Sequence[CellSettings]) -> list[Message]:
        def measure(side: Side, backend: str, runnable: list[CellSettings]) -> list[Message]:
            (results,) = count_cells([side], self._located(runnable, backend))
            return [result.to_json() for result in results]

        return self._results([_Job(cell, cell_needs(cell)) for cell in cells], measure)

    def judged(self, kind: str, versions: Mapping[str, int]) -> list[Message]:
        """The result of each `check` or `hazard`, given by name with its version."""

        def measure(side: Side, backend: str, names: list[str]) -> list[Message]:
            side.send({"do": COMMANDS[kind], "backend": backend, f"{kind}s": names})
            take_turns([side])
            if kind == "check":
                return [side.received(number, CheckResult).to_json() for number in range(len(names))]
            return [side.received(number, HazardResult).to_json() for number in range(len(names))]

        return self._results([_Job(name, {f"{kind}={name}@{version}"}) for name, version in versions.items()], measure)

    def _located(self, cells: list[CellSettings], backend: str) -> list[CellSettings]:
        return [self.project.located(cell | {"backend": backend}) for cell in cells]

    def _results(self, jobs: Sequence[_Job], measure: _Measure) -> list[Message]:
        """A job is skipped only if the commit lacks a capability that it needs, or an optional peer is absent."""
        if self.optional and self.backend in (*PEERS, *OPTIONAL) and not default_python(self.backend):
            return [_skipped(f"{self.backend} is not installed: run `{install_command(self.backend)}`")] * len(jobs)
        results: dict[int, Message] = {}
        try:
            backend = self.project.backend(self.backend)
            tree = self._tree(backend, os.environ.get(COMMIT_VARIABLE), "commit")
            if _predates_entry_point(tree):
                return [_skipped("this commit is older than the entry point")] * len(jobs)
            with Side(tree) as side:
                side.require_backend(backend)
                for number, job in enumerate(jobs):
                    if lacking := side.lacks(job.needs):
                        results[number] = _skipped(lacking)
                if runnable := [number for number in range(len(jobs)) if number not in results]:
                    measured = measure(side, backend, [jobs[number].item for number in runnable])
                    results.update(zip(runnable, measured, strict=True))
        except HopbenchError as error:
            return [results.get(number, _failed(str(error))) for number in range(len(jobs))]
        return [results[number] for number in range(len(jobs))]

    def _tree(self, backend: str, commit: str | None, role: str) -> Tree:
        if not commit:
            return Tree.in_place(self.project)
        root = Path(os.environ.get(TREES_VARIABLE) or cache_folder(), f"hopbench-{role}")
        return build_tree(self.project, backend, commit, root, f"the {role} {commit[:12]}")


def _skipped(reason: str) -> Message:
    return {"verdict": "skipped", "reason": reason}


def _failed(reason: str) -> Message:
    return {"verdict": "failed", "reason": reason}


def _predates_entry_point(tree: Tree) -> bool:
    try:
        project = tomllib.loads((tree.folder / "pyproject.toml").read_text())["project"]
        return (project["name"], project["version"]) == _BEFORE_THE_ENTRY_POINT
    except (OSError, ValueError, KeyError):
        return False
