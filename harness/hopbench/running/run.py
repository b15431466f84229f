"""A run: a matrix measured into a record."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from hopbench.errors import InputError, quote
from hopbench.loading.job import Job
from hopbench.records.record import Record, Result
from hopbench.running.cell import Cell
from hopbench.running.contenders import resolve
from hopbench.running.matrix import Matrix
from hopbench.running.trial import Trial
from hopbench.running.waves import Status, plan_waves, run_wave
from hopbench.sampling.native import NeighborSampler


class Run:
    """Building one checks all of its input and loads its graphs. Cells that `record` has are not run again."""

    def __init__(self, matrix: Matrix, record: Record) -> None:
        self.matrix, self.record = matrix, record
        contenders = [resolve(flag, matrix.patience) for flag in matrix.backends]
        self._contenders = {contender.label: contender for contender in contenders}
        if len(self._contenders) < len(contenders):
            raise InputError(f"two backends have one name in {quote(matrix.backends)}: rename one")
        self._graphs = matrix.load_graphs()
        cells = [cell for name, loaded in self._graphs.items() for cell in matrix.cells(name, loaded, contenders)]
        # What a backend lacks is left out, unless that would leave no trace of the backend or the set-up.
        able = [cell for cell in cells if not self._lacks(cell)]
        backends, setups = {(cell.graph, cell.backend) for cell in able}, set(map(_setup, able))
        self.cells = [
            cell
            for cell in cells
            if not self._lacks(cell) or (cell.graph, cell.backend) not in backends or _setup(cell) not in setups
        ]
        record.cells = [
            result for result in record.cells if result["verdict"] != "skipped" or Cell.from_json(result) not in cells
        ]
        done = [Cell.from_json(result) for result in record.cells]
        self.remaining = [cell for cell in self.cells if cell not in done]

    def _lacks(self, cell: Cell) -> str | None:
        typed = self._graphs[cell.graph].graph.typed
        return self._contenders[cell.backend].lacks(cell.frontier, cell.start_method, typed)

    def results(self, path: Path, status: Status) -> Iterator[Result]:
        """Measure the remaining cells. Each result is in the record at `path` by the time it is yielded."""
        self.record.extra |= {"matrix": asdict(self.matrix), "complete": False}
        self.record.save(path)
        for result in self._measure(status):
            contender = self._contenders[result["backend"]]
            result["rerun"] = Cell.from_json(result).rerun(contender.flag, self.matrix.patience_flags)
            self.record.cells.append(result)
            self.record.save(path)
            yield result
        self.record.extra["complete"] = True
        self.record.save(path)

    def _measure(self, status: Status) -> Iterator[Result]:
        matrix, runnable = self.matrix, []
        for cell in self.remaining:
            if reason := self._lacks(cell):
                yield cell.result("skipped", reason)
            else:
                runnable.append(cell)
        for name in {cell.graph for cell in runnable if cell.backend == "native"}:
            # A first compile is no part of any cell's first batch.
            Job(NeighborSampler(self._graphs[name].graph, [1]), None).load_kernels()
        for wave in plan_waves(runnable):
            graph = self._graphs[wave[0].graph].graph
            trials = [Trial(cell, self._contenders[cell.backend], graph, matrix.patience) for cell in wave]
            yield from run_wave(trials, matrix.rounds, matrix.seconds, status)


def _setup(cell: Cell) -> tuple[object, ...]:
    return cell.graph, cell.frontier, cell.start_method
