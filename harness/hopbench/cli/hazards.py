"""`hopbench hazards`."""

from typing import Annotated

from hopbench.cli.options import Backends, Out, Strict, option, words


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
    from hopbench.cli.recording import finish, record_all
    from hopbench.hazards.catalogue import select
    from hopbench.processes.supervisor import Patience
    from hopbench.report.hazards import show_hazards, show_progress_row
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.running.contenders import resolve_all
    from hopbench.running.destination import new_record, set_aside
    from hopbench.running.endure import PATIENCE, endure, plan, plan_on_distdgl, plan_on_old_torch
    from hopbench.sampling.site import has_driver

    chosen, patience = select(words("--hazard", only) or ()), Patience.of(deadline, limit, PATIENCE)
    record, path = new_record("hazards", out)
    contenders = resolve_all(words("--backend", backend) or USUAL, patience, ["cuda"] * has_driver())
    planned = [*plan(list(contenders.values()), chosen)]
    if not backend:
        planned += [*plan_on_distdgl(chosen, patience), *plan_on_old_torch(chosen, patience)]
    set_aside(path)
    stdout, stderr = console(), console(stderr=True)
    with progress(stderr) as status:
        found = endure(planned, patience, status)
        record_all(found, record, path, lambda own: show_progress_row(stderr, own, len(record.cells), len(planned)))
    show_hazards(stdout, record.cells)
    if not (backend or OLD_TORCH.python) and any(hazard.name == "nested-spawn" for hazard in chosen):
        say(stdout, f"nested-spawn's original error needs an old torch: run `{install_command(OLD_TORCH.name)}`", "dim")
    finish(stdout, record, path, strict)
