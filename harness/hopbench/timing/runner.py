"""The parent's side of `hopbench run`: it measures the cells of a matrix into a record."""

import hashlib
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hopbench.backends.backend_info import BackendInfo, resolve_all
from hopbench.backends.base import requirements_of
from hopbench.backends.gpu import surely_no_device
from hopbench.conformance.known_defects import require_known_excuses
from hopbench.schema.capabilities import REPLICATED, Requirements
from hopbench.schema.cell import IN_MEMORY, ON_DISK, Cell
from hopbench.schema.record import Record
from hopbench.schema.record_files import recorded
from hopbench.schema.results import TimingResult
from hopbench.schema.workloads import PLAIN_WORKLOAD, WORKLOADS
from hopbench.supervisor.child_environment import packages_folder
from hopbench.timing.cell_runner import CellRunner, Status, compile_kernels
from hopbench.timing.counting.launch import COUNTABLE, is_countable, why_no_counts
from hopbench.timing.counting.runner import count_instructions
from hopbench.timing.graph_preparation import Preparation, why_it_cannot_run
from hopbench.timing.interleave import plan_waves, run_wave
from hopbench.timing.matrix import Matrix
from hopbench.timing.planning import plan_cells, training_note
from hopbench.timing.torchrun import rendezvous
from hopsampler.distributed.group import Group
from hopsampler.errors import InputError
from hopsampler.graph.graph import Graph
from hopsampler.graph.partitions.writer import write_partitions
from hopsampler.options import START_METHODS
from hopsampler.sampling.algorithms import WALK
from hopsampler.sampling.placement import PLACEMENTS
from hopsampler.sampling.spec import NEIGHBOR


