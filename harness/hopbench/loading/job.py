"""The work that a worker does for each task, whether it is a process, a thread or the consumer itself."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from hopbench.loading.schedule import Task
from hopbench.ranks.lane import Lane
from hopbench.sampling.base import NativeSampler
from hopbench.sampling.batch import Batch
from hopbench.sampling.buffers import BufferPool
from hopbench.sampling.packed import input_id
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.seeds import Seeds
from hopbench.sampling.site import Site
from hopkernels.cpu.tables import Allocator

Transform = Callable[[Any], Any]


@dataclass(frozen=True)
class Job:
    sampler: Sampler
    transform: Transform | None
    blank: Seeds  # none, of the kind that tasks have
    site: Site = field(default_factory=Site)
    device: Any = None  # the site's open GPU, if it has one. It stays in the consumer's process
    lanes: tuple[Sampler, ...] = ()  # of a partitioned graph: a copy of the sampler for each worker

    @property
    def _native(self) -> NativeSampler | None:
        """The sampler, unless it is a user's own or overrides `sample`."""
        sampler = self.sampler
        if isinstance(sampler, NativeSampler) and getattr(sampler.sample, "__func__", None) is NativeSampler.sample:
            return sampler
        return None

    @property
    def runs_user_code(self) -> bool:
        return self.transform is not None or self._native is None

    def of_worker(self, number: int) -> "Job":
        return replace(self, sampler=self.lanes[number]) if self.lanes else self

    @property
    def lane(self) -> Lane | None:
        """Of a worker's job on a partitioned graph."""
        return getattr(self.sampler, "lane", None) if self.lanes else None

    def abort(self, error: BaseException) -> None:
        """Across parts, tell the other ranks why this one is out of step from now on."""
        for lane in filter(None, (self.of_worker(number).lane for number in range(len(self.lanes)))):
            lane.abort(str(error).strip() or type(error).__name__)

    def runner(self) -> Callable[[Task], Any]:
        """`run` for one thread of the consumer's process. Batches that are bound for a GPU start out pinned."""
        return partial(self.run, out=self.device or BufferPool())

    def worker_runner(self) -> Callable[[Task], Any]:
        """On a GPU, a worker has a stream of its own, and hands over only finished batches."""
        if not self.site.placement.samples_on_gpu:
            return self.runner()
        run, stream = self.runner(), self.device.new_stream()

        def on_own_stream(task: Task) -> Any:
            with self.device.working_on(stream):
                return run(task)

        return on_own_stream

    def run(self, task: Task, out: Allocator) -> Any:
        """A `Packed` batch in `out`, or whatever the user's code made of the batch."""
        schema, spec = self.sampler.graph.schema, self.sampler.spec
        if native := self._native:
            packed = native.sample_packed(task.seeds, task.key, out)
            return packed if self.transform is None else self.transform(packed.unpack(schema, spec))
        seeds, times = task.seeds.as_given(schema, spec)
        batch = self.sampler.sample(seeds, key=task.key, **({} if times is None else {"seed_time": times}))
        if isinstance(batch, Batch) and batch.input_id is None:
            batch.input_id = input_id(schema, spec, task.seeds)
        return batch if self.transform is None else self.transform(batch)

    def prepare(self) -> None:
        """Build the sampler's indexes now, so that workers share them."""
        if isinstance(self.sampler, NativeSampler):
            self.sampler.prepare(self.blank)

    def load_kernels(self) -> None:
        """Compile or load the kernels now, so that threads and forks share them and never wait for them."""
        if native := self._native:
            for _ in range(2):  # a small batch that follows another has a kernel of its own
                native.sample_packed(self.blank, 0, BufferPool())
