"""Converts a time column: numbers stay as they are, and dates become seconds since 1970.

pandas is not used to infer a date format, because it silently picks an order of day and month.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.graph.arrays import Array
from hopsampler.readers.tables.numbers import as_numbers, is_numeric, reject_invalid
from hopsampler.readers.tables.table import RowError
from hopsampler.readers.tables.text_lines import matches

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])} | {"sept": 9}

# The pattern for a date in lowercase. Which of its three parts are the day, month and year is decided afterwards.
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_NUMBER_OR_MONTH = r"\d{1,4}|[a-z]{3,9}"
_GAP = r"(?:st|nd|rd|th)?[-/., ]+"
_DAY = rf"(?P<part1>{_NUMBER_OR_MONTH}){_GAP}(?P<part2>{_NUMBER_OR_MONTH}){_GAP}(?P<part3>\d{{4}}|\d\d?)"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
_AM_PM = r"\pZ?(?P<am_pm>[ap])\.?m\.?"
_ZONE = r" ?(?:z|utc|gmt)?(?:(?P<offset_sign>[-+])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?)?"
_DATE = rf"^(?:{_WEEKDAY})?{_DAY}(?:(?:t|,? +(?:at )?){_CLOCK}(?:{_AM_PM})?{_ZONE})?$"

# Two-digit years from this one on are in the 1900s, as in POSIX.
_CENTURY_PIVOT = 69
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MICROSECONDS_PER_SECOND = 10**6
_DAY_FIRST, _MONTH_FIRST = 0, 1
_TOO_PRECISE = "is finer than a microsecond: write the times as whole numbers of nanoseconds"


class _Interpretations(NamedTuple):
    """Dates read in both orders. The first two arrays have one row for `_DAY_FIRST` and one for `_MONTH_FIRST`."""

    microseconds: Array
    is_valid: Array
    is_too_precise: Array


def as_times(
    column: Any, row_error: RowError, decimal: str | None, date_order: str | None, are_dates: bool = False
) -> Array:
    """Convert a chunked Arrow column. A date without a time zone is taken as UTC.

    `date_order` is "day-first" or "month-first", if known. `are_dates` rules out plain numbers in a text column.
    """
    if pa.types.is_temporal(column.type):
        return _from_temporal_type(column, row_error)
    if is_numeric(column.type) or not (are_dates or _starts_with_dates(column)):
        expected = "a number or a date such as 2024-01-31 12:00"
        return as_numbers(column, "time", row_error, decimal, exact=True, expected=expected)

    # Arrow parses ISO 8601 much faster, if either all dates have a time zone or none has.
    for zone in (None, "UTC"):
        timestamp_type = pa.timestamp("us", zone)
        with suppress(pa.ArrowInvalid):
            column[:100].cast(timestamp_type)  # fails early, since failing on every row would take long
            return _to_seconds(column.cast(timestamp_type).cast(pa.int64()).to_numpy(), _MICROSECONDS_PER_SECOND)
    return _to_seconds(_parse_dates(column, row_error, date_order), _MICROSECONDS_PER_SECOND)


def _starts_with_dates(column: Any) -> bool:
    return bool(matches(pc.utf8_lower(column[:1000]), _DATE).mean() > 0.5)


def _from_temporal_type(column: Any, row_error: RowError) -> Array:
    timestamps = column if pa.types.is_timestamp(column.type) else column.cast(pa.timestamp("ms"))
    ticks = timestamps.cast(pa.int64()).to_numpy()
    ticks_per_second = _TICKS_PER_SECOND[timestamps.type.unit]
    ticks_per_microsecond = max(1, ticks_per_second // _MICROSECONDS_PER_SECOND)
    reject_invalid(ticks % ticks_per_microsecond != 0, column, "time", _TOO_PRECISE, row_error)
    return _to_seconds(ticks, ticks_per_second)


def _to_seconds(ticks: Array, ticks_per_second: int) -> Array:
    """Return integers if all are whole seconds, and floats otherwise."""
    if (ticks % ticks_per_second).any():
        return np.asarray(ticks / ticks_per_second)
    return np.asarray(ticks // ticks_per_second)


def _parse_dates(column: Any, row_error: RowError, date_order: str | None) -> Array:
    """Return microseconds since 1970.

    Without `date_order`, the column must be valid in exactly one order of day and month, or mean the same in both.
    """
    microseconds, is_valid, is_too_precise = _interpret_column(column)
    is_date = is_valid[_DAY_FIRST] | is_valid[_MONTH_FIRST]
    reject_invalid(~is_date, column, "time", "is not a date, unlike most in its column: fix the row", row_error)
    reject_invalid(is_too_precise, column, "time", _TOO_PRECISE, row_error)
    if date_order is None and is_valid.all():
        problem = "could have the day or the month first: use --dates day-first or --dates month-first"
        reject_invalid(microseconds[_DAY_FIRST] != microseconds[_MONTH_FIRST], column, "time", problem, row_error)

    if date_order:
        order = _MONTH_FIRST if date_order == "month-first" else _DAY_FIRST
        reason = "which --dates requires"
    else:
        order = int(is_valid.sum(axis=1).argmax())
        reason = "unlike most in its column"
    first_part = "day" if order == _DAY_FIRST else "month"
    problem = f"is not a date with the {first_part} first, {reason}: fix the row"
    reject_invalid(~is_valid[order], column, "time", problem, row_error)
    return np.asarray(microseconds[order])


def _interpret_column(column: Any) -> _Interpretations:
    """Interpret a chunked column, parsing every distinct string of a chunk only once."""
    result = _Interpretations(
        microseconds=np.empty((2, len(column)), np.int64),
        is_valid=np.empty((2, len(column)), bool),
        is_too_precise=np.empty(len(column), bool),
    )
    start = 0
    for chunk in map(pc.dictionary_encode, column.chunks):
        stop = start + len(chunk)
        codes = chunk.indices.to_numpy()
        for per_row, per_string in zip(result, _interpret(chunk.dictionary), strict=True):
            per_row[..., start:stop] = per_string[..., codes]
        start = stop
    return result


def _interpret(strings: Any) -> _Interpretations:
    extracted = pc.extract_regex(pc.utf8_lower(strings), _DATE)
    groups = {field.name: text.fill_null("") for field, text in zip(extracted.type, extracted.flatten(), strict=True)}
    days, is_valid_day = _days_since_1970(groups)
    seconds, is_valid_time = _seconds_since_utc_midnight(groups)
    nanoseconds = _numbers(pc.utf8_rpad(groups["fraction"], 9, "0"))
    return _Interpretations(
        microseconds=(days * 86400 + seconds) * _MICROSECONDS_PER_SECOND + nanoseconds // 1000,
        is_valid=is_valid_day & is_valid_time,
        is_too_precise=nanoseconds % 1000 != 0,
    )


def _days_since_1970(groups: dict[str, Any]) -> tuple[Array, Array]:
    """Return the days and whether the date exists, both with one row per order of day and month."""
    part1, part2, part3 = (_numbers(groups[name]) for name in ("part1", "part2", "part3"))
    month_in_part1 = _month_numbers(groups["part1"])
    month_in_part2 = _month_numbers(groups["part2"])
    is_year_first = matches(groups["part1"], r"^\d{4}$")
    has_full_year_last = matches(groups["part3"], r"^\d{4}$")
    short_year = part3 + np.where(part3 < _CENTURY_PIVOT, 2000, 1900)
    year = np.select([is_year_first, has_full_year_last], [part1, part3], short_year)

    # These forms have only one reading: 2024-01-31 (or 2024-Jan-31), Jan 31 2024, and 31 Jan 2024.
    fixed_forms = [is_year_first, month_in_part1 > 0, month_in_part2 > 0]
    fixed_months = [part2 + month_in_part2, month_in_part1, month_in_part2]
    fixed_days = [part3, part2, part1]
    month = np.stack([np.select(fixed_forms, fixed_months, default) for default in (part2, part1)])
    day = np.stack([np.select(fixed_forms, fixed_days, default) for default in (part1, part2)])

    month_start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = month_start.astype("datetime64[D]") + (day - 1)
    is_valid = (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == month_start)
    is_valid &= is_year_first | matches(groups["part3"], r"\d\d")  # a year has at least two digits
    return date.astype(np.int64), is_valid


def _seconds_since_utc_midnight(groups: dict[str, Any]) -> tuple[Array, Array]:
    """Return the time of day, shifted by the time zone, and whether it is valid."""
    hour, minute, second = (_numbers(groups[name]) for name in ("hour", "minute", "second"))
    offset_hours = _numbers(groups["offset_hours"])
    has_am_pm = matches(groups["am_pm"], ".")
    is_valid = (hour < np.where(has_am_pm, 13, 24)) & (minute < 60) & (second < 61) & (offset_hours < 24)

    hour = np.where(has_am_pm, hour % 12 + np.where(matches(groups["am_pm"], "p"), 12, 0), hour)
    offset_sign = np.where(matches(groups["offset_sign"], "-"), -1, 1)
    offset_minutes = offset_sign * (60 * offset_hours + _numbers(groups["offset_minutes"]))
    return hour * 3600 + (minute - offset_minutes) * 60 + second, is_valid


def _numbers(strings: Any) -> Array:
    """Convert strings of digits. Anything else gives 0."""
    return np.asarray(pc.if_else(pc.utf8_is_decimal(strings), strings, "0").cast(pa.int64()))


def _month_numbers(strings: Any) -> Array:
    """Convert month names to the numbers 1 to 12. Anything else gives 0."""
    positions = pc.index_in(strings, pa.array(list(_MONTH_NUMBERS), strings.type))
    return np.asarray(pa.array(list(_MONTH_NUMBERS.values())).take(positions).fill_null(0))
