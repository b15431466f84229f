"""What a backend is: a sampler, a loader, and a statement of what they support and promise."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar

from hopbench.graphs.graph import Graph
from hopbench.loading.loader import Loader
from hopbench.loading.pipeline import START_METHODS
from hopbench.sampling.batch import Batch
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.spec import FRONTIERS, Spec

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


class Backend:
    """Subclass this and write `sampler`. The rest has defaults. See docs/backends.md."""

    frontiers: ClassVar[tuple[str, ...]] = FRONTIERS
    start_methods: ClassVar[tuple[str, ...]] = START_METHODS
    typed: ClassVar[bool] = True  # whether it samples typed graphs
    ordered: ClassVar[bool] = False  # whether it keeps the native order of nodes and of batches
    # Conformance checks that it may fail without a defect, by name, each with the reason.
    differences: ClassVar[Mapping[str, str]] = {}  # its documentation gives the input another meaning
    unpromised: ClassVar[Mapping[str, str]] = {}  # it never promised the property

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> Sampler:
        """An object with `graph`, `spec` and `sample(seeds, key)`."""
        raise NotImplementedError(f"{type(self).__name__} must define sampler(graph, spec, threads)")

    def preload(self, setup: Setup) -> None:
        """Import what this process will need. No backend's own imports are timed."""

    def bare(self, graph: Graph, spec: Spec, batches: Sequence[Any], setup: Setup) -> Feed:
        """The sampler alone, on each of `batches` of seeds. The seeds reach it unchecked."""
        sampler, keys = self.sampler(graph, spec, setup.threads), count(setup.seed << 32)

        def epoch() -> Iterator[Batch]:
            return (sampler.sample(seeds, key=next(keys)) for seeds in batches)

        def reseed() -> None:
            nonlocal keys
            keys = count((setup.seed << 32) + FAR_AHEAD)

        return Feed(epoch, reseed=reseed)

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup) -> Feed:
        """The backend's loader, with no shuffle. By default it is ours, over the backend's sampler."""
        loader = Loader(
            self.sampler(graph, spec, setup.threads),
            seeds,
            setup.batch_size,
            seed=setup.seed,
            num_workers=setup.workers,
            start_method=setup.start_method or "thread",
            timeout=None,  # the supervisor judges stalls, by the same rule for every backend
        )
        return Feed(loader.__iter__, reseed=lambda: loader.set_epoch(FAR_AHEAD), close=loader.close)

    def proof(self) -> dict[str, Any]:
        """What ran, as observed after the work: `versions`, and the `kernel` in use."""
        return {}
