"""`Loader`: a sampler run over epochs of seeds."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import repeat
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from hopbench.errors import HopbenchWarning, InputError, ResourceError, flag, one_of, quote, whole_number
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.graphs.partitioned import PartitionedGraph
from hopbench.loading.job import Job, Transform
from hopbench.loading.pipeline import START_METHODS, Crew, Pipeline, pickled
from hopbench.loading.placing import pipeline_class, placed, site_of
from hopbench.loading.restarting import RestartingWorker, Restarts
from hopbench.loading.schedule import Schedule, Task
from hopbench.loading.sharding import require_thread_workers, share_one_copy, with_lanes
from hopbench.loading.slots import SlotShortageError
from hopbench.processes.disk import disk_folder
from hopbench.ranks.group import Group
from hopbench.ranks.meeting import Meeting
from hopbench.sampling.base import check_key
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.seeds import every_seed, read_seeds, warn_of_dead_ends
from hopbench.sampling.whole import GraphBatcher
from hopkernels import stream

if TYPE_CHECKING:
    from typing import Self  # a peer's interpreter may be Python 3.10

STATE_FORMAT = 1
MAX_WORKERS = 1024
# Orders must fit in a socket's buffer, so that sending one never waits.
MAX_PREFETCH = 64
# So few that saving a state never reads a large graph from disk.
_EDGES_IN_A_STATE = 4096


class Loader:
    """Yields the batches of `seeds` in order, one epoch for each `for` loop. See docs/loader.md.

    With no `seeds` it goes over every node or, given a collection in place of a sampler, every graph.
    The batches depend on `seed`, the epoch and the sampler's spec, and on nothing about the workers or the
    placement, which is the sampler's own unless `placement` or `device` is given.
    Workers start with the first epoch, and stay until `close`, the end of a `with` block or an error.
    In a process group, every rank must build it, and each gets its share of the batches: see docs/ranks.md.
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
        timeout: float | None = 60.0,
        seed_time: Any = None,
        placement: str | None = None,
        device: Any = None,
        recover: bool = True,
        shard: bool = True,
    ) -> None:
        if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
            raise InputError(f"timeout must be a number of seconds above 0, or None, not {quote(timeout)}")
        patience = math.inf if timeout is None else float(timeout)
        is_partitioned = isinstance(getattr(sampler, "graph", None), PartitionedGraph)
        group = Group.current() if flag("shard", shard) or is_partitioned else Group()
        advice = ", or pass shard=False for a loader that is this rank's own" * (not is_partitioned)
        meeting = Meeting(group, "build a loader", patience, advice)
        with meeting.refusals_shared():
            sampler = _checked(sampler, transform=transform, worker_transform=worker_transform)
            self._schema, graph, spec = sampler.graph.schema, sampler.graph, sampler.spec
            site = site_of(sampler, device, placement)
            seeds, seed_time = site.take_seeds(seeds, seed_time)
            self._schedule = Schedule(
                read_seeds(graph, spec, every_seed(graph, spec) if seeds is None else seeds, seed_time),
                whole_number("batch_size", batch_size, 1),
                flag("shuffle", shuffle),
                flag("drop_last", drop_last),
                group if shard else Group(),
            )
            self._seed = check_key("seed", seed)
            self._crew = Crew(
                whole_number("num_workers", num_workers, 0, MAX_WORKERS),
                one_of(
                    "start_method",
                    ("thread" if is_partitioned else "spawn") if start_method is None else start_method,
                    START_METHODS,
                ),
                whole_number("prefetch", prefetch, 1, MAX_PREFETCH),
                patience,
                Restarts(flag("recover", recover)),
            )
            site.check(workers=self._crew.size, start_method=self._crew.start_method)
            if is_partitioned:
                require_thread_workers(sampler, self._crew)
            if self._crew.size and self._crew.start_method != "thread":
                pickled(worker_transform, "worker_transform")
            warn_of_dead_ends(self._schema, spec, self._schedule.seeds)
            gpu, blank = site.open() if site.placement.uses_gpu else None, self._schedule.seeds.take(np.arange(0))
            self._job, self._transform = Job(placed(sampler, site), worker_transform, blank, site, gpu), transform
            self._job.prepare()
        if group.size > 1:
            steps = {"shard": False, "the number of steps": len(self)}
            meeting.agree(
                {"shard": True, "seed": self._seed, "features": spec.features} | self._settings() if shard else steps
            )
            if is_partitioned:
                self._job = with_lanes(self._job, self._crew, meeting)
            else:
                share_one_copy(graph, meeting)

        self._upcoming = (0, 0)  # the epoch and the batch at which the next loop starts
        self._position = (0, 0)  # the first batch that has not been delivered
        self._pipeline: Pipeline | None = None
        self._locks: dict[int, threading.RLock] = {}

    @property
    def _lock(self) -> "threading.RLock":
        """One for each process, since a fork may copy it while another thread holds it."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def sampler(self) -> Sampler:
        return self._job.sampler

    @property
    def placement(self) -> str:
        return self._job.site.placement.name

    @property
    def worker_pids(self) -> list[int]:
        """The worker processes that have been started."""
        workers = self._pipeline.workers if self._pipeline else []
        return [pid for worker in workers[:] if isinstance(worker, RestartingWorker) and (pid := worker.pid)]

    @property
    def restarts(self) -> int:
        """How many worker processes have died and been replaced."""
        return self._crew.restarts.count

    @property
    def bytes_sent(self) -> int:
        """What this rank has sent to others, if the graph is partitioned."""
        return sum(getattr(lane, "bytes_sent", 0) for lane in self._job.lanes)

    def __len__(self) -> int:
        return self._schedule.num_batches

    def __iter__(self) -> Iterator[Any]:
        seed, (epoch, start) = self._seed, self._upcoming
        tasks: Iterator[Task] = iter(())
        if start < len(self):
            tasks = self._with_pipeline(lambda pipeline: self._begin(pipeline, seed, epoch, start))
        self._position, self._upcoming = (epoch, start), (epoch + 1, 0)
        return self._batches(tasks, seed, epoch, start)

    def _begin(self, pipeline: Pipeline, seed: int, epoch: int, start: int) -> Iterator[Task]:
        pipeline.begin(tasks := self._schedule.tasks(seed, epoch, start), len(self) - start)
        return tasks

    def _batches(self, tasks: Iterator[Task], seed: int, epoch: int, number: int) -> Iterator[Any]:
        def fetch(pipeline: Pipeline) -> Any:
            nonlocal tasks
            if pipeline.tasks is not tasks:  # another loop, or `close`, came in between
                tasks = self._begin(pipeline, seed, epoch, number)
            return pipeline.next()

        def deliver() -> Any:
            nonlocal number
            batch = self._with_pipeline(fetch)
            batch = batch if self._transform is None else self._transform(batch)
            number += 1
            self._position = (epoch, number)
            return batch

        def step(_: object) -> Any:
            nonlocal tasks
            if number >= len(self):
                self._position = self._upcoming
                raise StopIteration
            try:
                return deliver()
            except BaseException as error:
                self._job.abort(error)
                tasks = iter(())  # the next call makes this batch again
                if isinstance(error, StopIteration):
                    raise RuntimeError(f"a transform raised StopIteration on batch {number}") from error
                raise

        # A generator would be finished by an error, and a caller who went on would lose the rest in silence.
        return map(step, repeat(None))

    def _with_pipeline(self, action: Callable[[Pipeline], Any]) -> Any:
        """Run `action` on started workers. Any exception, Ctrl-C too, stops them: their state is unknown."""
        with self._lock:
            while True:
                try:
                    if self._pipeline is None or self._pipeline.pid != os.getpid():
                        self._job.site.check()  # this may be a fork
                        self._pipeline = pipeline_class(self._job.site, self._crew.size)(self._job, self._crew)
                    return action(self._pipeline)
                except SlotShortageError as shortage:
                    self.close()
                    self._spill(shortage)
                except BaseException as error:
                    self._job.abort(error)
                    self.close()
                    raise

    def _spill(self, shortage: SlotShortageError) -> None:
        """From now on, use as little memory as workers can."""
        if self._crew.spilled or not self._crew.restarts.allowed:
            raise ResourceError(f"{shortage}: use fewer workers or smaller batches, or hold fewer") from None
        self._crew = replace(self._crew, spilled=True, prefetch=1, folder=disk_folder())
        place = f", and passes batches through unnamed files in {self._crew.folder}" * bool(self._crew.folder)
        notice = f"shared memory is short ({shortage}), so this loader now prefetches one batch a worker{place}"
        warnings.warn(notice, HopbenchWarning, 2)

    def set_epoch(self, epoch: int) -> None:
        """Make the next loop this epoch. A position that `load_state_dict` set within it is kept."""
        epoch = whole_number("epoch", epoch, 0, 2**63 - 1)
        if epoch != self._upcoming[0]:
            self._upcoming = (epoch, 0)
        self._position = self._upcoming

    def state_dict(self) -> dict[str, Any]:
        """Where the loader is, as plain JSON values. Prefetched batches do not count as delivered."""
        epoch, batch = self._position
        return {"format": STATE_FORMAT, "seed": self._seed, "epoch": epoch, "batch": batch, **self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop go on from `state`, with its seed. Workers may differ, and nothing else."""
        if not isinstance(state, Mapping) or "format" not in state:
            raise InputError(f"expected what Loader.state_dict() returned, not {quote(state)}")
        if state["format"] != STATE_FORMAT:
            raise InputError(f"the state has format {quote(state['format'])}, not {STATE_FORMAT}: upgrade hopbench")
        for name, value in self._settings().items():
            if state.get(name) != value:
                raise InputError(
                    f"the state was saved with {name} {quote(state.get(name))} and this loader has {quote(value)}, "
                    "so its batches would differ: match the setting, or start an epoch afresh with set_epoch"
                )
        epoch = whole_number("the state's epoch", state.get("epoch"), 0, 2**63 - 1)
        batch = whole_number("the state's batch", state.get("batch"), 0, len(self))
        self._seed = check_key("the state's seed", state.get("seed"))
        self._position = self._upcoming = (epoch, batch)

    def _settings(self) -> dict[str, Any]:
        """All but the seed that decides which batches an epoch has."""
        schedule, spec, graph = self._schedule, self.sampler.spec, self.sampler.graph
        return {
            "stream": stream.VERSION,
            "graph_size": [graph.num_nodes, graph.num_edges],
            "graph": graph.digest(_EDGES_IN_A_STATE),
            "seeds": schedule.digest,
            "batch_size": schedule.batch_size,
            "shuffle": schedule.shuffle,
            "drop_last": schedule.drop_last,
            "fanouts": [list(hops) for hops in spec.fanouts_by_type(self._schema).values()],
            "replace": spec.replace,
            "frontier": spec.frontier,
            "options": spec.options() or None,
            "ranks": schedule.group.size if schedule.group.size > 1 else None,
        }

    def close(self) -> None:
        """Stop the workers. Batches stay valid, and another loop starts new workers."""
        if pipeline := self._pipeline:
            for worker in pipeline.workers[:]:
                worker.abandon()
        with self._lock:
            pipeline, self._pipeline = self._pipeline, None
            if pipeline is not None:
                pipeline.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pipeline": None, "_locks": {}}


def _checked(sampler: Any, **transforms: object) -> Sampler:
    if isinstance(sampler, GraphCollection):
        sampler = GraphBatcher(sampler)
    if not (isinstance(getattr(sampler, "graph", None), Graph) and hasattr(sampler, "spec")):
        raise InputError(f"expected a sampler, such as NeighborSampler(graph, [15, 10]), not {quote(sampler)}")
    for name, function in transforms.items():
        if function is not None and not callable(function):
            raise InputError(f"{name} must be a function from a batch to a batch, not {quote(function)}")
    checked: Sampler = sampler
    return checked
