"""What a search has found, as plain JSON values."""

import math
from typing import Any

from hopbench.doctor.needs import loader_needs
from hopbench.processes.limits import format_bytes
from hopbench.records.statistics import Ratio
from hopbench.running.contenders import Contender
from hopbench.tuning.attempt import OUT_OF_TIME, OVER_THE_CAP, TIED, Attempt
from hopbench.tuning.code import loader_code
from hopbench.tuning.search import Search, put_cheapest_first


def advise(search: Search) -> dict[str, Any]:
    """`backends` has the best correct set-up of each, the best of all first. `best` is that one's backend."""
    problem, cell = search.problem, search.problem.cell
    ranking = sorted(search.winners.values(), key=lambda own: own.seconds(search.finals))
    if cell.step_ms and ranking:
        put_cheapest_first(ranking)
    contenders = {own.label: own for own in problem.contenders}
    # Ours under another's frontier rule is there to be compared with, so it follows ours under its own.
    for twin in [own for own in ranking if own.cell.frontier != contenders[own.cell.backend].frontiers[0]]:
        ranking.remove(twin)
        ranking.insert(
            1 + max((at for at, own in enumerate(ranking) if own.cell.backend == twin.cell.backend), default=-1), twin
        )
    backends = [_of_winner(search, own, ranking, contenders[own.cell.backend]) for own in ranking]
    work = ("graph", "seed_type", "typed", "fanouts", "batch_size", "step_ms")
    return {
        **{name: getattr(cell, name) for name in work},
        "budget_seconds": search.budget,
        "seconds": search.seconds,
        "memory_cap_bytes": search.cap,
        "best": backends[0]["backend"] if backends else None,
        "backends": backends,
        "without_a_setup": {
            own.label: _why_none(search, own)
            for own in problem.contenders
            if all(own.label != each["backend"] for each in backends)
        },
        "attempts": [own.summary() for own in search.attempts],
    }


def _plain(ratio: Ratio) -> dict[str, Any]:
    return {"value": ratio.value, "low": ratio.low, "high": ratio.high if ratio.high < math.inf else None}


def _of_winner(search: Search, winner: Attempt, ranking: list[Attempt], contender: Contender) -> dict[str, Any]:
    cell, result = winner.cell, winner.result or {}
    family = [own for own in search.attempts if (own.cell.backend, own.cell.frontier) == (cell.backend, cell.frontier)]
    default = next((own for own in family if own.cell.defaults and own.rounds and own.is_checked), None)
    fastest = next(own for own in ranking if own.cell.frontier == cell.frontier)
    ties = [own for own in family if own is not winner and own.fate == TIED and not _is_slower(own, winner)]
    return winner.summary() | {
        **{
            name: result[name]
            for name in ("edges_per_batch", "first_batch_seconds", "peak_memory_bytes", "known_defects")
        },
        "seconds_per_batch": winner.seconds(search.finals),
        # Of those that do the same work.
        "against_the_fastest": None
        if winner is fastest
        else _plain(winner.against(fastest)) | {"backend": fastest.cell.backend},
        "gain_over_defaults": _plain(default.against(winner)) if default and default is not winner else None,
        "defaults_verdict": default.verdict if default else None,
        "within_the_noise": [own.summary() for own in ties],
        "waiting_seconds": winner.steady_wait() if cell.step_ms else None,
        "model_is_the_bottleneck": search.keeps_up(winner),
        "untried": search.untried.get(cell.backend, 0),
        **_needs(search, winner, contender),
        "python": contender.python,
        "variables": contender.variables(cell.setup.tuned),
        "code": loader_code(search.problem, cell, contender),
    }


def _is_slower(attempt: Attempt, winner: Attempt) -> bool:
    """It may have tied only with an earlier leader."""
    return not attempt.rounds.keys() & winner.rounds.keys() or attempt.against(winner).low > 1


def _needs(search: Search, winner: Attempt, contender: Contender) -> dict[str, Any]:
    """Probes can miss a framework's batches in flight, so what `doctor` works out counts too."""
    cell, usage = winner.cell, winner.trial.usage
    shared, descriptors = usage.shared * bool(cell.workers), usage.descriptors
    if cell.workers and not contender.our_loader:
        needs, forked = (
            loader_needs(search.problem.graph, cell.fanouts, cell.batch_size, cell.workers),
            cell.start_method == "fork",
        )
        shared, descriptors = max(shared, needs.shared_bytes(forked)), descriptors + needs.descriptors(forked=True)
    return {"dev_shm_bytes": 0 if contender.our_loader else shared, "descriptors": descriptors}


def _why_none(search: Search, contender: Contender) -> str:
    problem = search.problem
    own = [each for each in search.attempts if each.cell.backend == contender.label]
    if all(reasons := [problem.lacks(contender, placement) for placement in problem.matrix.placements]):
        return f"skipped: {reasons[0]}"
    if bad := next((each.result for each in own if each.verdict not in (None, "ok")), None):
        return f"{bad['verdict']}: {bad['reason']}"
    if problem.is_spare(contender) and all(each.fate == OUT_OF_TIME for each in own):
        return f"{OUT_OF_TIME}: it gets only what pyg-lib and the others leave, unless --backend names it alone"
    if large := [each.trial.usage.memory for each in own if each.fate == OVER_THE_CAP]:
        return f"{OVER_THE_CAP}: its leanest set-up took {format_bytes(min(large))}"
    alone = ", or name it alone in --backend" * (len(problem.contenders) > 1)
    return "interrupted" if search.was_interrupted else f"{OUT_OF_TIME}: raise --budget{alone}"
