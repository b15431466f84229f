"""Which Python runs a backend."""

import os
import shutil
import sys
from importlib.util import find_spec
from typing import Any

from hopbench.backends.environments import ENVIRONMENTS, PEERS, home_of, installed_for
from hopbench.backends.peer import Peer
from hopbench.backends.registry import backend_class
from hopbench.errors import InputError


def default_python(name: str, cuda: bool = False) -> str | None:
    """What runs a backend when no interpreter is named: its installed environment, else ours if it has the peer."""
    if (name := home_of(name)) not in PEERS:
        return sys.executable
    if environment := installed_for(name, cuda):
        return environment.python
    peer: Any = backend_class(name)
    assert issubclass(peer, Peer)
    return sys.executable if all(find_spec(module.partition(".")[0]) for module in peer.modules) else None


def installed_peers() -> list[dict[str, Any]]:
    """Each interpreter that has a peer. A peer's first entry is the one that runs it by default."""
    found = []
    for name in PEERS:
        own = {each.python: each.name for each in ENVIRONMENTS if name in each.backends and each.python}
        for python in filter(None, own or [default_python(name)]):
            found.append({"name": name, "python": python, "environment": own.get(python)})
    return found


def interpreter(given: str) -> str:
    """An interpreter's path, from that, its name, or its environment's folder or name. Links are not followed."""
    if not os.path.exists(given) and (own := next((each.python for each in ENVIRONMENTS if each.name == given), None)):
        return own
    path = os.path.expanduser(given)
    if found := shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path):
        return os.path.abspath(found)
    raise InputError(f"no interpreter is at {given}: name one as PATH/bin/python, or run `hopbench peers install`")
