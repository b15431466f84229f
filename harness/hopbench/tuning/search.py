"""The search: each backend's set-ups race in interleaved rounds, and then the winners race each other."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import fmean

from hopbench.processes.limits import available_memory, usable_cores
from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender
from hopbench.running.trial import Status, Trial, compile_kernels
from hopbench.running.waves import room_for
from hopbench.tuning.attempt import OUT_OF_TIME, OVER_THE_CAP, SLOWER, TIED, Attempt
from hopbench.tuning.problem import Problem
from hopbench.tuning.space import Space, cost

_ROUND_SECONDS = 0.25
_MOST_ROUNDS, _FINAL_ROUNDS = 8, 6
# After one round, two, and any more: a set-up that takes this many times as long as the leader is dropped.
_HOPELESS = (1.8, 1.35, 1.2)
_FINAL_SHARE = 0.12
# Beside a model, a set-up within this of the fastest is as good, and one that waits this share of a step keeps up.
_AS_GOOD, _KEEPS_UP = 1.03, 0.05
# A backend that is wrong in this many set-ups, and right in none, is not tried further.
_MOST_WRONG = 2


class _OutOfTimeError(Exception):
    pass


def put_cheapest_first(ranking: list[Attempt]) -> None:
    """Beside a model: of those that are as good as the first, the one that takes the least comes first."""
    equals = [own for own in ranking if own.against(ranking[0]).value <= _AS_GOOD]
    ranking.sort(key=lambda own: cost(own.cell) if own in equals else (1 << 30,))


class Search:
    """The budget starts once the graph is loaded and the kernels are compiled."""

    def __init__(self, problem: Problem, budget: float, cap: int | None) -> None:
        self.problem, self.budget, self.cap = problem, budget, cap
        self.attempts: list[Attempt] = []
        self.winners: dict[tuple[str, str], Attempt] = {}  # by backend and frontier rule
        self.untried: dict[str, int] = {}  # by backend: the set-ups that there was no time for
        self.finals: list[int] = []  # the rounds that the winners took together
        self.was_interrupted, self.seconds = False, 0.0
        self._numbers, self._cores, self._told = count(), max(1, int(usable_cores())), set[Attempt]()

    def run(self, status: Status, tell: Callable[[Attempt], None]) -> None:
        """`tell` hears of each attempt once it has been judged. After Ctrl-C, what was found so far stands."""
        self._status, self._tell, contenders = status, tell, self.problem.contenders
        compile_kernels([self._trial(self.problem.cell_of(own), own) for own in contenders], status)
        start = time.monotonic()
        self._end, self._last_end = start + (1 - _FINAL_SHARE) * self.budget, start + self.budget
        try:
            with suppress(_OutOfTimeError):
                for done, contender in enumerate(contenders):
                    own, *later = map(self.problem.share_of, contenders[done:])
                    share = own / (own + sum(later)) if own else 1
                    self._explore(contender, (now := time.monotonic()) + (self._end - now) * share)
            self._end = self._last_end
            self._drop_unfinished()
            with suppress(_OutOfTimeError):
                self._final()
        except KeyboardInterrupt:
            self.was_interrupted = True
        finally:
            self._drop_unfinished()
            for attempt in self.attempts:
                attempt.close()
            self._replace_lost_winners()
            self.seconds = time.monotonic() - start

    def _replace_lost_winners(self) -> None:
        """One may fail, or outgrow the cap, in a later round."""
        for key, winner in list(self.winners.items()):
            family = [own for own in self.attempts if (own.cell.backend, own.cell.frontier) == key and own.is_fit]
            if not family:
                del self.winners[key]
            elif not winner.is_fit:
                self.winners[key] = min(family, key=Attempt.seconds)

    def _trial(self, cell: Cell, contender: Contender) -> Trial:
        trial = Trial(cell, contender, self.problem.graph, self.problem.matrix.patience)
        trial.each_tick = self._mind_the_time
        return trial

    def _mind_the_time(self) -> None:
        # With nothing to recommend yet, the final's share is better spent on finding something.
        if time.monotonic() > (self._end if self.winners else self._last_end):
            raise _OutOfTimeError

    def _do(self, attempt: Attempt, doing: str, step: Callable[[Trial], object]) -> bool:
        self._mind_the_time()
        self._status(doing, attempt.cell)
        try:
            attempt.do(step)
        except _OutOfTimeError:
            attempt.close(None if attempt.is_checked else OUT_OF_TIME)  # its child is in the middle of a request
            raise
        if self.cap is not None and attempt.trial.usage.memory > self.cap:
            attempt.close()
            attempt.fate = OVER_THE_CAP
        return attempt.is_alive

    def _drop_unfinished(self) -> None:
        for attempt in self.attempts:
            if attempt.is_alive and not attempt.is_checked:
                attempt.close(OUT_OF_TIME)

    def _explore(self, contender: Contender, until: float) -> None:
        """Climb from the likeliest set-ups to better ones, until there is none or this backend's time is spent."""
        problem, first = self.problem, len(self.attempts)
        if not (placements := [own for own in problem.matrix.placements if not problem.lacks(contender, own)]):
            return
        space = Space(cell := problem.cell_of(contender), contender, placements, self._cores)
        key, cells, longest = (cell.backend, cell.frontier), list(dict.fromkeys(space.first())), 0.0
        while cells and time.monotonic() + longest < max(until, 0 if longest else self._end):
            start, fitting = time.monotonic(), int((until - time.monotonic()) / longest) if longest else len(cells)
            self.untried[cell.backend] = len(cells)  # should the budget end among these
            fresh = self._admit(cells[: max(1, min(fitting, max(2, self._cores // 2)))], contender)
            self._settle(key, self._race([*filter(None, [self.winners.get(key)]), *fresh], until))
            longest = (time.monotonic() - start) / len(fresh)
            own = self.attempts[first:]
            cells = [
                each
                for each in dict.fromkeys([*space.first(), *self._next(space, own, key)])
                if self._is_worth(each, own)
            ]
            self._report()
        self.untried[cell.backend] = len(cells)
        if (winner := self.winners.get(key)) and contender.name == "native":
            # Other backends' rules draw other amounts, so ours is timed under each.
            rules = {own.frontiers[0] for own in problem.contenders if not own.absent} - {cell.frontier}
            for twin in self._admit([replace(winner.cell, frontier=rule) for rule in sorted(rules)], contender):
                self._settle((cell.backend, twin.cell.frontier), self._race([twin], until))
            self._report()

    def _next(self, space: Space, own: list[Attempt], key: tuple[str, str]) -> list[Cell]:
        winner = self.winners.get(key)
        if not winner and sum(each.verdict not in (None, "ok") for each in own) >= _MOST_WRONG:
            return []
        timed = sorted((each for each in own if each.rounds and each.fate != OVER_THE_CAP), key=Attempt.seconds)
        centres = [*filter(None, [winner]), *[each for each in timed if each.cell.workers][:1]] or own[:2]
        cells = [cell for centre in centres for cell in space.around(centre.cell)]
        if winner and self.keeps_up(winner):
            return [cell for cell in cells if 0 < cell.workers < winner.cell.workers]
        return cells

    @staticmethod
    def _is_worth(cell: Cell, own: list[Attempt]) -> bool:
        too_large = [each.cell for each in own if each.fate == OVER_THE_CAP]
        return all(cell != each.cell for each in own) and not any(
            cell.workers > each.workers and each.start_method in (None, cell.start_method) for each in too_large
        )

    @staticmethod
    def keeps_up(attempt: Attempt) -> bool:
        """Whether the model is the bottleneck."""
        return attempt.steady_wait() < _KEEPS_UP * attempt.cell.step_ms / 1e3

    def _admit(self, cells: Sequence[Cell], contender: Contender) -> list[Attempt]:
        """Their children import side by side, and then start in turn."""
        self.attempts += (fresh := [Attempt(self._trial(cell, contender)) for cell in cells])
        for attempt in fresh:
            self._do(attempt, "importing", Trial.launch)
        for attempt in fresh:
            self._do(attempt, "importing", Trial.await_imports)
        for attempt in fresh:
            self._make_room(contender.label)
            self._do(attempt, "setting up", Trial.start)
        return fresh

    def _make_room(self, backend: str) -> None:
        """Other backends' children go, defaults first. Their rounds stand, and they miss the final."""
        sizes = [own.trial.usage.private + own.trial.usage.shared for own in self.attempts]
        needed = room_for(max(*sizes, self.problem.graph.nbytes))
        idle = [own for own in self.attempts if own.is_alive and own.cell.backend != backend]
        for attempt in sorted(idle, key=lambda own: own in self.winners.values()):
            if available_memory() < needed:
                attempt.close()

    def _round(self, attempts: Sequence[Attempt]) -> int:
        """Forwards, then backwards, so that a drift in the machine's speed favours none."""
        number = next(self._numbers)
        for attempt in attempts[:: -1 if number % 2 else 1]:
            start = time.monotonic()
            if self._do(attempt, "timing", partial(Trial.time, seconds=_ROUND_SECONDS)):
                attempt.rounds[number] = fmean(attempt.trial.samples[-1])
                attempt.round_seconds = time.monotonic() - start
        return number

    def _race(self, attempts: Sequence[Attempt], until: float) -> list[Attempt]:
        """The best first. A loser sits out the later rounds."""
        racing, rounds, losers = [own for own in attempts if own.is_alive], list[int](), list[Attempt]()
        while racing and len(rounds) < _MOST_ROUNDS:
            rounds.append(self._round(racing))
            racing = sorted((own for own in racing if own.is_alive), key=lambda own: own.seconds(rounds))
            for attempt in racing[:0:-1]:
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

    def _settle(self, key: tuple[str, str], ranking: list[Attempt]) -> None:
        """The best that passes its check wins. A default is checked in any case, since gains are stated against it."""
        for attempt in ranking:  # checks are not timed, so they run side by side
            if not attempt.is_checked and (attempt is ranking[0] or attempt.cell.defaults):
                attempt.is_checking = self._do(attempt, "checking", Trial.begin_check)
        self.winners |= next(({key: own} for own in ranking if self._is_right(own)), {})
        winner = self.winners.get(key)
        for attempt in ranking:
            if attempt.cell.defaults:
                self._is_right(attempt)
            if attempt is not winner:
                if winner and not attempt.fate and attempt.verdict in (None, "ok"):
                    ratio = attempt.against(winner)
                    attempt.fate = SLOWER if ratio.low > 1 or ratio.value > _HOPELESS[-1] else TIED
                if not (attempt.cell.defaults and winner):
                    attempt.close()

    def _is_right(self, attempt: Attempt) -> bool:
        if not attempt.is_checked and (attempt.is_checking or self._do(attempt, "checking", Trial.begin_check)):
            attempt.is_checked = self._do(attempt, "checking", Trial.await_check)
        return attempt.is_fit

    def _report(self) -> None:
        for attempt in self.attempts:
            if attempt not in self._told:
                self._told.add(attempt)
                self._tell(attempt)

    def _final(self) -> None:
        finalists = [own for own in self.attempts if own.is_alive]
        while finalists and len(self.finals) < _FINAL_ROUNDS:
            if time.monotonic() + sum(own.round_seconds for own in finalists) > self._end:
                return
            self.finals.append(self._round(finalists))
