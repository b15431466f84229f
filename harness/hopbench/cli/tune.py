"""`hopbench tune`."""

import json
import re
from typing import Annotated

import typer

from hopbench.cli.options import INTERRUPTED, AsJson, Backends, Scale, numbers, option, words
from hopbench.cli.reading import Reading, reads_graphs
from hopbench.errors import InputError, quote

_WORK, _LIMITS = "The work", "Limits"
_SECONDS = {"": 1, "s": 1, "ms": 1e-3, "m": 60, "min": 60, "h": 3600}
_BYTES = {
    f"{letter}{end}": base**power
    for power, letter in enumerate("kmgt", 1)
    for end, base in (("", 1e3), ("b", 1e3), ("ib", 1024))
}


@reads_graphs
def tune(
    reading: Reading,
    graph: Annotated[str, typer.Argument(help="A file, a folder or a built-in name.", show_default=False)],
    fanouts: Annotated[
        list[str] | None, option("--fanouts", "One a hop. Default: the graph's own, or 15,10,5.", _WORK, "N,N")
    ] = None,
    batch_size: Annotated[int, option("--batch-size", "Seeds a batch. Default: 1024.", _WORK)] = 1024,
    seed_type: Annotated[str | None, option("--seed-type", "The seeds' node type.", _WORK)] = None,
    step_ms: Annotated[float, option("--step-ms", "The milliseconds that your model takes a step.", _WORK)] = 0.0,
    budget: Annotated[
        str, option("--budget", "How long to search, as in 90s or 5m. Default: 2m.", _LIMITS, "TIME")
    ] = "2m",
    memory: Annotated[
        str | None, option("--memory", "The most that a loader may take with its graph, as in 8GB.", _LIMITS, "SIZE")
    ] = None,
    backend: Backends = None,
    placement: Annotated[
        list[str] | None, option("--placement", "Default: those that reach a GPU, or with none cpu.", _LIMITS, "A,B")
    ] = None,
    scale: Scale = None,
    as_json: AsJson = False,
) -> None:
    """Find the fastest correct loader for your graph on this machine, and print its code.

    Example: hopbench tune edges.csv --feature-width 128 --fanouts 15,10 --step-ms 20
    """
    seconds = _amount("--budget", budget, _SECONDS, "90s or 5m")
    cap = None if memory is None else int(_amount("--memory", memory, _BYTES, "8GB or 500MiB"))
    flags = {
        "graphs": (graph,),
        "scale": scale,
        "fanouts": numbers("--fanouts", fanouts, repeats=True),
        "batch_size": batch_size,
        "seed_type": seed_type,
        "step_ms": step_ms,
        "backends": words("--backend", backend),
        "placements": words("--placement", placement),
    }
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.report.tuning import show_advice, show_attempt
    from hopbench.report.words import setup_phrase
    from hopbench.tuning.advice import advise
    from hopbench.tuning.problem import Problem
    from hopbench.tuning.search import Search

    stderr = console(stderr=True)
    with progress(stderr) as status:
        status(f"loading {graph}")
        problem = Problem(reading | {name: value for name, value in flags.items() if value is not None})
        for note in problem.notes:
            say(stderr, note, "dim")
        search = Search(problem, seconds, cap)
        search.run(
            lambda doing, cell: status(f"{setup_phrase(vars(cell))}: {doing}"),
            lambda attempt: show_attempt(stderr, attempt.summary()),
        )
        advice = advise(search)
    if as_json:
        print(json.dumps(advice, indent=1))
    else:
        show_advice(console(), advice)
    raise typer.Exit(INTERRUPTED if search.was_interrupted else int(not advice["best"]))


def _amount(flag: str, text: str, units: dict[str, float], example: str) -> float:
    found = re.fullmatch(r"(\d{1,15}\.?\d*|\.\d+) *([a-z]*)", text.strip().lower())
    if not found or found[2] not in units or not float(found[1]):
        raise InputError(f"{flag} must be above 0 and have a unit, as in {example}, not {quote(text)}")
    return float(found[1]) * units[found[2]]
