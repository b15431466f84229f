"""`HazardContext` is how a scenario builds the backend's loader, validates its epochs and accepts its errors."""

import multiprocessing
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from hopbench.backends.base import Feed, Setup, capabilities_of, has_our_loader, requirements_of
from hopbench.backends.registry import get_backend
from hopbench.conformance.context import SEED, CheckFailedError, NotApplicableError
from hopbench.oracle.epoch import check_epoch
from hopbench.schema.capabilities import REPLICATED, missing_capability
from hopsampler.graph.graph import Graph
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import Spec

_NUM_WORKERS = 2
_MAX_ERROR_LENGTH = 300
# The progress note before the first batch is requested. An error in this step can be a refusal, not a failure.
BUILDING = "building the loader"


class AcceptedError(Exception):
    """The backend raised an error that the scenario accepts as a good outcome. The message quotes that error."""


class LeakError(CheckFailedError):
    """Memory or file descriptors were not released."""


@dataclass(frozen=True)
class LoaderInput:
    """What a scenario asks a loader to sample."""

    graph: Graph
    spec: Spec  # its frontier rule is replaced with the backend's
    seeds: Any
    batch_size: int


@dataclass(frozen=True)
class LoaderUnderTest:
    """A backend's loader, with the input that its batches are validated against."""

    inputs: LoaderInput
    feed: Feed
    ordered: bool
    on_batch: Callable[[], None]

    def epoch(self) -> Iterator[Any]:
        """Yield batches in the backend's format."""
        for batch in self.feed.epoch():
            self.on_batch()
            yield batch

    def validate(self, batches: Iterable[Any] | None = None, converted: bool = False) -> None:
        """Fail unless `batches`, by default the next epoch, are one correct epoch.

        They are in the backend's format, unless they are already `converted` to `Batch`.
        """
        if batches is None:
            batches = self.epoch()
        if not converted:
            batches = map(self.feed.to_batch, batches)
        inputs = self.inputs
        violations = check_epoch(
            inputs.graph,
            inputs.spec,
            inputs.seeds,
            batches,
            inputs.batch_size,
            shuffle=not self.ordered,
            ordered=self.ordered,
        )
        if violations:
            raise CheckFailedError.from_violation(violations[0])


class HazardContext:
    """`note` is called with a description of each step, and with an empty string for each batch."""

    def __init__(
        self,
        backend: str,
        start_method: str | None,
        note: Callable[[str], None] = lambda text: None,
        partition: str = REPLICATED,
    ) -> None:
        self.backend_name = backend
        self.backend = get_backend(backend)
        self.start_method = start_method
        self.note = note
        self.partition = partition
        self.has_our_loader = has_our_loader(type(self.backend))
        self.kept_alive: list[Any] = []  # objects that the scenario leaves open until the program exits

    def adapt(self, inputs: LoaderInput) -> LoaderInput:
        """Return `inputs` with the backend's frontier rule. Skip the scenario if the backend does not support them."""
        spec = replace(inputs.spec, frontier=self.backend.frontiers[0])
        requirements = requirements_of(inputs.graph, spec, isinstance(inputs.seeds, Links))
        requirements = replace(requirements, partition=self.partition)
        if missing := missing_capability(capabilities_of(type(self.backend)), requirements):
            raise NotApplicableError(f"it {missing}")
        return replace(inputs, spec=spec)

    def build_loader(self, inputs: LoaderInput, **setup_fields: Any) -> LoaderUnderTest:
        """Build the backend's loader with its default settings, except for `setup_fields`."""
        inputs = self.adapt(inputs)
        workers = _NUM_WORKERS if self.start_method else 0
        setup = replace(Setup(inputs.batch_size, workers, self.start_method, seed=SEED, tuned=False), **setup_fields)
        self.note(BUILDING)
        feed = self.backend.loader(inputs.graph, inputs.spec, inputs.seeds, setup)
        self.note("drawing batches")
        return LoaderUnderTest(inputs, feed, self.backend.ordered, on_batch=lambda: self.note(""))

    def worker_pids(self) -> list[int]:
        pids = sorted(process.pid for process in multiprocessing.active_children() if process.pid)
        if not pids:
            raise NotApplicableError("its loader started no process through multiprocessing")
        return pids


@contextmanager
def accept_error(pattern: str | None) -> Iterator[None]:
    """Pass the scenario if the block raises an error with a line that matches `pattern`. None accepts no error."""
    try:
        yield
    except (CheckFailedError, NotApplicableError):
        raise
    except Exception as error:
        for line in str(error).splitlines():
            if pattern and re.search(pattern, line):
                raise AcceptedError(f"{type(error).__name__}: {line.strip()[:_MAX_ERROR_LENGTH]}") from error
        raise
