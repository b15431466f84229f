"""What a backend is: a sampler, a loader, and a statement of what they support."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar

from hopbench.graphs.graph import Graph
from hopbench.loading.loader import Loader
from hopbench.loading.pipeline import START_METHODS
from hopbench.sampling.batch import Batch
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.spec import FRONTIERS, Spec


@dataclass(frozen=True)
class Setup:
    """How a loader is run. `start_method` is None when there are no workers."""

    batch_size: int
    workers: int = 0
    start_method: str | None = None
    threads: int = 1
    seed: int = 0


@dataclass(frozen=True)
class Feed:
    """Batches in a backend's own form: each loop over `epochs` is one epoch, in the order of the seeds.

    Only the loop is timed. `to_batch` runs when batches are checked, so that no backend pays for our format.
    `rewind` comes before that. It restarts the random stream where that is possible, so that a cell's
    verdict does not depend on how many epochs fitted in its rounds.
    """

    epochs: Iterable[Any]
    to_batch: Callable[[Any], Batch] = lambda batch: batch
    rewind: Callable[[], None] = lambda: None
    close: Callable[[], None] = lambda: None


class Repeated:
    """An iterable that calls `epoch()` for each loop over it."""

    def __init__(self, epoch: Callable[[], Iterable[Any]]) -> None:
        self._epoch = epoch

    def __iter__(self) -> Any:
        return iter(self._epoch())


class Backend:
    """Subclass this and write `sampler`. The rest has defaults."""

    frontiers: ClassVar[tuple[str, ...]] = FRONTIERS
    start_methods: ClassVar[tuple[str, ...]] = START_METHODS
    typed: ClassVar[bool] = True  # whether it samples typed graphs
    ordered: ClassVar[bool] = False  # whether it promises nodes in order of first appearance

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> Sampler:
        """An object with `graph`, `spec` and `sample(seeds, key)`."""
        raise NotImplementedError(f"{type(self).__name__} must define sampler(graph, spec, threads)")

    def bare(self, graph: Graph, spec: Spec, batches: Sequence[Any], threads: int) -> Feed:
        """The sampler alone, on each of `batches` of seeds, with a new key each time."""
        sampler, keys = self.sampler(graph, spec, threads), count()

        def rewind() -> None:
            nonlocal keys
            keys = count()

        return Feed(Repeated(lambda: (sampler.sample(seeds, key=next(keys)) for seeds in batches)), rewind=rewind)

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup) -> Feed:
        """The backend's loader, with persistent workers and no shuffle. By default, ours over its sampler."""
        loader = Loader(
            self.sampler(graph, spec, setup.threads),
            seeds,
            setup.batch_size,
            seed=setup.seed,
            num_workers=setup.workers,
            start_method=setup.start_method or "thread",
            timeout=None,  # the supervisor judges stalls, by the same rule for every backend
        )
        return Feed(loader, rewind=lambda: loader.set_epoch(0), close=loader.close)

    def proof(self) -> dict[str, Any]:
        """What ran, as observed after the work: versions, and the kernel in use."""
        return {}
