"""Records as flat rows: for pandas, and for CSV."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hopbench.errors import InputError, one_of, quote
from hopbench.files import user_path
from hopbench.records.identity import SETUP, WORKLOAD, value_of
from hopbench.records.record import Record, Result

if TYPE_CHECKING:
    import pandas

_FIGURES = (
    *("seconds_per_batch", "edges_per_batch", "edges_per_second", "median_seconds", "p99_seconds"),
    *("setup_seconds", "first_batch_seconds", "seconds_per_epoch", "waiting_share"),
    *("slowest_rank_share", "bytes_exchanged_per_batch"),
)
_PEAKS = ("peak_memory_bytes", "peak_private_bytes", "peak_shared_bytes", "peak_descriptors", "peak_device_bytes")
_OF_CELL = (
    *("backend", "verdict", "reason", "check", "group", "finding", "hazard", *WORKLOAD, *SETUP),
    *(*_FIGURES, *_PEAKS, "oversubscribed", "gpu", "interpreted", "wave", "rerun"),
)
COLUMNS = ("record", "started", "cpu", "cores", *_OF_CELL, "versions", "cause", "fix")
_WHOLE = ("num_nodes", "num_edges", "batch_size", "batches", "seed", "workers", "threads", "ranks", *_PEAKS)


def flat_row(name: str, record: Record, cell: Result) -> dict[str, Any]:
    """One cell as plain values, under `COLUMNS`. What it lacks is None."""
    row = {
        "record": name,
        "started": record.extra.get("started"),
        "cpu": record.machine.get("cpu"),
        "cores": record.machine.get("cores"),
        **{column: value_of(cell, column) for column in _OF_CELL},
        "versions": versions_text(cell) or None,
        **{name: (cell.get("diagnosis") or {}).get(name) for name in ("cause", "fix")},
    }
    if isinstance(row["fanouts"], list | tuple):
        row["fanouts"] = ",".join(map(str, row["fanouts"]))
    return {column: _plain(value) for column, value in row.items()}


def _plain(value: object) -> object:
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return str(value).encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8


def versions_text(cell: Result) -> str:
    """`python 3.11.7, torch 2.3.1`."""
    return ", ".join(f"{package} {version}" for package, version in cell.get("proof", {}).get("versions", {}).items())


def load_records(*paths: str | os.PathLike[str], per: str = "cell") -> "pandas.DataFrame":
    """These records as one tidy frame, with a row for each cell, or with `per="batch"` for each timed batch."""
    import pandas

    one_of("per", per, ("cell", "batch"))
    for path in paths or [None]:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"load_records takes paths, as in load_records('a.json', 'b.json'), not {quote(path)}")
    rows = [row for path in paths for row in _rows(os.fspath(path), per)]
    frame = pandas.DataFrame(rows, columns=[*COLUMNS, *["round", "batch", "seconds"] * (per == "batch")])
    kinds = dict.fromkeys(_FIGURES, "float64") | dict.fromkeys(("replace", "oversubscribed", "interpreted"), "boolean")
    frame = frame.astype(kinds | dict.fromkeys(_WHOLE, "Int64"), errors="ignore")
    started = frame["started"].astype("string")
    return frame.assign(started=pandas.to_datetime(started, errors="coerce", utc=True, format="ISO8601"))


def _rows(path: str, per: str) -> Iterator[dict[str, Any]]:
    record = Record.load(user_path(path))
    for cell in record.cells:
        row = flat_row(path, record, cell)
        if per == "cell":
            yield row
        elif cell.get("seconds_per_batch"):
            for number, waits in enumerate(cell["samples"]):
                yield from (row | {"round": number, "batch": at, "seconds": wait} for at, wait in enumerate(waits))
