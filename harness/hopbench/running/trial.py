"""One cell's course as the parent steers it, from the start of its children to its verdict."""

import time
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from hopbench.graphs.graph import Graph
from hopbench.processes.channel import Message
from hopbench.processes.limits import usable_cores
from hopbench.processes.supervisor import Patience
from hopbench.processes.usage import Usage
from hopbench.records.record import Result
from hopbench.records.statistics import timing_fields
from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender
from hopbench.running.environment import ask_child
from hopbench.running.findings import recall
from hopbench.running.gpu import INTERPRETED
from hopbench.running.launch import everyones
from hopbench.running.shares import merged_checks, rank_fields, slowest_round
from hopbench.running.squad import Squad
from hopbench.running.verdicts import settled
from hopbench.running.yardstick import yardstick
from hopbench.sampling.site import is_interpreting

# Raise this with a change to how a cell is measured or judged, or to its seeds: its asv series then start anew.
TIMING_VERSION = 2
_FLOOR_ROUNDS = 10

Status = Callable[[str, Cell], None]


class TrialEndedError(Exception):
    """A trial met its verdict before its last step."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Trial:
    """Call `launch`, `await_imports`, `start`, `time` once a round, `begin_check`, then `finish`.

    Each step may raise TrialEndedError. Always `close`. `parts` is the folder of the graph's parts, if it needs ours.
    """

    def __init__(
        self,
        cell: Cell,
        contender: Contender,
        graph: Graph,
        patience: Patience,
        parts: TemporaryDirectory[str] | None = None,
        with_floor: bool = False,
    ) -> None:
        self.with_floor = with_floor
        self.cell, self.samples = cell, list[list[float]]()
        self.usage = Usage()
        self.each_tick: Callable[[], None] = lambda: None  # called during every wait, which it can end by raising
        self.contender, self.graph, self.patience, self.parts = contender, graph, patience, parts
        self._yardsticks: list[float] = []
        self._rounds: list[list[Message]] = []
        self._methods: list[list[str]] = []
        self._waited = 0.0
        self._figures: dict[str, Any] = {}
        self._squad = Squad(cell, contender, patience)

    def launch(self) -> None:
        """Start the children and let them import, which those of a wave may do side by side."""
        self._squad.start()
        self._squad.send({"do": "import", "backend": self.contender.name, "cell": vars(self.cell)}, with_rank=True)

    def await_imports(self) -> None:
        self._figures |= self._replies("import")[0]

    @property
    def interpreted(self) -> bool:
        """Whether its CUDA kernels are, so that no time of it means anything."""
        return bool(self._figures.get("interpreted"))

    def start(self) -> None:
        """Build the feed and run its first epoch."""
        if self._squad.is_a_group and (trouble := self._squad.form_a_group()):
            raise TrialEndedError(self._result(**trouble, step="join"))
        places = {"graph": self._squad.handle_of(self.graph), "parts": self.parts and self.parts.name}
        for action, probe, more in (("set_up", None, places), ("warm_up", self._paced_probe(), {})):
            seconds = max(self._request(action, probe, **more), key=lambda reply: [*reply.values()])
            self._figures |= {} if self.interpreted else seconds
        self._probe_memory()
        if self.cell.start_method not in (None, "thread") and not all(self._squad.start_methods()):
            self._see_passing_workers()
        self._settle()

    def _see_passing_workers(self) -> None:
        """By default, torch starts its workers anew for each epoch."""
        self._request("begin_epoch")
        self._methods = self._squad.start_methods()
        self._probe_memory()
        self._request("end_epoch")

    def time(self, seconds: float) -> None:
        self.graph.page_in()  # some machines drop pages that lay idle while other cells had their turns
        before = yardstick()
        self._rounds.append(self._request("time", seconds=seconds))
        samples, waited = slowest_round(self._rounds[-1])
        self.samples.append(samples)
        self._waited += waited
        self._probe_memory()
        self._settle()
        self._yardsticks.append(float(f"{(before + yardstick()) / 2:.4g}"))

    def time_the_floor(self) -> None:
        """This comes after the last round, so that the floor's own memory is in no peak."""
        self._figures |= self._request("floor", rounds=max(_FLOOR_ROUNDS, len(self.samples)))[0]

    def begin_check(self) -> None:
        """Have an epoch checked, which the children of a wave may do side by side."""
        self._methods = self._methods or self._squad.start_methods()
        self._squad.send({"do": "check"})

    def await_check(self) -> None:
        self._checked = merged_checks(self._replies("check"))

    def finish(self) -> Result:
        """Wait for the check, shut the feed down, and give the verdict."""
        self.await_check()
        self._request("close")
        return self.result()

    def result(self) -> Result:
        """Of the check and the rounds so far. It asks nothing of the children."""
        checked, methods = dict(self._checked), [each for own in self._methods for each in own]
        checked["proof"] = checked["proof"] | {"worker_processes": len(methods), "start_methods": sorted(set(methods))}
        if not checked["edges_per_batch"] and not checked["violations"]:
            return self._result("refused", "no batch has an edge, so nothing was timed: check fanouts and seeds")
        stray, threads = checked.pop("stray_device"), checked["proof"]["python_threads_started"]
        figures = checked | ({} if self.interpreted else self._timings(checked["edges_per_batch"]))
        if checked["violations"]:
            return self._result("wrong", checked["violations"][0], **figures)
        if mismatch := next(filter(None, (self._other_setup(own, threads) for own in self._methods)), None):
            return self._result("wrong", mismatch, **figures)
        if stray:
            return self._result("wrong", f"set-up: batches were to reach the GPU, and were on {stray}", **figures)
        defects = recall(self.contender, checked["proof"]["versions"])
        return self._result("ok", INTERPRETED * self.interpreted, **figures, known_defects=defects)

    def _timings(self, edges_per_batch: float) -> dict[str, Any]:
        cell, own_ranks = self.cell, len(self._squad.ranks)
        peaks = [self.usage.memory, self.usage.private, self.usage.shared, self.usage.descriptors]
        names = ("peak_memory_bytes", "peak_private_bytes", "peak_shared_bytes", "peak_descriptors")
        figures = {
            **timing_fields(self.samples, edges_per_batch),
            "yardsticks": self._yardsticks,
            **dict(zip(names, map(sum, zip(*everyones(peaks), strict=True)), strict=True)),
            "oversubscribed": own_ranks * max(1, cell.workers) * cell.threads > usable_cores(),
            **(rank_fields(self._rounds) if self._squad.is_a_group else {}),
        }
        if cell.work.trains or cell.step_ms:
            figures["seconds_per_epoch"] = figures["seconds_per_batch"] * cell.batches
            figures["waiting_share"] = self._waited / sum(map(sum, self.samples))
        return figures

    def _other_setup(self, methods: list[str], threads: int) -> str | None:
        """How the workers that were seen in one rank differ from those asked for, or None."""
        cell = self.cell
        if cell.start_method == "thread":
            same = threads >= cell.workers and not methods
        else:
            same = methods == [cell.start_method] * cell.workers
        if same:
            return None
        seen = f"{len(methods)} processes ({', '.join(sorted(set(methods))) or 'none'}) and {threads} threads"
        return f"set-up: {cell.workers} workers ({cell.start_method or 'none'}) were asked for, and {seen} ran"

    def close(self) -> None:
        self._squad.close()

    def _request(self, action: str, each_tick: Callable[[], None] | None = None, **arguments: Any) -> list[Message]:
        self._squad.send({"do": action, **arguments})
        return self._replies(action, each_tick)

    def _replies(self, action: str, each_tick: Callable[[], None] | None = None) -> list[Message]:
        def tick() -> None:
            self.each_tick()
            if each_tick:
                each_tick()

        if isinstance(answers := self._squad.answers(tick), list):
            return answers
        if answers["verdict"] == "refused" and action != "set_up":
            answers["verdict"] = "failed"
        raise TrialEndedError(self._result(**answers, step=action))

    def _result(self, verdict: str, reason: str, **more: Any) -> Result:
        told: Message = {name: more.pop(name) for name in ("output", "stacks", "diagnosis") if name in more}
        naming = self.cell.naming(self.contender.flag, (*self.patience.flags, *["--floor"] * self.with_floor))
        outcome = settled({"verdict": verdict, "reason": reason, **told})
        return self.cell.result(**outcome, **self._figures | more | naming)

    def _probe_memory(self) -> None:
        """Never called while a round is being timed: reading a large process's memory map stalls it."""
        self.usage = self.usage.peak_with(self._squad.usage())

    def _paced_probe(self) -> Callable[[], None]:
        """A probe that takes at most a twentieth of one core, so that the first batch's time stays true."""
        due = 0.0

        def probe() -> None:
            nonlocal due
            if (start := time.monotonic()) >= due:
                self._probe_memory()
                due = start + 20 * (time.monotonic() - start)

        return probe

    def _settle(self) -> None:
        """Wait for the trees to go quiet. OpenMP threads spin for a while, at the next contender's cost."""
        self._squad.work()
        for _ in range(20):
            time.sleep(0.025)
            if not self._squad.work():
                return


def compile_kernels(trials: Sequence[Trial], status: Status) -> None:
    """A first compile is no part of any cell's first batch. If it goes wrong, the cells will show how."""
    native = {
        (
            each.contender.python,
            each.cell.graph,
            each.cell.workload,
            each.cell.setup.place.samples_on_gpu,
            not each.parts,
        ): each
        for each in trials
        if each.contender.name == "native" and not (each.cell.setup.place.uses_gpu and is_interpreting())
    }
    for trial in native.values():
        status("loading the kernels, which are compiled the first time", trial.cell)
        request = {"do": "compile", "graph": trial.graph.handle(), "cell": vars(trial.cell)}
        ask_child(trial.contender.python, request, trial.patience)
