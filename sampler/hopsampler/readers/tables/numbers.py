"""Converts Arrow columns to numbers, either exactly or with an error that names the line.

Throughout, `label` is what an error calls a value, such as "weight".
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.tables.arrow_fast_path import INTEGER_CHARACTERS, has_only, try_cast
from hopsampler.readers.tables.table import RowError
from hopsampler.readers.tables.text_lines import matches

# A value of `decimal` for files with semicolons, in which 1.500 is as likely to mean 1500 as 1.5.
AMBIGUOUS_DECIMAL = "unknown"
CURRENCY_SIGNS = "$€£¥₹"
_DECIMAL_MARKS = {"point": ".", "comma": ","}
# Apostrophes and spaces separate thousands with either decimal mark.
_OTHER_THOUSANDS_SEPARATORS = "'\u2019 \u00a0\u202f"
_TOO_LARGE_FOR_INT64 = "does not fit in 64 bits: use a larger unit"


def _number_pattern(decimal_mark: str, thousands_separators: str) -> str:
    integer_part = rf"(\d+|[1-9]\d{{0,2}}([{thousands_separators}]\d{{3}})+)"
    return rf"^[-+]?({integer_part}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)([eE][-+]?\d+)?$"


_NUMBER_PATTERNS = {
    "point": _number_pattern(".", "," + _OTHER_THOUSANDS_SEPARATORS),
    "comma": _number_pattern(",", "." + _OTHER_THOUSANDS_SEPARATORS),
}


def reject_invalid(is_invalid: Array, column: Any, label: str, problem: str, row_error: RowError) -> None:
    """Raise an error that quotes the first invalid value, if there is one."""
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise row_error(row, f"{label} {quote(column[row].as_py())} {problem}")


def is_numeric(arrow_type: Any) -> bool:
    return bool(pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type))


def as_numbers(
    column: Any,
    label: str,
    row_error: RowError,
    decimal: str | None = None,
    exact: bool = False,
    expected: str = "a number",
) -> Array:
    """Return int64 if all values are written as integers, and otherwise float64.

    `decimal` is "point" or "comma", if known. `exact` rejects integers that float64 would round. `expected` describes
    a valid value in errors.
    """
    values: Array | None
    if is_numeric(column.type):
        values = _widen(column, label, row_error, expected)
    else:
        values = try_cast(column, INTEGER_CHARACTERS, pa.int64())
        if values is not None:
            return values
        values = _try_plain_floats(column, decimal)
        if values is None:
            values = _parse_formatted(column, label, row_error, decimal, exact, expected)
    reject_invalid(~np.isfinite(values), column, label, "is too large: use a larger unit", row_error)
    return values


def _widen(column: Any, label: str, row_error: RowError, expected: str) -> Array:
    """Convert a column that is already numeric to int64 or float64."""
    values = np.asarray(column.to_numpy())
    reject_invalid(np.isnan(values), column, label, f"is not {expected}: fix the row", row_error)
    if values.dtype.kind == "f":
        return values.astype(np.float64, copy=False)
    reject_invalid(values >= 2**63, column, label, _TOO_LARGE_FOR_INT64, row_error)
    return values.astype(np.int64, copy=False)


def _try_plain_floats(column: Any, decimal: str | None) -> Array | None:
    """The fast path for numbers with a decimal point. It leaves out values so large that they may be rounded."""
    if decimal in ("comma", AMBIGUOUS_DECIMAL):
        return None
    values = try_cast(column, INTEGER_CHARACTERS + b".eE", pa.float64())
    return values if values is not None and np.abs(values).max() < 2**53 else None


def _parse_formatted(
    column: Any, label: str, row_error: RowError, decimal: str | None, exact: bool, expected: str
) -> Array:
    """Parse numbers that may have a decimal comma, thousands separators, or the sign of one currency."""

    def reject(is_invalid: Array, problem: str) -> None:
        reject_invalid(is_invalid, column, label, problem, row_error)

    text = _strip_currency_sign(pc.replace_substring(column, "\u2212", "-"))  # U+2212 is the typographic minus
    is_valid = {name: matches(text, pattern) for name, pattern in _NUMBER_PATTERNS.items()}
    reject(~(is_valid["point"] | is_valid["comma"]), f"is not {expected}: fix the row")

    if decimal not in is_valid:
        if is_valid["point"].all() and is_valid["comma"].all():
            # No value settles it. A point is then assumed to be decimal, except in a file with semicolons.
            for name in ("comma", "point") if decimal == AMBIGUOUS_DECIMAL else ("comma",):
                problem = f"may have a decimal {name} or a thousands separator: use --decimal point or --decimal comma"
                reject(matches(text, f"[{_DECIMAL_MARKS[name]}]"), problem)
        decimal = max(is_valid, key=lambda name: np.count_nonzero(is_valid[name]))
    reject(~is_valid[decimal], f"is not a number with a decimal {decimal}: fix the row")

    # Drop plus signs and thousands separators.
    text = pc.replace_substring_regex(text, rf"^\+|[^-+\deE{_DECIMAL_MARKS[decimal]}]", "")
    if has_only(text, INTEGER_CHARACTERS):
        reject(_overflows_int64(text), _TOO_LARGE_FOR_INT64)
        return np.asarray(text.cast(pa.int64()).to_numpy())
    values = np.asarray(pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy())
    if exact:
        is_rounded = matches(text, r"^-?\d{16,}([.,]0*)?$") & (np.abs(values) >= 2**53)
        reject(is_rounded, "would lose digits in a column with fractions: write all values as whole numbers")
    return values


def _strip_currency_sign(text: Any) -> Any:
    """Remove the first value's currency sign from all values. Any other currency stays, and is rejected later."""
    first_value = text[0].as_py()
    for sign in CURRENCY_SIGNS:
        if sign in first_value:
            return pc.replace_substring_regex(text, rf"^([-+]?)[{sign}]\pZ?|\pZ?[{sign}]$", r"\1")
    return text


