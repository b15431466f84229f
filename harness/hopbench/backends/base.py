"""What a backend is: a sampler, a loader, and a statement of what they support and promise."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Protocol

from hopbench.errors import quote
from hopbench.graphs.graph import Graph
from hopbench.graphs.partitioned import PartitionedGraph
from hopbench.loading.loader import Loader
from hopbench.loading.pipeline import START_METHODS
from hopbench.records.identity import REPLICATED
from hopbench.sampling.batch import Batch
from hopbench.sampling.blocks import Block
from hopbench.sampling.placement import PLACEMENTS, Placement
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.spec import ABILITIES, FRONTIERS, Spec

# An epoch, and a key, that no run reaches by counting.
FAR_AHEAD = 2**31


@dataclass(frozen=True)
class Setup:
    """How a sampler or a loader is run. `start_method` is None when there are no workers."""

    batch_size: int = 1024
    workers: int = 0
    start_method: str | None = None
    threads: int = 1
    seed: int = 0
    tuned: bool = True  # at its best, with known remedies applied, or else with the framework's defaults
    placement: str = "cpu"
    device: str = "cuda"  # the GPU, where the placement has one
    shard: bool = False  # whether the seeds are those of all ranks, for the loader to take its share of
    parts: str | None = None  # the folder of the graph's parts, for our loader to open in place of the graph
    hurries: bool = False  # whether the consumer is known never to idle, as it would beside a model on a GPU
    # For the hazards. A loader that has no such setting ignores it.
    timeout: float | None = None  # the seconds after which a stalled worker is an error
    recover: bool = False  # whether our loader may get over a dead worker, which would hide a crash
    worker_transform: Callable[[Any], Any] | None = None  # a collate step for the workers, on its own form of batch
    transform: Callable[[Any], Any] | None = None  # one for the consumer

    @property
    def place(self) -> Placement:
        return PLACEMENTS[self.placement]


def overwrite_features(batch: Any, nodes: Any, update: Callable[[Any], Any]) -> None:
    """What a layer does to a batch with an `x`: these nodes get new rows, of any width, and the others zeros."""
    rows = update(batch.x[nodes])
    batch.x = rows.new_zeros(len(batch.x), rows.shape[1]).index_copy(0, nodes, rows)


@dataclass(frozen=True)
class Feed:
    """Batches in a backend's own form: each call of `epoch` gives all of one epoch's.

    Only the loop over them is timed. `to_batch` runs when batches are checked, so that no backend pays for
    our format. `reseed` comes before that: where it can, it moves to a fixed and unused part of the
    random stream, so that a verdict does not depend on how many epochs fitted in the timed rounds.
    """

    epoch: Callable[[], Iterable[Any]]
    to_batch: Callable[[Any], Batch] = lambda batch: batch
    reseed: Callable[[], None] = lambda: None
    close: Callable[[], None] = lambda: None
    # For training: a cheaper way to a batch's layers and features than through `to_batch`.
    to_blocks: Callable[[Any], tuple[list[Block], dict[str, Any]]] | None = None
    bytes_sent: Callable[[], int] = lambda: 0  # to other ranks, so far
    # For the hazards: `overwrite_features`, as the framework's models do it to a batch of small graphs.
    overwrite: Callable[[Any, Any, Callable[[Any], Any]], None] = overwrite_features


class Backend:
    """Subclass this and write `sampler`. The rest has defaults. See docs/backends.md."""

    frontiers: ClassVar[tuple[str, ...]] = FRONTIERS
    start_methods: ClassVar[tuple[str, ...]] = START_METHODS
    typed: ClassVar[bool] = True  # whether it samples typed graphs
    abilities: ClassVar[Collection[str]] = ()  # which of `sampling.spec.ABILITIES` it has
    placements: ClassVar[tuple[str, ...]] = ("cpu", "cpu-to-cuda")  # for the others, its sampler needs a `to`
    gpu_abilities: ClassVar[Collection[str]] = ()  # those of its abilities that it keeps when it samples on a GPU
    partitions: ClassVar[tuple[str, ...]] = (REPLICATED,)  # how a graph may lie among ranks
    shards: ClassVar[bool] = False  # whether a loader of its own can share out seeds among ranks
    private_network: ClassVar[bool] = False  # whether it listens on every interface, and so must have only loopback
    ordered: ClassVar[bool] = False  # whether it keeps the native order of nodes and of batches
    # Conformance checks that it may fail without a defect, by name, each with the reason.
    differences: ClassVar[Mapping[str, str]] = {}  # its documentation gives the input another meaning
    unpromised: ClassVar[Mapping[str, str]] = {}  # it never promised the property

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> Sampler:
        """An object with `graph`, `spec` and `sample(seeds, key)`."""
        raise NotImplementedError(f"{type(self).__name__} must define sampler(graph, spec, threads)")

    def preload(self, setup: Setup) -> None:
        """Import what this process will need. No backend's own imports are timed."""

    def require_gpu(self) -> None:
        """Raise NoDeviceError if it needs more for a GPU placement than torch's GPU or Triton's interpreter."""

    def _placed(self, graph: Graph, spec: Spec, setup: Setup) -> Any:
        graph = PartitionedGraph.open(Path(setup.parts), math.inf) if setup.parts else graph
        sampler: Any = self.sampler(graph, spec, setup.threads)
        return sampler.to(setup.device, setup.placement) if setup.place.samples_on_gpu else sampler

    def bare(
        self, graph: Graph, spec: Spec, batches: Sequence[Any], setup: Setup, seed_time: Sequence[Any] | None = None
    ) -> Feed:
        """The sampler alone, on each of `batches` of seeds. The seeds reach it unchecked.

        Here and in `loader`, `seed_time` is passed only for temporal sampling.
        """
        sampler, keys = self._placed(graph, spec, setup), count(setup.seed << 32)
        times = [with_time(own) for own in seed_time or [None] * len(batches)]

        def epoch() -> Iterator[Batch]:
            return (sampler.sample(seeds, key=next(keys), **own) for seeds, own in zip(batches, times, strict=True))

        def reseed() -> None:
            nonlocal keys
            keys = count((setup.seed << 32) + FAR_AHEAD)

        return Feed(epoch, reseed=reseed)

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup, seed_time: Any = None) -> Feed:
        """The backend's loader, with no shuffle. By default it is ours, over the backend's sampler."""
        loader = Loader(
            self._placed(graph, spec, setup),
            seeds,
            setup.batch_size,
            seed=setup.seed,
            num_workers=setup.workers,
            start_method=setup.start_method or "thread",
            transform=setup.transform,
            worker_transform=setup.worker_transform,
            timeout=setup.timeout,  # with none, the supervisor judges stalls, by the same rule for every backend
            recover=setup.recover,
            shard=setup.shard,
            seed_time=seed_time,
            placement=setup.placement,
            device=setup.device if setup.place.uses_gpu else None,
        )
        return Feed(
            loader.__iter__,
            reseed=lambda: loader.set_epoch(FAR_AHEAD),
            close=loader.close,
            bytes_sent=lambda: loader.bytes_sent,
        )

    def leave(self) -> None:
        """Stop what its loaders share. Every rank calls this last."""

    def proof(self) -> dict[str, Any]:
        """What ran, as observed after the work: `versions`, and the `kernel` in use."""
        return {}


