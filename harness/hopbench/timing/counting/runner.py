"""The parent's side of counting. Importing torch under Valgrind is slow, so one child counts a backend's cells."""

from collections.abc import Iterator, Sequence

from hopbench.schema import messages
from hopbench.schema.outcome import Outcome
from hopbench.supervisor.driver import ChildFailedError, Driver
from hopbench.timing.cell_runner import CellRunner, Status
from hopbench.timing.counting.launch import Launch, rehearsal, under_valgrind
from hopbench.timing.rank_processes import CHILD_MODULE

# A cell's instructions per batch, or what went wrong.
Counted = float | Outcome


def count_instructions(runners: Sequence[CellRunner], status: Status) -> dict[CellRunner, Counted]:
    """The cells must be countable, on a machine that can count."""
    groups: dict[tuple[str, bool], list[CellRunner]] = {}
    for runner in runners:
        groups.setdefault((runner.backend.label, runner.cell.defaults), []).append(runner)

    counts: dict[CellRunner, Counted] = {}
    for group in groups.values():
        timeouts = group[0].timeouts
        counts.update(_count_in_turn(group, rehearsal(timeouts), status, "rehearsing the count"))
        if rehearsed := [runner for runner in group if not isinstance(counts[runner], Outcome)]:
            with under_valgrind(timeouts) as launch:
                counts.update(_count_in_turn(rehearsed, launch, status, "counting instructions under Valgrind"))
    return counts


def _count_in_turn(
    runners: Sequence[CellRunner], launch: Launch, status: Status, activity: str
) -> Iterator[tuple[CellRunner, Counted]]:
    backend = runners[0].backend
    variables = backend.variables(tuned=not runners[0].cell.defaults) | launch.variables
    with Driver(backend.python, CHILD_MODULE, launch.timeouts) as driver:
        for runner in runners:
            status(activity, runner.cell)
            try:
                if not driver.children:
                    driver.start(launch.launcher, variables)
                driver.ask(messages.ImportBackend(backend.name, runner.cell))
                driver.ask(messages.BuildFeed(list(runner.graph.handle())))
                counted: Counted = driver.ask(messages.CountEpoch()).instructions_per_batch
                driver.ask(messages.CloseFeed())
            except ChildFailedError as error:
                counted = error.outcome
                driver.close()
            yield runner, counted
