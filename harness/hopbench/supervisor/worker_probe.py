"""Finds out, from outside, which worker processes a process has and how each was started."""

from contextlib import suppress

import psutil

from hopsampler.system.process_tree import ProcessTree

_HELPER_NAMES = ("multiprocessing.resource_tracker", "hopbench-janitor", "torch_shm_manager")


def role_of(process: psutil.Process, root: int) -> str:
    """Return `main`, `fork worker`, `spawn worker`, `forkserver worker`, `helper`, or else the program's name."""
    if process.pid == root:
        return "main"
    command = process.cmdline()
    parent = process.parent()
    is_fork = parent is not None and parent.cmdline() == command
    command_line = " ".join(command)
    if any(name in command_line for name in _HELPER_NAMES):
        return "helper"
    if "multiprocessing.forkserver" in command_line:
        return "forkserver worker" if is_fork else "helper"
    if is_fork:
        return "fork worker"
    return "spawn worker" if "multiprocessing.spawn" in command_line else process.name()


def start_methods(tree: ProcessTree) -> list[str]:
    """Return the start method of each live multiprocessing worker. Helpers, such as the fork server, are left out."""
    members = tree.members()
    roles = []
    for process in members[1:]:
        with suppress(psutil.Error):
            roles.append(role_of(process, root=members[0].pid))
    return [role.removesuffix(" worker") for role in roles if role.endswith(" worker")]