class Run:
    """Building one validates all of its input and loads its graphs. Cells that `record` has are not run again."""

    def __init__(self, matrix: Matrix, record: Record) -> None:
        self.matrix, self.record = matrix, record
        self._backends = resolve_all(matrix.backends, matrix.timeouts, matrix.placements)
        for backend in self._backends.values():
            require_known_excuses(backend)
        self._graphs = matrix.load_graphs()
        self._prepared_graphs: dict[tuple[str, Preparation], Graph] = {}
        self._partition_folders: dict[tuple[Graph, int, str], TemporaryDirectory[str]] = {}

        backends = list(self._backends.values())
        planned = [cell for name, loaded in self._graphs.items() for cell in plan_cells(matrix, name, loaded, backends)]
        self.cells = list(self._worth_a_row(planned))
        if matrix.floor and not any(map(self._has_floor, self.cells)):
            raise InputError(
                "--floor is timed beside native, on the workload nodes, on one rank, on the CPU, with features in "
                "memory and no --step-ms. This run has no such cell: add one, or leave --floor out"
            )
        if matrix.count:
            self._require_counts()
        self._require_the_records_inputs(planned)
        # What was skipped is judged again: the peer may have been installed since.
        record.results = [
            result for result in record.results if result.verdict != "skipped" or result.backend not in self._backends
        ]
        done = {result.cell for result in record.timings}
        self.remaining = [cell for cell in self.cells if cell not in done]
        record.extra |= {"matrix": matrix.to_json(), "complete": False}

    def _require_counts(self) -> None:
        if reason := why_no_counts():
            raise InputError(reason)
        if not any(map(is_countable, self.cells)):
            raise InputError(f"--count is for cells with {COUNTABLE}, and this run has none: add --level sampler")

    def _require_the_records_inputs(self, planned: list[Cell]) -> None:
        """A resumed record's graphs and backends must still be what their names meant when it was begun."""
        digests = {cell.graph: cell.graph_digest for cell in planned}
        seeds_digests = {(cell.graph, cell.workload): cell.seeds_digest for cell in planned}
        for result in self.record.timings:
            cell, backend = result.cell, self._backends.get(result.backend)
            if digests.get(cell.graph, cell.graph_digest) != cell.graph_digest:
                raise InputError(f"{cell.graph} has changed since this record was begun: start a new run")
            if seeds_digests.get((cell.graph, cell.workload), cell.seeds_digest) != cell.seeds_digest:
                raise InputError("the seeds have changed since this record was begun: start a new run")
            if backend and result.verdict != "skipped" and result.backend_flag not in (None, backend.flag):
                raise InputError(
                    f"this record's {backend.label} is {result.backend_flag}: give {backend.flag} another label"
                )

    def _worth_a_row(self, cells: list[Cell]) -> Iterator[Cell]:
        """A cell that cannot run is left out, unless its backend or its configuration would then have no row at all."""
        runnable = [cell for cell in cells if not self._lacks(cell)]
        backends_shown, setups_shown = set(map(_backend_key, runnable)), set(map(_setup_key, runnable))
        for cell in cells:
            if _needs_a_loader(cell) and "loader" in self.matrix.levels:
                continue
            has_workload = not self._backends[cell.backend].lacks(replace(self._needs(cell), heterogeneous=False))
            setup_needs_a_row = _setup_key(cell) not in setups_shown and has_workload and self._is_expected(cell)
            if not self._lacks(cell) or _backend_key(cell) not in backends_shown or setup_needs_a_row:
                backends_shown.add(_backend_key(cell))
                setups_shown.add(_setup_key(cell))
                yield cell

    def _is_expected(self, cell: Cell) -> bool:
        """No one expects a peer's thread workers, or every start method across partitions, unless a flag names them."""
        if self.matrix.start_methods != START_METHODS or cell.start_method is None:
            return True
        if cell.partition == REPLICATED:
            return cell.start_method != "thread"
        capabilities = self._backends[cell.backend].capabilities
        return cell.start_method in (["thread"] if capabilities.our_loader else capabilities.start_methods)

    @property
    def notes(self) -> dict[str, list[str]]:
        """How each graph that came from a file was read, and what is left out on a graph or a placement."""
        matrix, notes = self.matrix, {}
        for name, loaded in self._graphs.items():
            notes[name] = [] if loaded.shape else list(loaded.notes)
            for workload in matrix.workloads:
                if reason := why_it_cannot_run(WORKLOADS[workload], loaded.graph, bool(loaded.shape)):
                    notes[name].append(f"{workload} is left out, as {reason}")
            if any(WORKLOADS[workload].trains for workload in matrix.workloads):
                notes[name].append(training_note(matrix, loaded))
            if not matrix.skip_edge_ids and any(cell.graph == name and cell.skip_edge_ids for cell in self.cells):
                notes[name].append("a backend that gives no edge ids is compared without them")
            if not matrix.skip_attributes and any(cell.graph == name and cell.skip_attributes for cell in self.cells):
                notes[name].append("a backend that cannot gather its named attributes is compared without them")
        has_processes = max(matrix.workers) and set(matrix.start_methods) - {"thread"} and "loader" in matrix.levels
        on_gpu = [name for name in matrix.placements if PLACEMENTS[name].samples_on_gpu]
        if has_processes and on_gpu and matrix.omits_worker_processes_on_gpu:
            notes[", ".join(on_gpu)] = ["worker processes are left out, as they cannot sample on a GPU"]
        if matrix.count and not all(map(is_countable, self.cells)):
            notes["--count"] = [f"only cells with {COUNTABLE} are counted"]
        if matrix.algorithms:
            notes["--algorithm"] = [
                f"{name} takes none of those, and runs by its usual algorithm"
                for name in matrix.workloads
                if not any(map(WORKLOADS[name].takes, matrix.algorithms))
            ]
        return {name: lines for name, lines in notes.items() if lines}

    def _needs(self, cell: Cell) -> Requirements:
        """Apart from its frontier rule and start method."""
        needs = requirements_of(self._graphs[cell.graph].graph, cell.spec, cell.work.seeds == "links", cell.placement)
        abilities = set(needs.abilities) - {"attributes"} if cell.skip_attributes else needs.abilities
        return replace(needs, abilities=abilities, partition=cell.partition)

    def _lacks(self, cell: Cell) -> str | None:
        frontier = None if cell.work.any_frontier else cell.frontier
        needs = replace(self._needs(cell), frontier=frontier, start_method=cell.start_method)
        backend = self._backends[cell.backend]
        if reason := backend.lacks(needs) or _why_no_ranks(cell) or _why_not_on_disk(cell, backend):
            lacks_algorithm = not backend.absent and cell.algorithm not in backend.capabilities.algorithms
            return f"{reason}: {_how_to_run(backend.capabilities.algorithms[0])}" if lacks_algorithm else reason
        return f"{cell.placement} needs a loader: add --level loader" if _needs_a_loader(cell) else None

    def results(self, path: Path | None, status: Status) -> Generator[TimingResult, None, None]:
        """Measure the remaining cells. Each result is in the record at `path` by the time it is yielded."""
        return recorded(self._measure(status), self.record, path)

    def runner_of(self, cell: Cell) -> CellRunner:
        graph, backend = self._prepared_graph(cell), self._backends[cell.backend]
        graph.handle(packages_folder().parent)  # in shared memory, it would be counted in every living cell's peak
        needs_our_partitions = cell.partition != REPLICATED and backend.capabilities.our_loader
        partitions = self._partition_folder(graph, cell) if needs_our_partitions else None
        return CellRunner(cell, backend, graph, self.matrix.timeouts, partitions, self._has_floor(cell))

    def _prepared_graph(self, cell: Cell) -> Graph:
        original = self._graphs[cell.graph].graph
        preparation = Preparation.of(cell, original)
        if (cell.graph, preparation) not in self._prepared_graphs:
            self._prepared_graphs[cell.graph, preparation] = preparation.apply(original, packages_folder().parent)
        return self._prepared_graphs[cell.graph, preparation]

    def _has_floor(self, cell: Cell) -> bool:
        is_plain_work = (cell.workload, cell.algorithm, cell.skip_edge_ids) == (PLAIN_WORKLOAD, NEIGHBOR, False)
        is_local = (cell.placement, cell.feature_storage, cell.is_distributed) == ("cpu", IN_MEMORY, False)
        is_native = self._backends[cell.backend].name == "native"
        return self.matrix.floor and is_native and is_plain_work and is_local and not cell.step_ms

    def _partition_folder(self, graph: Graph, cell: Cell) -> TemporaryDirectory[str]:
        """It lasts as long as the run. Under torchrun, each command writes only its own rank's partition."""
        key = (graph, cell.ranks, cell.partition)
        if key not in self._partition_folders:
            folder = self._partition_folders[key] = TemporaryDirectory(prefix="parts-", dir=packages_folder().parent)
            launch = Group.current()
            write_partitions(
                graph, cell.ranks, Path(folder.name), cell.partition, [launch.rank] if launch.size > 1 else None
            )
        return self._partition_folders[key]

    def skipped(self, cell: Cell) -> TimingResult | None:
        """The result of a cell that cannot run, where that is known without starting a child."""
        if not (reason := surely_no_device(cell.placement) or self._lacks(cell)):
            return None
        flag = self._backends[cell.backend].flag
        rerun = cell.rerun(flag, self.matrix.timeouts.flags)
        return TimingResult(cell=cell, verdict="skipped", reason=reason, backend_flag=flag, rerun=rerun)

    def _measure(self, status: Status) -> Generator[TimingResult, None, None]:
        runners = {}
        try:
            for cell in self.remaining:
                if skipped := self.skipped(cell):
                    yield skipped
                else:
                    status("preparing its graph", cell)
                    with rendezvous().sharing_errors():
                        runners[cell] = self.runner_of(cell)
            compile_kernels(list(runners.values()), status)
            countable = [runner for cell, runner in runners.items() if self.matrix.count and is_countable(cell)]
            for runner, counted in count_instructions(countable, status).items():
                runner.keep_count(counted)
            for wave in plan_waves(list(runners)):
                wave_runners = [runners[cell] for cell in wave]
                for _, result in run_wave(wave_runners, self.matrix.rounds, self.matrix.seconds, status):
                    yield result
        finally:
            while self._partition_folders:
                self._partition_folders.popitem()[1].cleanup()

    def require_agreement(self) -> None:
        """Under torchrun, refuse on every machine unless all are about to do the same."""
        digests = [loaded.graph.digest(4096) for loaded in self._graphs.values()]
        runnable = repr([(cell, self.skipped(cell) is None) for cell in self.remaining])
        rendezvous().agree(
            {
                **self.matrix.to_json(),
                "the contents of the graphs": digests,
                "the cells that they can run, by their peers and cores": hashlib.sha256(runnable.encode()).hexdigest()[
                    :8
                ],
            }
        )


