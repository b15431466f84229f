"""The entry point through which today's asv suites and gate measure any commit: `python -m hopbench.tracking`.

It speaks lines of JSON on standard input and output, as docs/reference/asv.md defines. Suites from later
commits call this one, so what a message means never changes within a protocol version.
"""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from hopbench.backends.backend_info import files_imported_by, resolve_all
from hopbench.backends.interpreters import default_python
from hopbench.backends.registry import BUILT_IN, ENTRY_POINTS
from hopbench.conformance import suite
from hopbench.conformance.runner import check_backend
from hopbench.hazards import catalogue
from hopbench.hazards.runner import HAZARD_TIMEOUTS, plan_hazards, run_hazards
from hopbench.schema.machine import describe_machine
from hopbench.schema.outcome import Outcome
from hopbench.schema.results import Result, TimingResult
from hopbench.timing.cell_runner import CellRunner, Status, compile_kernels
from hopbench.timing.counting.launch import COUNTABLE, is_countable, why_no_counts
from hopbench.timing.counting.runner import Counted, count_instructions
from hopbench.timing.interleave import run_wave
from hopbench.tracking.cells import CELL_OPTIONS, TIMEOUTS, results_of_counts, runners_of
from hopbench.tracking.versions import COUNTING, GENERATORS, PROTOCOL, TIMING
from hopbench.tracking.yardstick import time_yardstick
from hopsampler.errors import HopbenchError
from hopsampler.graph import generators
from hopsampler.sampling.device import NO_DEVICE, has_driver, is_interpreting
from hopsampler.sampling.placement import PLACEMENTS

# A line of the protocol. Callers from any commit read and write these, so they are plain JSON objects.
Line = dict[str, Any]
Send = Callable[[Line], None]
# Each result, with its number in the request.
NumberedResults = Iterator[tuple[int, Result]]


def capabilities() -> list[str]:
    """`field=value` for each text that a cell's field may hold, `field` for the others, and `name@version`."""
    has_gpu = has_driver() and not is_interpreting()
    choices: dict[str, Collection[str]] = {name: option.choices for name, option in CELL_OPTIONS.items()}
    choices |= {
        "backend": [*filter(default_python, BUILT_IN), *entry_points(group=ENTRY_POINTS).names],
        "graph": generators.SHAPES,
        "placement": [name for name, placement in PLACEMENTS.items() if has_gpu or not placement.uses_gpu],
    }
    return [
        *(f"{name}={value}" for name, values in choices.items() for value in values),
        *(name for name, values in choices.items() if not values),
        "describe",
        TIMING,
        COUNTING,
        GENERATORS,
        *(f"check={check.name}@{check.version}" for check in suite.CHECKS),
        *(f"hazard={hazard.name}@{hazard.version}" for hazard in catalogue.HAZARDS),
    ]


def _failed_if(import_is_broken: bool, result: Result) -> Result:
    """The backend was listed as present, so one that is missing now is a failure and not a skip."""
    return replace(result, verdict="failed") if import_is_broken else result


def _status_to(send: Send) -> Status:
    return lambda activity, _cell: send({"doing": activity})


def _time(request: Line, send: Send) -> NumberedResults:
    def wait_for_turn(turn: tuple[int, int] | None) -> None:
        send({"turn": turn})
        if not sys.stdin.readline():
            sys.exit("the caller has gone")

    planned = runners_of(request["cells"])
    yield from ((number, skipped) for number, skipped in enumerate(planned) if isinstance(skipped, TimingResult))
    runners = [runner for runner in planned if isinstance(runner, CellRunner)]
    compile_kernels(runners, _status_to(send))
    yardsticks: dict[CellRunner, list[float]] = {runner: [] for runner in runners}
    if request.get("yardstick", True):
        for runner in runners:
            runner.after_round = partial(time_yardstick, yardsticks[runner])
    for runner, result in run_wave(runners, request["rounds"], request["seconds"], _status_to(send), wait_for_turn):
        is_broken = result.verdict == "skipped" and not result.reason.startswith(NO_DEVICE)
        if result.is_timed:
            result.yardsticks = yardsticks[runner]
        yield planned.index(runner), _failed_if(is_broken, result)


def _count(request: Line, send: Send) -> NumberedResults:
    planned = runners_of(request["cells"])
    runners = [runner for runner in planned if isinstance(runner, CellRunner)]
    counts: dict[CellRunner, Counted] = {}
    for runner in runners:
        if not is_countable(runner.cell):
            counts[runner] = Outcome(verdict="refused", reason=f"only cells with {COUNTABLE} can be counted")
        elif reason := why_no_counts():
            counts[runner] = Outcome(verdict="skipped", reason=reason)
    counts |= count_instructions([runner for runner in runners if runner not in counts], _status_to(send))
    yield from enumerate(results_of_counts(planned, counts))


def _describe(flag: str) -> Line:
    try:
        return {"files": files_imported_by(flag, TIMEOUTS)}
    except HopbenchError as error:
        return {"error": str(error)}


def _check(request: Line, send: Send) -> NumberedResults:
    names = request["checks"]
    (backend,) = resolve_all([request["backend"]], TIMEOUTS).values()
    checks = suite.select(tuple(names))
    for result in check_backend(backend, checks, TIMEOUTS, status=lambda _label, name: send({"doing": name})):
        yield names.index(result.check), _failed_if(result.verdict == "skipped" and not result.versions, result)


def _hazards(request: Line, send: Send) -> NumberedResults:
    names = request["hazards"]
    backends = resolve_all([request["backend"]], HAZARD_TIMEOUTS, ["cuda"] if has_driver() else [])
    jobs = plan_hazards(list(backends.values()), catalogue.select(tuple(names)))
    for result in run_hazards(jobs, HAZARD_TIMEOUTS, status=lambda activity: send({"doing": activity})):
        is_broken = any(case.verdict == "skipped" and case.step == "importing" for case in result.cases)
        yield names.index(result.hazard), _failed_if(is_broken, result)


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print cannot be taken for a message

    def send(line: Line) -> None:
        print(json.dumps(line), file=replies, flush=True)

    send({"protocol": PROTOCOL, "capabilities": capabilities(), "machine": describe_machine()})
    handlers = {"time": _time, "count": _count, "check": _check, "hazards": _hazards}
    while text := sys.stdin.readline():
        request = json.loads(text)
        if request["do"] == "describe":
            send({"number": 0, "result": _describe(request["backend"])})
        else:
            for number, result in handlers[request["do"]](request, send):
                send({"number": number, "result": result.to_json()})
        send({"done": True})
