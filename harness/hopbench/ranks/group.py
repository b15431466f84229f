"""The process group that this process is in, and its key-value store. Torch is imported only by a user who has one."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

Value = TypeVar("Value")

# Forks inherit torch's word that there is a group, and none of the threads that make it work.
_forked_from_a_rank = False


@dataclass(frozen=True)
class Group:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "Group":
        """The default process group, or else a group of this process alone."""
        distributed: Any = sys.modules.get("torch.distributed")
        if _forked_from_a_rank or not (distributed and distributed.is_available() and distributed.is_initialized()):
            return cls()
        return cls(distributed.get_rank(), distributed.get_world_size())

    def store(self, prefix: str) -> Any:
        """Keys of our own in the group's store."""
        distributed: Any = sys.modules["torch.distributed"]
        return distributed.PrefixStore(f"hopbench/{prefix}", distributed.distributed_c10d._get_default_store())


def _note_a_fork() -> None:
    global _forked_from_a_rank
    _forked_from_a_rank |= Group.current().size > 1


os.register_at_fork(after_in_child=_note_a_fork)


class StoreLostError(Exception):
    """The store does not answer. Outside torchrun it lives in rank 0."""


def bounded(action: Callable[[], Value], seconds: float) -> Value:
    """Run something that uses the store. A store whose host is stopped would keep its caller for minutes."""
    results: list[Value] = []

    def run() -> None:
        try:
            results.append(action())
        except RuntimeError:
            return

    (thread := threading.Thread(target=run, name="hopbench-store", daemon=True)).start()
    thread.join(seconds)
    if not results:
        raise StoreLostError
    return results[0]


def ranks_text(ranks: Iterable[int]) -> str:
    """`rank 2`, `ranks 1, 3`."""
    numbers = list(map(str, ranks))
    return f"rank{'s' * (len(numbers) > 1)} {', '.join(numbers[:16])}{', ...' * (len(numbers) > 16)}"


STORE_LOST = "the process group's store does not answer, so rank 0 or the launcher on its machine has died or stalled"
