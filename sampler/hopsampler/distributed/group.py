"""This process's place in the torch.distributed process group, and access to the group's key-value store.

This module never imports torch. If nothing else has imported it, there can be no process group.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from hopsampler.errors import InputError

Value = TypeVar("Value")

STORE_LOST = "the process group's store does not answer, so rank 0 or the launcher on its machine has died or stalled"
_MAX_RANKS_LISTED = 16

# In a forked child, torch still reports the parent's process group, but the threads that run it are gone.
_forked_from_a_rank = False


@dataclass(frozen=True)
class Group:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "Group":
        """The default process group, or a group of this process alone if there is none."""
        distributed: Any = sys.modules.get("torch.distributed")
        if _forked_from_a_rank or not (distributed and distributed.is_available() and distributed.is_initialized()):
            return cls()
        return cls(distributed.get_rank(), distributed.get_world_size())

    def store(self, prefix: str) -> Any:
        """The group's store, under a prefix that keeps our keys apart from the user's."""
        distributed: Any = sys.modules["torch.distributed"]
        if not hasattr(distributed.Store, "check"):
            raise InputError("hopbench needs torch 2.3 or later to coordinate several ranks: upgrade torch")
        return distributed.PrefixStore(f"hopbench/{prefix}", distributed.distributed_c10d._get_default_store())


def _after_fork_in_child() -> None:
    global _forked_from_a_rank
    if Group.current().size > 1:
        _forked_from_a_rank = True


os.register_at_fork(after_in_child=_after_fork_in_child)


class StoreLostError(Exception):
    """The store does not answer. It is hosted by torchrun or, without torchrun, by rank 0."""


def call_store(action: Callable[[], Value], timeout: float) -> Value:
    """Run `action`, which uses the store. Raises `StoreLostError` if it fails or takes more than `timeout` seconds.

    It runs in a thread, because a call to a store whose host is stopped would block for minutes.
    """
    results: list[Value] = []

    def run() -> None:
        try:
            results.append(action())
        except RuntimeError:
            return

    thread = threading.Thread(target=run, name="hopbench-store", daemon=True)
    thread.start()
    thread.join(timeout)
    if not results:
        raise StoreLostError
    return results[0]


def format_ranks(ranks: Iterable[int]) -> str:
    """For example `rank 2`, or `ranks 1, 3`."""
    numbers = [str(rank) for rank in ranks]
    noun = "ranks" if len(numbers) > 1 else "rank"
    if len(numbers) > _MAX_RANKS_LISTED:
        numbers = [*numbers[:_MAX_RANKS_LISTED], "..."]
    return f"{noun} {', '.join(numbers)}"
