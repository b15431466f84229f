"""Seeing from outside which worker processes a process has, and how each was started."""

from contextlib import suppress

import psutil

from hopbench.processes.tree import Tree

_HELPERS = ("multiprocessing.resource_tracker", "hopbench-janitor", "torch_shm_manager")


def role_of(process: psutil.Process, root: int) -> str:
    """`main`, `fork worker`, `spawn worker`, `forkserver worker`, `helper`, or else the program's name."""
    if process.pid == root:
        return "main"
    command, parent = process.cmdline(), process.parent()
    is_copy, words = parent is not None and parent.cmdline() == command, " ".join(command)
    if any(name in words for name in _HELPERS):
        return "helper"
    if "multiprocessing.forkserver" in words:
        return "forkserver worker" if is_copy else "helper"
    if is_copy:
        return "fork worker"
    return "spawn worker" if "multiprocessing.spawn" in words else process.name()


def start_methods(tree: Tree) -> list[str]:
    """The start method of each live multiprocessing worker. Helpers, such as the fork server, are left out."""
    members, roles = tree.members(), []
    for process in members[1:]:
        with suppress(psutil.Error):
            roles.append(role_of(process, members[0].pid))
    return [role.removesuffix(" worker") for role in roles if role.endswith(" worker")]
