"""`Job`: sample one batch and apply `worker_transform`. Worker processes, threads and the consumer all run it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from hopkernels.cpu.tables import Allocator
from hopsampler.distributed.all_to_all import AllToAll
from hopsampler.loading.schedule import Task
from hopsampler.sampling.base import NativeSampler
from hopsampler.sampling.batch import Batch, WalkBatch
from hopsampler.sampling.buffer_pool import BufferPool
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.packed_batch import input_id
from hopsampler.sampling.protocol import Sampler
from hopsampler.sampling.seeds import Seeds

Transform = Callable[[Any], Any]


@dataclass(frozen=True)
class Job:
    sampler: Sampler
    transform: Transform | None
    empty_seeds: Seeds  # of the same kind as the tasks' seeds, to build indexes and load kernels with
    device_placement: DevicePlacement = field(default_factory=DevicePlacement)
    device: Any = None  # the opened GPU, if one is used. It is not sent to worker processes
    worker_samplers: tuple[Sampler, ...] = ()  # on a partitioned graph: one copy per worker, each with its all-to-all

    @property
    def _native_sampler(self) -> NativeSampler | None:
        """The sampler, if it is one of hopbench's and does not override `sample`."""
        sampler = self.sampler
        if isinstance(sampler, NativeSampler) and getattr(sampler.sample, "__func__", None) is NativeSampler.sample:
            return sampler
        return None

    @property
    def runs_user_code(self) -> bool:
        return self.transform is not None or self._native_sampler is None

    def for_worker(self, number: int) -> "Job":
        """The job of one worker, which has its own sampler on a partitioned graph."""
        return replace(self, sampler=self.worker_samplers[number]) if self.worker_samplers else self

    @property
    def all_to_all(self) -> AllToAll | None:
        """The channel to the other ranks, if this is a worker's job on a partitioned graph."""
        return getattr(self.sampler, "all_to_all", None) if self.worker_samplers else None

    def abort(self, error: BaseException) -> None:
        """On a partitioned graph, tell the other ranks why this one can no longer keep in step with them."""
        for number in range(len(self.worker_samplers)):
            all_to_all = self.for_worker(number).all_to_all
            if all_to_all:
                all_to_all.abort(str(error).strip() or type(error).__name__)

    def runner(self) -> Callable[[Task], Any]:
        """`run` for a thread of the consumer's process. Batches for a GPU get pinned memory."""
        native_sampler = self._native_sampler
        if native_sampler and not self.device and self.transform is None:
            sample = native_sampler.sample_validated
            return lambda task: sample(task.seeds, task.key)
        return partial(self.run, out=self.device)

    def worker_runner(self) -> Callable[[Task], Any]:
        """`runner` for a thread worker. On a GPU it uses its own stream, and returns only once the batch is done."""
        run = self.runner()
        if not self.device_placement.placement.samples_on_gpu:
            return run
        stream = self.device.new_stream()

        def run_on_stream(task: Task) -> Any:
            with self.device.working_on(stream):
                return run(task)

        return run_on_stream

    def run(self, task: Task, out: Allocator | None) -> Any:
        """Return the batch or, if any user code runs, whatever that returns.

        With `out`, the batch is allocated there, and stays a `PackedBatch` unless it has a transform.
        """
        schema, spec = self.sampler.graph.schema, self.sampler.spec
        native_sampler = self._native_sampler
        if native_sampler and out:
            packed = native_sampler.sample_packed(task.seeds, task.key, out)
            return packed if self.transform is None else self.transform(packed.unpack(schema, spec))
        if native_sampler:
            batch = native_sampler.sample_validated(task.seeds, task.key)
            return batch if self.transform is None else self.transform(batch)
        seeds, seed_time = task.seeds.as_sample_arguments(schema, spec)
        time_argument = {} if seed_time is None else {"seed_time": seed_time}  # only temporal samplers accept it
        batch = self.sampler.sample(seeds, key=task.key, **time_argument)
        if isinstance(batch, Batch | WalkBatch) and batch.input_id is None:
            batch.input_id = input_id(schema, spec, task.seeds)
        return batch if self.transform is None else self.transform(batch)

    def prepare(self) -> None:
        """Build the sampler's indexes now, so that workers share them."""
        if isinstance(self.sampler, NativeSampler):
            self.sampler.prepare(self.empty_seeds)

    def release_memory(self) -> None:
        for sampler in (self.sampler, *self.worker_samplers):
            if isinstance(sampler, NativeSampler):
                sampler.close()

    def load_kernels(self) -> None:
        """Compile or load the kernels now, so that thread and fork workers share them and never wait for them."""
        native_sampler = self._native_sampler
        if native_sampler:
            for _ in range(2):  # the fused kernel is used from the second batch on
                native_sampler.sample_packed(self.empty_seeds, 0, BufferPool())
