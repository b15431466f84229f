"""A run: a matrix measured into a record."""

import hashlib
from collections.abc import Generator, Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from hopbench.backends.base import needs_of
from hopbench.errors import InputError
from hopbench.graphs.graph import Graph
from hopbench.partitioning.writing import write_parts
from hopbench.ranks.group import Group
from hopbench.records.identity import REPLICATED
from hopbench.records.record import Record, Result
from hopbench.running.cell import Cell
from hopbench.running.contenders import resolve_all
from hopbench.running.destination import recorded
from hopbench.running.environment import packages_folder
from hopbench.running.gpu import surely_no_device
from hopbench.running.launch import meeting
from hopbench.running.matrix import Matrix
from hopbench.running.trial import Status, Trial, compile_kernels
from hopbench.running.waves import plan_waves, run_wave
from hopbench.running.workloads import WORKLOADS, with_generated
from hopbench.sampling.placement import PLACEMENTS


class Run:
    """Building one checks all of its input and loads its graphs. Cells that `record` has are not run again."""

    def __init__(self, matrix: Matrix, record: Record) -> None:
        self.matrix, self.record = matrix, record
        self._contenders = resolve_all(matrix.backends, matrix.patience, matrix.placements)
        self._graphs, contenders = matrix.load_graphs(), list(self._contenders.values())
        self._prepared: dict[tuple[str, tuple[str, ...]], Graph] = {}
        self._parts: dict[tuple[Graph, int, str], TemporaryDirectory[str]] = {}
        cells = [cell for name, loaded in self._graphs.items() for cell in matrix.cells(name, loaded, contenders)]
        self.cells = list(self._worth_a_row(cells))
        if matrix.floor and not any(map(self._has_floor, self.cells)):
            raise InputError(
                "--floor is timed beside native's bare sampler, on the workload nodes, on the CPU and with no "
                "--step-ms. This run has no such cell: add one, or leave --floor out"
            )
        digests = {cell.graph: cell.graph_digest for cell in cells}
        for result in record.cells:
            if digests.get(result.get("graph", ""), result.get("graph_digest")) != result.get("graph_digest"):
                raise InputError(f"{result['graph']} has changed since this record was begun: start a new run")
            now = self._contenders.get(result["backend"])
            if now and result["verdict"] != "skipped" and result.get("backend_flag", now.flag) != now.flag:
                raise InputError(
                    f"this record's {now.label} is {result['backend_flag']}: give {now.flag} another label"
                )
        # What was skipped is judged again: the peer may have been installed since.
        record.cells = [
            each for each in record.cells if each["verdict"] != "skipped" or each["backend"] not in self._contenders
        ]
        done = [Cell.from_json(result) for result in record.cells]
        self.remaining = [cell for cell in self.cells if cell not in done]
        record.extra |= {"matrix": asdict(matrix), "complete": False}

    def _worth_a_row(self, cells: list[Cell]) -> Iterator[Cell]:
        """What a backend lacks is left out, unless that would leave no trace of the backend or the set-up."""
        able = [cell for cell in cells if not self._lacks(cell)]
        backends, setups = set(map(_entry, able)), set(map(_setup, able))
        for cell in cells:
            contender = self._contenders[cell.backend]
            has_workload = not contender.lacks(
                needs=self._needs(cell), placement=cell.placement, partition=cell.partition
            )
            if _needs_a_loader(cell) and "loader" in self.matrix.levels:
                continue
            untraced = _setup(cell) not in setups and has_workload and self._asked_for(cell)
            if not self._lacks(cell) or _entry(cell) not in backends or untraced:
                backends.add(_entry(cell))
                setups.add(_setup(cell))
                yield cell

    def _asked_for(self, cell: Cell) -> bool:
        """No one expects thread workers of a peer, or every start method across parts, unless a flag names them."""
        contender, is_usual = self._contenders[cell.backend], cell.start_method != "thread"
        if cell.partition != REPLICATED:
            is_usual = cell.start_method in (None, *(["thread"] if contender.our_loader else contender.start_methods))
        return is_usual or self.matrix.start_methods != Matrix.start_methods

    @property
    def notes(self) -> dict[str, list[str]]:
        """How each graph that came from a file was read, and what is left out of a graph or a placement."""
        notes = {
            name: loaded.notes * (not loaded.shape)
            + [
                f"{workload} is left out, as {reason}"
                for workload in self.matrix.workloads
                if (reason := WORKLOADS[workload].misfit(loaded.graph, bool(loaded.shape)))
            ]
            for name, loaded in self._graphs.items()
        }
        matrix = self.matrix
        if max(matrix.workers) and set(matrix.start_methods) - {"thread"} and "loader" in matrix.levels:
            on_gpu = [name for name in matrix.placements if PLACEMENTS[name].samples_on_gpu and matrix.spares_processes]
            notes[", ".join(on_gpu)] = ["worker processes are left out, as they cannot sample on a GPU"] * bool(on_gpu)
        return {name: own for name, own in notes.items() if own}

    def _needs(self, cell: Cell) -> set[str]:
        return needs_of(self._graphs[cell.graph].graph, cell.spec, cell.work.seeds == "links")

    def _lacks(self, cell: Cell) -> str | None:
        frontier = None if cell.work.any_frontier else cell.frontier
        contender = self._contenders[cell.backend]
        reason = contender.lacks(
            frontier=frontier,
            start_method=cell.start_method,
            typed=cell.typed,
            needs=self._needs(cell),
            placement=cell.placement,
            partition=cell.partition,
        )
        return (
            reason
            or _no_ranks(cell)
            or (f"{cell.placement} is a loader's work: add --level loader" if _needs_a_loader(cell) else None)
        )

    def results(self, path: Path | None, status: Status) -> Generator[Result, None, None]:
        """Measure the remaining cells. Each result is in the record at `path` by the time it is yielded."""
        return recorded(self._measure(status), self.record, path)

    def trial(self, cell: Cell) -> Trial:
        given = self._graphs[cell.graph].graph
        if (key := (cell.graph, cell.work.additions(given))) not in self._prepared:
            self._prepared[key] = with_generated(given, key[1])
        graph = self._prepared[key]
        graph.handle(packages_folder().parent)  # shared memory would be split among the cells that are alive
        contender = self._contenders[cell.backend]
        parts = self._parts_of(graph, cell) if cell.partition != REPLICATED and contender.our_loader else None
        return Trial(cell, contender, graph, self.matrix.patience, parts, self._has_floor(cell))

    def _has_floor(self, cell: Cell) -> bool:
        return self.matrix.floor and self._contenders[cell.backend].name == "native" and cell.is_plain_sampler

    def _parts_of(self, graph: Graph, cell: Cell) -> TemporaryDirectory[str]:
        """They last as long as the run. Under torchrun, each command writes only its own rank's."""
        if (key := (graph, cell.ranks, cell.partition)) not in self._parts:
            self._parts[key] = TemporaryDirectory(prefix="parts-", dir=packages_folder().parent)
            only = [launch.rank] if (launch := Group.current()).size > 1 else None
            write_parts(graph, cell.ranks, Path(self._parts[key].name), cell.partition, only)
        return self._parts[key]

    def skipped(self, cell: Cell) -> Result | None:
        """The result of a cell that cannot run, where that is known without a child."""
        naming = cell.naming(self._contenders[cell.backend].flag, self.matrix.patience.flags)
        reason = surely_no_device(cell.placement) or self._lacks(cell)
        return cell.result("skipped", reason, **naming) if reason else None

    def _measure(self, status: Status) -> Generator[Result, None, None]:
        trials = {}
        try:
            for cell in self.remaining:
                if result := self.skipped(cell):
                    yield result
                else:
                    status("preparing its graph", cell)
                    with meeting().refusals_shared():
                        trials[cell] = self.trial(cell)
            compile_kernels(list(trials.values()), status)
            for wave in plan_waves(list(trials)):
                own = [trials[cell] for cell in wave]
                yield from (result for _, result in run_wave(own, self.matrix.rounds, self.matrix.seconds, status))
        finally:
            while self._parts:
                self._parts.popitem()[1].cleanup()

    def agree(self) -> None:
        """Under torchrun, refuse on every machine unless all are about to do the same."""
        plans = {"graphs": [loaded.graph.digest(4096) for loaded in self._graphs.values()], **asdict(self.matrix)}
        cells = [(asdict(cell), self.skipped(cell) is None) for cell in self.remaining]
        meeting().agree(
            plans
            | {
                "the cells that they can run, by their peers and cores": hashlib.sha256(
                    repr(cells).encode()
                ).hexdigest()[:8]
            }
        )


def _no_ranks(cell: Cell) -> str | None:
    if 1 < (started := Group.current().size) < cell.ranks:
        return f"the launcher started only {started} ranks"
    if cell.ranks > 1 and cell.setup.place.uses_gpu:
        return "several ranks are timed only on the CPU"
    return f"{cell.ranks} ranks need as many batches: raise --batches" if cell.batches < cell.ranks else None


def _needs_a_loader(cell: Cell) -> bool:
    return cell.level == "sampler" and cell.setup.place.uses_gpu and not cell.setup.place.samples_on_gpu


def _entry(cell: Cell) -> tuple[str, ...]:
    return cell.graph, cell.workload, cell.backend, cell.placement, cell.partition


def _setup(cell: Cell) -> tuple[object, ...]:
    return cell.graph, cell.workload, cell.frontier, cell.start_method, cell.placement, cell.ranks, cell.partition
