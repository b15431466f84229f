"""Seeing from outside which worker processes a process has, and how each was started."""

from contextlib import suppress

import psutil

from hopbench.processes.tree import Tree


def start_methods(tree: Tree) -> list[str]:
    """The start method of each live multiprocessing worker. Helpers, such as the fork server, are left out."""
    members, methods = tree.members(), []
    for process in members[1:]:
        with suppress(psutil.Error):
            command = process.cmdline()
            if command == members[0].cmdline():
                methods.append("fork")
            elif any("multiprocessing.spawn" in word for word in command):
                methods.append("spawn")
            elif any("multiprocessing.forkserver" in word for word in command) and process.ppid() != members[0].pid:
                methods.append("forkserver")
    return methods
