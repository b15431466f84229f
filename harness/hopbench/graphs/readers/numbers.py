"""Columns as numbers: exactly, or with an error that names the line."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.lines import matching
from hopbench.graphs.readers.plain import cast_plainly, has_only

# Makes the error for a row, given its number and the problem.
Blame = Callable[[int, str], Exception]

# In a file with semicolons, 1.500 is as likely to be fifteen hundred.
UNKNOWN_MARK = "unknown"
_SPELLINGS = {
    name: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for name, mark, group in (("point", ".", ",'’ \u00a0\u202f"), ("comma", ",", ".'’ \u00a0\u202f"))  # noqa: RUF001
}
MONEY = "$€£¥₹"


def refuse_first(bad: Array, column: Any, what: str, problem: str, blame: Blame) -> None:
    if bad.any():
        raise blame(at := int(bad.argmax()), f"{what} {quote(column[at].as_py())} {problem}")


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def as_numbers(
    column: Any, what: str, blame: Blame, decimal: str | None = None, exact: bool = False, kind: str = "a number"
) -> Array:
    """int64 if all are written as whole numbers, and otherwise float64. `decimal` is "point" or "comma", if known."""
    if is_numeric(column.type):
        values = np.asarray(column.to_numpy())
        refuse_first(np.isnan(values), column, what, f"is not {kind}: mend the row", blame)
        if values.dtype.kind != "f":
            refuse_first(values >= 2**63, column, what, "does not fit in 64 bits: use a larger unit", blame)
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
    elif (whole := cast_plainly(column, b"0123456789-", pa.int64())) is not None:
        return whole
    else:
        plain = None if decimal in ("comma", UNKNOWN_MARK) else cast_plainly(column, b"0123456789-.eE", pa.float64())
        is_safe = plain is not None and np.abs(plain).max() < 2**53
        values = plain if plain is not None and is_safe else _spelled(column, what, blame, decimal, exact, kind)
    refuse_first(~np.isfinite(values), column, what, "is too large: use a larger unit", blame)
    return values


def _spelled(column: Any, what: str, blame: Blame, decimal: str | None, exact: bool, kind: str) -> Array:
    """With either decimal mark, thousands marks, and one currency's sign."""
    text = pc.replace_substring(column, "\u2212", "-")
    if sign := next((own for own in MONEY if own in text[0].as_py()), None):
        text = pc.replace_substring_regex(text, rf"^([-+]?)[{sign}]\pZ?|\pZ?[{sign}]$", r"\1")
    fits = {name: matching(text, pattern) for name, pattern in _SPELLINGS.items()}
    refuse_first(~(fits["point"] | fits["comma"]), column, what, f"is not {kind}: mend the row", blame)
    if decimal not in fits:
        if fits["point"].all() and fits["comma"].all():
            for mark, name in ((",", "comma"), (".", "point"))[: 1 + (decimal == UNKNOWN_MARK)]:
                doubt = f"may have a decimal {name} or a thousands one: give --decimal point or --decimal comma"
                refuse_first(matching(text, f"[{mark}]"), column, what, doubt, blame)
        decimal = max(fits, key=lambda name: np.count_nonzero(fits[name]))
    refuse_first(~fits[decimal], column, what, f"is not a number with a decimal {decimal}: mend the row", blame)
    text = pc.replace_substring_regex(text, rf"^\+|[^-+\deE{'.' if decimal == 'point' else ','}]", "")
    if has_only(text, b"0123456789-"):
        long = np.flatnonzero(matching(text, r"\d{19}"))
        too_long = np.zeros(len(text), bool)
        too_long[long] = [len(own) > 100 or abs(int(own)) >= 2**63 for own in text.take(long).to_pylist()]
        refuse_first(too_long, column, what, "does not fit in 64 bits: use a larger unit", blame)
        return np.asarray(text.cast(pa.int64()).to_numpy())
    values = np.asarray(pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy())
    if exact:
        rounded = matching(text, r"^-?\d{16,}([.,]0*)?$") & (np.abs(values) >= 2**53)
        refuse_first(rounded, column, what, "would lose digits beside fractions: write all as whole numbers", blame)
    return values


def as_whole_numbers(column: Any, what: str, blame: Blame, lowest: int = -(2**53), highest: int = 2**53) -> Array:
    values = as_numbers(column, what, blame)
    if values.dtype.kind == "f":
        refuse_first(values != np.floor(values), column, what, "is not a whole number: mend the row", blame)
    outside = (values < lowest) | (values > highest)
    refuse_first(outside, column, what, f"is not from {lowest:,} to {highest:,}: mend the row", blame)
    return values.astype(np.int32 if lowest >= 0 and highest < 2**31 else np.int64, copy=False)


def as_weights(column: Any, blame: Blame, decimal: str | None = None) -> Array:
    values = as_numbers(column, "weight", blame, decimal)
    advice = "is negative: weights are 0 or more, so shift them or drop --weight"
    refuse_first(values < 0, column, "weight", advice, blame)
    return values.astype(np.float64, copy=False)


def as_float32(rows: Array, blame: Blame) -> Array:
    if (huge := ((np.abs(rows) > np.finfo(np.float32).max) & np.isfinite(rows)).any(axis=1)).any():
        raise blame(int(huge.argmax()), "a value is too large for float32: use a larger unit")
    return rows.astype(np.float32)
