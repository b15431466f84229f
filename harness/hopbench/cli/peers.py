"""`hopbench peers`."""

import json
from typing import Annotated

import typer

from hopbench.cli.options import AsJson, option

peers = typer.Typer(help="Install, list and remove the environments of PyG, DGL and GraphBolt.")

Names = Annotated[
    list[str] | None,
    typer.Argument(
        help="pyg-lib, torch-sparse, dgl or graphbolt; or old-torch, for one hazard. Default: the four.",
        metavar="[NAME]...",
        show_default=False,
    ),
]


@peers.callback(invoke_without_command=True)
def overview(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_peers()


@peers.command()
def install(
    names: Names = None, cuda: Annotated[bool, option("--cuda", "Install the CUDA builds, of several GB.")] = False
) -> None:
    """Build the peers' pinned environments in the cache folder. It is safe to interrupt.

    Example: hopbench peers install pyg dgl
    """
    from hopbench.backends.environments import select
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console
    from hopbench.running import installer

    environments, stderr = select(names or [], cuda), console(stderr=True)
    with progress(stderr, status_line=False):
        installer.install_all(environments, show_progress=stderr.is_terminal)


@peers.command("list")
def list_peers(as_json: AsJson = False) -> None:
    """Show which peers are installed, and the interpreter that runs each.

    Example: hopbench peers list --json
    """
    from hopbench.report.peers import show_peers
    from hopbench.report.terminal import console
    from hopbench.running.interpreters import installed_peers

    if as_json:
        print(json.dumps(installed_peers(), indent=1))
    else:
        show_peers(console(), installed_peers())


@peers.command()
def remove(
    names: Names = None, cuda: Annotated[bool, option("--cuda", "Remove only the CUDA builds.")] = False
) -> None:
    """Delete the peers' environments. pyg-lib and torch-sparse share one, as do dgl and graphbolt.

    Example: hopbench peers remove dgl
    """
    from hopbench.backends.environments import select
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.running import installer

    with progress(console(stderr=True), status_line=False):
        removed = [each for each in select(names or [], cuda or None) if installer.remove(each)]
    for each in removed:
        say(console(), f"removed {each.name}, which held {' and '.join(each.backends)}")
    if not removed:
        say(console(), "nothing to remove")
