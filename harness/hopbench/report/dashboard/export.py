"""The lines of the CSV export."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from hopbench.report.dashboard.sources import Source, all_results
from hopbench.report.frame import COLUMNS, flat_row

# A spreadsheet takes a field that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def csv_data(sources: Sequence[Source]) -> dict[str, Any]:
    lines = {
        source.id_of(result): _csv_line(flat_row(source.name, source.record, result).values())
        for source, result in all_results(sources)
    }
    return {"header": _csv_line(COLUMNS), "lines": lines}


def _csv_line(values: Iterable[object]) -> str:
    """Text that would be run as a formula gets an apostrophe before it."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
        for value in values
    )
    return line.getvalue()
