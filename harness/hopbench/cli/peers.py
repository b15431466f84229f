"""`hopbench peers`: manages the environments of the frameworks that hopbench is compared with."""

import json
from typing import Annotated

import typer

from hopbench.cli.options import AsJson, option

peers = typer.Typer(help="Install, list and remove the peers: the frameworks that hopbench is compared with.")

Names = Annotated[
    list[str] | None,
    typer.Argument(
        help="Peers, as `hopbench peers list` names them; releases, such as dgl==1.1.3; environments, such as "
        "old-torch or hopbench.dgl; or valgrind. Default: every peer.",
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
    names: Names = None,
    cuda: Annotated[bool, option("--cuda", "Install the CUDA builds, which take several GB.")] = False,
) -> None:
    """Install the peers' pinned environments, or other releases, in the cache folder. It is safe to interrupt.

    Example: hopbench peers install pyg dgl
    """
    from hopbench.backends import installer
    from hopbench.backends.selection import to_install
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console

    targets = to_install(names or [], cuda)
    stderr = console(stderr=True)
    with progress(stderr, status_line=False):
        installer.install_all(targets, show_progress=stderr.is_terminal)


@peers.command("list")
def list_peers(as_json: AsJson = False) -> None:
    """Show which peers and releases are installed, and the interpreter that runs each.

    Example: hopbench peers list --json
    """
    from hopbench.backends.interpreters import installed_peers
    from hopbench.report.peers import show_peers
    from hopbench.report.terminal import console

    if as_json:
        print(json.dumps(installed_peers(), indent=1))
    else:
        show_peers(console(), installed_peers())


@peers.command()
def remove(
    names: Names = None, cuda: Annotated[bool, option("--cuda", "Remove only the CUDA builds.")] = False
) -> None:
    """Delete the peers' environments. Peers and releases that share an environment are removed with it.

    Example: hopbench peers remove dgl
    """
    from hopbench.backends import installer
    from hopbench.backends.framework import Environment
    from hopbench.backends.selection import to_remove
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say

    targets = to_remove(names or [], cuda)
    with progress(console(stderr=True), status_line=False):
        removed = [target for target in targets if installer.remove(target)]
    for target in removed:
        held = f", which held {' and '.join(target.backends)}" if isinstance(target, Environment) else ""
        say(console(), f"removed {target.name}{held}")
    if not removed:
        say(console(), "nothing to remove")
