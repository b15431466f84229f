"""Waves: cells whose children are alive together, and whose timed rounds interleave."""

import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

from hopbench.processes.limits import available_memory
from hopbench.records.record import Result
from hopbench.running.cell import Cell
from hopbench.running.launch import everyones
from hopbench.running.trial import Status, Trial, TrialEndedError

# A larger wave would keep its rows waiting longer, and lose more to a Ctrl-C.
WAVE_SIZE = 7
# A cell so slow that this many rounds use up its time sits out the rest.
FEWEST_ROUNDS = 3
# What a child may take by importing its framework, with room to spare.
_INTERPRETER_BYTES = 1 << 30

# Called before each timed round with its place in the wave's order, and with None after the last. It may wait.
Turn = Callable[[tuple[int, int] | None], None]
Ended = tuple[Trial, Result]


def plan_waves(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Cells that differ only in their backend always share a wave. Other set-ups join while there is room."""
    waves: list[list[Cell]] = []
    for _, group in groupby(cells, lambda cell: replace(cell, backend="")):
        rivals = list(group)
        if waves and _workload(waves[-1][0]) == _workload(rivals[0]) and len(waves[-1]) + len(rivals) <= WAVE_SIZE:
            waves[-1] += rivals
        else:
            waves.append(rivals)
    return waves


def _workload(cell: Cell) -> tuple[str, ...]:
    return cell.graph, cell.workload, cell.frontier, cell.level


def run_wave(
    trials: Sequence[Trial], rounds: int, seconds: float, status: Status, turn: Turn = lambda place: None
) -> Iterator[Ended]:
    """Each trial with its result, as soon as it has one. If memory runs short, the rest form another wave."""
    waiting = deque(trials)
    while waiting:
        with ExitStack() as children:
            yield from _Wave(children, status).run(waiting, rounds, seconds, turn)


def room_for(largest: int) -> int:
    """The free memory to ask for before another cell starts: it may be three times the `largest` so far."""
    return 3 * largest + _INTERPRETER_BYTES


def _least_memory() -> int:
    """Under torchrun, every machine must take the same steps."""
    return int(min(everyones(available_memory())))


def _size(trial: Trial) -> int:
    return int(max(everyones(trial.usage.private + trial.usage.shared)))


class _Wave:
    def __init__(self, children: ExitStack, status: Status) -> None:
        self._children, self._status = children, status
        self._name = secrets.token_hex(4)
        self._live: list[Trial] = []

    def run(self, waiting: deque[Trial], rounds: int, seconds: float, turn: Turn) -> Iterator[Ended]:
        places = {trial: place for place, trial in enumerate(waiting)}
        while waiting and self._has_room():
            yield from self._admit(waiting)
        for number in range(rounds):
            # Forwards, then backwards: a steady drift in the machine's speed then favours no cell.
            direction = -1 if number % 2 else 1
            for trial in self._live[::direction]:
                if not trial.interpreted and (number < FEWEST_ROUNDS or sum(map(sum, trial.samples)) < 2 * seconds):
                    turn((number, direction * places[trial]))
                    doing = f"timing, round {number + 1} of {rounds}"
                    yield from self._step(trial, doing, lambda trial: trial.time(seconds / rounds))
        for trial in [trial for trial in self._live if trial.with_floor]:
            yield from self._step(trial, "timing the floor", lambda trial: trial.time_the_floor())
        turn(None)
        together = _least_memory() > sum(map(_size, self._live))
        for trial in self._live * together:
            trial.begin_check()
        for trial in self._live[:]:
            if not together:
                trial.begin_check()
            yield from self._step(trial, "checking", lambda trial: trial.finish())

    def _admit(self, waiting: deque[Trial]) -> Iterator[Ended]:
        """Importing takes seconds and is not timed, so several children do it at once. They then start in turn."""
        earlier = len(self._live)
        for _ in range(
            min(len(waiting), WAVE_SIZE, _least_memory() // (_INTERPRETER_BYTES * waiting[0].cell.ranks) or 1)
        ):
            self._live.append(trial := waiting.popleft())
            self._children.callback(trial.close)
            yield from self._step(trial, "importing", lambda trial: trial.launch())
        for trial in self._live[earlier:]:
            yield from self._step(trial, "importing", lambda trial: trial.await_imports())
        for trial in self._live[earlier:]:
            if not self._has_room():
                while trial in self._live:
                    waiting.appendleft(self._live.pop())
                    waiting[0].close()
                return
            yield from self._step(trial, "setting up", lambda trial: trial.start())

    def _has_room(self) -> bool:
        largest = max(map(_size, self._live), default=0)
        return not largest or _least_memory() > room_for(largest)

    def _step(self, trial: Trial, doing: str, action: Callable[[Trial], Result | None]) -> Iterator[Ended]:
        self._status(doing, trial.cell)
        try:
            result = action(trial)
        except TrialEndedError as ended:
            result = ended.result
        if result is not None:
            self._live.remove(trial)
            yield trial, {**result, "wave": self._name}
            trial.close()
