"""`hopbench tune`."""

import json
import re
from dataclasses import replace
from typing import Annotated

import typer

from hopbench.cli.options import INTERRUPTED, AsJson, Chosen, option, takes_options
from hopbench.cli.read_flags import ReadFlags, with_read_flags
from hopbench.schema.settings import OPTIONS
from hopsampler.errors import InputError, one_of, quote

_LIMITS = "Limits"
_WORKLOADS = ("nodes", "links", "links-binary", "temporal", "temporal-last")
_SECONDS = {"": 1, "s": 1, "ms": 1e-3, "m": 60, "min": 60, "h": 3600}
_BYTES = {
    f"{letter}{suffix}": base**power
    for power, letter in enumerate("kmgt", 1)
    for suffix, base in (("", 1e3), ("b", 1e3), ("ib", 1024))
}


@with_read_flags
@takes_options(
    [
        replace(OPTIONS["fanouts"], help="Neighbors per node at each hop. Default: the graph's own, or 15,10,5."),
        replace(OPTIONS["batch_size"], help="Seeds per batch."),
        replace(OPTIONS["workloads"], help="What to sample: one of these.", choices=_WORKLOADS),
        OPTIONS["seed_type"],
        OPTIONS["seeds"],
        replace(OPTIONS["step_ms"], help="The milliseconds that your model takes per step."),
        OPTIONS["backends"],
        replace(
            OPTIONS["placements"], help="By default, those that reach a GPU if there is one.", default=(), panel=_LIMITS
        ),
        OPTIONS["scale"],
    ]
)
def tune(
    reading: ReadFlags,
    chosen: Chosen,
    graph: Annotated[str, typer.Argument(help="A file, a folder, or a graph's name.", show_default=False)],
    budget: Annotated[
        str, option("--budget", "How long to search, as in 90s or 5m. Default: 2m.", _LIMITS, "TIME")
    ] = "2m",
    memory: Annotated[
        str | None, option("--memory", "The most that a loader may take with its graph, as in 8GB.", _LIMITS, "SIZE")
    ] = None,
    framework: Annotated[
        str | None,
        option(
            "--framework",
            "pyg or dgl: try its loaders and hopbench's drop-in for them. Default: any that this Python has.",
            metavar="NAME",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the fastest correct loader for your graph on this machine, and print its code.

    Example: hopbench tune edges.csv --feature-width 128 --fanouts 15,10 --step-ms 20
    """
    seconds = _amount("--budget", budget, _SECONDS, "90s or 5m")
    cap = None if memory is None else int(_amount("--memory", memory, _BYTES, "8GB or 500MiB"))
    workload, *other_workloads = chosen.get("workloads", _WORKLOADS[:1])
    one_of("--workload", workload, _WORKLOADS)
    if other_workloads:
        raise InputError("a search is for one workload: run `hopbench tune` once for each")

    from hopbench.report.formatting import setup_phrase
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.report.tuning import show_advice, show_attempt
    from hopbench.tuning.advice import advise
    from hopbench.tuning.problem import Problem
    from hopbench.tuning.search import Search

    stderr = console(stderr=True)
    with progress(stderr) as status:
        status(f"loading {graph}")
        problem = Problem(reading | chosen | {"graphs": (graph,)}, framework)
        for note in problem.notes:
            say(stderr, note, "dim")
        search = Search(problem, seconds, cap)
        search.run(
            lambda activity, cell: status(f"{setup_phrase(cell)}: {activity}"),
            lambda attempt: show_attempt(stderr, attempt),
        )
        advice = advise(search)
    if as_json:
        print(json.dumps(advice.to_json(), indent=1))
    else:
        show_advice(console(), advice)
    if search.was_interrupted:
        raise typer.Exit(INTERRUPTED)
    raise typer.Exit(0 if advice.recommendations else 1)


def _amount(flag: str, text: str, units: dict[str, float], example: str) -> float:
    match = re.fullmatch(r"(\d{1,15}\.?\d*|\.\d+) *([a-z]*)", text.strip().lower())
    if not match or match[2] not in units or not float(match[1]):
        raise InputError(f"{flag} must be above 0 and have a unit, as in {example}, not {quote(text)}")
    return float(match[1]) * units[match[2]]
