"""Pipelines that deliver batches on the consumer's CUDA stream, from the host or from a worker's stream."""

import os
import threading
from collections.abc import Iterator
from functools import partial
from multiprocessing.util import Finalize
from queue import SimpleQueue
from typing import Any

import torch

from hopkernels.cuda.device import Device
from hopkernels.interrupts import interrupts_deferred
from hopsampler.errors import InputError, quote
from hopsampler.loading.job import Job
from hopsampler.loading.pipeline import Pipeline, WorkerOptions
from hopsampler.loading.schedule import Task
from hopsampler.loading.workers import live_threads
from hopsampler.sampling.batch import map_tensors
from hopsampler.sampling.gpu_graph import out_of_memory_error


class StreamHandoffPipeline(Pipeline):
    """For thread workers that sample on the GPU. It marks their tensors as in use by the consumer's stream."""

    def next(self) -> Any:
        return map_tensors(super().next(), self._job.device.lend)


class CopyingPipeline(Pipeline):
    """For CPU sampling. While the consumer works, a thread pins the next batch and copies it on a side stream."""

    needs_count = True

    def __init__(self, job: Job, worker_options: WorkerOptions) -> None:
        super().__init__(job, worker_options)
        self._copies: SimpleQueue[Any] = SimpleQueue()  # None ends the thread
        self._next_copy: SimpleQueue[Any] | None = None
        self._copies_left = 0
        self._copier = threading.Thread(
            target=_serve_copies, args=(self._copies, job, job.device.new_stream()), name="hopbench-copier", daemon=True
        )
        with interrupts_deferred():
            self._stop_copier = Finalize(self, self._copies.put, (None,))
            live_threads.start(self._copier, partial(self._copies.put, None))

    def begin(self, tasks: Iterator[Task], count: int) -> None:
        self._next_copy = None
        self._copies_left = count
        super().begin(tasks, count)

    def next(self) -> Any:
        current_copy = self._next_copy or self._start_copy()
        self._next_copy = None
        if self._copies_left:
            self._next_copy = self._start_copy()
        outcome = current_copy.get()
        if isinstance(outcome, BaseException):
            raise outcome
        return map_tensors(outcome, self._job.device.lend)

    def _start_copy(self) -> "SimpleQueue[Any]":
        """Start copying the next batch. An error is its outcome, so the batch before it is still delivered."""
        self._copies_left -= 1
        outcome: SimpleQueue[Any] = SimpleQueue()
        try:
            self._copies.put((super().next(), outcome))
        except Exception as error:
            self._copies_left = 0
            outcome.put(error)
        return outcome

    def close(self) -> None:
        super().close()
        self._stop_copier()
        if self.pid == os.getpid():
            self._copier.join()


def _serve_copies(copies: "SimpleQueue[tuple[Any, SimpleQueue[Any]] | None]", job: Job, stream: Any) -> None:
    """It takes batches, each with a queue for its outcome. An executor's locks would not survive Ctrl-C."""
    while request := copies.get():
        batch, outcome = request
        try:
            with live_threads.working():
                outcome.put(_copy_to_gpu(batch, job, stream))
        except BaseException as error:
            outcome.put(error)
        del request, batch, outcome  # so that their memory is reused


def _copy_to_gpu(batch: Any, job: Job, stream: Any) -> Any:
    """Copy a batch and wait for the copies to finish, so that its host memory can be reused."""
    device: Device = job.device
    num_copied = 0

    def send(item: Any) -> Any:
        nonlocal num_copied
        num_copied += 1
        return device.send(item) if isinstance(item, torch.Tensor) else item.to(device.where)

    try:
        with device.working_on(stream):
            gpu_batch = map_tensors(batch, send)
    except torch.cuda.OutOfMemoryError as error:
        raise out_of_memory_error(job.device_placement) from error
    if not num_copied:
        raise InputError(
            f"a batch for the GPU has no tensor that can be found, in {quote(batch)}: return a Batch, tensors, "
            "or dicts, lists and tuples of those, or give its class a `to` method"
        )
    return gpu_batch
