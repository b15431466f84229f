"""What a search has found. `to_json` gives the output of `hopbench tune --json`."""

import math
from dataclasses import dataclass
from typing import Any

from hopbench.backends.backend_info import BackendInfo
from hopbench.doctor.loader_needs import loader_needs
from hopbench.schema.cell import Cell
from hopbench.schema.identity import SETUP_AXES
from hopbench.schema.results import TimingResult
from hopbench.timing.statistics import Ratio
from hopbench.tuning.attempt import OUT_OF_TIME, OVER_THE_CAP, TIED, Attempt
from hopbench.tuning.loader_program import loader_code
from hopbench.tuning.search import Search, contest_of, put_cheapest_first
from hopsampler.system.limits import format_bytes

_INTERRUPTED = "interrupted"


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    """The best correct configuration of one backend under one frontier rule."""

    attempt: Attempt
    result: TimingResult
    seconds_per_batch: float
    fastest_backend: str  # of those under the same frontier rule, which do the same work
    against_the_fastest: Ratio | None  # None if it is the fastest
    gain_over_defaults: Ratio | None
    defaults_verdict: str | None
    within_the_noise: list[Attempt]
    waiting_seconds: float | None  # per step, beside a model
    model_is_the_bottleneck: bool
    untried: int
    dev_shm_bytes: int
    descriptors: int
    python: str
    variables: dict[str, str]
    code: str

    @property
    def cell(self) -> Cell:
        return self.attempt.cell

    def to_json(self) -> dict[str, Any]:
        measured = ("edges_per_batch", "first_batch_seconds", "peak_memory_bytes", "known_defects")
        plain = {
            name: value for name, value in vars(self).items() if name not in ("attempt", "result", "fastest_backend")
        }
        against = self.against_the_fastest and _ratio_json(self.against_the_fastest) | {"backend": self.fastest_backend}
        return {
            **_attempt_json(self.attempt),
            **{name: getattr(self.result, name) for name in measured},
            **plain,
            "against_the_fastest": against,
            "gain_over_defaults": self.gain_over_defaults and _ratio_json(self.gain_over_defaults),
            "within_the_noise": [_attempt_json(attempt) for attempt in self.within_the_noise],
        }


@dataclass(frozen=True)
class Advice:
    search: Search
    recommendations: list[Recommendation]  # the best of all first
    without_a_setup: dict[str, str]  # by backend: why it has no recommendation

    @property
    def not_tried(self) -> list[str]:
        """The backends that have no result only because the search ended."""
        return [label for label, why in self.without_a_setup.items() if why.startswith((OUT_OF_TIME, _INTERRUPTED))]

    def to_json(self) -> dict[str, Any]:
        search = self.search
        workload = ("graph", "workload", "seeds", "seed_type", "typed", "fanouts", "batch_size", "step_ms")
        return {
            **{name: getattr(search.problem.cell, name) for name in workload},
            "budget_seconds": search.budget,
            "seconds": search.seconds,
            "memory_cap_bytes": search.cap,
            "best": self.recommendations[0].cell.backend if self.recommendations else None,
            "backends": [recommendation.to_json() for recommendation in self.recommendations],
            "without_a_setup": self.without_a_setup,
            "not_tried": self.not_tried,
            "attempts": [_attempt_json(attempt) for attempt in search.attempts],
        }


def advise(search: Search) -> Advice:
    backends = {backend.label: backend for backend in search.problem.backends}
    ranking = _ranked_winners(search, backends)
    recommended = {winner.cell.backend for winner in ranking}
    return Advice(
        search,
        [_recommendation(search, winner, ranking, backends[winner.cell.backend]) for winner in ranking],
        {label: _why_none(search, backend) for label, backend in backends.items() if label not in recommended},
    )


def _ranked_winners(search: Search, backends: dict[str, BackendInfo]) -> list[Attempt]:
    ranking = sorted(search.winners.values(), key=lambda winner: winner.seconds(search.finals))
    if search.problem.cell.step_ms and ranking:
        put_cheapest_first(ranking)
    # Ours under another's frontier rule is only there to be compared with, so it follows ours under its own.
    for winner in ranking[:]:
        label = winner.cell.backend
        if winner.cell.frontier != backends[label].capabilities.frontiers[0]:
            ranking.remove(winner)
            places = [place for place, other in enumerate(ranking) if other.cell.backend == label]
            ranking.insert(max(places, default=-1) + 1, winner)
    return ranking


