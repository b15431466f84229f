"""A side is one copy of a project, with the entry point that measures it. Sides can take their rounds in turn.

If the project is hopbench itself, the entry point is that copy's own, and may be much older than this code.
"""

import json
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from hopbench.schema.privacy import without_paths
from hopbench.schema.record import InvalidResultError, result_from_json
from hopbench.schema.results import CheckResult, HazardResult, TimingResult
from hopbench.supervisor.child_environment import SOURCES_VARIABLE
from hopbench.tracking.cells import CELL_OPTIONS, CellSettings
from hopbench.tracking.entry_client import BrokenEntryError, Entry, Message
from hopbench.tracking.trees import Tree, UnusableTreeError
from hopbench.tracking.versions import GENERATORS
from hopsampler.graph import generators

ResultKind = TypeVar("ResultKind", TimingResult, CheckResult, HazardResult)

# For checks and hazards: the name of the command, which is also that of the entry point's request.
COMMANDS = {"check": "check", "hazard": "hazards"}
_SERIAL = {"workers": 0, "threads": 1, "ranks": 1, "partition": "replicated", "placement": "cpu"}


class BrokenSideError(UnusableTreeError):
    """Its backend cannot be loaded, or its entry point has ended or fallen silent."""

    def __init__(self, side: "Side", cause: str) -> None:
        self.side, self.cause = side, without_paths(side.without_folders(cause))
        super().__init__(f"{side.tree.name} cannot be measured: {self.cause}")


class Side(ExitStack):
    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self.tree = tree
        path = os.pathsep.join(filter(None, [tree.python_path, os.environ.get("PYTHONPATH")]))
        # The entry point is killed at the end, so it cannot remove its own temporary files.
        scratch = self.enter_context(TemporaryDirectory(prefix="hb", ignore_cleanup_errors=True))
        self.environment = os.environ | {"PYTHONPATH": path, SOURCES_VARIABLE: tree.python_path, "TMPDIR": scratch}
        self.entry = self.enter_context(Entry(self.environment, tree.folder))

    @contextmanager
    def _naming_this_side(self) -> Iterator[None]:
        try:
            yield
        except BrokenEntryError as error:
            raise BrokenSideError(self, str(error)) from error

    @cached_property
    def _greeting(self) -> Message:
        with self._naming_this_side():
            return self.entry.greeting()

    @property
    def capabilities(self) -> set[str]:
        return set(self._greeting["capabilities"])

    @property
    def machine(self) -> Message:
        machine: Message = self._greeting["machine"]
        return machine

    def lacks(self, needs: set[str]) -> str | None:
        absent = sorted(needs - self.capabilities)
        return f"{self.tree.name} has no {', '.join(absent)}" if absent else None

    def require_backend(self, backend: str) -> None:
        """Raise BrokenSideError unless the backend loads, and runs the code of this copy and of no other."""
        if "describe" not in self.capabilities:
            if f"backend={backend}" not in self.capabilities:
                raise BrokenSideError(self, f"it has no backend {backend}")
            return
        self.send({"do": "describe", "backend": backend})
        take_turns([self])
        described = self.entry.results.get(0, {"error": "it left this unanswered"})
        if "error" in described:
            raise BrokenSideError(self, described["error"])
        if self.tree.is_copy:
            self._require_own_code(backend, [Path(file) for file in described["files"]])

    def _require_own_code(self, backend: str, files: list[Path]) -> None:
        """Otherwise every commit would measure the same installed code, and none would ever differ."""
        root, working_tree = self.tree.root.resolve(), self.tree.project.folder
        others = [file for file in files if not file.is_relative_to(root)]
        fix = "check that it has this backend, or set path or build in [tool.hopbench]"
        installed_copy = self.tree.project.installed_files()
        for file in others:
            if file in installed_copy:
                raise BrokenSideError(self, f"{backend} imports {file.name} from the installed project instead: {fix}")
            is_installed = "site-packages" in file.parts or file.is_relative_to(sys.base_prefix)
            if file.is_relative_to(working_tree) and not is_installed:
                raise BrokenSideError(self, f"{backend} imports {file.name} from your own folder instead: {fix}")
        if len(others) == len(files):
            raise BrokenSideError(self, f"{backend} imports none of its code: {fix}")

    def send(self, request: Message) -> None:
        assert self._greeting
        self.entry.send(request)

    def next_stop(self) -> Message:
        with self._naming_this_side():
            return self.entry.next_stop()

    def received(self, number: int, kind: type[ResultKind]) -> ResultKind:
        """One result of the last request. Every commit sends it as the JSON that a record stores."""
        if number not in self.entry.results:
            raise BrokenSideError(self, "it left this unanswered")
        try:
            result = result_from_json(json.loads(self.without_folders(json.dumps(self.entry.results[number]))))
        except InvalidResultError as error:
            raise BrokenSideError(self, f"its result {number} is damaged ({error})") from error
        if not isinstance(result, kind):
            raise BrokenSideError(self, f"its result {number} is of the wrong kind")
        return result

    def without_folders(self, text: str) -> str:
        """Paths become relative to the project, so that they are the same on every side."""
        for folder in (self.tree.folder, self.tree.root, self.tree.project.folder):
            text = text.replace(f"{folder}/", "").replace(json.dumps(f"{folder}/")[1:-1], "")
        return text


