"""Chooses the Python interpreter that runs a backend."""

import os
import shutil
import sys
from importlib.util import find_spec
from typing import Any

from hopbench.backends.common.peer import Peer
from hopbench.backends.environments import ENVIRONMENTS, PEERS, installed_for, peer_of
from hopbench.backends.registry import BUILT_IN, OPTIONAL, backend_class
from hopbench.backends.releases import OVERLAYS
from hopsampler.errors import InputError


def default_python(name: str, cuda: bool = False) -> str | None:
    """The interpreter for a backend when the user names none, or None if it is a peer that is not installed.

    A peer's pinned environment is preferred to a copy of the framework in this interpreter.
    """
    peer_name = peer_of(name)
    if peer_name not in PEERS and name not in OPTIONAL:
        return sys.executable
    if name in OPTIONAL and OPTIONAL[name].executable and not (cuda and BUILT_IN[name].is_drop_in):
        return OPTIONAL[name].executable
    if environment := installed_for(peer_name, cuda):
        return environment.python
    return sys.executable if is_importable(peer_name) else None


def is_importable(name: str) -> bool:
    """Whether this interpreter has what a peer or a drop-in needs."""
    peer = backend_class(name)
    assert issubclass(peer, Peer)
    return all(find_spec(module.partition(".")[0]) for module in peer.modules)


def installed_peers() -> list[dict[str, Any]]:
    """One entry per peer and interpreter that has it. A peer's first entry is the one that runs it by default."""
    entries: list[dict[str, Any]] = []
    for name in PEERS:
        pinned = [
            {"name": name, "python": environment.python, "environment": environment.name}
            for environment in ENVIRONMENTS
            if name in environment.backends and environment.python
        ]
        if pinned:
            entries += pinned
        elif python := default_python(name):
            entries.append({"name": name, "python": python, "environment": None})
    return entries


def interpreter(location: str) -> str:
    """An interpreter's absolute path, from a path, a command name, or an environment's folder or name.

    Symbolic links are not resolved, because a virtual environment's interpreter is one.
    """
    if not os.path.exists(location):
        for environment in (*ENVIRONMENTS, *OVERLAYS):
            if environment.name == location and environment.executable:
                return environment.executable
    path = os.path.expanduser(location)
    if os.path.isdir(path):
        path = os.path.join(path, "bin", "python")
    if executable := shutil.which(path):
        return os.path.abspath(executable)
    raise InputError(f"no interpreter is at {location}: name one as PATH/bin/python, or run `hopbench peers install`")
