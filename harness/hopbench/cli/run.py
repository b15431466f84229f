"""`hopbench run`."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from hopbench.cli.options import (
    INTERRUPTED,
    Backends,
    Deadline,
    Limit,
    Out,
    Scale,
    Strict,
    numbers,
    option,
    words,
)
from hopbench.cli.reading import Reading, reads_graphs
from hopbench.cli.saved import read_matrix

Values = list[str] | None
_WORKLOADS = (
    "nodes, links, links-binary, links-strict, links-excluded, weighted, temporal, temporal-last, temporal-tree, "
    "disjoint, induced, bidirectional, inference, graphs, training. Default: nodes."
)


@reads_graphs
def run(
    reading: Reading,
    graph: Annotated[
        Values, option("--graph", "A file, a folder or a built-in name. May be repeated.", "Graph")
    ] = None,
    scale: Scale = None,
    backend: Backends = None,
    matrix: Annotated[
        Path | None,
        typer.Option(
            help="A TOML file of saved flags. Those given here win.",
            callback=read_matrix,
            is_eager=True,
            rich_help_panel="Matrix",
            metavar="FILE",
            show_default=False,
        ),
    ] = None,
    preset: Annotated[str | None, option("--preset", "quick: only loaders, fork and three rounds.", "Matrix")] = None,
    level: Annotated[Values, option("--level", "sampler, loader. Default: both.", "Matrix", "A,B")] = None,
    workers: Annotated[
        Values, option("--workers", "The loader's worker counts. Default: 0,2.", "Matrix", "N,N")
    ] = None,
    start_method: Annotated[
        Values, option("--start-method", "fork, spawn, forkserver, thread. Default: all.", "Matrix", "A,B")
    ] = None,
    threads: Annotated[Values, option("--threads", "Threads of each sampler.", "Matrix", "N,N")] = None,
    frontier: Annotated[Values, option("--frontier", "new, all. Default: each backend's own.", "Matrix", "A,B")] = None,
    placement: Annotated[
        Values, option("--placement", "cpu, cpu-to-cuda, pinned, cuda-graph, cuda. Default: cpu.", "Matrix", "A,B")
    ] = None,
    ranks: Annotated[
        Values, option("--ranks", "Rank counts. Default: 1, or all of torchrun's.", "Matrix", "N,N")
    ] = None,
    partition: Annotated[
        Values, option("--partition", "replicated, range, hash, metis. Default: replicated.", "Matrix", "A,B")
    ] = None,
    workload: Annotated[Values, option("--workload", _WORKLOADS, "Workload", "A,B")] = None,
    fanouts: Annotated[Values, option("--fanouts", "One a hop; -1 takes all.", "Workload", "N,N")] = None,
    replace: Annotated[bool, option("--replace", "Draw with replacement.", "Workload")] = False,
    seed_type: Annotated[str | None, option("--seed-type", "The seeds' node type.", "Workload")] = None,
    batch_size: Annotated[
        int | None, option("--batch-size", "Seeds a batch. Default: 1024, or 256 with no --graph.", "Workload")
    ] = None,
    batches: Annotated[
        int | None,
        option("--batches", "Batches an epoch. Default: 16, or 8 with no --graph; at least 4 a worker.", "Workload"),
    ] = None,
    seed: Annotated[int | None, option("--seed", "Chooses the seeds and the draws. Default: 0.", "Workload")] = None,
    step_ms: Annotated[
        float | None, option("--step-ms", "Wait this long after each batch, as for a model on a GPU.", "Workload")
    ] = None,
    defaults: Annotated[bool, option("--defaults", "Give the peers none of their known remedies.", "Matrix")] = False,
    floor: Annotated[bool, option("--floor", "Time the memory floor beside native's bare sampler.", "Matrix")] = False,
    rounds: Annotated[int | None, option("--rounds", "Timed rounds a cell. Default: 5.")] = None,
    seconds: Annotated[float | None, option("--seconds", "Time for a cell's rounds. Default: 1.5.")] = None,
    deadline: Deadline = None,
    limit: Limit = None,
    out: Out = None,
    resume: Annotated[bool, option("--resume", "Go on with the record in --out, or the latest here.")] = False,
    strict: Strict = False,
) -> None:
    """Time and check samplers and loaders across graphs, workers and start methods.

    Example: hopbench run --graph edges.csv --workers 0,2 --start-method fork,spawn
    """
    flags = {
        "graphs": tuple(graph) if graph else None,
        "scale": scale,
        **reading,
        "step_ms": step_ms,
        "defaults": defaults or None,
        "floor": floor or None,
        "workloads": words("--workload", workload),
        "backends": words("--backend", backend),
        "levels": words("--level", level),
        "workers": numbers("--workers", workers),
        "start_methods": words("--start-method", start_method),
        "threads": numbers("--threads", threads),
        "frontiers": words("--frontier", frontier),
        "placements": words("--placement", placement),
        "ranks": numbers("--ranks", ranks),
        "partitions": words("--partition", partition),
        "fanouts": numbers("--fanouts", fanouts, repeats=True),
        "replace": replace or None,
        "seed_type": seed_type,
        "batch_size": batch_size,
        "batches": batches,
        "seed": seed,
        "rounds": rounds,
        "seconds": seconds,
        "deadline": deadline,
        "limit": limit,
    }
    _run({name: value for name, value in flags.items() if value is not None}, preset, out, resume, strict)


def _run(flags: dict[str, Any], preset: str | None, out: Path | None, resume: bool, strict: bool) -> None:
    from hopbench.backends.environments import left_out
    from hopbench.records.record import Record
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.report.timings import show_row, show_timings
    from hopbench.report.words import cell_phrase
    from hopbench.running.destination import new_record, resumed_record, set_aside
    from hopbench.running.launch import everyones, join_the_launch, meeting
    from hopbench.running.matrix import Matrix
    from hopbench.running.run import Run

    launch = join_the_launch()
    flags = ({"ranks": (launch.size,)} if launch.size > 1 and not resume else {}) | flags
    stdout, stderr, interrupted = console(), console(stderr=True), False
    stdout.quiet = stderr.quiet = launch.rank > 0  # rank 0 speaks for all, and it alone writes the record
    with progress(stderr) as status:
        with meeting().refusals_shared():
            record, path = (
                (Record({}), None) if launch.rank else resumed_record(out) if resume else new_record("run", out)
            )
        record.cells, record.extra = everyones([record.cells, record.extra])[0]
        with meeting().refusals_shared():
            matrix = Matrix.from_flags(preset, record.extra.get("matrix", {}), flags)
            status("loading the graphs")
            current = Run(matrix, record)
            current.agree()
            if path and not resume:
                set_aside(path)
                record.save(path)  # so that a bad --out is refused before anything else is said
        for name, notes in current.notes.items():
            say(stderr, f"{name}: {'; '.join(notes)}", "dim")
        for note in [] if "backends" in flags or resume else left_out(matrix.backends):
            say(stderr, note, "dim")
        total = len(current.cells)
        results = current.results(path, lambda doing, cell: status(f"{cell_phrase(vars(cell))}: {doing}"))
        try:
            with closing(results):
                for number, result in enumerate(results, total - len(current.remaining) + 1):
                    show_row(stderr, result, number, total)
        except KeyboardInterrupt:
            interrupted = True
    show_timings(stdout, record.cells)
    say(stdout)
    if interrupted:
        if path:
            record.save(path)
        say(stdout, f"Interrupted. To go on: {shlex.join(['hopbench', 'run', '--resume', f'--out={path}'])}")
        raise typer.Exit(INTERRUPTED)
    say(stdout, f"The record is in {path}")
    raise typer.Exit(int(strict and record.has_bad_verdict))
