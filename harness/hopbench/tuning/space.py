"""A backend's set-ups, and which to try next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender
from hopbench.sampling.placement import PLACEMENTS

_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# The quickest to start come first.
_METHODS = ("thread", "fork", "forkserver", "spawn")


class Space:
    def __init__(self, cell: Cell, contender: Contender, placements: Sequence[str], cores: int) -> None:
        self._cell, self._placements, self._is_ours = cell, placements, contender.our_loader
        self._methods = [name for name in _METHODS if name in contender.start_methods]
        self._counts = sorted({count for count in (*_COUNTS, cores) if count <= min(cores, _COUNTS[-1])})
        self._cores = self._counts[-1]

    def _at(self, placement: str, workers: int, threads: int = 1, method: str | None = None) -> Cell:
        method = (method or self._methods_on(placement)[0]) if workers else None
        threads = 1 if PLACEMENTS[placement].samples_on_gpu else threads
        setup = {"placement": placement, "workers": workers, "start_method": method, "threads": threads}
        return replace(self._cell, batches=epoch_length(workers), **setup)  # type: ignore[arg-type]

    def _methods_on(self, placement: str) -> list[str]:
        return list(filter(PLACEMENTS[placement].allows, self._methods))

    @property
    def default(self) -> Cell:
        """No workers. The frameworks take all cores as torch's threads, and our sampler takes one."""
        return replace(self._at(self._placements[0], 0, 1 if self._is_ours else self._cores), defaults=True)

    def first(self) -> list[Cell]:
        """The default, and each placement's likeliest winner."""
        busy = (self._methods_on(own) and not PLACEMENTS[own].samples_on_gpu for own in self._placements)
        return [
            self.default,
            *(self._at(own, self._cores if has else 0) for own, has in zip(self._placements, busy, strict=True)),
        ]

    def around(self, cell: Cell) -> Iterator[Cell]:
        """The set-ups one step from this, the most promising first."""
        place, workers, methods = cell.placement, cell.workers, self._methods_on(cell.placement)
        if workers:
            # Threads share the GIL and processes do not, which matters more than how the processes are started.
            others = [method for method in methods if (method == "thread") != (cell.start_method == "thread")]
            yield from (self._at(place, workers, cell.threads, method) for method in others[:1])
            yield from (self._at(place, count, 1, cell.start_method) for count in self._beside(workers))
        if self._is_ours or workers:  # a framework's default is this already
            yield self._at(place, 0, self._cores)
        if workers:
            yield self._at(place, 0)  # the default's threads may have been wrong, or slower than one
            # Our threads are each worker's. A framework's workers have one each, and these are the consumer's.
            yield self._at(place, workers, self._cores // workers if self._is_ours else self._cores, cell.start_method)
            yield from (self._at(place, workers, cell.threads, method) for method in methods)
        else:
            yield from (self._at(place, 0, count) for count in (cell.threads, *self._beside(cell.threads)))
            yield from (self._at(place, count) for count in (self._cores, 1) if methods)

    def _beside(self, count: int) -> list[int]:
        at = self._counts.index(count) if count in self._counts else 0
        return self._counts[max(0, at - 1) : at] + self._counts[at + 1 : at + 2]


def epoch_length(workers: int) -> int:
    """Every worker gets four batches an epoch, so its start weighs the same in each set-up."""
    return max(8, 4 * workers)


def cost(cell: Cell) -> tuple[int, ...]:
    """Of set-ups that are as fast, the least by this is the one to use."""
    return cell.workers, cell.threads, _METHODS.index(cell.start_method or "thread"), not cell.defaults
