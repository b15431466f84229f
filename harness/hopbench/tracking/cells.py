"""Cells as the protocol, the settings and the suites write them: an object of settings, named as in a record."""

from collections.abc import Mapping, Sequence
from dataclasses import fields as dataclass_fields
from typing import Any

from hopbench.schema.cell import AXES
from hopbench.schema.options import Form
from hopbench.schema.record import Record
from hopbench.schema.results import TimingResult
from hopbench.schema.settings import OPTIONS
from hopbench.supervisor.child_process import Timeouts
from hopbench.timing.cell_runner import CellRunner
from hopbench.timing.counting.runner import Counted
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run
from hopsampler.errors import InputError, one_of, quote
from hopsampler.readers.options import ReadOptions

CellSettings = dict[str, Any]

CELL_OPTIONS = {name: axis.option for name, axis in AXES.items() if axis.option}
CELL_OPTIONS |= {name: OPTIONS[name] for name in ("scale", "floor")}
_SETTING_NAMES = [*CELL_OPTIONS, *(declared.name for declared in dataclass_fields(ReadOptions))]
# A commit that hangs does so in every cell, so none is waited for as long as a user's would be.
TIMEOUTS = Timeouts(deadline=20.0, limit=120.0)


def matrix_of(cell: CellSettings) -> Matrix:
    """The matrix that holds only this cell. Raises InputError."""
    if not isinstance(cell.get("graph"), str):
        raise InputError("a cell needs a graph, such as arxiv-like or the path of a file")
    has_workers = bool(cell.get("workers"))
    if cell.get("level") == "sampler" and has_workers:
        raise InputError("the bare sampler has no workers: set level to loader")
    if "start_method" in cell and not has_workers:
        raise InputError("start_method has no effect without workers: set workers")
    level = "loader" if has_workers else "sampler"
    flags: dict[str, Any] = {"levels": [level], "workers": [0], "start_methods": ["thread"], **vars(TIMEOUTS)}
    for name, value in cell.items():
        option = CELL_OPTIONS.get(one_of("setting of a cell", name, _SETTING_NAMES))
        if option and option.form is Form.SEQUENCE and not isinstance(value, list | tuple | None):
            raise InputError(f"{name} must be a list, not {quote(value)}")
        if value is not None:
            flags[option.key if option else name] = [value] if option and option.has_alternatives else value
    return Matrix.from_json(flags)


def runners_of(cells: Sequence[CellSettings]) -> list[CellRunner | TimingResult]:
    """A runner for each of these cells, or its result if it must be skipped."""
    planned = []
    for settings in cells:
        run = Run(matrix_of(settings), Record({}))
        (cell,) = run.cells
        planned.append(run.skipped(cell) or run.runner_of(cell))
    return planned


def results_of_counts(
    planned: Sequence[CellRunner | TimingResult], counts: Mapping[CellRunner, Counted]
) -> list[TimingResult]:
    return [runner.keep_count(counts[runner]) if isinstance(runner, CellRunner) else runner for runner in planned]
