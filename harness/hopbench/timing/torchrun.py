"""`hopbench run` under torchrun: every process runs the command and drives one rank's child, and all decide alike."""

import os
import sys
from functools import cache
from typing import Any

from hopsampler.distributed.group import Group
from hopsampler.distributed.rendezvous import Rendezvous
from hopsampler.errors import RankError

# The others may be generating a graph, compiling, or waiting out a child's limit.
_TIMEOUT_SECONDS = 3600.0


def join_the_launch() -> Group:
    """The group of the commands that a launcher has started, or that of this one alone."""
    if {"RANK", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys() and os.environ.get("WORLD_SIZE", "1") != "1":
        from torch import distributed

        print(f"hopbench: rank {os.environ['RANK']} joins a launch of {os.environ['WORLD_SIZE']}", file=sys.stderr)
        try:
            distributed.init_process_group("gloo")
        except (RuntimeError, ValueError) as error:
            cause = str(error).partition("\n")[0][:300]
            raise RankError(
                f"cannot join the other ranks ({cause}): check MASTER_ADDR and GLOO_SOCKET_IFNAME"
            ) from error
    return Group.current()


@cache
def _rendezvous_of(group: Group) -> Rendezvous:
    return Rendezvous(group, "continue the run", _TIMEOUT_SECONDS)


def rendezvous() -> Rendezvous:
    return _rendezvous_of(Group.current())


def all_gather(value: Any) -> list[Any]:
    """Each command's value. With no launcher, that is just this one."""
    return rendezvous().gather(value) if Group.current().size > 1 else [value]
