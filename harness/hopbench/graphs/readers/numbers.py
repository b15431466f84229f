"""Columns of text as numbers: exactly, or with an error that names the line."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.layout import NUMBER
from hopbench.graphs.readers.lines import Lines, line_error

# Makes the error for a row, given its number and the problem.
Blame = Callable[[int, str], Exception]

_WHOLE = r"^[-+]?\d+$"
_ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[-+]\d\d:?\d\d)?)?$"


def _matching(column: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(column, pattern).to_numpy(zero_copy_only=False))


def _refuse_first(bad: Array, column: Any, what: str, problem: str, blame: Blame) -> None:
    if bad.any():
        raise blame(at := int(bad.argmax()), f"{what} {quote(column[at].as_py())} {problem}")


def as_numbers(column: Any, what: str, blame: Blame, exact: bool = False) -> Array:
    """int64 if all are written as whole numbers, and otherwise float64. A comma may be the decimal mark."""
    _refuse_first(~_matching(column, NUMBER), column, what, "is not a number: mend the row", blame)
    text = pc.utf8_ltrim(column, "+")
    if _matching(column, _WHOLE).all():
        long = np.flatnonzero(_matching(column, r"\d{19}"))
        too_long = np.zeros(len(column), bool)
        too_long[long] = [len(own) > 100 or abs(int(own)) >= 2**63 for own in text.take(long).to_pylist()]
        _refuse_first(too_long, column, what, "does not fit in 64 bits: use a larger unit", blame)
        return np.asarray(text.cast(pa.int64()).to_numpy())
    if (commas := _matching(column, ",")).any():
        # 1,500 may be either, unless another value shows that commas are decimal marks and points are not.
        if _matching(column, r"\.").any() or _matching(column, r"^[-+]?[1-9]\d{0,2},\d{3}$")[commas].all():
            _refuse_first(commas, column, what, "may have a decimal comma or a thousands one: write it plainly", blame)
        text = pc.replace_substring(text, ",", ".")
    values = np.asarray(text.cast(pa.float64()).to_numpy())
    _refuse_first(~np.isfinite(values), column, what, "is too large: use a larger unit", blame)
    if exact:
        rounded = _matching(column, r"^[-+]?\d{16,}([.,]0*)?$") & (np.abs(values) >= 2**53)
        _refuse_first(rounded, column, what, "would lose digits beside fractions: write all as whole numbers", blame)
    return values


def as_whole_numbers(column: Any, what: str, blame: Blame, lowest: int = -(2**53), highest: int = 2**53) -> Array:
    values = as_numbers(column, what, blame)
    _refuse_first(values != np.floor(values), column, what, "is not a whole number: mend the row", blame)
    outside = (values < lowest) | (values > highest)
    _refuse_first(outside, column, what, f"is not from {lowest:,} to {highest:,}: mend the row", blame)
    return values.astype(np.int64)


def as_weights(column: Any, blame: Blame) -> Array:
    values = as_numbers(column, "weight", blame)
    _refuse_first(
        values < 0, column, "weight", "is negative: weights are 0 or more, so shift them or drop --weight", blame
    )
    return values.astype(np.float64)


def as_times(column: Any, blame: Blame) -> Array:
    """Numbers as they are, or ISO dates as seconds since 1970. A date with no zone is in UTC."""
    if 2 * (is_date := _matching(column, _ISO_DATE)).sum() <= len(column):
        advice = "is not a number or a date such as 2024-01-31 12:00: mend the row"
        _refuse_first(~_matching(column, NUMBER), column, "time", advice, blame)
        return as_numbers(column, "time", blame, exact=True)
    import pandas

    dates = pandas.to_datetime(column.to_pandas(), format="ISO8601", utc=True, errors="coerce")
    _refuse_first(~is_date | dates.isna().to_numpy(), column, "time", "is not a date, as most are: mend the row", blame)
    finer = _matching(column, r"\.\d{6}0*[1-9]")
    _refuse_first(finer, column, "time", "is finer than a microsecond: write times as whole nanoseconds", blame)
    micros = dates.dt.tz_localize(None).to_numpy().astype("datetime64[us]").astype(np.int64)
    return np.asarray(micros / 1e6 if (micros % 10**6).any() else micros // 10**6)


def split_rows(path: Path, blocks: Iterable[Lines], pattern: str, width: int | None = None) -> tuple[list[Any], Blame]:
    """The columns of lines that `pattern` splits into `width` fields, or into as many as the first has."""
    rows, numbers = [], [np.empty(0, np.int64)]
    for block in blocks:
        rows.append(pc.split_pattern_regex(pc.ascii_trim_whitespace(block.text), pattern))
        numbers.append(block.numbers)
    lines, fields = np.concatenate(numbers), pa.chunked_array(rows, pa.list_(pa.string()))

    def blame(row: int, problem: str) -> InputError:
        return line_error(path, lines[row], problem)

    widths = pc.list_value_length(fields).to_numpy()
    width = width or (int(widths[0]) if len(widths) else 1)
    if (odd := widths != width).any():
        at = int(odd.argmax())
        raise blame(
            at, f"{quote(' '.join(fields[at].as_py()))} has {counted(widths[at], 'field')}, not {width}: mend it"
        )
    return [pc.list_element(fields, column) for column in range(width)], blame
