"""The interface that worker threads and worker processes share, and the errors that they report."""

import traceback
from dataclasses import dataclass
from typing import Any, Protocol

from hopsampler.errors import HopbenchError, InputError, RankError, ResourceError, WorkerError
from hopsampler.graph.mapped_files import FileChangedError
from hopsampler.loading.schedule import Task
from hopsampler.loading.workers.shared_slots import SlotShortageError

# A worker that keeps using the CPU without delivering a batch gets this many times the loader's timeout.
BUSY_TIMEOUT_FACTOR = 20
_MAX_MESSAGE_LENGTH = 8_000
_MAX_SUMMARY_LENGTH = 500
# These already name their cause and fix, so the consumer raises them as they are, without the worker's traceback.
_FORWARDED_ERRORS = (InputError, FileChangedError, RankError, ResourceError, SlotShortageError)


class Worker(Protocol):
    """Runs a job on tasks, and returns the results in the order of submission."""

    def submit(self, task: Task) -> None:
        """Queue a task. This never blocks."""

    def receive(self, batch_number: int) -> Any:
        """Wait for the oldest task, which is batch `batch_number`, and return its result or its `Failure`.

        Raises WorkerError if the worker has stalled, or keeps dying.
        """

    def discard(self, batch_number: int) -> None:
        """`receive` for a result that is no longer needed."""

    def cancel_wait(self) -> None:
        """Make a waiting `receive` raise. This is called from another thread."""

    def ask_to_stop(self) -> None:
        """Tell the worker to stop, without waiting for it."""

    def close(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for the worker to stop, and free its resources."""


@dataclass(frozen=True)
class Failure:
    """An exception from a worker, in a form that always pickles and fits in one message."""

    error_class: type[HopbenchError]
    message: str

    @classmethod
    def of(cls, error: BaseException, activity: str, advice: str = "") -> "Failure":
        """`activity` completes the sentence "a worker raised ... while"."""
        if isinstance(error, HopbenchError) and type(error) in _FORWARDED_ERRORS:
            return cls(type(error), str(error)[:_MAX_MESSAGE_LENGTH])
        description = "".join(traceback.format_exception_only(error)).strip()
        summary = description.partition("\n")[0][:_MAX_SUMMARY_LENGTH]
        trace = "".join(traceback.format_exception(error))[-_MAX_MESSAGE_LENGTH:]
        return cls(WorkerError, f"a worker raised {summary} while {activity}{advice}\n\n{trace}")


def stall_error(worker_name: str, batch_number: int, reason: str, stack: str) -> WorkerError:
    return WorkerError(
        f"{worker_name} stalled on batch {batch_number}: it {reason}. If it is only slow, raise the loader's timeout. "
        f"Its stack:\n{stack}"
    )


def cancelled_error(batch_number: int) -> WorkerError:
    return WorkerError(f"another thread closed the loader while this one was waiting for batch {batch_number}")
