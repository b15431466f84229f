"""Measuring two trees of source in one run, each through its own entry point, in turns."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.entry import BrokenEntryError, Entry, Message
from hopbench.records.identity import CELL, key_of
from hopbench.records.record import Record, Result
from hopbench.records.statistics import timing_fields
from tools.gate.command import SOURCES


class BrokenSideError(Exception):
    def __init__(self, side: "Side", cause: BrokenEntryError) -> None:
        super().__init__(str(cause))
        self.side = side


class Side(ExitStack):
    """One tree, and the record of what has been measured of it."""

    def __init__(self, tree: Path) -> None:
        super().__init__()
        path = os.pathsep.join(str(tree / source) for source in SOURCES)
        self.entry = self.enter_context(Entry(os.environ | {"PYTHONPATH": path}))
        self.capabilities: set[str] = set()
        self.record = Record({})

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except BrokenEntryError as error:
            raise BrokenSideError(self, error) from error

    def greet(self) -> None:
        with self._blamed():
            greeting = self.entry.greeting()
        self.capabilities, self.record.machine = set(greeting["capabilities"]), greeting["machine"]

    def next_stop(self) -> Message:
        with self._blamed():
            return self.entry.next_stop()

    def keep(self, result: Result) -> None:
        """A cell that was timed before gets more rounds. Its first bad verdict stands."""
        keys = [key_of(cell, CELL) for cell in self.record.cells]
        if (key := key_of(result, CELL)) not in keys:
            self.record.cells.append(result)
        elif (earlier := self.record.cells[keys.index(key)])["verdict"] == "ok":
            if result.get("seconds_per_batch"):
                result = _with_rounds(result, *(earlier[name] + result[name] for name in ("samples", "yardsticks")))
            self.record.cells[keys.index(key)] = result


def _with_rounds(result: Result, samples: list[list[float]], yardsticks: list[float]) -> Result:
    return result | timing_fields(samples, result["edges_per_batch"]) | {"yardsticks": yardsticks}


def take_turns(sides: Sequence[Side]) -> None:
    """Run the sides' requests to their end. While one times a round, the others wait."""
    stops = {side: side.next_stop() for side in sides}
    while turns := {side: stop["turn"] for side, stop in stops.items() if "turn" in stop}:
        if timed := list(filter(None, turns.values())):
            # The same round of the same cell comes straight after on the other side, and each side leads in turn.
            due = [side for side, turn in turns.items() if turn == min(timed)]
            for side in due[:: -1 if min(timed)[0] % 2 else 1]:
                side.entry.go_on()
                stops[side] = side.next_stop()
        else:
            for side in turns:
                side.entry.go_on()
            stops |= {side: side.next_stop() for side in turns}


def time_cells(sides: Sequence[Side], cells: Sequence[Message], rounds: int, seconds: float) -> list[str]:
    """Time these cells on all sides, in fresh children. Gives the key that each has in the records."""
    for side in sides:
        side.entry.send({"do": "time", "cells": cells, "rounds": rounds, "seconds": seconds})
    take_turns(sides)
    wave = secrets.token_hex(4)
    for number in range(len(cells)):
        results = [side.entry.results[number] for side in sides]
        # A slow cell sits out its later rounds, which leaves the other side's without partners.
        shared = min(len(result.get("samples", ())) for result in results)
        for side, result in zip(sides, results, strict=True):
            if shared:
                result = _with_rounds(result, result["samples"][:shared], result["yardsticks"][:shared])
            side.keep(result | {"wave": wave})
    return [key_of(sides[0].entry.results[number], CELL) for number in range(len(cells))]


def run_checks(checks: dict[Side, list[str]]) -> None:
    """Each side's checks, side by side, since none is timed."""
    busy = [side for side, names in checks.items() if names]
    for side in busy:
        side.entry.send({"do": "check", "backend": "native", "checks": checks[side]})
    take_turns(busy)
    for side in busy:
        side.record.cells += side.entry.results.values()
