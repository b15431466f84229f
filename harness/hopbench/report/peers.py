"""`hopbench peers list` as tables."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console

from hopbench.backends.environments import PEERS, install_command
from hopbench.backends.interpreters import default_python
from hopbench.backends.registry import OPTIONAL
from hopbench.backends.releases import WITH_RELEASES, is_pinned, release_python
from hopbench.backends.valgrind import INSTALL_COMMAND, find_valgrind
from hopbench.report.terminal import say, show_table


def show_peers(out: Console, installed: Sequence[dict[str, Any]]) -> None:
    rows = [[peer["name"], peer["environment"] or "hopbench's own", peer["python"]] for peer in installed]
    installed_names = {peer["name"] for peer in installed}
    absent = [name for name in PEERS if name not in installed_names]
    rows += [[name, "not installed", "-"] for name in absent]
    headers = ("peer", "environment", "interpreter")
    show_table(out, headers, rows, left=headers)
    if absent:
        names = absent if installed else []  # with no names, the command installs every peer
        say(out, " ".join(["To install: hopbench peers install", *names]))
    _show_releases(out)
    for name in OPTIONAL:
        say(out, f"{name} runs under: {default_python(name) or f'nothing yet. Run: {install_command(name)}'}")
    say(out, f"Valgrind, which counts instructions: {find_valgrind() or f'not installed. Run: {INSTALL_COMMAND}'}")


def _show_releases(out: Console) -> None:
    rows = []
    for framework in WITH_RELEASES:
        for release in framework.releases:
            backends = release.environment.backends
            name = f"{framework.name}=={release.version}" + (" (pinned)" if is_pinned(release) else "")
            python = release_python(backends[0], release, cuda=False)
            rows.append([name, ", ".join(backends), python or "not installed"])
    headers = ("release", "peers", "interpreter")
    out.print()
    show_table(out, headers, rows, left=headers)
    say(out, "To install a release: hopbench peers install NAME==VERSION. To run it: --backend PEER==VERSION")
    out.print()
