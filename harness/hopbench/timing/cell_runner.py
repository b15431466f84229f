"""The parent's side of one cell, from starting its child processes to giving its verdict.

A change to how a cell is timed or judged must raise `tracking.versions.TIMING`.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from statistics import fmean
from tempfile import TemporaryDirectory

from hopbench.backends.backend_info import BackendInfo
from hopbench.backends.gpu import INTERPRETED
from hopbench.conformance.known_defects import recall
from hopbench.recorded_outcome import for_the_record
from hopbench.schema import messages
from hopbench.schema.cell import Cell
from hopbench.schema.outcome import Outcome
from hopbench.schema.results import LearningCurve, TimingResult
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.driver import ChildFailedError, ask_new_child
from hopbench.timing.merge_ranks import merged_checks, slowest_round, with_rank_metrics
from hopbench.timing.rank_processes import CHILD_MODULE, RankProcesses
from hopbench.timing.statistics import with_samples
from hopbench.timing.torchrun import all_gather
from hopkernels.cache import cache_folder
from hopsampler.graph.graph import Graph
from hopsampler.sampling.algorithms import LABOR, LABOR_EXACT
from hopsampler.sampling.device import is_interpreting
from hopsampler.system.limits import usable_cores
from hopsampler.system.resource_usage import Usage

_FLOOR_ROUNDS = 10
# The kernels that this process has had compiled, each with the cache folder that they are in.
_compiled: set[tuple[object, ...]] = set()

# Called with what is about to be done, and to which cell.
Status = Callable[[str, Cell], None]


class CellEndedError(Exception):
    """A cell met its verdict before its last step."""

    def __init__(self, result: TimingResult) -> None:
        self.result = result


class CellRunner:
    """Call `launch`, `await_imports`, `start`, `time` once per round, `begin_check`, and then `finish`.

    Each step may raise CellEndedError. Always `close`. `partitions` is the folder of the graph's partitions, if the
    backend uses ours.
    """

    def __init__(
        self,
        cell: Cell,
        backend: BackendInfo,
        graph: Graph,
        timeouts: Timeouts,
        partitions: TemporaryDirectory[str] | None = None,
        with_floor: bool = False,
    ) -> None:
        self.cell, self.backend, self.graph, self.timeouts = cell, backend, graph, timeouts
        self.partitions, self.with_floor = partitions, with_floor
        self.samples: list[list[float]] = []
        self.usage = Usage()  # the peaks so far
        self.each_tick: Callable[[], None] = lambda: None  # called during every wait, which it can end by raising
        self.after_round: Callable[[], None] = lambda: None

        flags = [*timeouts.flags, "--floor"] if with_floor else timeouts.flags
        # What is known before the check. It is reported even if the cell then fails.
        self._so_far = TimingResult(
            cell=cell, verdict="ok", reason="", backend_flag=backend.flag, rerun=cell.rerun(backend.flag, flags)
        )
        self._rounds: list[list[messages.RoundTimed]] = []
        self._worker_start_methods: list[list[str]] = []
        self._seconds_waited = 0.0
        self._next_probe: float | None = None  # when memory is next probed, while it is probed during a wait
        self._processes = RankProcesses(cell, backend, timeouts, self._tick)

    @property
    def interpreted(self) -> bool:
        """Whether its CUDA kernels run under Triton's interpreter, so that no time means anything."""
        return bool(self._so_far.interpreted)

    def keep_count(self, counted: float | Outcome) -> TimingResult:
        """Keep the cell's instructions per batch, or why it has none. Returns the result of the count alone."""
        self._so_far.rerun = f"{self._so_far.rerun} --count"
        if isinstance(counted, Outcome):
            self._so_far.count_error = for_the_record(counted).reason
            return self._with_outcome(self._so_far, counted)
        self._so_far.instructions_per_batch = counted
        return self._so_far

    def launch(self) -> None:
        """Start the children and let them import, which the cells of a wave may do side by side."""
        self._processes.start()
        self._imports = self._processes.send(lambda rank: messages.ImportBackend(self.backend.name, self.cell, rank))

    def await_imports(self) -> None:
        with self._step("import"):
            loaded = self._imports()[0]
        self._so_far = replace(self._so_far, gpu=loaded.gpu, interpreted=loaded.interpreted)

    def start(self) -> None:
        """Build the sampler or the loader, and run its first epoch."""
        if self.cell.is_distributed:
            with self._step("join"):
                self._processes.form_a_group()
        folder = self.partitions.name if self.partitions else None
        with self._step("set_up", may_refuse=True):
            replies = self._processes.ask(messages.BuildFeed(self._processes.handle_of(self.graph), folder))
        self._so_far.setup_seconds = self._slowest(replies)
        with self._step("warm_up"), self._probing_memory():
            self._so_far.first_batch_seconds = self._slowest(self._processes.ask(messages.WarmUp()))
        self._probe_memory()
        if self.cell.start_method not in (None, "thread") and not all(self._processes.worker_start_methods()):
            self._observe_short_lived_workers()
        self._wait_until_idle()

    def _slowest(self, replies: Sequence[messages.Elapsed]) -> float | None:
        return None if self.interpreted else max(reply.seconds for reply in replies)

    def _observe_short_lived_workers(self) -> None:
        """By default, torch starts new workers for each epoch."""
        with self._step("begin_epoch"):
            self._processes.ask(messages.BeginEpoch())
        self._worker_start_methods = self._processes.worker_start_methods()
        self._probe_memory()
        with self._step("end_epoch"):
            self._processes.ask(messages.EndEpoch())

    def time(self, seconds: float) -> None:
        """Time one round."""
        self.graph.page_in()  # some machines drop pages that lay idle while other cells had their turns
        with self._step("time"):
            self._rounds.append(self._processes.ask(messages.TimeRound(seconds)))
        samples, seconds_waited = slowest_round(self._rounds[-1])
        self.samples.append(samples)
        self._seconds_waited += seconds_waited
        self._probe_memory()
        self._wait_until_idle()
        self.after_round()

    def time_the_floor(self) -> None:
        """This comes after the last round, so that the floor's own memory is in no peak."""
        with self._step("floor"):
            timed = self._processes.ask(messages.TimeFloor(max(_FLOOR_ROUNDS, len(self.samples))))[0]
        self._so_far.floor_rounds, self._so_far.rounds_beside_floor = timed.floor_rounds, timed.rounds_beside_floor

    def train_a_model(self) -> None:
        """Add one accuracy curve. This too comes after the last round."""
        with self._step("train"):
            (curve,) = self._processes.ask(messages.TrainModel(len(self._so_far.curves)))
        self._so_far.curves.append(LearningCurve(**vars(curve)))
        self._so_far.final_accuracy = fmean(curve.accuracy[-1] for curve in self._so_far.curves)
        self._wait_until_idle()

    def begin_check(self) -> None:
        """Have the oracle check one epoch, which the cells of a wave may do side by side."""
        self._worker_start_methods = self._worker_start_methods or self._processes.worker_start_methods()
        self._checks = self._processes.send(lambda _rank: messages.CheckEpoch())

    def await_check(self) -> None:
        with self._step("check"):
            self._checked = merged_checks(self._checks())

    def finish(self) -> TimingResult:
        """Wait for the check, shut the sampler or the loader down, and give the verdict."""
        self.await_check()
        with self._step("close"):
            self._processes.ask(messages.CloseFeed())
        return self.result()

    def close(self) -> None:
        self._processes.close()

    def result(self) -> TimingResult:
        """From the check and the rounds so far. It asks nothing of the children."""
        checked = self._checked
        if not checked.edges_per_batch and not checked.violations:
            reason = "no batch has an edge, so nothing was timed: check fanouts and seeds"
            return self._with_outcome(self._so_far, Outcome(verdict="refused", reason=reason))
        start_methods = [method for of_rank in self._worker_start_methods for method in of_rank]
        observed = {
            "python_threads_started": checked.threads_started,
            "worker_processes": len(start_methods),
            "start_methods": sorted(set(start_methods)),
        }
        result = replace(
            self._so_far,
            edges_per_batch=checked.edges_per_batch,
            edges_standard_error=checked.edges_standard_error if self.cell.algorithm in (LABOR, LABOR_EXACT) else None,
            nodes_per_batch=checked.nodes_per_batch,
            bytes_per_batch=checked.bytes_per_batch,
            waived=dict(self.backend.capabilities.waives),
            batches_checked=checked.batches_checked,
            num_violations=checked.num_violations,
            violations=checked.violations,
            peak_device_bytes=checked.peak_device_bytes,
            proof=checked.proof | observed,
        )
        if not self.interpreted:
            result = self._with_metrics(result)
        if fault := self._first_fault():
            return self._with_outcome(result, Outcome(verdict="wrong", reason=fault))
        reason = INTERPRETED if self.interpreted else ""
        return replace(result, reason=reason, known_defects=recall(self.backend, result.versions))

    def _with_metrics(self, result: TimingResult) -> TimingResult:
        cell, usage = self.cell, self.usage
        peaks_by_machine = all_gather([usage.memory, usage.private, usage.shared, usage.descriptors])
        memory, private, shared, descriptors = (sum(peaks) for peaks in zip(*peaks_by_machine, strict=True))
        busy_threads = len(self._processes.local_ranks) * max(1, cell.workers) * cell.threads
        result = replace(
            with_samples(result, self.samples),
            peak_memory_bytes=memory,
            peak_private_bytes=private,
            peak_shared_bytes=shared,
            peak_descriptors=descriptors,
            oversubscribed=busy_threads > usable_cores(),
        )
        if cell.is_distributed:
            result = with_rank_metrics(result, self._rounds)
        if (cell.work.trains or cell.step_ms) and result.seconds_per_batch:
            result.seconds_per_epoch = result.seconds_per_batch * cell.batches
            result.waiting_share = self._seconds_waited / sum(map(sum, self.samples))
        return result

    def _first_fault(self) -> str | None:
        """What the oracle found, or how the configuration that ran differs from the one that was asked for."""
        cell, checked = self.cell, self._checked
        if checked.violations:
            return checked.violations[0]
        for methods in self._worker_start_methods:
            if cell.start_method == "thread":
                is_as_asked = checked.threads_started >= cell.workers and not methods
            else:
                is_as_asked = methods == [cell.start_method] * cell.workers
            if not is_as_asked:
                asked = f"{cell.workers} workers ({cell.start_method or 'none'})"
                processes = f"{len(methods)} processes ({', '.join(sorted(set(methods))) or 'none'})"
                return f"set-up: {asked} were asked for, and {processes} and {checked.threads_started} threads ran"
        if checked.stray_device:
            return f"set-up: batches were to reach the GPU, and were on {checked.stray_device}"
        return None

    @contextmanager
    def _step(self, name: str, may_refuse: bool = False) -> Iterator[None]:
        """End the cell if a child fails. An error counts as a refusal only while the work is being set up."""
        try:
            yield
        except ChildFailedError as error:
            outcome = replace(error.outcome, step=name)
            if outcome.verdict == "refused" and not may_refuse:
                outcome.verdict = "failed"
            raise CellEndedError(self._with_outcome(self._so_far, outcome)) from None

    def _tick(self) -> None:
        self.each_tick()
        if self._next_probe is not None and (start := time.monotonic()) >= self._next_probe:
            self._probe_memory()
            # Probing takes at most a twentieth of one core, so that the first batch's time stays true.
            self._next_probe = start + 20 * (time.monotonic() - start)

    @contextmanager
    def _probing_memory(self) -> Iterator[None]:
        self._next_probe = 0.0
        try:
            yield
        finally:
            self._next_probe = None

    def _probe_memory(self) -> None:
        """Never called while a round is being timed: reading a large process's memory map stalls it."""
        self.usage = self.usage.peak_with(self._processes.usage())

    def _wait_until_idle(self) -> None:
        """OpenMP threads spin for a while after their work, which would slow the next cell's round."""
        self._processes.cpu_work()
        for _ in range(20):
            time.sleep(0.025)
            if not self._processes.cpu_work():
                return

    def _with_outcome(self, result: TimingResult, outcome: Outcome) -> TimingResult:
        outcome = for_the_record(
            outcome,
            is_built_in=self.backend.is_built_in,
            has_workers=self.cell.workers > 0,
            has_threads=self.cell.threads > 1,
        )
        return replace(result, **outcome.as_arguments())


def compile_kernels(runners: Sequence[CellRunner], status: Status) -> None:
    """A first compile must be no part of any cell's first batch. If it goes wrong, the cells will show how."""
    for runner in runners:
        cell = runner.cell
        if runner.backend.name != "native" or (cell.place.uses_gpu and is_interpreting()):
            continue
        graph = (cell.graph, cell.graph_digest, cell.feature_dtype)
        kernels = (
            runner.backend.python,
            graph,
            cell.workload,
            cell.algorithm,
            cell.int32_ids,
            cell.feature_storage,
            cell.place.samples_on_gpu,
            bool(runner.partitions),
        )
        if (cache_folder(), kernels) in _compiled:
            continue
        _compiled.add((cache_folder(), kernels))
        status("loading the kernels, which are compiled the first time", runner.cell)
        request = messages.CompileKernels(runner.cell, list(runner.graph.handle()))
        with suppress(ChildFailedError):
            ask_new_child(runner.backend.python, CHILD_MODULE, request, runner.timeouts)
