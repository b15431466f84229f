"""`Squad`: the children of one cell, one a rank. All are on this machine, or under torchrun each is by its command."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from hopbench.graphs.graph import Graph
from hopbench.processes.channel import Message
from hopbench.processes.namespaces import isolating, joining
from hopbench.processes.supervisor import Child, Patience
from hopbench.processes.usage import Meter, Usage
from hopbench.processes.workers import start_methods
from hopbench.ranks.group import Group
from hopbench.records.identity import REPLICATED
from hopbench.running.answers import answers_of, telling
from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender
from hopbench.running.environment import start_child
from hopbench.running.launch import everyones


class Squad:
    """Call `start`, then `send` and `answers` in turn. Always `close`."""

    def __init__(self, cell: Cell, contender: Contender, patience: Patience) -> None:
        self._cell, self._contender, self._patience, self._resources = cell, contender, patience, ExitStack()
        launch = Group.current()
        self._is_spread = launch.size > 1
        self.ranks = [rank for rank in range(cell.ranks) if not self._is_spread or rank == launch.rank]
        self._children: list[Child] = []
        self._failure: Message | None = None
        self._meter = Meter()
        self.is_a_group = cell.ranks > 1 or cell.partition != REPLICATED

    def start(self) -> None:
        variables = self._contender.variables(self._cell.setup.tuned)
        try:
            if self.is_a_group or self._contender.private_network:
                variables["TMPDIR"] = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="hb"))
                self._folder = Path(variables["TMPDIR"])
            for _ in self.ranks:
                apart = joining(self._children[0].pid) if self._children else isolating(network=True)
                launcher = apart * self._contender.private_network
                child = start_child(self._contender.python, self._patience, launcher, variables)
                self._children.append(self._resources.enter_context(child))
        except OSError as error:
            self._failure = {"verdict": "failed", "reason": f"cannot start its process: {error}", "diagnosis": None}

    def handle_of(self, graph: Graph) -> list[object]:
        """A child in a user namespace of its own can open only a file that has a name."""
        if not self._contender.private_network or graph.is_stored:
            return list(graph.handle())
        graph.save(path := self._folder / "graph.hopgraph")
        return list(graph.handle()._replace(path=str(path)))

    def form_a_group(self) -> Message | None:
        """Have the children join a process group. Gives the trouble, if there is any."""
        place: object = str(self._folder / "store")
        if self._is_spread:
            self.send({"do": "host", "host": (host := os.environ["MASTER_ADDR"])})
            if isinstance(answers := self.answers(), dict):
                return answers
            place = [host, answers[0]["port"]]
        self.send({"do": "join", "place": place})
        return answers if isinstance(answers := self.answers(), dict) else None

    def send(self, request: Message, with_rank: bool = False) -> None:
        for rank, child in zip(self.ranks, self._children, strict=False):
            child.send(request | ({"rank": rank} if with_rank else {}))

    def answers(self, each_tick: Callable[[], None] | None = None) -> list[Message] | Message:
        """Every rank's reply, or else the most telling trouble that one has met."""
        own = [self._failure] if self._failure else answers_of(self._children, each_tick)
        answers: list[Message] = [each for own_answers in everyones(own) for each in own_answers]
        if not (troubles := {rank: each for rank, each in enumerate(answers) if each and "diagnosis" in each}):
            return answers
        rank = max(troubles, key=lambda rank: telling(troubles[rank]))
        names_it = self._cell.ranks > 1 and troubles[rank]["verdict"] not in ("skipped", "hung")
        return troubles[rank] | {"reason": f"rank {rank}: " * names_it + troubles[rank]["reason"]}

    def start_methods(self) -> list[list[str]]:
        """Those of each rank's worker processes."""
        return [each for own in everyones([start_methods(child.tree) for child in self._children]) for each in own]

    def usage(self) -> Usage:
        """Of the children on this machine."""
        return self._meter.read(each for child in self._children for each in child.tree.members())

    def work(self) -> float:
        return sum(child.tree.work() for child in self._children)

    def close(self) -> None:
        self._resources.close()
        self._children.clear()
