"""A contender: a backend as the parent knows it, with the interpreter that runs it."""

import sys
from dataclasses import dataclass
from typing import Any

from hopbench.backends.registry import BUILT_IN, get_backend, locate
from hopbench.errors import InputError, listing, quote
from hopbench.processes.supervisor import ChildLostError, Patience
from hopbench.running.child import describe
from hopbench.running.environment import start_child


@dataclass(frozen=True)
class Contender:
    label: str  # its name in tables and records
    flag: str  # how `--backend` names it
    name: str  # how `get_backend` names it
    python: str
    frontiers: list[str]
    start_methods: list[str]
    typed: bool

    def lacks(self, frontier: str, start_method: str | None, typed: bool) -> str | None:
        """What it cannot do of this, or None."""
        if frontier not in self.frontiers:
            return f"{self.label} has no frontier rule {quote(frontier)}, only {listing(self.frontiers)}"
        if start_method and start_method not in self.start_methods:
            return f"{self.label} has no start method {quote(start_method)}"
        return f"{self.label} has no typed graphs" if typed and not self.typed else None


def resolve(flag: str, patience: Patience) -> Contender:
    """The contender for one value of `--backend`."""
    class_name = locate(flag)[1]
    if flag in BUILT_IN:
        return Contender(flag, flag, flag, sys.executable, **describe(get_backend(flag)))
    return Contender(class_name, flag, flag, sys.executable, **_ask(flag, sys.executable, patience))


def _ask(name: str, python: str, patience: Patience) -> dict[str, Any]:
    """What a user's backend supports. Its file may crash as it is imported, so a child does that."""
    with start_child(python, patience) as child:
        try:
            reply = child.request({"do": "describe", "backend": name})
        except ChildLostError as error:
            reply = {"error": error.reason}
    if "error" in reply:
        raise InputError(f"cannot load backend {quote(name)}: {reply['error']}")
    return dict(reply["described"])
