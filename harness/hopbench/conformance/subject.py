"""The backend under test, as a check sees it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hopbench.backends.base import Backend, Setup, lacking_at, needs_of, with_time
from hopbench.checks.chance import is_surprising, percent
from hopbench.checks.form import Edges, MalformedError, Nodes, read_batch
from hopbench.checks.violation import RULES, Violation
from hopbench.conformance.case import Case
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.batch import Batch
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.spec import Spec

SEED = 1


class UnmetError(Exception):
    """A check's expectation was not met by the subject's current input."""

    def __init__(self, expected: str, got: str) -> None:
        super().__init__(f"expected {expected}; got {got}")
        self.expected, self.got = expected, got

    @classmethod
    def of(cls, violation: Violation) -> "UnmetError":
        return cls(RULES[violation.rule], violation.message)


class NotApplicableError(Exception):
    """The backend declares that it lacks what the check is about."""


class Subject:
    """Runs cases with the backend's defaults, and no remedies. `note` hears of each input before it is run."""

    def __init__(
        self, backend: Backend, note: Callable[[str], None] = lambda text: None, placement: str = "cpu"
    ) -> None:
        self.backend, self._note, self.placement = backend, note, placement
        self.start_methods = list(filter(PLACEMENTS[placement].allows, backend.start_methods))
        self.input = ""
        self.threads, self.frontier = 1, backend.frontiers[0]
        self.comparisons = 0  # the statistical ones so far, each of which may raise a false alarm
        self.shared: dict[Any, Any] = {}  # experiments that several checks judge

    def announce(self, text: str) -> None:
        self.input = text
        self._note(text)

    def _lacks(self, case: Case) -> str | None:
        if case.typed and not self.backend.typed:
            return "typed graphs"
        needs = needs_of(case.graph, case.spec(self.frontier), bool(case.link_type))
        return lacking_at(self.backend, self.placement, needs)

    def runnable(self, cases: Iterable[Case]) -> Iterator[Case]:
        """The cases that the backend says it can run. If there are none, the check does not apply to it."""
        lacks = []
        for case in cases:
            lacks.append(self._lacks(case))
            if not lacks[-1]:
                yield case
        if all(lacks):
            raise NotApplicableError(f"it has no {lacks[0]}")

    def spec(self, case: Case) -> Spec:
        if absent := self._lacks(case):
            raise NotApplicableError(f"it has no {absent}")
        return case.spec(self.frontier)

    def _describe(self, case: Case) -> str:
        return str(case) + f"; frontier {self.frontier}" * (self.frontier != self.backend.frontiers[0])

    def batches(self, case: Case, count: int = 1, seed: int = SEED) -> Iterator[Batch]:
        """`count` batches of the case's seeds, from one bare sampler."""
        self.announce(self._describe(case) + f"; {self.threads} threads" * (self.threads > 1))
        setup = Setup(threads=self.threads, seed=seed, tuned=False, placement=self.placement)
        seeds, times = [case.given_seeds for _ in range(count)], case.seed_times and [case.given_times] * count
        feed = self.backend.bare(case.graph, self.spec(case), seeds, setup, **with_time(times))
        try:
            for batch in feed.epoch():
                self._note("")
                yield feed.to_batch(batch)
        finally:
            feed.close()

    def epochs(
        self, case: Case, batch_size: int, workers: int = 0, start_method: str | None = None, count: int = 1
    ) -> list[list[Batch]]:
        """`count` epochs of one loader. The start method is the backend's first unless one is given."""
        if workers and (start_method := start_method or next(iter(self.start_methods), None)) is None:
            raise NotApplicableError("it has no workers")
        if workers and start_method not in self.start_methods:
            raise NotApplicableError(f"it has no {start_method} workers")
        crew = f"{workers} {start_method}" if workers else "no"
        self.announce(f"{self._describe(case)}; batches of {batch_size}; {crew} workers")
        setup = Setup(batch_size, workers, start_method, seed=SEED, tuned=False, placement=self.placement)
        feed = self.backend.loader(case.graph, self.spec(case), case.given_seeds, setup, **with_time(case.given_times))
        most = 2 * sum(map(len, case.seeds.values())) + 1
        epochs: list[list[Batch]] = []
        try:
            for _ in range(count):
                epochs.append([])
                for batch in feed.epoch():
                    self._note("")
                    epochs[-1].append(feed.to_batch(batch))
                    if len(epochs[-1]) > most:
                        raise UnmetError(RULES["each-seed-once"], "an epoch that does not end")
        finally:
            feed.close()
        return epochs

    def read(self, case: Case, batch: Batch) -> tuple[dict[str, Nodes], dict[EdgeType, Edges]]:
        try:
            return read_batch(case.graph.schema, case.spec(self.frontier), batch)
        except MalformedError as error:
            raise UnmetError.of(error.violation) from None

    def expect(self, what: str, count: float, trials: float, share: float, unit: str = "draws") -> None:
        """Require that `what`, whose chance is `share`, happened about as often as it should."""
        self.comparisons += 1
        if is_surprising(count, trials, share):
            got = f"{percent(count / trials)} ({count:,.0f} of {trials:,.0f})"
            raise UnmetError(f"{what} in {percent(share)} of {unit}", got)
