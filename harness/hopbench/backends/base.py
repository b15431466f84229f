"""The interface of a backend: a sampler, a loader, and a declaration of what they support and promise."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from hopbench.oracle.violation import waived_rules
from hopbench.schema.capabilities import PARTITIONS, REPLICATED, Capabilities, Requirements
from hopsampler.errors import InputError, one_of, quote
from hopsampler.graph.graph import Graph
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.loading.loader import Loader
from hopsampler.options import START_METHODS
from hopsampler.sampling.algorithms import WALK, spec_of
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.blocks import Block
from hopsampler.sampling.placement import PLACEMENTS, Placement
from hopsampler.sampling.protocol import Sampler
from hopsampler.sampling.spec import ABILITIES, FRONTIERS, NEIGHBOR, Spec

# An epoch number, or an offset to a key, that is larger than any that a timed run counts up to.
FAR_AHEAD = 2**31


@dataclass(frozen=True)
class Setup:
    """How a sampler or a loader is run. `start_method` is None when there are no workers."""

    batch_size: int = 1024
    workers: int = 0
    start_method: str | None = None
    threads: int = 1
    seed: int = 0
    tuned: bool = True  # whether to use the best known settings and workarounds, or the framework's defaults
    placement: str = "cpu"
    device: str = "cuda"  # the GPU to use, if the placement uses one
    shard: bool = False  # whether the loader gets the seeds of all ranks, and must take its own share
    parts: str | None = None  # a folder of the graph's partitions, which hopbench's loader opens instead of the graph
    hurries: bool = False  # whether the consumer is known never to be idle (it is idle while a model runs on a GPU)
    # The rest is for the hazards. A loader that has no such setting ignores it.
    timeout: float | None = None  # the seconds after which a stalled worker is an error
    recover: bool = False  # whether hopbench's loader may recover from a dead worker, which would hide a crash
    worker_transform: Callable[[Any], Any] | None = None  # runs in the workers, on the backend's own batch type
    transform: Callable[[Any], Any] | None = None  # runs in the consumer
    # For the check `int32-ids`: the seeds are int32, and a backend that copies the graph should use 32-bit ids.
    int32_ids: bool = False

    @property
    def place(self) -> Placement:
        """The placement that `placement` names: where the graph, the features and the batches are."""
        return PLACEMENTS[self.placement]


def overwrite_features(batch: Any, nodes: Any, update: Callable[[Any], Any]) -> None:
    """Replace `batch.x` as a model layer would: `nodes` get updated rows, of any width, and other nodes get zeros."""
    rows = update(batch.x[nodes])
    batch.x = rows.new_zeros(len(batch.x), rows.shape[1]).index_copy(0, nodes, rows)


@dataclass(frozen=True)
class Feed:
    """A source of batches in a backend's own format. Each call of `epoch` returns the batches of one epoch.

    Only the loop over those batches is timed. `to_batch` runs only when batches are validated, so that no backend
    pays for conversion to hopbench's format. `reseed` is called before validation. If it can, it moves to a fixed and
    unused part of the random stream, so that a verdict does not depend on how many epochs the timed rounds drew.
    """

    epoch: Callable[[], Iterable[Any]]
    to_batch: Callable[[Any], Batch] = lambda batch: batch
    reseed: Callable[[], None] = lambda: None
    close: Callable[[], None] = lambda: None
    # For training: gives a batch's layers and features more cheaply than `to_batch` does.
    to_blocks: Callable[[Any], tuple[list[Block], dict[str, Any]]] | None = None
    bytes_sent: Callable[[], int] = lambda: 0  # to other ranks, so far
    # For the hazards: `overwrite_features`, as the framework's models do it to a batch of small graphs.
    overwrite: Callable[[Any, Any, Callable[[Any], Any]], None] = overwrite_features


class Backend:
    """Subclass this and write `sampler`. The rest has defaults. See docs/how-to/add-a-backend.md."""

    # Names from `sampling.algorithms.ALGORITHMS`. Any other is its own, and runs wherever neighbor sampling does.
    algorithms: ClassVar[tuple[str, ...]] = (NEIGHBOR,)
    waives: ClassVar[
        Mapping[str, str]
    ] = {}  # the oracle's rules that its batches break by design, each with the reason
    fixed_options: ClassVar[Mapping[str, Any]] = {}  # options of a `Spec` that it cannot switch off
    frontiers: ClassVar[tuple[str, ...]] = FRONTIERS
    start_methods: ClassVar[tuple[str, ...]] = START_METHODS
    typed: ClassVar[bool] = True  # whether it samples heterogeneous graphs
    abilities: ClassVar[Collection[str]] = ()  # which of `sampling.spec.ABILITIES` it has
    placements: ClassVar[tuple[str, ...]] = ("cpu", "cpu-to-cuda")  # other placements need `sampler.to`
    gpu_abilities: ClassVar[Collection[str]] = ()  # those of its abilities that it keeps when it samples on a GPU
    partitions: ClassVar[tuple[str, ...]] = (REPLICATED,)  # the ways to split a graph among ranks that it supports
    shards: ClassVar[bool] = False  # whether its own loader can divide the seeds among ranks
    private_network: ClassVar[bool] = False  # whether it listens on all interfaces, so must run with only loopback
    # The most threads per process at which its tuned set-up gets int32 ids. Native then writes int32 too.
    int32_threads: ClassVar[int] = 0
    ordered: ClassVar[bool] = False  # whether it orders nodes and batches as the native backend does
    # Conformance checks that it may fail without a defect, by name, each with the reason.
    differences: ClassVar[Mapping[str, str]] = {}  # its documentation gives the input another meaning
    unpromised: ClassVar[Mapping[str, str]] = {}  # it never promised the property

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> Sampler:
        """An object with `graph`, `spec` and `sample(seeds, key)`."""
        raise NotImplementedError(f"{type(self).__name__} must define sampler(graph, spec, threads)")

    def preload(self, setup: Setup) -> None:
        """Import what this process will need. This runs before timing, so that no backend pays for its imports."""

    def require_gpu(self) -> None:
        """Raise NoDeviceError if a GPU placement needs something that is missing, other than the device itself.

        The caller checks that torch has a GPU, or that Triton's interpreter stands in for one.
        """

    def _placed_sampler(self, graph: Graph, spec: Spec, setup: Setup) -> Any:
        """The sampler, on the partitions and the device that `setup` names."""
        if setup.parts:
            graph = PartitionedGraph.open(Path(setup.parts), math.inf)
        sampler: Any = self.sampler(graph, spec, setup.threads)
        return sampler.to(setup.device, setup.placement) if setup.place.samples_on_gpu else sampler

    def bare(
        self, graph: Graph, spec: Spec, batches: Sequence[Any], setup: Setup, seed_time: Sequence[Any] | None = None
    ) -> Feed:
        """The sampler alone, with no loader, run on every batch of seeds in `batches`. The seeds are not validated.

        Here and in `loader`, `seed_time` is passed only for temporal sampling.
        """
        sampler = self._placed_sampler(graph, spec, setup)
        first_key = setup.seed << 32
        keys = count(first_key)
        time_arguments = [with_time(times) for times in seed_time or [None] * len(batches)]

        def epoch() -> Iterator[Batch]:
            for seeds, time_argument in zip(batches, time_arguments, strict=True):
                yield sampler.sample(seeds, key=next(keys), **time_argument)

        def reseed() -> None:
            nonlocal keys
            keys = count(first_key + FAR_AHEAD)

        return Feed(epoch, reseed=reseed)

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup, seed_time: Any = None) -> Feed:
        """The backend's loader, without shuffling. The default is `hopbench.Loader` over the backend's sampler."""
        loader = Loader(
            self._placed_sampler(graph, spec, setup),
            seeds,
            setup.batch_size,
            seed=setup.seed,
            num_workers=setup.workers,
            start_method=setup.start_method or "thread",
            transform=setup.transform,
            worker_transform=setup.worker_transform,
            timeout=setup.timeout,  # if None, the supervisor detects stalls, by one rule for every backend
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
        """Shut down whatever its loaders share, such as servers. Every rank calls this last."""

    def proof(self) -> dict[str, Any]:
        """Evidence of what really ran, collected after the work: package `versions`, and the `kernel` in use."""
        return {}


def has_our_loader(backend: type[Backend]) -> bool:
    """Whether a backend runs under `hopbench.Loader`, because it defines no loader of its own."""
    return backend.loader is Backend.loader


def with_time(seed_time: Any) -> dict[str, Any]:
    """`seed_time` as keyword arguments. None is left out, because a sampler need not accept the argument."""
    return {} if seed_time is None else {"seed_time": seed_time}


def requirements_of(graph: Graph, spec: Spec, links: bool = False, placement: str = "cpu") -> Requirements:
    """What a backend must support to sample this graph with this spec. `links` says whether the seeds are links."""
    abilities = set(spec.needs)
    if links:
        abilities.add("links")
    if spec.algorithm == WALK:
        abilities |= {"metapaths"} if graph.typed else set()
    elif spec.features and graph.has_named_attributes:
        abilities.add("attributes")
    return Requirements(algorithm=spec.algorithm, abilities=abilities, heterogeneous=graph.typed, placement=placement)


def simplest_spec(backend: Backend) -> Spec:
    """One hop or one step of its first algorithm."""
    options = {"length": 1} if backend.algorithms[0] == WALK else backend.fixed_options
    return spec_of(backend.algorithms[0], [1], frontier=backend.frontiers[0], **options)


def capabilities_of(backend: type[Backend]) -> Capabilities:
    """What a backend's class declares. Raises InputError for a value that hopbench does not know."""
    choices: dict[str, Collection[str]] = {
        "frontiers": FRONTIERS,
        "start_methods": START_METHODS,
        "placements": PLACEMENTS,
        "partitions": PARTITIONS,
        "abilities": ABILITIES,
        "gpu_abilities": ABILITIES,
    }
    for attribute, allowed in choices.items():
        for value in getattr(backend, attribute):
            one_of(f"value in {backend.__name__}.{attribute}", value, allowed)
    if not backend.frontiers:
        raise InputError(f"{backend.__name__}.frontiers is empty: name 'new', 'all' or both")
    algorithms = backend.algorithms
    if isinstance(algorithms, str) or not algorithms or not all(isinstance(name, str) and name for name in algorithms):
        raise InputError(f"{backend.__name__}.algorithms must be names, as in ('labor',), not {quote(algorithms)}")
    if not isinstance(backend.waives, Mapping):
        raise InputError(f"{backend.__name__}.waives must be a dict from rules to reasons, not {quote(backend.waives)}")
    return Capabilities(
        algorithms=list(algorithms),
        waives={rule: str(backend.waives[rule]) for rule in sorted(waived_rules(backend.waives))},
        fixed_abilities=sorted(Spec([1], **backend.fixed_options).needs),
        frontiers=list(backend.frontiers),
        start_methods=list(backend.start_methods),
        heterogeneous=bool(backend.typed),
        abilities=list(backend.abilities),
        placements=list(backend.placements),
        gpu_abilities=list(backend.gpu_abilities),
        partitions=list(backend.partitions),
        private_network=bool(backend.private_network),
        int32_threads=int(backend.int32_threads),
        our_loader=has_our_loader(backend),
        differences={check: str(reason) for check, reason in backend.differences.items()},
        unpromised={check: str(reason) for check, reason in backend.unpromised.items()},
    )
