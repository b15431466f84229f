"""`Loader`: validates its arguments, and connects a schedule, a position and the workers."""

import copy
import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from hopsampler.distributed.group import Group
from hopsampler.distributed.rendezvous import Rendezvous
from hopsampler.errors import InputError, flag, one_of, quote, whole_number
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.loading.device_placement import move_sampler, resolve_device_placement
from hopsampler.loading.job import Job, Transform
from hopsampler.loading.loop import Loop
from hopsampler.loading.pipeline import DEFAULT_TIMEOUT, MAX_PREFETCH, WorkerOptions, pickle_for_workers
from hopsampler.loading.progress import Progress
from hopsampler.loading.runner import Runner
from hopsampler.loading.schedule import Schedule, ScheduledEpoch
from hopsampler.loading.sharding import connect_workers, require_thread_workers, share_graph_per_machine
from hopsampler.loading.state import MAX_EPOCH, read_state, sampler_settings, schedule_settings, write_state
from hopsampler.loading.workers.restarting import Restarts
from hopsampler.options import MAX_WORKERS, START_METHODS
from hopsampler.sampling.base import check_key
from hopsampler.sampling.graph_batcher import GraphBatcher
from hopsampler.sampling.protocol import Sampler
from hopsampler.sampling.seeds import every_seed, read_seeds, warn_of_dead_ends

if TYPE_CHECKING:
    from typing import Self  # absent from Python 3.10, which another framework's environment may have


