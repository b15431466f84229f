"""Interleaved timing. A wave is a set of cells whose children are alive together, and take their rounds in turn."""

import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

from hopbench.schema.cell import Cell
from hopbench.schema.results import TimingResult
from hopbench.timing.cell_runner import CellEndedError, CellRunner, Status
from hopbench.timing.torchrun import all_gather
from hopsampler.system.limits import available_memory

# A larger wave would keep its rows waiting longer, and lose more to a Ctrl-C.
WAVE_SIZE = 7
# A cell so slow that this many rounds use up its time skips the remaining ones.
FEWEST_ROUNDS = 3
# The memory that a child may take by importing its framework, with room to spare.
_INTERPRETER_BYTES = 1 << 30

# Called before each timed round with (round, the cell's place in the order), and with None after the last. It may wait.
BeforeTurn = Callable[[tuple[int, int] | None], None]
Finished = tuple[CellRunner, TimingResult]


def plan_waves(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Cells that differ only in their backend always share a wave. Other configurations join while there is room."""
    waves: list[list[Cell]] = []
    for _, group in groupby(cells, lambda cell: replace(cell, backend="", int32_ids=False)):
        rivals = list(group)
        if waves and _table(waves[-1][0]) == _table(rivals[0]) and len(waves[-1]) + len(rivals) <= WAVE_SIZE:
            waves[-1] += rivals
        else:
            waves.append(rivals)
    return waves


def _table(cell: Cell) -> tuple[str, ...]:
    return cell.graph, cell.workload, cell.frontier, cell.level


def run_wave(
    runners: Sequence[CellRunner],
    rounds: int,
    seconds: float,
    status: Status,
    before_turn: BeforeTurn = lambda turn: None,
) -> Iterator[Finished]:
    """Each runner with its result, as soon as it has one. If memory runs short, the rest form another wave."""
    waiting = deque(runners)
    while waiting:
        with ExitStack() as children:
            yield from _Wave(children, status).run(waiting, rounds, seconds, before_turn)


def room_for(largest: int) -> int:
    """The free memory to ask for before another cell starts: it may be three times the `largest` so far."""
    return 3 * largest + _INTERPRETER_BYTES


def _least_free_memory() -> int:
    """Under torchrun, every machine must take the same steps."""
    return int(min(all_gather(available_memory())))


def _memory_of(runner: CellRunner) -> int:
    return int(max(all_gather(runner.usage.private + runner.usage.shared)))


class _Wave:
    def __init__(self, children: ExitStack, status: Status) -> None:
        self._children, self._status = children, status
        self._name = secrets.token_hex(4)
        self._live: list[CellRunner] = []

    def run(
        self, waiting: deque[CellRunner], rounds: int, seconds: float, before_turn: BeforeTurn
    ) -> Iterator[Finished]:
        """Takes from `waiting` as many runners as fit in memory."""
        places = {runner: place for place, runner in enumerate(waiting)}
        while waiting and self._has_room():
            yield from self._admit(waiting)
        for number in range(rounds):
            # Forwards, then backwards: a steady drift in the machine's speed then favors no cell.
            direction = -1 if number % 2 else 1
            for runner in self._live[::direction]:
                has_time_left = number < FEWEST_ROUNDS or sum(map(sum, runner.samples)) < 2 * seconds
                if has_time_left and not runner.interpreted:
                    before_turn((number, direction * places[runner]))
                    activity = f"timing, round {number + 1} of {rounds}"
                    yield from self._step(runner, activity, lambda runner: runner.time(seconds / rounds))
        for runner in [runner for runner in self._live if runner.with_floor]:
            yield from self._step(runner, "timing the floor", lambda runner: runner.time_the_floor())
        for run in range(max((runner.cell.train_runs or 0 for runner in self._live), default=0)):
            for runner in self._live[:: -1 if run % 2 else 1]:
                if run < (runner.cell.train_runs or 0) and not runner.interpreted:
                    yield from self._step(runner, f"training model {run + 1}", lambda runner: runner.train_a_model())
        before_turn(None)
        yield from self._check_all()

    def _check_all(self) -> Iterator[Finished]:
        """Checks are not timed, so they run side by side if there is the memory."""
        side_by_side = _least_free_memory() > sum(map(_memory_of, self._live))
        if side_by_side:
            for runner in self._live:
                runner.begin_check()
        for runner in self._live[:]:
            if not side_by_side:
                runner.begin_check()
            yield from self._step(runner, "checking", lambda runner: runner.finish())

    def _admit(self, waiting: deque[CellRunner]) -> Iterator[Finished]:
        """Importing takes seconds and is not timed, so several children do it at once. They then start in turn."""
        num_earlier = len(self._live)
        num_fitting = _least_free_memory() // (_INTERPRETER_BYTES * waiting[0].cell.ranks)
        for _ in range(min(len(waiting), WAVE_SIZE, max(1, num_fitting))):
            runner = waiting.popleft()
            self._live.append(runner)
            self._children.callback(runner.close)
            yield from self._step(runner, "importing", lambda runner: runner.launch())
        for runner in self._live[num_earlier:]:
            yield from self._step(runner, "importing", lambda runner: runner.await_imports())
        for runner in self._live[num_earlier:]:
            if not self._has_room():
                while runner in self._live:  # it and those after it go back, for the next wave
                    waiting.appendleft(self._live.pop())
                    waiting[0].close()
                return
            yield from self._step(runner, "setting up", lambda runner: runner.start())

    def _has_room(self) -> bool:
        largest = max(map(_memory_of, self._live), default=0)
        return not largest or _least_free_memory() > room_for(largest)

    def _step(
        self, runner: CellRunner, activity: str, action: Callable[[CellRunner], TimingResult | None]
    ) -> Iterator[Finished]:
        """Yields the runner with its result if the action ends its cell."""
        self._status(activity, runner.cell)
        try:
            result = action(runner)
        except CellEndedError as ended:
            result = ended.result
        if result is not None:
            self._live.remove(runner)
            yield runner, replace(result, wave=self._name)
            runner.close()
