"""`hopbench hazards`."""

from contextlib import closing
from typing import Annotated

import typer

from hopbench.cli.options import INTERRUPTED, Backends, Out, Strict, option, words


def hazards(
    backend: Backends = None,
    only: Annotated[
        list[str] | None,
        option("--hazard", "Hazards by name, or single cases, as in small-shm/64mb-fork. Default: all.", metavar="A,B"),
    ] = None,
    deadline: Annotated[
        float | None, option("--deadline", "Seconds without a batch or any computing that mean hung. Default: 15.")
    ] = None,
    limit: Annotated[
        float | None, option("--limit", "Seconds without a batch that mean hung in any case. Default: 120.")
    ] = None,
    out: Out = None,
    strict: Strict = False,
) -> None:
    """Run the scenarios that are known to crash or hang loaders, and explain each failure.

    Example: hopbench hazards --backend native,pyg-lib --hazard small-shm
    """
    from hopbench.backends.environments import OLD_TORCH, install_command
    from hopbench.backends.registry import USUAL
    from hopbench.hazards.catalogue import select
    from hopbench.processes.supervisor import Patience
    from hopbench.report.hazards import show_hazards, show_progress_row
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.running.contenders import resolve_all
    from hopbench.running.destination import new_record, recorded, set_aside
    from hopbench.running.endure import PATIENCE, endure, plan, plan_on_distdgl, plan_on_old_torch
    from hopbench.sampling.site import has_driver

    chosen, patience = select(words("--hazard", only) or ()), Patience.of(deadline, limit, PATIENCE)
    record, path = new_record("hazards", out)
    contenders = resolve_all(words("--backend", backend) or USUAL, patience, ["cuda"] * has_driver())
    planned = [*plan(list(contenders.values()), chosen)]
    if not backend:
        planned += [*plan_on_distdgl(chosen, patience), *plan_on_old_torch(chosen, patience)]
    set_aside(path)
    stdout, stderr, interrupted = console(), console(stderr=True), False
    with progress(stderr) as status:
        try:
            with closing(recorded(endure(planned, patience, status), record, path)) as results:
                for number, result in enumerate(results, 1):
                    show_progress_row(stderr, result, number, len(planned))
        except KeyboardInterrupt:
            interrupted = True
            record.save(path)
    show_hazards(stdout, record.cells)
    if not (backend or OLD_TORCH.python) and any(hazard.name == "nested-spawn" for hazard in chosen):
        say(stdout, f"nested-spawn's original error needs an old torch: run `{install_command(OLD_TORCH.name)}`", "dim")
    say(stdout)
    say(stdout, f"{'Interrupted. ' * interrupted}The record is in {path}")
    raise typer.Exit(INTERRUPTED if interrupted else int(strict and record.has_bad_verdict))
