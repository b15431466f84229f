"""The child processes of one cell, one per rank. Under torchrun, each command starts only its own rank's."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from hopbench.backends.backend_info import BackendInfo
from hopbench.schema.cell import Cell
from hopbench.schema.messages import GraphHandle, HostStore, JoinGroup, Request, decode, encode
from hopbench.schema.outcome import Outcome
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.driver import ChildFailedError, Driver, is_caused_by_another_rank, temporary_folder
from hopbench.supervisor.namespaces import isolating, joining
from hopbench.supervisor.worker_probe import start_methods
from hopbench.timing.torchrun import all_gather
from hopsampler.distributed.group import Group
from hopsampler.graph.graph import Graph
from hopsampler.system.resource_usage import Meter, Usage

CHILD_MODULE = "hopbench.timing.child"

Reply = TypeVar("Reply")
# Waits for every rank's reply to a request that has been sent. Raises ChildFailedError.
PendingReplies = Callable[[], list[Reply]]


class RankProcesses:
    """Call `start`, then ask as often as needed. Always `close`."""

    def __init__(self, cell: Cell, backend: BackendInfo, timeouts: Timeouts, each_tick: Callable[[], None]) -> None:
        self._cell, self._backend = cell, backend
        launch = Group.current()
        self._is_under_torchrun = launch.size > 1
        self.local_ranks = [rank for rank in range(cell.ranks) if not self._is_under_torchrun or rank == launch.rank]
        self._driver = Driver(backend.python, CHILD_MODULE, timeouts, each_tick)
        self._resources = ExitStack()
        # It is reported with the first replies, so that the other commands of a launch hear of it too.
        self._failure_to_start: Outcome | None = None
        self._meter = Meter()

    def start(self) -> None:
        variables = self._backend.variables(tuned=not self._cell.defaults)
        try:
            if self._cell.is_distributed or self._backend.capabilities.private_network:
                variables["TMPDIR"] = self._resources.enter_context(temporary_folder())
                self._folder = Path(variables["TMPDIR"])
            self._resources.enter_context(self._driver)
            for _ in self.local_ranks:
                self._driver.start(self._launcher(), variables)
        except ChildFailedError as error:
            self._failure_to_start = error.outcome

    def _launcher(self) -> list[str]:
        """The ranks of a backend that needs a private network share the first one's."""
        if not self._backend.capabilities.private_network:
            return []
        children = self._driver.children
        return joining(children[0].pid) if children else isolating(network=True)

    def handle_of(self, graph: Graph) -> GraphHandle:
        """A child in a user namespace of its own can open only a file that has a name."""
        if not self._backend.capabilities.private_network or graph.is_stored:
            return list(graph.handle())
        path = self._folder / "graph.hopgraph"
        graph.save(path)
        return list(graph.handle()._replace(path=str(path)))

    def form_a_group(self) -> None:
        """Have the children join one process group."""
        store: str | list[Any] = str(self._folder / "store")
        if self._is_under_torchrun:
            host = os.environ["MASTER_ADDR"]
            store = [host, self.ask(HostStore(host))[0].port]
        self.ask(JoinGroup(store))

    def ask(self, request: Request[Reply]) -> list[Reply]:
        """Every rank's reply to the same request. Raises ChildFailedError."""
        return self.send(lambda _rank: request)()

    def send(self, request_of_rank: Callable[[int], Request[Reply]]) -> PendingReplies[Reply]:
        if not self._failure_to_start:
            self._driver.send([request_of_rank(rank) for rank in self.local_ranks])
        return self._replies

    def _replies(self) -> list[Any]:
        answers = [self._failure_to_start] if self._failure_to_start else self._driver.answers()
        if self._is_under_torchrun:
            answers = [decode(answer) for of_command in all_gather(encode(answers)) for answer in of_command]
        failures = {rank: answer for rank, answer in enumerate(answers) if isinstance(answer, Outcome)}
        if not failures:
            return answers
        rank = max(failures, key=lambda rank: _likelihood_of_being_the_cause(failures[rank]))
        outcome = failures[rank]
        if self._cell.ranks > 1 and outcome.verdict not in ("skipped", "hung"):
            outcome = replace(outcome, reason=f"rank {rank}: {outcome.reason}")
        raise ChildFailedError(outcome)

    def worker_start_methods(self) -> list[list[str]]:
        """For each rank, how each of its worker processes was started."""
        local = [start_methods(child.tree) for child in self._driver.children]
        return [of_rank for of_command in all_gather(local) for of_rank in of_command]

    def usage(self) -> Usage:
        """Of the children on this machine."""
        return self._meter.read(process for child in self._driver.children for process in child.tree.members())

    def cpu_work(self) -> float:
        """Of the children on this machine, since the last call."""
        return sum(child.tree.work() for child in self._driver.children)

    def close(self) -> None:
        self._resources.close()


def _likelihood_of_being_the_cause(outcome: Outcome) -> tuple[bool, bool]:
    return not is_caused_by_another_rank(outcome), outcome.verdict != "hung"
