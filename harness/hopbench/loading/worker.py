"""What the loader asks of a worker of any kind, and how one reports trouble."""

import traceback
from dataclasses import dataclass
from typing import Any, Protocol

from hopbench.errors import HopbenchError, InputError, RankError, ResourceError, WorkerError
from hopbench.loading.schedule import Task
from hopbench.loading.slots import SlotShortageError

# A worker that computes without delivering gets this many times the loader's timeout.
BUSY_TIMEOUTS = 20
_MOST_CHARACTERS = 8_000


class Worker(Protocol):
    """Runs a job on tasks, and answers them in the order given."""

    def submit(self, task: Task) -> None:
        """Queue a task. This never waits."""

    def receive(self, number: int) -> Any:
        """The result of the oldest task, which is batch `number`, or its `Failure`.

        Raises WorkerError if the worker has stalled, or keeps dying.
        """

    def discard(self, number: int) -> None:
        """`receive` for a result that is no longer wanted."""

    def abandon(self) -> None:
        """Another thread calls this to end a wait for a result."""

    def ask_to_stop(self) -> None: ...

    def close(self, patience: float) -> None:
        """Wait up to `patience` seconds for the worker to stop, and free all that it holds."""


@dataclass(frozen=True)
class Failure:
    """An exception from a worker, in a form that always pickles and fits in one message."""

    kind: type[HopbenchError]
    message: str

    @classmethod
    def of(cls, error: BaseException, doing: str, advice: str = "") -> "Failure":
        if type(error) in (InputError, RankError, ResourceError, SlotShortageError) and isinstance(
            error, HopbenchError
        ):
            return cls(type(error), str(error)[:_MOST_CHARACTERS])
        summary = "".join(traceback.format_exception_only(error)).strip().partition("\n")[0][:500]
        trace = "".join(traceback.format_exception(error))[-_MOST_CHARACTERS:]
        return cls(WorkerError, f"a worker raised {summary} while {doing}{advice}\n\n{trace}")


def stall_error(name: str, number: int, reason: str, stack: str) -> WorkerError:
    return WorkerError(
        f"{name} stalled on batch {number}: it {reason}. If it is only slow, raise the loader's timeout. "
        f"Its stack:\n{stack}"
    )


def abandoned_error(number: int) -> WorkerError:
    return WorkerError(f"another thread closed the loader while this one was waiting for batch {number}")
