"""A backend's configurations, and which to try next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hopbench.backends.backend_info import BackendInfo
from hopbench.schema.cell import Cell
from hopsampler.sampling.placement import PLACEMENTS

# The numbers of workers, and of threads, that are tried.
_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# The quickest to start come first.
_START_METHODS = ("thread", "fork", "forkserver", "spawn")


class Space:
    def __init__(self, cell: Cell, backend: BackendInfo, placements: Sequence[str], cores: int) -> None:
        self._cell, self._placements = cell, placements
        self._has_our_loader = backend.capabilities.our_loader
        self._start_methods = [name for name in _START_METHODS if name in backend.capabilities.start_methods]
        self._counts = sorted({count for count in (*_COUNTS, cores) if count <= min(cores, _COUNTS[-1])})
        self._cores = self._counts[-1]

    def _configured(self, placement: str, workers: int, threads: int = 1, start_method: str | None = None) -> Cell:
        return replace(
            self._cell,
            batches=epoch_length(workers),
            placement=placement,
            workers=workers,
            start_method=(start_method or self._start_methods_on(placement)[0]) if workers else None,
            threads=1 if PLACEMENTS[placement].samples_on_gpu else threads,
        )

    def _start_methods_on(self, placement: str) -> list[str]:
        return list(filter(PLACEMENTS[placement].allows, self._start_methods))

    @property
    def default(self) -> Cell:
        """No workers. The frameworks take all cores as torch's threads, and our sampler takes one."""
        threads = 1 if self._has_our_loader else self._cores
        return replace(self._configured(self._placements[0], workers=0, threads=threads), defaults=True)

    def first(self) -> list[Cell]:
        """The default, and each placement's likeliest winner."""
        cells = [self.default]
        for placement in self._placements:
            wants_workers = self._start_methods_on(placement) and not PLACEMENTS[placement].samples_on_gpu
            cells.append(self._configured(placement, workers=self._cores if wants_workers else 0))
        return cells

    def around(self, cell: Cell) -> Iterator[Cell]:
        """The configurations one step from this one, the most promising first."""
        return self._around_workers(cell) if cell.workers else self._around_no_workers(cell)

    def _around_workers(self, cell: Cell) -> Iterator[Cell]:
        placement, workers = cell.placement, cell.workers
        start_methods = self._start_methods_on(placement)
        # Threads share the GIL and processes do not, which matters more than how the processes are started.
        other_kind = [method for method in start_methods if (method == "thread") != (cell.start_method == "thread")]
        if other_kind:
            yield self._configured(placement, workers, cell.threads, other_kind[0])
        for count in self._adjacent_counts(workers):
            yield self._configured(placement, count, 1, cell.start_method)
        yield self._configured(placement, 0, self._cores)
        yield self._configured(placement, 0)  # the default's threads may have been wrong, or slower than one
        # Our threads are each worker's. A framework's workers have one each, and these are the consumer's.
        threads = self._cores // workers if self._has_our_loader else self._cores
        yield self._configured(placement, workers, threads, cell.start_method)
        for method in start_methods:
            yield self._configured(placement, workers, cell.threads, method)

    def _around_no_workers(self, cell: Cell) -> Iterator[Cell]:
        if self._has_our_loader:  # a framework's default is this already
            yield self._configured(cell.placement, 0, self._cores)
        for threads in (cell.threads, *self._adjacent_counts(cell.threads)):
            yield self._configured(cell.placement, 0, threads)
        if self._start_methods_on(cell.placement):
            yield self._configured(cell.placement, self._cores)
            yield self._configured(cell.placement, 1)

    def _adjacent_counts(self, count: int) -> list[int]:
        index = self._counts.index(count) if count in self._counts else 0
        return self._counts[max(0, index - 1) : index] + self._counts[index + 1 : index + 2]


def epoch_length(workers: int) -> int:
    """Every worker gets four batches per epoch, so the start of an epoch weighs the same in each configuration."""
    return max(8, 4 * workers)


def cost(cell: Cell) -> tuple[int, ...]:
    """Of configurations that are equally fast, the one with the least cost is recommended."""
    return cell.workers, cell.threads, _START_METHODS.index(cell.start_method or "thread"), not cell.defaults