class Loader:
    """Yields the batches of `seeds` in order. Each `for` loop over it is one epoch. See docs/reference/loader.md.

    With no `seeds`, it covers every node. Given a collection instead of a sampler, it covers every graph.
    The batches depend on `seed`, the epoch and the sampler's spec, and never on the workers or the placement.
    The placement is the sampler's, unless `placement` or `device` is given.

    Workers start with the first epoch, and run until `close`, the end of a `with` block or an error.
    In a process group, every rank must build the loader, and each gets its share of the batches.
    See docs/how-to/distributed.md.
    """

    def __init__(
        self,
        sampler: Sampler | GraphCollection,
        seeds: Any = None,
        batch_size: int = 1024,
        shuffle: bool = False,
        seed: int = 0,
        num_workers: int = 0,
        start_method: str | None = None,
        transform: Transform | None = None,
        worker_transform: Transform | None = None,
        drop_last: bool = False,
        prefetch: int = 2,
        timeout: float | None = DEFAULT_TIMEOUT,
        seed_time: Any = None,
        placement: str | None = None,
        device: Any = None,
        recover: bool = True,
        shard: bool = True,
    ) -> None:
        timeout = _read_timeout(timeout)
        is_partitioned = isinstance(getattr(sampler, "graph", None), PartitionedGraph)
        group = Group.current() if flag("shard", shard) or is_partitioned else Group()
        advice = "" if is_partitioned else ", or pass shard=False for a loader that only this rank uses"
        rendezvous = Rendezvous(group, "build a loader", timeout, advice)
        if start_method is None:
            start_method = "thread" if is_partitioned else "spawn"

        with rendezvous.sharing_errors():
            sampler = _read_sampler(sampler)
            _require_callable("transform", transform)
            _require_callable("worker_transform", worker_transform)
            graph, spec = sampler.graph, sampler.spec
            device_placement = resolve_device_placement(sampler, device, placement)
            seeds, seed_time = device_placement.seeds_to_host(seeds, seed_time)
            if seeds is None:
                seeds = every_seed(graph, spec)
            self._schedule = Schedule(
                seeds=read_seeds(graph, spec, seeds, seed_time),
                batch_size=whole_number("batch_size", batch_size, 1),
                shuffle=flag("shuffle", shuffle),
                drop_last=flag("drop_last", drop_last),
                group=group if shard else Group(),
            )
            self._seed = check_key("seed", seed)
            worker_options = WorkerOptions(
                num_workers=whole_number("num_workers", num_workers, 0, MAX_WORKERS),
                start_method=one_of("start_method", start_method, START_METHODS),
                prefetch=whole_number("prefetch", prefetch, 1, MAX_PREFETCH),
                timeout=timeout,
                restarts=Restarts(allowed=flag("recover", recover)),
            )
            device_placement.check(workers=worker_options.num_workers, start_method=start_method)
            if is_partitioned:
                require_thread_workers(sampler, worker_options)
            if worker_options.uses_processes:
                pickle_for_workers(worker_transform, "worker_transform")  # to fail now, and not at the first epoch
            warn_of_dead_ends(graph.schema, spec, self._schedule.seeds)
            gpu = device_placement.open() if device_placement.placement.uses_gpu else None
            job = Job(
                sampler=move_sampler(sampler, device_placement),
                transform=worker_transform,
                empty_seeds=self._schedule.seeds.take(np.arange(0)),
                device_placement=device_placement,
                device=gpu,
            )
            job.prepare()
            self._runner = Runner(job, worker_options)
        if group.size > 1:
            self._join_other_ranks(rendezvous, shard, is_partitioned)

        self._transform = transform
        self._progress = Progress()

    def _join_other_ranks(self, rendezvous: Rendezvous, shard: bool, is_partitioned: bool) -> None:
        """Check that the ranks' loaders match, and then connect their workers or share their graph's memory."""
        if shard:
            features = self.sampler.spec.features
            rendezvous.agree({"shard": True, "seed": self._seed, "features": features, **self._batch_settings()})
        else:
            rendezvous.agree({"shard": False, "the number of steps": len(self)})
        if is_partitioned:
            self._runner.job = connect_workers(self._runner.job, self._runner.worker_options, rendezvous)
        else:
            share_graph_per_machine(self.sampler.graph, rendezvous)

    @property
    def sampler(self) -> Sampler:
        return self._runner.job.sampler

    @property
    def placement(self) -> str:
        return self._runner.job.device_placement.placement.name

    @property
    def worker_pids(self) -> list[int]:
        """The process ids of the worker processes that have been started."""
        return self._runner.worker_pids

    @property
    def restarts(self) -> int:
        """How many worker processes have died and been replaced."""
        return self._runner.worker_options.restarts.count

    @property
    def bytes_sent(self) -> int:
        """The bytes that this loader has sent to other ranks, on a partitioned graph."""
        return sum(getattr(sampler, "bytes_sent", 0) for sampler in self._runner.job.worker_samplers)

    def __len__(self) -> int:
        return self._schedule.num_batches

    def __iter__(self) -> Iterator[Any]:
        cursor = self._progress.new_cursor()
        plan = ScheduledEpoch(self._schedule, self._seed, cursor.epoch)
        return Loop(self._runner, plan, self._progress, cursor, None if self._transform is None else self._finish)

    def _finish(self, batch: Any, _number: int) -> Any:
        return batch if self._transform is None else self._transform(batch)

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch of the next loop. If `load_state_dict` set a position within this epoch, it is kept."""
        self._progress.set_epoch(whole_number("epoch", epoch, 0, MAX_EPOCH))

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's position, as plain JSON values. Prefetched batches do not count as delivered."""
        return write_state(self._seed, self._progress.position, self._batch_settings())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop resume from `state`, with its seed. Settings that affect the batches must match."""
        self._seed, position = read_state(state, self._batch_settings(), len(self))
        self._progress.move_to(position)

    def _batch_settings(self) -> dict[str, Any]:
        return sampler_settings(self.sampler) | schedule_settings(self._schedule)

    def close(self) -> None:
        """Stop the workers, and free the sampler's memory. Batches stay valid, and another loop starts new workers."""
        self._runner.close()
        self._runner.job.release_memory()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy has its own workers and its own position."""
        return {**vars(self), "_runner": copy.copy(self._runner), "_progress": copy.copy(self._progress)}


def _read_timeout(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"timeout must be a number of seconds above 0, or None, not {quote(timeout)}")
    return float(timeout)


def _read_sampler(value: Any) -> Sampler:
    sampler: Sampler = GraphBatcher(value) if isinstance(value, GraphCollection) else value
    if not (isinstance(getattr(sampler, "graph", None), Graph) and hasattr(sampler, "spec")):
        raise InputError(f"expected a sampler, such as NeighborSampler(graph, [15, 10]), not {quote(sampler)}")
    return sampler


def _require_callable(name: str, transform: object) -> None:
    if transform is not None and not callable(transform):
        raise InputError(f"{name} must be a function from a batch to a batch, not {quote(transform)}")
