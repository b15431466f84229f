"""Getting results from the installed commit, each once.

asv starts a process for every series, and runs all those of one commit in one folder. The first series
that needs a cell has it measured, and leaves the result there for the others.
"""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from .entry import BrokenEntryError, Entry, Message

# The versions of the harness's timing method and graph generators that these suites are written for.
METHODS = ("timing@2", "generators@1")
# The one version of hopbench that has no entry point, and so no capabilities.
_BEFORE_THE_ENTRY_POINT = "0.1.0"
# The command, and the request, that judges each kind of thing.
COMMANDS = {"check": "check", "hazard": "hazards"}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def cell_needs(cell: Message) -> set[str]:
    """The capabilities that measuring a cell takes."""
    return {*METHODS, *(f"{name}={value}" if isinstance(value, str) else name for name, value in cell.items())}


def check_needs(backend: str, name: str, its_version: int, kind: str = "check") -> set[str]:
    return {f"backend={backend}", f"{kind}={name}@{its_version}"}


def timed(cell: Message, wave: Sequence[Message], rounds: int, seconds: float, copies: int = 1) -> list[Message]:
    """The results of `cell` in `copies` fresh children. The rest of its `wave` is measured along with it."""

    def key(cell: Message, copy: int) -> str:
        return digest([cell, copy, rounds, seconds])

    def request(cells: list[Message]) -> Message:
        return {"do": "time", "cells": cells, "rounds": rounds, "seconds": seconds}

    return [
        _fetch(key(cell, copy), {key(each, copy): (each, cell_needs(each)) for each in wave}, request)
        for copy in range(copies)
    ]


def judged(kind: str, backend: str, name: str, group: Mapping[str, int]) -> Message:
    """The result of one `check` or `hazard`. The rest of its `group`, given with their versions, run along with it."""
    jobs = {digest([kind, backend, each]): (each, check_needs(backend, each, group[each], kind)) for each in group}
    request = {"do": COMMANDS[kind], "backend": backend}
    return _fetch(digest([kind, backend, name]), jobs, lambda names: request | {f"{kind}s": names})


def violations(results: Sequence[Message]) -> float:
    """How many results are bad in any way. NaN, which asv takes as a skip, if none was run."""
    verdicts = [result["verdict"] for result in results]
    for result in results:
        if result["verdict"] != "ok":
            print(f"{result['verdict']}: {result['reason']}")  # `asv run --show-stderr` shows it
        if found := result.get("diagnosis"):
            print(f"{found['cause']}: {found['explanation']}. Evidence: {found['evidence']}. Fix: {found['fix']}")
    return math.nan if set(verdicts) == {"skipped"} else sum(each not in ("ok", "skipped") for each in verdicts)


def _fetch(key: str, jobs: Mapping[str, tuple[Any, set[str]]], request: Callable[[list[Any]], Message]) -> Message:
    """The result of job `key`. A job is its part of a request, and the capabilities that it needs."""
    if not Path(f"{key}.json").exists():
        for done, result in _run(
            {name: job for name, job in jobs.items() if not Path(f"{name}.json").exists()}, request
        ):
            Path(f"{done}.json").write_text(json.dumps(result))
    stored: Message = json.loads(Path(f"{key}.json").read_text())
    return stored


def _run(
    jobs: Mapping[str, tuple[Any, set[str]]], request: Callable[[list[Any]], Message]
) -> list[tuple[str, Message]]:
    results: dict[str, Message] = {}
    able = list(jobs)
    cause = "it left this unanswered"
    with Entry() as entry:
        try:
            capabilities = set() if _predates_entry_point() else set(entry.greeting()["capabilities"])
            for key, (_, needs) in jobs.items():
                if absent := sorted(needs - capabilities):
                    results[key] = {"verdict": "skipped", "reason": f"there is no {', '.join(absent)} here"}
                    able.remove(key)
            if able:
                entry.send(request([jobs[key][0] for key in able]))
                entry.finish()
        except BrokenEntryError as error:
            cause = str(error)
    lost = {"verdict": "failed", "reason": f"the entry point is broken: {cause}"}
    return [*results.items(), *((key, entry.results.get(number, lost)) for number, key in enumerate(able))]


def _predates_entry_point() -> bool:
    try:
        return version("hopbench") == _BEFORE_THE_ENTRY_POINT
    except PackageNotFoundError:
        return False
