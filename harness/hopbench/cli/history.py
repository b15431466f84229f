"""`hopbench history`."""

from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import option
from hopsampler.errors import InputError


def history(
    config: Annotated[Path, option("--config", "asv's configuration. Default: asv.conf.json.", metavar="FILE")] = Path(
        "asv.conf.json"
    ),
    confirm: Annotated[
        bool, option("--confirm", "First time each step that needs it, with its two commits interleaved.")
    ] = False,
    strict: Annotated[bool, option("--strict", "Exit with 1 if a confirmed regression has not been undone.")] = False,
) -> None:
    """List the regressions in the history that `asv run` has recorded.

    Example: hopbench history --confirm
    """
    from hopbench.report.history import show_regressions
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.schema.machine import describe_machine
    from hopbench.tracking.history import load_history
    from hopbench.tracking.project import Project
    from hopbench.tracking.regressions import find_regressions, find_steps
    from hopbench.tracking.rerun_log import append_rerun
    from hopbench.tracking.reruns import rerun_steps

    results_folder, suites_folder = _folders(config)
    stdout, stderr = console(), console(stderr=True)
    cpu = describe_machine()["cpu"]
    if confirm:
        project = Project.around(suites_folder)
        steps = find_steps(load_history(results_folder))
        due = [step for step in steps if step.awaits_rerun and step.series.cpu == cpu]
        with progress(stderr):
            for rerun in rerun_steps(project, suites_folder, due, lambda text: say(stderr, text, "dim")):
                append_rerun(results_folder, rerun)

    recorded = load_history(results_folder)
    regressions = find_regressions(recorded)
    show_regressions(stdout, recorded, regressions)
    cpus = {step.series.cpu for step in regressions if step.status == "unconfirmed" and not step.rerun}
    if cpus:
        where = "" if cpus == {cpu} else ", on the CPU that measured them"
        say(stdout, f"To settle the unconfirmed ones{where}: hopbench history --confirm")
    is_bad = any(step.status == "confirmed" and step.still_holds for step in regressions)
    raise typer.Exit(1 if strict and is_bad else 0)


def _folders(config: Path) -> tuple[Path, Path]:
    """Of the results and of the suites."""
    try:
        from asv.config import Config
        from asv.util import UserError
    except ImportError:
        raise InputError("this needs asv: install hopbench with its asv extra") from None
    if not config.is_file():
        raise InputError(f"there is no {config}: run `hopbench init`, or name asv's configuration with --config")
    try:
        loaded = Config.load(str(config))
        return config.parent / loaded.results_dir, (config.parent / loaded.benchmark_dir).resolve()
    except (UserError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{config} is not a valid configuration of asv ({error}): correct it") from None
