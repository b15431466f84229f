"""Records as flat rows, for pandas and for CSV. There is a column for every axis and every metric."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

from hopbench.report.formatting import versions_text
from hopbench.schema.axes import Role
from hopbench.schema.cell import AXES, Cell
from hopbench.schema.identity import SETUP_AXES, WORKLOAD_AXES
from hopbench.schema.record import Record
from hopbench.schema.results import METRICS, Result, TimingResult
from hopsampler.errors import InputError, one_of, quote
from hopsampler.system.files import user_path

if TYPE_CHECKING:
    import pandas

# These columns have the names and the values of a result's fields in a record.
_STORED_COLUMNS = (
    "backend",
    "verdict",
    "reason",
    "check",
    "group",
    "finding",
    "hazard",
    *WORKLOAD_AXES,
    *SETUP_AXES,
    *METRICS,
    "oversubscribed",
    "gpu",
    "interpreted",
    "wave",
    "rerun",
    *(name for name, axis in AXES.items() if axis.role is Role.DETAIL),
)
COLUMNS = ("record", "started", "cpu", "cores", *_STORED_COLUMNS, "versions", "cause", "fix")
_BATCH_COLUMNS = ("round", "batch", "seconds")
# All of these can hold a missing value. pandas infers the dtype of text.
_DTYPES = {bool: "boolean", int: "Int64", float: "float64"}


def flat_row(record_name: str, record: Record, result: Result) -> dict[str, Any]:
    """One result as plain values, in the order of `COLUMNS`. What it lacks is None."""
    stored = result.to_json()
    row = {
        "record": record_name,
        "started": record.extra.get("started"),
        "cpu": record.machine.get("cpu"),
        "cores": record.machine.get("cores"),
        **{column: stored.get(column) for column in _STORED_COLUMNS},
        "versions": versions_text(result) or None,
        "cause": result.diagnosis.cause if result.diagnosis else None,
        "fix": result.diagnosis.fix if result.diagnosis else None,
    }
    return {column: _plain_value(value) for column, value in row.items()}


def _plain_value(value: object) -> object:
    """None, a number that pandas can hold, or valid text."""
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return text.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8


def _column_dtypes() -> dict[str, str]:
    dtypes = {"oversubscribed": _DTYPES[bool], "interpreted": _DTYPES[bool]}
    for name, hint in get_type_hints(Cell).items():
        for kind, dtype in _DTYPES.items():
            if hint is kind or get_args(hint) == (kind, type(None)):
                dtypes[name] = dtype
    for name, metric in METRICS.items():
        dtypes[name] = _DTYPES[int if metric.unit.is_integer else float]
    return dtypes


def load_records(*paths: str | os.PathLike[str], per: str = "cell") -> "pandas.DataFrame":
    """Read records into one data frame, with a row for each result, or with `per="batch"` for each timed batch."""
    import pandas

    one_of("per", per, ("cell", "batch"))
    for path in paths or [None]:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"load_records takes paths, as in load_records('a.json', 'b.json'), not {quote(path)}")
    rows = [row for path in paths for row in _rows(os.fspath(path), per)]
    columns = COLUMNS + _BATCH_COLUMNS if per == "batch" else COLUMNS
    frame = pandas.DataFrame(rows, columns=list(columns)).astype(_column_dtypes(), errors="ignore")
    started = frame["started"].astype("string")
    return frame.assign(started=pandas.to_datetime(started, errors="coerce", utc=True, format="ISO8601"))


def _rows(path: str, per: str) -> Iterator[dict[str, Any]]:
    record = Record.load(user_path(path))
    for result in record.results:
        row = flat_row(path, record, result)
        if per == "cell":
            yield row
        elif isinstance(result, TimingResult) and result.is_timed:
            for round_number, waits in enumerate(result.samples):
                for batch_number, seconds in enumerate(waits):
                    yield row | {"round": round_number, "batch": batch_number, "seconds": seconds}
