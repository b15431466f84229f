"""`hopbench peers list` as a table."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console

from hopbench.backends.environments import PEERS
from hopbench.report.terminal import say, show_table


def show_peers(out: Console, installed: Sequence[dict[str, Any]]) -> None:
    rows = [[peer["name"], peer["environment"] or "hopbench's own", peer["python"]] for peer in installed]
    absent = [name for name in PEERS if all(peer["name"] != name for peer in installed)]
    headers = ("peer", "environment", "interpreter")
    show_table(out, headers, rows + [[name, "not installed", "-"] for name in absent], left=headers)
    if absent:
        say(out, f"To install: hopbench peers install {' '.join(absent) if installed else ''}".strip())
