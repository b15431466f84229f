"""`hopbench hazards`."""

from dataclasses import replace
from typing import Annotated

import typer

from hopbench.cli.options import Chosen, Out, Strict, option, takes_options, words
from hopbench.schema.results import HazardResult
from hopbench.schema.settings import OPTIONS


@takes_options(
    [
        OPTIONS["backends"],
        replace(OPTIONS["deadline"], help="Seconds with no batch and no CPU use that count as a hang. Default: 15."),
        replace(OPTIONS["limit"], help="Seconds with no batch that count as a hang in any case. Default: 120."),
    ]
)
def hazards(
    context: typer.Context,
    chosen: Chosen,
    only: Annotated[
        list[str] | None,
        option("--hazard", "Hazards by name, or single cases, as in small-shm/64mb-fork. Default: all.", metavar="A,B"),
    ] = None,
    out: Out = None,
    strict: Strict = False,
) -> None:
    """Run the scenarios that are known to crash or hang loaders, and explain each failure.

    Example: hopbench hazards --backend native,pyg-lib --hazard small-shm
    """
    from hopbench.backends.backend_info import resolve_all
    from hopbench.backends.environments import install_command
    from hopbench.backends.plain_torch.manifest import OLD_TORCH
    from hopbench.backends.registry import USUAL
    from hopbench.cli.recording import finish, record_all
    from hopbench.conformance.known_defects import require_known_excuses
    from hopbench.hazards import runner
    from hopbench.hazards.catalogue import select
    from hopbench.report.hazards import show_hazards, show_progress_row
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.schema.record_files import new_record, set_aside
    from hopbench.supervisor.child_process import Timeouts
    from hopsampler.sampling.device import has_driver

    selected = select(words("--hazard", only) or ())
    timeouts = Timeouts.of(chosen.get("deadline"), chosen.get("limit"), runner.HAZARD_TIMEOUTS)
    record, path = context.with_resource(new_record("hazards", out))
    names_backends = "backends" in chosen
    backends = resolve_all(chosen.get("backends", USUAL), timeouts, ["cuda"] if has_driver() else [])
    for backend in backends.values():
        require_known_excuses(backend)
    jobs = runner.plan_hazards(list(backends.values()), selected)
    if not names_backends:
        jobs += runner.plan_on_partitioned_backends(selected, timeouts) + runner.plan_on_old_torch(selected, timeouts)
    set_aside(path)
    stdout, stderr = console(), console(stderr=True)

    def show(result: HazardResult) -> None:
        show_progress_row(stderr, result, len(record.results), len(jobs))

    with progress(stderr) as status:
        record_all(runner.run_hazards(jobs, timeouts, status), record, path, show)
    show_hazards(stdout, record.hazards)
    if not (names_backends or OLD_TORCH.python) and any(hazard.name == "nested-spawn" for hazard in selected):
        say(stdout, f"nested-spawn's original error needs an old torch: run `{install_command(OLD_TORCH.name)}`", "dim")
    finish(stdout, record, path, strict)