def _recommendation(search: Search, winner: Attempt, ranking: list[Attempt], backend: BackendInfo) -> Recommendation:
    cell, result = winner.cell, winner.result
    assert result
    rivals = search.attempts_in(contest_of(cell))
    default = next((rival for rival in rivals if rival.cell.defaults and rival.rounds and rival.is_checked), None)
    fastest = next(other for other in ranking if other.cell.frontier == cell.frontier)
    dev_shm_bytes, descriptors = _resources(search, winner, backend)
    return Recommendation(
        attempt=winner,
        result=result,
        seconds_per_batch=winner.seconds(search.finals),
        fastest_backend=fastest.cell.backend,
        against_the_fastest=None if winner is fastest else winner.against(fastest),
        gain_over_defaults=default.against(winner) if default and default is not winner else None,
        defaults_verdict=default.verdict if default else None,
        within_the_noise=[rival for rival in rivals if rival is not winner and _is_tied(rival, winner)],
        waiting_seconds=winner.steady_wait() if cell.step_ms else None,
        model_is_the_bottleneck=search.keeps_up(winner),
        untried=search.untried.get(cell.backend, 0),
        dev_shm_bytes=dev_shm_bytes,
        descriptors=descriptors,
        python=backend.python,
        variables=backend.variables(tuned=not cell.defaults),
        code=loader_code(search.problem, cell, backend, winner.result.versions if winner.result else None),
    )


def _is_tied(attempt: Attempt, winner: Attempt) -> bool:
    """Its fate alone does not tell: it may have tied only with an earlier leader."""
    took_turns = bool(attempt.rounds.keys() & winner.rounds.keys())
    return attempt.fate == TIED and took_turns and attempt.against(winner).low <= 1


def _resources(search: Search, winner: Attempt, backend: BackendInfo) -> tuple[int, int]:
    """Its bytes of /dev/shm and its descriptors.

    Probes can miss a framework's batches in flight, so what `hopbench doctor` works out counts too.
    """
    cell, usage = winner.cell, winner.runner.usage
    if backend.capabilities.our_loader or not cell.workers:
        return 0, usage.descriptors
    needs = loader_needs(search.problem.graph, cell.fanouts, cell.batch_size, cell.workers)
    shared_bytes = max(usage.shared, needs.shared_bytes(cell.start_method == "fork"))
    return shared_bytes, usage.descriptors + needs.descriptors(forked=True)


def _why_none(search: Search, backend: BackendInfo) -> str:
    problem = search.problem
    attempts = [attempt for attempt in search.attempts if attempt.cell.backend == backend.label]
    reasons = [problem.lacks(backend, placement) for placement in problem.matrix.placements]
    if all(reasons):
        return f"skipped: {reasons[0]}"
    for result in (attempt.result for attempt in attempts):
        if result and result.verdict != "ok":
            return f"{result.verdict}: {result.reason}"
    if problem.is_spare(backend) and all(attempt.fate == OUT_OF_TIME for attempt in attempts):
        return f"{OUT_OF_TIME}: it gets only the time that the others leave, unless --backend names it alone"
    if peaks := [attempt.runner.usage.memory for attempt in attempts if attempt.fate == OVER_THE_CAP]:
        return f"{OVER_THE_CAP}: its leanest configuration took {format_bytes(min(peaks))}"
    if search.was_interrupted:
        return _INTERRUPTED
    alternative = ", or name it alone in --backend" if len(problem.backends) > 1 else ""
    return f"{OUT_OF_TIME}: raise --budget{alternative}"


def _attempt_json(attempt: Attempt) -> dict[str, Any]:
    described = {name: getattr(attempt.cell, name) for name in ("backend", "graph", "frontier", *SETUP_AXES)}
    result = attempt.result
    stored = result.to_json() if result else {}
    outcome: dict[str, Any] = {
        name: stored[name] for name in ("verdict", "reason", "rerun", "diagnosis") if name in stored
    }
    return described | {"fate": attempt.fate, "rounds": len(attempt.rounds), **outcome}


def _ratio_json(ratio: Ratio) -> dict[str, Any]:
    return {"value": ratio.value, "low": ratio.low, "high": ratio.high if ratio.high < math.inf else None}
