"""`CheckContext` is how a check runs cases on the backend under test, and how it reports what it found."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hopbench.backends.base import Backend, Feed, Setup, capabilities_of, requirements_of, with_time
from hopbench.conformance.case import Case
from hopbench.oracle.batch import check_batch
from hopbench.oracle.batch_arrays import Edges, MalformedError, Nodes
from hopbench.oracle.parsed_batch import read_with_edge_ids
from hopbench.oracle.significance import is_surprising, most_surprising, percent
from hopbench.oracle.violation import RULES, Violation, unwaived
from hopbench.schema.capabilities import missing_capability
from hopsampler.errors import InputError
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.algorithms import LABOR, LABOR_EXACT, WALK, describe_algorithm
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.placement import PLACEMENTS
from hopsampler.sampling.spec import NEIGHBOR, Spec

# The random seed that backends get.
SEED = 1


class CheckFailedError(Exception):
    """The backend did not do what a check or a hazard expects."""

    def __init__(self, expected: str, got: str) -> None:
        super().__init__(f"expected {expected}; got {got}")
        self.expected = expected
        self.got = got

    @classmethod
    def from_violation(cls, violation: Violation) -> "CheckFailedError":
        return cls(RULES[violation.rule], violation.message)


class NotApplicableError(Exception):
    """The backend declares that it lacks the feature under test."""


class CheckContext:
    """Runs cases with the backend's default settings, without tuning.

    `note` is called with a description of each input before it runs, so that a crash can be traced to it, and with
    an empty string for each batch, as a sign of progress.
    """

    def __init__(
        self, backend: Backend, note: Callable[[str], None] = lambda text: None, placement: str = "cpu"
    ) -> None:
        self.backend = backend
        self.placement = placement
        self._note = note
        self._capabilities = capabilities_of(type(backend))
        self.start_methods = list(filter(PLACEMENTS[placement].allows, backend.start_methods))
        self.input = ""  # describes the latest input
        self.threads = 1
        self.frontier = backend.frontiers[0]
        self.algorithm = backend.algorithms[0]
        self.comparisons = 0  # counts the statistical tests, since each may raise a false alarm
        self.cache: dict[Any, Any] = {}  # samples that several checks use

    def announce(self, description: str) -> None:
        """Record the input that a failure from now on refers to."""
        self.input = description
        self._note(description)

    def _missing_capability(self, case: Case) -> str | None:
        try:
            requirements = requirements_of(case.graph, self._spec(case), bool(case.link_type), self.placement)
        except InputError:
            if self.algorithm in (NEIGHBOR, WALK) and not self.backend.fixed_options:
                raise
            return f"has no such option under {describe_algorithm(self.algorithm)}"
        return missing_capability(self._capabilities, requirements)

    def _spec(self, case: Case) -> Spec:
        return case.spec(self.frontier, self.algorithm, **self.backend.fixed_options)

    def require_rules(self, *rules: str) -> None:
        """The check does not apply to a backend that waives one of these rules."""
        for rule in rules:
            if rule in self.backend.waives:
                raise NotApplicableError(f"it waives the rule {rule}: {self.backend.waives[rule]}")

    def require_independent_rows(self) -> None:
        """For a check which assumes that each node draws exactly the fanout, uniformly and by itself."""
        if self.algorithm in (LABOR, LABOR_EXACT):
            raise NotApplicableError("its nodes share their draws, which the group labor checks")
        self.require_rules("fanout", "distribution", "stream")

    def violations(self, case: Case, batch: Batch, ordered: bool = False) -> list[Violation]:
        """The oracle's verdict on a batch of all the case's seeds."""
        seeds, times = case.seeds_argument, case.seed_time_argument
        return check_batch(case.graph, self._spec(case), seeds, batch, ordered, times, self.backend.waives)

    def runnable(self, cases: Iterable[Case]) -> Iterator[Case]:
        """Yield the cases that the backend supports. If there are none, the check does not apply to it."""
        reasons = []
        for case in cases:
            reason = self._missing_capability(case)
            reasons.append(reason)
            if not reason:
                yield case
        if all(reasons):
            raise NotApplicableError(f"it {reasons[0]}")

    def spec(self, case: Case) -> Spec:
        if reason := self._missing_capability(case):
            raise NotApplicableError(f"it {reason}")
        return self._spec(case)

    def describe(self, case: Case) -> str:
        clauses = [case.describe(with_fanouts=self.algorithm != WALK)]
        if self.frontier != self.backend.frontiers[0]:
            clauses.append(f"frontier {self.frontier}")
        if self.algorithm in (LABOR, LABOR_EXACT):
            clauses.append(describe_algorithm(self.algorithm))
        return "; ".join(clauses)

    def batches(self, case: Case, count: int = 1, seed: int = SEED) -> Iterator[Batch]:
        """Sample the case's seeds `count` times from one sampler, without a loader."""
        description = self.describe(case)
        if self.threads > 1:
            description += f"; {self.threads} threads"
        self.announce(description)
        setup = Setup(threads=self.threads, seed=seed, tuned=False, placement=self.placement, int32_ids=case.int32_ids)
        seeds = [case.seeds_argument for _ in range(count)]
        seed_times = [case.seed_time_argument] * count if case.seed_times else None
        feed = self.backend.bare(case.graph, self.spec(case), seeds, setup, **with_time(seed_times))
        try:
            for batch in feed.epoch():
                self._note("")
                yield feed.to_batch(batch)
        finally:
            feed.close()

    def epochs(
        self, case: Case, batch_size: int, workers: int = 0, start_method: str | None = None, count: int = 1
    ) -> list[list[Batch]]:
        """Return `count` epochs from one loader. The default start method is the backend's first."""
        workers_text = "no workers"
        if workers:
            start_method = self._require_start_method(start_method)
            workers_text = f"{workers} {start_method} workers"
        self.announce(f"{self.describe(case)}; batches of {batch_size}; {workers_text}")
        setup = Setup(
            batch_size,
            workers,
            start_method,
            seed=SEED,
            tuned=False,
            placement=self.placement,
            int32_ids=case.int32_ids,
        )
        seed_time = with_time(case.seed_time_argument)
        feed = self.backend.loader(case.graph, self.spec(case), case.seeds_argument, setup, **seed_time)
        max_batches = 2 * sum(map(len, case.seeds.values())) + 1
        try:
            return [self._collect_epoch(feed, max_batches) for _ in range(count)]
        finally:
            feed.close()

    def _require_start_method(self, start_method: str | None) -> str:
        if not start_method:
            if not self.start_methods:
                raise NotApplicableError("it has no workers")
            return self.start_methods[0]
        if start_method not in self.start_methods:
            raise NotApplicableError(f"it has no {start_method} workers")
        return start_method

    def _collect_epoch(self, feed: Feed, max_batches: int) -> list[Batch]:
        batches = []
        for batch in feed.epoch():
            self._note("")
            batches.append(feed.to_batch(batch))
            if len(batches) > max_batches:
                raise CheckFailedError(RULES["each-seed-once"], "an epoch that does not end")
        return batches

    def read(self, case: Case, batch: Batch) -> tuple[dict[str, Nodes], dict[EdgeType, Edges]]:
        """Return the batch's nodes and edges by type. A malformed batch fails the check."""
        try:
            return read_with_edge_ids(case.graph, self._spec(case), batch)
        except MalformedError as error:
            raise CheckFailedError.from_violation(error.violation) from None

    def expect_none(self, violations: Iterable[Violation]) -> None:
        for violation in unwaived(violations, self.backend.waives):
            raise CheckFailedError.from_violation(violation)

    def expect(self, event: str, count: float, trials: float, probability: float, unit: str = "draws") -> None:
        """Fail the check unless `count` occurrences of `event` in `trials` are plausible for its `probability`."""
        self.comparisons += 1
        if is_surprising(count, trials, probability):
            got = f"{percent(count / trials)} ({count:,.0f} of {trials:,.0f})"
            raise CheckFailedError(f"{event} in {percent(probability)} of {unit}", got)

    def most_surprising(self, counts: Any, trials: Any, probability: float) -> int | None:
        """The index of an implausible one among many counts, if there is one. That is a single comparison."""
        self.comparisons += 1
        return most_surprising(counts, trials, probability)
