"""The backend in a scenario: building its loader with its defaults, judging its epochs, and judging its errors."""

import multiprocessing
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from hopbench.backends.base import Feed, Setup, has_our_loader, lacking, needs_of
from hopbench.backends.registry import get_backend
from hopbench.checks.epoch import check_epoch
from hopbench.conformance.subject import SEED, NotApplicableError, UnmetError
from hopbench.graphs.graph import Graph
from hopbench.sampling.seeds import Links
from hopbench.sampling.spec import Spec

WORKERS = 2
# The note while no batch has been asked for, when an error is a refusal and not a failure.
BUILDING = "building the loader"


class MetByError(Exception):
    """The backend raised an error that the scenario accepts. Its text is that error's."""


class LeakError(UnmetError):
    """Memory or descriptors were not given back."""


@dataclass(frozen=True)
class Work:
    graph: Graph
    spec: Spec  # its frontier rule gives way to the backend's own
    seeds: Any
    batch_size: int


@dataclass(frozen=True)
class Loading:
    """A backend's loader on some work."""

    work: Work
    feed: Feed
    ordered: bool
    beat: Callable[[], None]

    def epoch(self) -> Iterator[Any]:
        """Batches in the backend's own form."""
        for batch in self.feed.epoch():
            self.beat()
            yield batch

    def judge(self, batches: Iterable[Any] | None = None, converted: bool = False) -> None:
        """Require that these are one right epoch. By default they are the next one."""
        batches = self.epoch() if batches is None else batches
        graph, spec, seeds, size = vars(self.work).values()
        batches = batches if converted else map(self.feed.to_batch, batches)
        if found := check_epoch(graph, spec, seeds, batches, size, shuffle=not self.ordered, ordered=self.ordered):
            raise UnmetError.of(found[0])


class Stage:
    """`note` hears what is being done, and an empty text for each batch."""

    def __init__(self, backend: str, start_method: str | None, note: Callable[[str], None] = lambda text: None) -> None:
        self.name, self.backend, self.start_method, self.note = backend, get_backend(backend), start_method, note
        self.has_our_loader = has_our_loader(type(self.backend))
        self.kept: list[Any] = []  # what the scenario leaves open for the program's end

    def fitted(self, work: Work) -> Work:
        """The work under the backend's frontier rule. The scenario does not apply to one that cannot do it."""
        work = replace(work, spec=replace(work.spec, frontier=self.backend.frontiers[0]))
        if work.graph.typed and not self.backend.typed:
            raise NotApplicableError("it has no typed graphs")
        if absent := lacking(self.backend.abilities, needs_of(work.graph, work.spec, isinstance(work.seeds, Links))):
            raise NotApplicableError(f"it has no {absent}")
        return work

    def load(self, work: Work, **more: Any) -> Loading:
        work, workers = self.fitted(work), WORKERS if self.start_method else 0
        setup = replace(Setup(work.batch_size, workers, self.start_method, seed=SEED, tuned=False), **more)
        self.note(BUILDING)
        feed = self.backend.loader(work.graph, work.spec, work.seeds, setup)
        self.note("drawing batches")
        return Loading(work, feed, self.backend.ordered, lambda: self.note(""))

    def worker_pids(self) -> list[int]:
        if not (pids := sorted(process.pid for process in multiprocessing.active_children() if process.pid)):
            raise NotApplicableError("its loader started no process through multiprocessing")
        return pids


@contextmanager
def accepting(pattern: str | None) -> Iterator[None]:
    """An error in this block whose message matches `pattern` says what is wrong, and ends the scenario well."""
    try:
        yield
    except (UnmetError, NotApplicableError):
        raise
    except Exception as error:
        if line := next((line for line in str(error).splitlines() if pattern and re.search(pattern, line)), None):
            raise MetByError(f"{type(error).__name__}: {line.strip()[:300]}") from error
        raise
