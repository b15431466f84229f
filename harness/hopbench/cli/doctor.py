"""`hopbench doctor`: examines this machine or, given a command, runs and watches it."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from hopbench.cli.options import AsJson, Scale, option, parse
from hopbench.cli.read_flags import ReadFlags, load_graph_argument, with_read_flags
from hopbench.schema.settings import OPTIONS
from hopsampler.errors import InputError, whole_number

if TYPE_CHECKING:
    from hopbench.doctor.command_watcher import Incident

_MACHINE, _COMMAND = "The machine", "A command"


@with_read_flags
def doctor(
    reading: ReadFlags,
    command: Annotated[
        list[str] | None,
        typer.Argument(help="A command to run and watch.", metavar="-- COMMAND", show_default=False),
    ] = None,
    graph: Annotated[
        str | None, option("--graph", "Estimate the needs for this file, folder or built-in graph.", "Graph")
    ] = None,
    workers: Annotated[
        int | None, option("--workers", "The number of loader workers to plan for. Default: 2.", _MACHINE)
    ] = None,
    fanouts: Annotated[
        str | None, option("--fanouts", "Neighbors per hop. Default: the graph's own, or 15,10,5.", "Graph", "A,B")
    ] = None,
    batch_size: Annotated[int | None, option("--batch-size", "Seeds per batch. Default: 1024.", "Graph")] = None,
    scale: Scale = None,
    python: Annotated[
        str | None, option("--python", "The interpreter to examine. Default: hopbench's own.", _MACHINE, "PATH")
    ] = None,
    strict: Annotated[bool, option("--strict", "Exit with status 1 if there is a problem.", _MACHINE)] = False,
    as_json: AsJson = False,
    deadline: Annotated[
        float | None,
        option("--deadline", "Report a stall after this many idle seconds with no output. Default: 30.", _COMMAND),
    ] = None,
    limit: Annotated[
        float | None,
        option(
            "--limit", "Report a stall after this many seconds with no output, even if busy. Default: none.", _COMMAND
        ),
    ] = None,
    kill: Annotated[bool, option("--kill", "Kill a stalled command and all its processes.", _COMMAND)] = False,
) -> None:
    """Report what on this machine will break a loader, or run a command and explain its crash or stall.

    Examples: hopbench doctor --graph edges.csv --workers 8; hopbench doctor -- python train.py
    """
    # The flags of each of the two modes, by name. A flag that was not given is None.
    graph_flags: dict[str, object] = {"fanouts": fanouts, "batch-size": batch_size, "scale": scale}
    graph_flags |= {name.replace("_", "-"): value for name, value in reading.items()}
    machine_flags = {
        "graph": graph,
        "workers": workers,
        "python": python,
        "strict": strict or None,
        "json": as_json or None,
    }
    command_flags: dict[str, object] = {"deadline": deadline, "limit": limit, "kill": kill or None}

    if command:
        from hopbench.doctor.command_watcher import timeouts_from_flags, watch

        _refuse_flags(graph_flags | machine_flags, "is for the report on the machine: give no command")
        timeouts = timeouts_from_flags(deadline, limit)
        raise typer.Exit(watch(command, timeouts, kill, report=lambda incident: _report_incident(incident, kill)))

    from hopbench.backends.interpreters import interpreter
    from hopbench.doctor.finding import PROBLEM
    from hopbench.doctor.loader_needs import loader_needs
    from hopbench.doctor.report import examine
    from hopbench.report.doctor import show_findings
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console

    _refuse_flags(command_flags, "is for a command: add `-- COMMAND`")
    if graph is None:
        _refuse_flags(graph_flags, "is about a graph: add --graph")
    workers = whole_number("--workers", 2 if workers is None else workers, 0, 1 << 20)
    batch_size = whole_number("--batch-size", 1024 if batch_size is None else batch_size, 1)
    chosen_fanouts = None if fanouts is None else parse(OPTIONS["fanouts"], [fanouts])
    python = sys.executable if python is None else interpreter(python)
    with _a_writable_cache(), progress(console(stderr=True)) as status:
        needs = None
        if graph is not None:
            status("sampling a few batches")
            loaded = load_graph_argument(graph, reading, scale)
            needs = loader_needs(loaded.graph, chosen_fanouts or loaded.usual_fanouts, batch_size, workers)
        status("importing the frameworks")
        findings = examine(python, workers, needs)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=1))
    else:
        show_findings(console(), findings)
    has_problem = any(finding.status == PROBLEM for finding in findings)
    raise typer.Exit(1 if strict and has_problem else 0)


@contextmanager
def _a_writable_cache() -> Iterator[None]:
    """A read-only home or a full disk is the kind of machine that the doctor is for, so it must not stop it."""
    from hopbench.supervisor.child_environment import packages_folder
    from hopkernels.cache import CACHE_VARIABLE

    with ExitStack() as clean_up:
        try:
            packages_folder()
        except InputError:
            os.environ[CACHE_VARIABLE] = clean_up.enter_context(TemporaryDirectory(prefix="hopbench-"))
        yield


def _refuse_flags(flags: dict[str, object], reason: str) -> None:
    """Raise InputError for the first of these flags that was given."""
    for name, value in flags.items():
        if value is not None:
            raise InputError(f"--{name} {reason}, or leave it out")


def _report_incident(incident: "Incident", kill: bool) -> None:
    from hopbench.report.doctor import show_incident
    from hopbench.report.terminal import console

    with suppress(OSError):  # even if the report cannot be written, we must exit with the command's status
        show_incident(console(stderr=True), incident, kill)