def has_our_loader(backend: type[Backend]) -> bool:
    return backend.loader is Backend.loader


def with_time(seed_time: Any) -> dict[str, Any]:
    """`seed_time` as a keyword argument, or none for the backends that take none."""
    return {} if seed_time is None else {"seed_time": seed_time}


def needs_of(graph: Graph, spec: Spec, links: bool) -> set[str]:
    """The abilities that sampling this graph takes."""
    has_attributes = any(name.partition("/")[0].endswith("_attrs") for name in graph.contents.arrays)
    return spec.needs | {*["links"] * links, *["attributes"] * (has_attributes and spec.features)}


def lacking(abilities: Collection[str], needs: Collection[str]) -> str | None:
    """The name of the first ability that is needed and absent, or None."""
    return next((text for name, text in ABILITIES.items() if name in needs and name not in abilities), None)


class Declared(Protocol):
    """A backend, or the description that another process gave of one."""

    @property
    def abilities(self) -> Collection[str]: ...
    @property
    def placements(self) -> Collection[str]: ...
    @property
    def gpu_abilities(self) -> Collection[str]: ...


def lacking_at(backend: Declared, placement: str, needs: Collection[str]) -> str | None:
    """What a backend lacks for work with these needs at that placement, or None."""
    if absent := lacking(backend.abilities, needs):
        return absent
    if placement not in backend.placements:
        return f"placement {quote(placement)}"
    absent = lacking(backend.gpu_abilities, needs) if PLACEMENTS[placement].samples_on_gpu else None
    return absent and f"{absent} on a GPU"
