"""The entry point through which today's suites measure any commit: `python -m hopbench.tracking`.

It speaks lines of JSON on standard input and output, as docs/tracking.md defines. Suites from later
commits call this one, so what a message means never changes within a protocol version.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hopbench.backends.registry import BUILT_IN
from hopbench.conformance.suite import CHECKS, select
from hopbench.errors import HopbenchError
from hopbench.graphs import generators
from hopbench.hazards import catalogue
from hopbench.loading.pipeline import START_METHODS
from hopbench.processes.channel import Message
from hopbench.processes.supervisor import Patience
from hopbench.records.identity import PARTITIONS
from hopbench.records.machine import describe_machine
from hopbench.records.record import Record, Result
from hopbench.running.cell import LEVELS, Cell
from hopbench.running.conform import examine
from hopbench.running.contenders import resolve_all
from hopbench.running.endure import PATIENCE as HAZARD_PATIENCE
from hopbench.running.endure import endure, plan
from hopbench.running.interpreters import default_python
from hopbench.running.matrix import Matrix
from hopbench.running.run import Run
from hopbench.running.trial import TIMING_VERSION, Status, Trial, compile_kernels
from hopbench.running.waves import run_wave
from hopbench.running.workloads import WORKLOADS
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.site import NO_DEVICE, has_driver, is_interpreting
from hopbench.sampling.spec import FRONTIERS

PROTOCOL = 1

# A cell is asked for by the names that its fields have in a record. A matrix has these as lists.
_AXES = {
    **{
        name: f"{name}s"
        for name in ("backend", "graph", "level", "start_method", "frontier", "placement", "workload", "partition")
    },
    **{name: name for name in ("workers", "threads", "ranks")},
}
_SETTINGS = ("scale", "fanouts", "replace", "batch_size", "batches", "seed", "floor")
# A commit that hangs does so in every cell, so none is waited for as long as a user's would be.
_PATIENCE = {"deadline": 20.0, "limit": 120.0}


def capabilities() -> list[str]:
    """`field=value` for each text that a cell's field may hold, `field` for the others, and `name@version`."""
    has_gpu = has_driver() and not is_interpreting()
    choices = {
        "backend": [name for name in BUILT_IN if default_python(name)],
        "graph": generators.SHAPES,
        "level": LEVELS,
        "start_method": START_METHODS,
        "frontier": FRONTIERS,
        "placement": [name for name, own in PLACEMENTS.items() if has_gpu or not own.uses_gpu],
        "workload": WORKLOADS,
        "partition": PARTITIONS,
    }
    return [
        *(f"{name}={value}" for name, values in choices.items() for value in values),
        *(name for name in (*_AXES, *_SETTINGS) if name not in choices),
        f"timing@{TIMING_VERSION}",
        f"generators@{generators.VERSION}",
        *(f"check={check.name}@{check.version}" for check in CHECKS),
        *(f"hazard={hazard.name}@{hazard.version}" for hazard in catalogue.HAZARDS),
    ]


def trials_of(cells: Sequence[Message], status: Status) -> list[Trial | Result]:
    """A trial for each of these cells, with its kernels compiled, or its result if its backend lacks the work."""
    planned = []
    for cell in cells:
        flags = {"workers": [0], "start_methods": ["thread"], **_PATIENCE}
        flags |= {_AXES.get(name, name): [value] if name in _AXES else value for name, value in cell.items()}
        run = Run(Matrix.from_json(flags), Record({}))
        (only,) = run.cells
        planned.append(run.skipped(only) or run.trial(only))
    compile_kernels([each for each in planned if isinstance(each, Trial)], status)
    return planned


def _time(request: Message, send: Callable[[Message], None]) -> Iterator[tuple[int, Result]]:
    def doing(text: str, _cell: Cell) -> None:
        send({"doing": text})

    def wait_for_turn(turn: tuple[int, int] | None) -> None:
        send({"turn": turn})
        if not sys.stdin.readline():
            sys.exit("the caller has gone")

    planned = trials_of(request["cells"], doing)
    yield from ((number, each) for number, each in enumerate(planned) if not isinstance(each, Trial))
    trials = [each for each in planned if isinstance(each, Trial)]
    for trial, result in run_wave(trials, request["rounds"], request["seconds"], doing, wait_for_turn):
        # The backend was listed as present, so what is missing now is a broken import.
        broken = result["verdict"] == "skipped" and not result["reason"].startswith(NO_DEVICE)
        yield planned.index(trial), result | ({"verdict": "failed"} if broken else {})


def _check(request: Message, send: Callable[[Message], None]) -> Iterator[tuple[int, Result]]:
    names, patience = request["checks"], Patience(**_PATIENCE)
    (contender,) = resolve_all([request["backend"]], patience).values()
    for result in examine(contender, select(tuple(names)), patience, lambda _backend, name: send({"doing": name})):
        broken = result["verdict"] == "skipped" and not result["proof"]["versions"]
        yield names.index(result["check"]), result | ({"verdict": "failed"} if broken else {})


def _hazards(request: Message, send: Callable[[Message], None]) -> Iterator[tuple[int, Result]]:
    names, patience = request["hazards"], HAZARD_PATIENCE
    contenders = list(resolve_all([request["backend"]], patience, ["cuda"] * has_driver()).values())
    for result in endure(
        plan(contenders, catalogue.select(tuple(names))), patience, lambda text: send({"doing": text})
    ):
        broken = any(case["verdict"] == "skipped" and case.get("step") == "importing" for case in result["cases"])
        yield names.index(result["hazard"]), result | ({"verdict": "failed"} if broken else {})


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print cannot be taken for a message

    def send(message: dict[str, Any]) -> None:
        print(json.dumps(message), file=replies, flush=True)

    send({"protocol": PROTOCOL, "capabilities": capabilities(), "machine": describe_machine()})
    while line := sys.stdin.readline():
        request = json.loads(line)
        for number, result in {"time": _time, "check": _check, "hazards": _hazards}[request["do"]](request, send):
            send({"number": number, "result": result})
        send({"done": True})


if __name__ == "__main__":
    try:
        main()
    except HopbenchError as error:
        sys.exit(str(error))
