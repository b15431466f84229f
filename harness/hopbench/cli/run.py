"""`hopbench run`."""

import os
import shlex
from contextlib import chdir, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hopbench.cli.matrix_file import read_matrix
from hopbench.cli.options import INTERRUPTED, Chosen, Out, Strict, option, takes_options
from hopbench.cli.read_flags import ReadFlags, with_read_flags
from hopbench.schema.settings import OPTIONS

if TYPE_CHECKING:
    from hopbench.schema.record import Record


@with_read_flags
@takes_options(OPTIONS.values())
def run(
    context: typer.Context,
    reading: ReadFlags,
    chosen: Chosen,
    matrix: Annotated[
        Path | None,
        typer.Option(
            help="A TOML file of saved flags. Those on the command line override them.",
            callback=read_matrix,
            is_eager=True,
            metavar="FILE",
            show_default=False,
        ),
    ] = None,
    preset: Annotated[
        str | None, option("--preset", "quick: only loaders, only fork, three rounds and one second per cell.")
    ] = None,
    out: Out = None,
    resume: Annotated[bool, option("--resume", "Continue the record in --out, or the latest in this folder.")] = False,
    strict: Strict = False,
) -> None:
    """Time and check samplers and loaders across graphs, workers and start methods.

    Example: hopbench run --graph edges.csv --workers 0,2 --start-method fork,spawn
    """
    from hopbench.backends.environments import left_out
    from hopbench.report.formatting import cell_phrase
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.report.timings import show_row, show_timings
    from hopbench.schema.record_files import INPUT_KEYS, folder_of_inputs, note_working_folder, set_aside
    from hopbench.timing.matrix import Matrix
    from hopbench.timing.runner import Run
    from hopbench.timing.torchrun import all_gather, join_the_launch, rendezvous

    flags = reading | chosen
    launch = join_the_launch()
    if launch.size > 1 and not resume:
        flags.setdefault("ranks", (launch.size,))
    stdout, stderr = console(), console(stderr=True)
    stdout.quiet = stderr.quiet = launch.rank > 0  # rank 0 speaks for all
    interrupted = False
    with progress(stderr) as status:
        record, path = _open_record(context, launch.rank, out, resume)
        if resume and not flags.keys() & INPUT_KEYS:
            (folder, *_) = all_gather(path and str(folder_of_inputs(record, path) or ""))
            if folder and os.path.isdir(folder) and not os.path.samefile(folder, "."):
                path = path and path.absolute()
                context.with_resource(chdir(folder))
        with rendezvous().sharing_errors():
            planned = Matrix.from_flags(preset, record.extra.get("matrix", {}), flags)
            status("loading the graphs")
            current = Run(planned, record)
            current.require_agreement()
            if path and not resume:
                set_aside(path)
                note_working_folder(record, path)
                record.save(path)  # so that a bad --out is refused before anything else is said
        for name, notes in current.notes.items():
            say(stderr, f"{name}: {'; '.join(notes)}", "dim")
        if "backends" not in flags and not resume:
            for note in left_out(planned.backends):
                say(stderr, note, "dim")
        total = len(current.cells)
        results = current.results(path, lambda activity, cell: status(f"{cell_phrase(cell)}: {activity}"))
        try:
            with closing(results):
                for number, result in enumerate(results, total - len(current.remaining) + 1):
                    show_row(stderr, result, number, total)
        except KeyboardInterrupt:
            interrupted = True
    show_timings(stdout, record.timings)
    say(stdout)
    if interrupted:
        if path:
            record.save(path)
        say(stdout, f"Interrupted. To continue: {shlex.join(['hopbench', 'run', '--resume', f'--out={path}'])}")
        raise typer.Exit(INTERRUPTED)
    say(stdout, f"The record is in {path}")
    raise typer.Exit(1 if strict and record.has_bad_verdict else 0)


def _open_record(context: typer.Context, rank: int, out: Path | None, resume: bool) -> "tuple[Record, Path | None]":
    """Under torchrun, rank 0 alone has the file. The others get a copy of its contents, and no path."""
    from hopbench.schema.record import Record, result_from_json
    from hopbench.schema.record_files import new_record, resumed_record
    from hopbench.timing.torchrun import all_gather, rendezvous

    record, path = Record({}), None
    with rendezvous().sharing_errors():
        if rank == 0:
            record, path = context.with_resource(resumed_record(out) if resume else new_record("run", out))
    stored_results, extra = all_gather([[result.to_json() for result in record.results], record.extra])[0]
    if rank > 0:
        record = Record({}, [result_from_json(stored) for stored in stored_results], extra)
    return record, path
