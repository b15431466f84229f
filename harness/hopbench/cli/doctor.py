"""`hopbench doctor`."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from hopbench.cli.options import AsJson, Scale, numbers, option
from hopbench.cli.reading import Reading, load_named, reads_graphs
from hopbench.errors import InputError, whole_number

if TYPE_CHECKING:
    from hopbench.doctor.watching import Incident

_MACHINE, _COMMAND = "The machine", "A command"


@reads_graphs
def doctor(
    reading: Reading,
    command: Annotated[
        list[str] | None,
        typer.Argument(help="A command to run and watch.", metavar="-- COMMAND", show_default=False),
    ] = None,
    graph: Annotated[
        str | None, option("--graph", "A file, a folder or a built-in name, to size for.", "Graph")
    ] = None,
    workers: Annotated[int | None, option("--workers", "The workers to size for. Default: 2.", _MACHINE)] = None,
    fanouts: Annotated[str | None, option("--fanouts", "Default: the graph's own, or 15,10,5.", "Graph", "A,B")] = None,
    batch_size: Annotated[int | None, option("--batch-size", "Default: 1024.", "Graph")] = None,
    scale: Scale = None,
    python: Annotated[
        str | None, option("--python", "The interpreter to examine. Default: hopbench's own.", _MACHINE, "PATH")
    ] = None,
    strict: Annotated[bool, option("--strict", "Exit with 1 if there is a problem.", _MACHINE)] = False,
    as_json: AsJson = False,
    deadline: Annotated[
        float | None,
        option("--deadline", "Seconds without output or computing that mean a stall. Default: 30.", _COMMAND),
    ] = None,
    limit: Annotated[
        float | None, option("--limit", "Seconds without output that mean one in any case. Default: none.", _COMMAND)
    ] = None,
    kill: Annotated[bool, option("--kill", "End a stalled command, with all its processes.", _COMMAND)] = False,
) -> None:
    """Report what on this machine will break a loader, or run a command and explain its crash or stall.

    Examples: hopbench doctor --graph edges.csv --workers 8; hopbench doctor -- python train.py
    """
    from hopbench.report.terminal import console

    of_graph: dict[str, object] = {"fanouts": fanouts, "batch-size": batch_size, "scale": scale}
    of_graph |= {name.replace("_", "-"): value for name, value in reading.items()}
    if command:
        from hopbench.doctor.watching import patience_of, watch

        of_machine = {"graph": graph, "workers": workers, "python": python, "strict": strict or None}
        _refuse(of_graph | of_machine | {"json": as_json or None}, "is for the report on the machine: give no command")
        raise typer.Exit(watch(command, patience_of(deadline, limit), kill, lambda incident: _tell(incident, kill)))

    from hopbench.doctor.examination import examine
    from hopbench.doctor.needs import loader_needs
    from hopbench.report.doctor import show_findings
    from hopbench.report.progress import progress
    from hopbench.running.interpreters import interpreter
    from hopbench.running.matrix import FILE_FANOUTS

    _refuse({"deadline": deadline, "limit": limit, "kill": kill or None}, "is for a command: add `-- COMMAND`")
    _refuse({} if graph is not None else of_graph, "is about a graph: add --graph")
    workers, needs = whole_number("--workers", 2 if workers is None else workers, 0, 1 << 20), None
    batch_size = whole_number("--batch-size", 1024 if batch_size is None else batch_size, 1)
    hops = numbers("--fanouts", None if fanouts is None else [fanouts], repeats=True)
    python = sys.executable if python is None else interpreter(python)
    with progress(console(stderr=True)) as status:
        if graph is not None:
            status("drawing a few batches")
            loaded = load_named(graph, reading, scale)
            needs = loader_needs(
                loaded.graph, hops or (loaded.shape.fanouts if loaded.shape else FILE_FANOUTS), batch_size, workers
            )
        status("importing the frameworks")
        findings = examine(python, workers, needs)
    if as_json:
        print(json.dumps(list(map(asdict, findings)), indent=1))
    else:
        show_findings(console(), findings)
    raise typer.Exit(int(strict and any(each.status == "problem" for each in findings)))


def _refuse(flags: dict[str, object], why: str) -> None:
    for name, value in flags.items():
        if value is not None:
            raise InputError(f"--{name} {why}, or leave it out")


def _tell(incident: "Incident", kill: bool) -> None:
    from hopbench.report.doctor import show_incident
    from hopbench.report.terminal import console

    with suppress(OSError):  # with nowhere to say it, the command's status must still come through
        show_incident(console(stderr=True), incident, kill)