def _overflows_int64(integers: Any) -> Array:
    long_rows = np.flatnonzero(matches(integers, r"\d{19}"))
    overflows = np.zeros(len(integers), bool)
    # The length is tested first, because Python refuses to convert very long strings.
    overflows[long_rows] = [len(text) > 100 or abs(int(text)) >= 2**63 for text in integers.take(long_rows).to_pylist()]
    return overflows


def as_whole_numbers(
    column: Any, label: str, row_error: RowError, lowest: int = -(2**53), highest: int = 2**53
) -> Array:
    """Return int32 if the allowed range is non-negative and fits, and otherwise int64."""
    values = as_numbers(column, label, row_error)
    if values.dtype.kind == "f":
        reject_invalid(values != np.floor(values), column, label, "is not a whole number: fix the row", row_error)
    problem = f"is outside the range {lowest:,} to {highest:,}: fix the row"
    reject_invalid((values < lowest) | (values > highest), column, label, problem, row_error)
    return values.astype(np.int32 if lowest >= 0 and highest < 2**31 else np.int64, copy=False)


def as_weights(column: Any, row_error: RowError, decimal: str | None = None) -> Array:
    values = as_numbers(column, "weight", row_error, decimal)
    problem = "is negative: weights must be 0 or more, so shift them or remove --weight"
    reject_invalid(values < 0, column, "weight", problem, row_error)
    return values.astype(np.float64, copy=False)


def as_float32(rows: Array, row_error: RowError) -> Array:
    """Convert a 2-D array, and reject finite values that would become infinite."""
    overflows = ((np.abs(rows) > np.finfo(np.float32).max) & np.isfinite(rows)).any(axis=1)
    if overflows.any():
        raise row_error(int(overflows.argmax()), "a value is too large for float32: use a larger unit")
    return rows.astype(np.float32)
