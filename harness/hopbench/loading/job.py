"""The work that a worker does for each task, whether it is a process, a thread or the consumer itself."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from hopbench.errors import HopbenchError, InputError, ResourceError, WorkerError
from hopbench.loading.schedule import Task, empty_task
from hopbench.sampling.buffers import BufferPool
from hopbench.sampling.native import NeighborSampler
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.seeds import as_given

if TYPE_CHECKING:
    from hopkernels.cpu.sampler import Allocator

Transform = Callable[[Any], Any]

# A worker that computes without delivering gets this many times the loader's timeout.
BUSY_TIMEOUTS = 20
_MOST_CHARACTERS = 8_000


@dataclass(frozen=True)
class Job:
    sampler: Sampler
    transform: Transform | None

    @property
    def _native(self) -> NeighborSampler | None:
        """The sampler, unless it is a user's own or overrides `sample`."""
        sampler = self.sampler
        if isinstance(sampler, NeighborSampler) and getattr(sampler.sample, "__func__", None) is NeighborSampler.sample:
            return sampler
        return None

    @property
    def runs_user_code(self) -> bool:
        return self.transform is not None or self._native is None

    def run(self, task: Task, out: "Allocator") -> Any:
        """A `Packed` batch in `out`, or whatever the user's code made of the batch."""
        schema = self.sampler.graph.schema
        if native := self._native:
            packed = native.sample_packed(task.seeds, task.key, out)
            return packed if self.transform is None else self.transform(packed.unpack(schema))
        batch = self.sampler.sample(as_given(schema, task.seeds), key=task.key)
        return batch if self.transform is None else self.transform(batch)

    def load_kernels(self) -> None:
        """Compile or load the kernels now, so that threads and forks share them and never wait for them."""
        if native := self._native:
            native.sample_packed(empty_task(native.graph.schema).seeds, 0, BufferPool())


class Worker(Protocol):
    """Runs a job on tasks, and answers them in the order given."""

    abandoned: bool  # another thread sets this to end a wait in `receive`

    def submit(self, task: Task) -> None:
        """Queue a task. This never waits."""

    def receive(self, number: int) -> Any:
        """The result of the oldest task, which is batch `number`, or its `Failure`.

        Raises WorkerError if the worker has died or stalled.
        """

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
        if type(error) in (InputError, ResourceError) and isinstance(error, HopbenchError):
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
