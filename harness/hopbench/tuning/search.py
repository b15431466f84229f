"""The search: each backend's configurations race in interleaved rounds, and then the winners race each other."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import fmean

from hopbench.backends.backend_info import BackendInfo
from hopbench.schema.cell import Cell
from hopbench.timing.cell_runner import CellRunner, Status, compile_kernels
from hopbench.timing.interleave import room_for
from hopbench.tuning.attempt import OUT_OF_TIME, OVER_THE_CAP, SLOWER, TIED, Attempt
from hopbench.tuning.problem import Problem
from hopbench.tuning.space import Space, cost
from hopsampler.system.limits import available_memory, usable_cores

_ROUND_SECONDS = 0.25
_MOST_ROUNDS, _FINAL_ROUNDS = 8, 6
# After one round, two, and any more: a configuration that takes this many times as long as the leader is dropped.
_HOPELESS = (1.8, 1.35, 1.2)
# The share of the budget that is kept for the race between the winners.
_FINAL_SHARE = 0.12
# Beside a model, a configuration within this ratio of the fastest is as good.
_AS_GOOD = 1.03
# A loader keeps up with a model that waits for less than this share of a step.
_KEEPS_UP = 0.05
# A backend that is wrong in this many configurations, and right in none, is not tried further.
_MOST_WRONG = 2

# A backend's label and a frontier rule. Each has its own winner.
Contest = tuple[str, str]


class _OutOfTimeError(Exception):
    pass


def contest_of(cell: Cell) -> Contest:
    return cell.backend, cell.frontier


def put_cheapest_first(ranking: list[Attempt]) -> None:
    """Beside a model: of those that are as good as the first, the one that takes the fewest resources comes first."""
    as_good = [attempt for attempt in ranking if attempt.against(ranking[0]).value <= _AS_GOOD]
    ranking.sort(key=lambda attempt: cost(attempt.cell) if attempt in as_good else (1 << 30,))


class Search:
    """`budget` is in seconds, and starts once the graph is loaded and the kernels are compiled. `cap` is in bytes."""

    def __init__(self, problem: Problem, budget: float, cap: int | None) -> None:
        self.problem, self.budget, self.cap = problem, budget, cap
        self.attempts: list[Attempt] = []
        self.winners: dict[Contest, Attempt] = {}
        self.untried: dict[str, int] = {}  # by backend: the configurations that there was no time for
        self.finals: list[int] = []  # the numbers of the rounds that the winners took together
        self.was_interrupted = False
        self.seconds = 0.0
        self._round_numbers = count()
        self._cores = max(1, int(usable_cores()))
        self._reported: set[Attempt] = set()

    def run(self, status: Status, on_judged: Callable[[Attempt], None]) -> None:
        """`on_judged` is called once for each attempt. After Ctrl-C, what was found so far stands."""
        self._status, self._on_judged = status, on_judged
        backends = self.problem.backends
        compile_kernels([self._runner(self.problem.cell_of(backend), backend) for backend in backends], status)
        start = time.monotonic()
        self._end_of_phase = start + (1 - _FINAL_SHARE) * self.budget
        self._end_of_budget = start + self.budget
        try:
            with suppress(_OutOfTimeError):
                for number, backend in enumerate(backends):
                    weight, *later_weights = map(self.problem.share_of, backends[number:])
                    share = weight / (weight + sum(later_weights)) if weight else 1
                    now = time.monotonic()
                    self._explore(backend, until=now + (self._end_of_phase - now) * share)
            self._end_of_phase = self._end_of_budget
            self._drop_unfinished()
            with suppress(_OutOfTimeError):
                self._race_the_winners()
        except KeyboardInterrupt:
            self.was_interrupted = True
        finally:
            self._drop_unfinished()
            for attempt in self.attempts:
                attempt.close()
            self._replace_lost_winners()
            self.seconds = time.monotonic() - start

    def attempts_in(self, contest: Contest) -> list[Attempt]:
        return [attempt for attempt in self.attempts if contest_of(attempt.cell) == contest]

    @staticmethod
    def keeps_up(attempt: Attempt) -> bool:
        """Whether the model is the bottleneck."""
        return attempt.steady_wait() < _KEEPS_UP * attempt.cell.step_ms / 1e3

    def _replace_lost_winners(self) -> None:
        """A winner may fail, or outgrow the cap, in a later round."""
        for contest, winner in list(self.winners.items()):
            candidates = [attempt for attempt in self.attempts_in(contest) if attempt.can_be_recommended]
            if not candidates:
                del self.winners[contest]
            elif not winner.can_be_recommended:
                self.winners[contest] = min(candidates, key=Attempt.seconds)

    def _runner(self, cell: Cell, backend: BackendInfo) -> CellRunner:
        runner = CellRunner(cell, backend, self.problem.graph, self.problem.matrix.timeouts)
        runner.each_tick = self._require_time
        return runner

    def _require_time(self) -> None:
        # With nothing to recommend yet, the final's share is better spent on finding something.
        if time.monotonic() > (self._end_of_phase if self.winners else self._end_of_budget):
            raise _OutOfTimeError

    def _do(self, attempt: Attempt, activity: str, step: Callable[[CellRunner], object]) -> bool:
        """Take a step within the budget and the cap. Returns whether the attempt is still alive."""
        self._require_time()
        self._status(activity, attempt.cell)
        try:
            attempt.do(step)
        except _OutOfTimeError:
            attempt.close(None if attempt.is_checked else OUT_OF_TIME)  # its child is in the middle of a request
            raise
        if self.cap is not None and attempt.runner.usage.memory > self.cap:
            attempt.close()
            attempt.fate = OVER_THE_CAP
        return attempt.is_alive

    def _drop_unfinished(self) -> None:
        for attempt in self.attempts:
            if attempt.is_alive and not attempt.is_checked:
                attempt.close(OUT_OF_TIME)

    def _explore(self, backend: BackendInfo, until: float) -> None:
        """Climb from the likeliest configurations to better ones, until there is none or the time is spent."""
        problem, first_attempt = self.problem, len(self.attempts)
        placements = [placement for placement in problem.matrix.placements if not problem.lacks(backend, placement)]
        if not placements:
            return
        space = Space(problem.cell_of(backend), backend, placements, self._cores)
        contest = contest_of(problem.cell_of(backend))
        to_try = list(dict.fromkeys(space.first()))
        seconds_per_attempt = 0.0  # unknown until the first race, which may therefore run past `until`
        while to_try:
            start = time.monotonic()
            if start + seconds_per_attempt >= (until if seconds_per_attempt else max(until, self._end_of_phase)):
                break
            num_fitting = int((until - start) / seconds_per_attempt) if seconds_per_attempt else len(to_try)
            self.untried[backend.label] = len(to_try)  # in case the budget ends among these
            newcomers = self._admit(to_try[: max(1, min(num_fitting, max(2, self._cores // 2)))], backend)
            leader = [self.winners[contest]] if contest in self.winners else []
            self._choose_winner(contest, self._race([*leader, *newcomers], until))
            seconds_per_attempt = (time.monotonic() - start) / len(newcomers)
            tried = self.attempts[first_attempt:]
            candidates = dict.fromkeys([*space.first(), *self._next_cells(space, tried, contest)])
            to_try = [cell for cell in candidates if _is_worth_trying(cell, tried)]
            self._report()
        self.untried[backend.label] = len(to_try)
        if contest in self.winners and backend.name == "native":
            self._time_under_other_frontiers(self.winners[contest].cell, backend, until)

    def _time_under_other_frontiers(self, best: Cell, backend: BackendInfo, until: float) -> None:
        """Other backends' rules draw other numbers of edges, so ours is timed under each, to be compared with them."""
        present = [other for other in self.problem.backends if not other.absent]
        frontiers = {other.capabilities.frontiers[0] for other in present} - {best.frontier}
        for attempt in self._admit([replace(best, frontier=frontier) for frontier in sorted(frontiers)], backend):
            self._choose_winner(contest_of(attempt.cell), self._race([attempt], until))
        self._report()

    def _next_cells(self, space: Space, tried: list[Attempt], contest: Contest) -> list[Cell]:
        """Those around the winner, and around the fastest configuration that has workers."""
        winner = self.winners.get(contest)
        if not winner and sum(attempt.verdict not in (None, "ok") for attempt in tried) >= _MOST_WRONG:
            return []
        with_workers = [
            attempt for attempt in tried if attempt.rounds and attempt.cell.workers and attempt.fate != OVER_THE_CAP
        ]
        centers = [winner] if winner else []
        if with_workers:
            centers.append(min(with_workers, key=Attempt.seconds))
        cells = [cell for center in centers or tried[:2] for cell in space.around(center.cell)]
        if winner and self.keeps_up(winner):
            return [cell for cell in cells if 0 < cell.workers < winner.cell.workers]
        return cells

    def _admit(self, cells: Sequence[Cell], backend: BackendInfo) -> list[Attempt]:
        """Start attempts at these cells. Their children import side by side, and then set up in turn."""
        newcomers = [Attempt(self._runner(cell, backend)) for cell in cells]
        self.attempts += newcomers
        for attempt in newcomers:
            self._do(attempt, "importing", CellRunner.launch)
        for attempt in newcomers:
            self._do(attempt, "importing", CellRunner.await_imports)
        for attempt in newcomers:
            self._make_room(backend.label)
            self._do(attempt, "setting up", CellRunner.start)
        return newcomers

    def _make_room(self, label: str) -> None:
        """If memory is short, close other backends' attempts, winners last. Their rounds so far still count."""
        sizes = [attempt.runner.usage.private + attempt.runner.usage.shared for attempt in self.attempts]
        needed = room_for(max(*sizes, self.problem.graph.nbytes))
        idle = [attempt for attempt in self.attempts if attempt.is_alive and attempt.cell.backend != label]
        for attempt in sorted(idle, key=lambda attempt: attempt in self.winners.values()):
            if available_memory() < needed:
                attempt.close()

    def _round(self, attempts: Sequence[Attempt]) -> int:
        """Time one round, and return its number. The order alternates, so that a drift in speed favors none."""
        number = next(self._round_numbers)
        for attempt in reversed(attempts) if number % 2 else attempts:
            start = time.monotonic()
            if self._do(attempt, "timing", partial(CellRunner.time, seconds=_ROUND_SECONDS)):
                attempt.rounds[number] = fmean(attempt.runner.samples[-1])
                attempt.round_seconds = time.monotonic() - start
        return number

    def _race(self, attempts: Sequence[Attempt], until: float) -> list[Attempt]:
        """The ranking, with the best first. A clear loser skips the later rounds."""
        racing = [attempt for attempt in attempts if attempt.is_alive]
        rounds: list[int] = []
        losers: list[Attempt] = []
        while racing and len(rounds) < _MOST_ROUNDS:
            rounds.append(self._round(racing))
            racing = sorted(
                (attempt for attempt in racing if attempt.is_alive), key=lambda attempt: attempt.seconds(rounds)
            )
            for attempt in reversed(racing[1:]):
                ratio = attempt.against(racing[0])
                if ratio.value > _HOPELESS[min(len(rounds), 3) - 1] or (ratio.low > _AS_GOOD and len(rounds) > 2):
                    racing.remove(attempt)
                    losers.insert(0, attempt)
            # A close race is worth three rounds of the next backend's time.
            if len(racing) < 2 or (len(rounds) > 2 and time.monotonic() > until):
                break
        if racing and self.problem.matrix.step_ms:
            put_cheapest_first(racing)
        return racing + losers

    def _choose_winner(self, contest: Contest, ranking: list[Attempt]) -> None:
        """The best that passes its check wins. The default is always checked, since gains are stated against it."""
        for attempt in ranking:  # checks are not timed, so they run side by side
            if not attempt.is_checked and (attempt is ranking[0] or attempt.cell.defaults):
                attempt.is_checking = self._do(attempt, "checking", CellRunner.begin_check)
        if best := next((attempt for attempt in ranking if self._passes_its_check(attempt)), None):
            self.winners[contest] = best
        winner = self.winners.get(contest)
        for attempt in ranking:
            if attempt.cell.defaults:
                self._passes_its_check(attempt)
            if attempt is not winner:
                if winner and not attempt.fate and attempt.verdict in (None, "ok"):
                    ratio = attempt.against(winner)
                    attempt.fate = SLOWER if ratio.low > 1 or ratio.value > _HOPELESS[-1] else TIED
                if not (attempt.cell.defaults and winner):
                    attempt.close()

    def _passes_its_check(self, attempt: Attempt) -> bool:
        if not attempt.is_checked and (attempt.is_checking or self._do(attempt, "checking", CellRunner.begin_check)):
            attempt.is_checked = self._do(attempt, "checking", CellRunner.await_check)
        return attempt.can_be_recommended

    def _report(self) -> None:
        for attempt in self.attempts:
            if attempt not in self._reported:
                self._reported.add(attempt)
                self._on_judged(attempt)

    def _race_the_winners(self) -> None:
        finalists = [attempt for attempt in self.attempts if attempt.is_alive]
        while finalists and len(self.finals) < _FINAL_ROUNDS:
            if time.monotonic() + sum(attempt.round_seconds for attempt in finalists) > self._end_of_phase:
                return
            self.finals.append(self._round(finalists))


def _is_worth_trying(cell: Cell, tried: list[Attempt]) -> bool:
    """Not if it was tried, nor if it adds workers to a configuration that was already over the memory cap."""
    too_large = [attempt.cell for attempt in tried if attempt.fate == OVER_THE_CAP]
    return all(cell != attempt.cell for attempt in tried) and not any(
        cell.workers > large.workers and large.start_method in (None, cell.start_method) for large in too_large
    )