def _why_no_ranks(cell: Cell) -> str | None:
    launched = Group.current().size
    if 1 < launched < cell.ranks:
        return f"the launcher started only {launched} ranks"
    if cell.ranks > 1 and cell.place.uses_gpu:
        return "several ranks are timed only on the CPU"
    return f"{cell.ranks} ranks need as many batches: raise --batches" if cell.batches < cell.ranks else None


def _why_not_on_disk(cell: Cell, backend: BackendInfo) -> str | None:
    if cell.feature_storage != ON_DISK:
        return None
    if cell.is_distributed or cell.place.samples_on_gpu:
        return "features on disk are timed only on one rank that samples on the CPU"
    if backend.capabilities.our_loader and cell.start_method not in (None, "thread"):
        return "its worker processes would keep the features in the page cache: use --start-method thread"
    return None


def _how_to_run(algorithm: str) -> str:
    workload = next(name for name, workload in WORKLOADS.items() if workload.takes(algorithm))
    is_usual = algorithm in (NEIGHBOR, WALK)
    return f"run it with --workload {workload}" + ("" if is_usual else f" --algorithm {algorithm}")


def _needs_a_loader(cell: Cell) -> bool:
    """Copying batches to a GPU is the loader's job."""
    return cell.level == "sampler" and cell.place.uses_gpu and not cell.place.samples_on_gpu


def _backend_key(cell: Cell) -> tuple[str, ...]:
    return cell.graph, cell.workload, cell.backend, cell.placement, cell.partition


def _setup_key(cell: Cell) -> tuple[object, ...]:
    return (
        cell.graph,
        cell.workload,
        cell.algorithm,
        cell.frontier,
        cell.feature_storage,
        cell.start_method,
        cell.placement,
        cell.ranks,
        cell.partition,
    )
