"""Getting batches to the consumer's stream: copied from the host, or lent by the stream that made them."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.util import Finalize
from typing import Any

import torch

from hopbench.errors import InputError, quote
from hopbench.loading.job import Job
from hopbench.loading.pipeline import Crew, Pipeline
from hopbench.loading.schedule import Task
from hopbench.sampling.batch import each_movable
from hopbench.sampling.resident import out_of_memory
from hopkernels.cuda.device import Device


class LendingPipeline(Pipeline):
    """For thread workers that sample on the GPU, each on its own stream."""

    def next(self) -> Any:
        return each_movable(super().next(), self._job.device.lend)


class CopyingPipeline(Pipeline):
    """Stays one batch ahead: a helper thread pins and copies it, on a side stream, while the consumer works."""

    def __init__(self, job: Job, crew: Crew) -> None:
        super().__init__(job, crew)
        self._stream, self._helper = job.device.new_stream(), ThreadPoolExecutor(1, "hopbench-copier")
        Finalize(self, self._helper.shutdown, (False,))
        self._ahead: Future[Any] | None = None
        self._left = 0

    def begin(self, tasks: Iterator[Task], count: int) -> None:
        self._ahead, self._left = None, count
        super().begin(tasks, count)

    def next(self) -> Any:
        due, self._ahead = self._ahead or self._start_copy(), None
        if self._left:
            self._ahead = self._start_copy()
        return each_movable(due.result(), self._job.device.lend)

    def _start_copy(self) -> Future[Any]:
        """An error is kept until its own batch is asked for, so that the batch before it is not lost."""
        self._left -= 1
        try:
            return self._helper.submit(_copy, super().next(), self._job, self._stream)
        except Exception as error:
            self._left = 0
            (failed := Future[Any]()).set_exception(error)
            return failed

    def close(self) -> None:
        super().close()
        self._helper.shutdown()


def _copy(batch: Any, job: Job, stream: Any) -> Any:
    """The copies are finished when this returns, so the batch's own memory may then be reused."""
    device: Device = job.device
    moved = 0

    def send(item: Any) -> Any:
        nonlocal moved
        moved += 1
        return device.send(item) if isinstance(item, torch.Tensor) else item.to(device.where)

    try:
        with device.working_on(stream):
            copied = each_movable(batch, send)
    except torch.cuda.OutOfMemoryError as error:
        raise out_of_memory(job.site) from error
    if not moved:
        raise InputError(
            f"a batch for the GPU has no tensor that can be found, in {quote(batch)}: return a Batch, tensors, "
            "or dicts, lists and tuples of those, or give its class a `to` method"
        )
    return copied