def cell_needs(cell: CellSettings) -> set[str]:
    """The capabilities that an entry point needs to set this cell up. Its backend is looked for separately."""
    needs = {GENERATORS}
    for name, value in cell.items():
        if name in CELL_OPTIONS and name not in ("backend", "graph"):
            needs.add(f"{name}={value}" if CELL_OPTIONS[name].choices and value is not None else name)
    if cell["graph"] in generators.SHAPES:
        needs.add(f"graph={cell['graph']}")
    return needs


def why_untimable(cell: CellSettings, old: Side, new: Side) -> str | None:
    """Why two sides' times for this cell could not be compared, or None."""
    method = {capability for capability in new.capabilities if capability.startswith("timing@")}
    return old.lacks(method | cell_needs(cell)) or new.lacks(cell_needs(cell))


def take_turns(sides: Sequence[Side], cpu: int | None = None) -> None:
    """Run the sides' requests to their end. While one side times a round, the others wait.

    A side stops to ask for a turn, which is `[round, cell]` before timed work, and None before untimed work.
    With a `cpu`, all rounds run on that one.
    """
    stops = {side: side.next_stop() for side in sides}
    while turns := {side: stop["turn"] for side, stop in stops.items() if "turn" in stop}:
        if timed_turns := [turn for turn in turns.values() if turn]:
            # The sides run the same round of the same cell back to back, and alternate in who goes first.
            next_turn = min(timed_turns)
            due = [side for side, turn in turns.items() if turn == next_turn]
            if next_turn[0] % 2:
                due.reverse()
            for side in due:
                with nullcontext() if cpu is None else side.entry.children_on(cpu):
                    side.entry.go_on()
                    stops[side] = side.next_stop()
        else:
            for side in turns:
                side.entry.go_on()
            for side in turns:
                stops[side] = side.next_stop()


def time_cells(
    sides: Sequence[Side], cells: Sequence[CellSettings], rounds: int, seconds: float
) -> list[list[TimingResult]]:
    """For each cell, its result on each side, from fresh processes whose rounds were interleaved.

    On a virtual machine, each CPU speeds up and slows down by itself. So cells that need only one share it.
    """
    results: dict[int, list[TimingResult]] = {}
    on_one_cpu = [number for number, cell in enumerate(cells) if _needs_one_cpu(cell)]
    others = [number for number in range(len(cells)) if number not in on_one_cpu]
    for numbers, cpu in ((on_one_cpu, secrets.choice(list(os.sched_getaffinity(0)))), (others, None)):
        if numbers:
            timed = _time_wave(sides, [cells[number] for number in numbers], rounds, seconds, cpu)
            results.update(zip(numbers, timed, strict=True))
    return [results[number] for number in range(len(cells))]


def _needs_one_cpu(cell: CellSettings) -> bool:
    return all(cell.get(name) in (value, None) for name, value in _SERIAL.items())


def _time_wave(
    sides: Sequence[Side], cells: Sequence[CellSettings], rounds: int, seconds: float, cpu: int | None
) -> list[list[TimingResult]]:
    for side in sides:
        side.send({"do": "time", "cells": cells, "rounds": rounds, "seconds": seconds, "yardstick": False})
    take_turns(sides, cpu)
    wave = secrets.token_hex(4)  # results of the same wave are compared round by round
    return [
        [replace(side.received(number, TimingResult), wave=wave, yardsticks=[]) for side in sides]
        for number in range(len(cells))
    ]


def run_checks(sides: Sequence[Side], backend: str, versions: dict[str, int]) -> list[list[CheckResult]]:
    """For each side, the results of those checks that it has at these versions. The sides run at the same time."""
    names = {
        side: [name for name, version in versions.items() if f"check={name}@{version}" in side.capabilities]
        for side in sides
    }
    busy = [side for side in sides if names[side]]
    for side in busy:
        side.send({"do": "check", "backend": backend, "checks": names[side]})
    take_turns(busy)
    return [[side.received(number, CheckResult) for number in range(len(names[side]))] for side in sides]
