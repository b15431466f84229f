"""`hopbench check`."""

from typing import TYPE_CHECKING, Annotated

import typer

from hopbench.cli.options import Chosen, Out, Strict, option, takes_options, words
from hopbench.cli.read_flags import ReadFlags, load_graph_argument, with_read_flags
from hopbench.schema.results import CheckResult
from hopbench.schema.settings import OPTIONS
from hopsampler.errors import InputError

if TYPE_CHECKING:
    from hopbench.conformance.on_graph import UserGraph


@with_read_flags
@takes_options(OPTIONS[key] for key in ("backends", "fanouts", "scale", "deadline", "limit"))
def check(
    context: typer.Context,
    reading: ReadFlags,
    chosen: Chosen,
    graph: Annotated[
        str | None, option("--graph", "Run the checks that apply on this graph, and not on their own inputs.", "Graph")
    ] = None,
    only: Annotated[
        list[str] | None,
        option(
            "--check",
            "Checks by name, or the groups structure, distribution, streams, repeatability, weights, time, links, "
            "subgraphs, size, labor, walks, bad-ids. Default: all.",
            metavar="A,B",
        ),
    ] = None,
    placement: Annotated[
        str, option("--placement", "Which kernels to check: cpu, pinned, cuda-graph or cuda. Default: cpu.")
    ] = "cpu",
    out: Out = None,
    strict: Strict = False,
) -> None:
    """Check whether each backend samples correctly, and show the defects that are found.

    Example: hopbench check --backend native,dgl
    """
    from hopbench.backends.backend_info import resolve_all
    from hopbench.backends.registry import USUAL
    from hopbench.cli.recording import finish, record_all
    from hopbench.conformance.known_defects import require_known_excuses
    from hopbench.conformance.on_graph import applicable
    from hopbench.conformance.runner import check_backends
    from hopbench.conformance.suite import select
    from hopbench.report.checks import show_checks, show_progress_row
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console
    from hopbench.schema.record_files import new_record, set_aside
    from hopbench.supervisor.child_process import Timeouts
    from hopsampler.errors import one_of
    from hopsampler.sampling.placement import PLACEMENTS

    names = words("--check", only) or ()
    checks = select(names)
    with progress(console(stderr=True)):
        user_graph = _user_graph(graph, reading, chosen)
    if user_graph:
        checks = applicable(checks, user_graph.graph, names)
    timeouts = Timeouts.of(chosen.get("deadline"), chosen.get("limit"))
    # A placement that only copies the CPU's batches has no kernels of its own.
    one_of(
        "--placement", placement, [name for name, place in PLACEMENTS.items() if place.uses_gpu == place.samples_on_gpu]
    )
    record, path = context.with_resource(new_record("check", out))
    backends = list(resolve_all(chosen.get("backends", USUAL), timeouts, [placement]).values())
    for backend in backends:
        require_known_excuses(backend)
    set_aside(path)
    stdout, stderr = console(), console(stderr=True)

    def show(result: CheckResult) -> None:
        of_backend = [earlier for earlier in record.checks if earlier.backend == result.backend]
        show_progress_row(stderr, result, of_backend, len(checks))

    with progress(stderr) as status:
        results = check_backends(
            backends, checks, timeouts, lambda label, name: status(f"{label}: {name}"), placement, user_graph
        )
        record_all(results, record, path, show)
    show_checks(stdout, record.checks)
    finish(stdout, record, path, strict)


def _user_graph(name: str | None, reading: ReadFlags, chosen: Chosen) -> "UserGraph | None":
    from hopbench.conformance.on_graph import UserGraph
    from hopsampler.readers.options import ReadOptions
    from hopsampler.sampling.spec import Spec

    flags = [OPTIONS[key].spelled(chosen[key]) for key in ("fanouts", "scale") if key in chosen]
    flags += ReadOptions(**reading).flags().values()
    if name is None:
        if flags:
            raise InputError(f"{flags[0].partition('=')[0]} is about a graph: add --graph, or leave it out")
        return None
    loaded = load_graph_argument(name, reading, chosen.get("scale"))
    fanouts = Spec(chosen.get("fanouts") or loaded.usual_fanouts).fanouts
    return UserGraph(loaded.graph, name, fanouts, [f"--graph={name}", *flags])
