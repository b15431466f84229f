"""`hopbench check`."""

from typing import Annotated, Any

from hopbench.cli.options import Backends, Deadline, Limit, Out, Strict, option, words


def check(
    backend: Backends = None,
    only: Annotated[
        list[str] | None,
        option(
            "--check",
            "Checks by name, or the groups structure, distribution, streams, repeatability, weights, time, links, "
            "subgraphs, bad-ids. Default: all.",
            metavar="A,B",
        ),
    ] = None,
    placement: Annotated[
        str, option("--placement", "Whose kernels to check: cpu, pinned, cuda-graph or cuda. Default: cpu.")
    ] = "cpu",
    deadline: Deadline = None,
    limit: Limit = None,
    out: Out = None,
    strict: Strict = False,
) -> None:
    """Run the conformance suite on each backend, and show what it finds.

    Example: hopbench check --backend native,dgl
    """
    from hopbench.backends.registry import USUAL
    from hopbench.cli.recording import finish, record_all
    from hopbench.conformance.suite import select
    from hopbench.errors import one_of
    from hopbench.processes.supervisor import Patience
    from hopbench.report.checks import show_checks, show_progress_row
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console
    from hopbench.running.conform import conform
    from hopbench.running.contenders import resolve_all
    from hopbench.running.destination import new_record, set_aside
    from hopbench.sampling.placement import PLACEMENTS

    checks, patience = select(words("--check", only) or ()), Patience.of(deadline, limit)
    one_of("--placement", placement, [name for name, own in PLACEMENTS.items() if own.uses_gpu == own.samples_on_gpu])
    record, path = new_record("check", out)
    contenders = list(resolve_all(words("--backend", backend) or USUAL, patience, [placement]).values())
    set_aside(path)
    stdout, stderr = console(), console(stderr=True)

    def show(result: dict[str, Any]) -> None:
        own = [cell for cell in record.cells if cell["backend"] == result["backend"]]
        show_progress_row(stderr, result, own, len(checks))

    with progress(stderr) as status:
        found = conform(contenders, checks, patience, lambda label, name: status(f"{label}: {name}"), placement)
        record_all(found, record, path, show)
    show_checks(stdout, record.cells)
    finish(stdout, record, path, strict)
