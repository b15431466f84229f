"""One cell's course as the parent steers it, from the start of its child to its verdict."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from hopbench.graphs.graph import Graph
from hopbench.processes.channel import Message
from hopbench.processes.limits import usable_cores
from hopbench.processes.supervisor import Child, Patience
from hopbench.processes.tree import Usage
from hopbench.processes.workers import start_methods
from hopbench.records.record import Result
from hopbench.records.statistics import timing_fields
from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender
from hopbench.running.environment import ask_child, start_child
from hopbench.running.findings import recall
from hopbench.running.gpu import INTERPRETED
from hopbench.running.verdicts import answer_of, settled
from hopbench.running.yardstick import yardstick
from hopbench.sampling.site import is_interpreting

# Raise this with a change to how a cell is timed or judged, or to its seeds: its asv series then start anew.
TIMING_VERSION = 1

Status = Callable[[str, Cell], None]


class TrialEndedError(Exception):
    """A trial met its verdict before its last step."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Trial:
    """Call `launch`, `await_imports`, `start`, `time` once a round, `begin_check`, then `finish`.

    Each step may raise TrialEndedError. Always `close`.
    """

    def __init__(self, cell: Cell, contender: Contender, graph: Graph, patience: Patience) -> None:
        self.cell, self.samples = cell, list[list[float]]()
        self.usage = Usage()
        self.contender, self.graph, self.patience = contender, graph, patience
        self._yardsticks: list[float] = []
        self._waited = 0.0
        self._figures: dict[str, Any] = {}
        self._child: Child | None = None

    def launch(self) -> None:
        """Start the child and let it import, which the children of a wave may do side by side."""
        try:
            self._child = start_child(self.contender.python, self.patience)
        except OSError as error:
            raise TrialEndedError(self._result("failed", f"cannot start its process: {error}")) from error
        self._child.send({"do": "import", "backend": self.contender.name, "cell": vars(self.cell)})

    def await_imports(self) -> None:
        self._figures |= self._reply("import")

    @property
    def interpreted(self) -> bool:
        """Whether its CUDA kernels are, so that no time of it means anything."""
        return bool(self._figures.get("interpreted"))

    def start(self) -> None:
        """Build the feed and run its first epoch."""
        for action, probe, more in (
            ("set_up", None, {"graph": self.graph.handle()}),
            ("warm_up", self._paced_probe(), {}),
        ):
            seconds = self._request(action, probe, **more)
            self._figures |= {} if self.interpreted else seconds
        self._probe_memory()
        self._settle()

    def time(self, seconds: float) -> None:
        before = yardstick()
        timed = self._request("time", seconds=seconds)
        self.samples.append(timed["samples"])
        self._waited += timed["waited"]
        self._probe_memory()
        self._settle()
        self._yardsticks.append(float(f"{(before + yardstick()) / 2:.4g}"))

    def begin_check(self) -> None:
        """Have an epoch checked, which the children of a wave may do side by side."""
        assert self._child
        self._methods = start_methods(self._child.tree)
        self._child.send({"do": "check"})

    def finish(self) -> Result:
        """Wait for the check, shut the feed down, and give the verdict."""
        methods, checked = self._methods, self._reply("check")
        self._request("close")
        checked["proof"] |= {"worker_processes": len(methods), "start_methods": sorted(set(methods))}
        if not checked["edges_per_batch"] and not checked["violations"]:
            return self._result("refused", "no batch has an edge, so nothing was timed: check fanouts and seeds")
        stray = checked.pop("stray_device")
        figures = checked | ({} if self.interpreted else self._timings(checked["edges_per_batch"]))
        if checked["violations"]:
            return self._result("wrong", checked["violations"][0], **figures)
        if mismatch := self._other_setup(methods, checked["proof"]["python_threads_started"]):
            return self._result("wrong", mismatch, **figures)
        if stray:
            return self._result("wrong", f"set-up: batches were to reach the GPU, and were on {stray}", **figures)
        defects = recall(self.contender, checked["proof"]["versions"])
        return self._result("ok", INTERPRETED * self.interpreted, **figures, known_defects=defects)

    def _timings(self, edges_per_batch: float) -> dict[str, Any]:
        figures = {
            **timing_fields(self.samples, edges_per_batch),
            "yardsticks": self._yardsticks,
            "peak_memory_bytes": self.usage.memory,
            "peak_private_bytes": self.usage.private,
            "peak_shared_bytes": self.usage.shared,
            "peak_descriptors": self.usage.descriptors,
            "oversubscribed": max(1, self.cell.workers) * self.cell.threads > usable_cores(),
        }
        if self.cell.work.trains:
            figures["seconds_per_epoch"] = figures["seconds_per_batch"] * self.cell.batches
            figures["waiting_share"] = self._waited / sum(map(sum, self.samples))
        return figures

    def _other_setup(self, methods: list[str], threads: int) -> str | None:
        """How the workers that were seen differ from those asked for, or None."""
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
        if self._child:
            self._child.close()
            self._child = None

    def _request(self, action: str, each_tick: Callable[[], None] | None = None, **arguments: Any) -> Message:
        assert self._child
        self._child.send({"do": action, **arguments})
        return self._reply(action, each_tick)

    def _reply(self, action: str, each_tick: Callable[[], None] | None = None) -> Message:
        assert self._child
        if "diagnosis" not in (reply := answer_of(self._child, each_tick)):
            return reply
        if reply["verdict"] == "refused" and action != "set_up":
            reply["verdict"] = "failed"
        raise TrialEndedError(self._result(**reply, step=action))

    def _result(self, verdict: str, reason: str, **more: Any) -> Result:
        told: Message = {name: more.pop(name) for name in ("output", "stacks", "diagnosis") if name in more}
        naming = self.cell.naming(self.contender.flag, self.patience.flags)
        return self.cell.result(
            **settled({"verdict": verdict, "reason": reason, **told}), **self._figures | more | naming
        )

    def _probe_memory(self) -> None:
        """Never called while a round is being timed: reading a large process's memory map stalls it."""
        assert self._child
        self.usage = self.usage.peak_with(self._child.tree.usage())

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
        """Wait for the tree to go quiet. OpenMP threads spin for a while, at the next contender's cost."""
        assert self._child
        self._child.tree.work()
        for _ in range(20):
            time.sleep(0.025)
            if not self._child.tree.work():
                return


def compile_kernels(trials: Sequence[Trial], status: Status) -> None:
    """A first compile is no part of any cell's first batch. If it goes wrong, the cells will show how."""
    native = {
        (each.contender.python, each.cell.graph, each.cell.workload, each.cell.setup.place.samples_on_gpu): each
        for each in trials
        if each.contender.name == "native" and not (each.cell.setup.place.uses_gpu and is_interpreting())
    }
    for trial in native.values():
        status("loading the kernels, which are compiled the first time", trial.cell)
        request = {"do": "compile", "graph": trial.graph.handle(), "cell": vars(trial.cell)}
        ask_child(trial.contender.python, request, trial.patience)
