"""A column of times: numbers as they are, and dates as seconds since 1970.

pandas is not asked to guess a date's format, since it picks an order of day and month without saying so.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.lines import matching
from hopbench.graphs.readers.numbers import Blame, as_numbers, is_numeric, refuse_first

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NAMES = [*_MONTHS, *(name[:3] for name in _MONTHS), "sept"]
_PART, _GAP = r"\d{1,4}|[a-z]{3,9}", r"(?:st|nd|rd|th)?[-/., ]+"
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?(?P<a>{_PART}){_GAP}(?P<b>{_PART}){_GAP}(?P<c>\d{{4}}|\d\d?)"
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?:\pZ?(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<east>\d\d):?(?P<more>\d\d)?)?)?$"
)
# Years of two digits from this on are in the 1900s, as in POSIX.
_PIVOT = 69
_FINER = "is finer than a microsecond: write times as whole nanoseconds"


def as_times(column: Any, blame: Blame, decimal: str | None, order: str | None, are_dates: bool = False) -> Array:
    """Of a chunked column. `order` is "day-first" or "month-first", if known. A date with no zone is in UTC."""
    if pa.types.is_temporal(column.type):
        stamps = column if pa.types.is_timestamp(column.type) else column.cast(pa.timestamp("ms"))
        ticks, a_second = stamps.cast(pa.int64()).to_numpy(), 1000 ** ("s", "ms", "us", "ns").index(stamps.type.unit)
        refuse_first(ticks % max(1, a_second // 10**6) != 0, column, "time", _FINER, blame)
        return _seconds(ticks, a_second)
    if is_numeric(column.type) or not (are_dates or matching(pc.utf8_lower(column[:1000]), _DATE).mean() > 0.5):
        return as_numbers(
            column, "time", blame, decimal, exact=True, kind="a number or a date such as 2024-01-31 12:00"
        )
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            column[:100].cast(iso := pa.timestamp("us", zone))  # failing on every row would take long
            return _seconds(column.cast(iso).cast(pa.int64()).to_numpy(), 10**6)
    return _seconds(_spelled(column, blame, order), 10**6)


def _seconds(ticks: Array, a_second: int) -> Array:
    return np.asarray(ticks / a_second if (ticks % a_second).any() else ticks // a_second)


def _spelled(column: Any, blame: Blame, order: str | None) -> Array:
    """Microseconds. Each date is read in both orders, and the column must fit exactly one, or mean the same in both."""
    micros, fits = np.empty((2, len(column)), np.int64), np.empty((2, len(column)), bool)
    is_finer, start = np.empty(len(column), bool), 0
    for chunk in map(pc.dictionary_encode, column.chunks):
        rows, codes = slice(start, start := start + len(chunk)), chunk.indices.to_numpy()
        micros[:, rows], fits[:, rows], is_finer[rows] = (own[..., codes] for own in _readings(chunk.dictionary))
    refuse_first(~(fits[0] | fits[1]), column, "time", "is not a date, as most are: mend the row", blame)
    refuse_first(is_finer, column, "time", _FINER, blame)
    if order is None and fits.all():
        doubt = "may have the day or the month first: give --dates day-first or --dates month-first"
        refuse_first(micros[0] != micros[1], column, "time", doubt, blame)
    chosen = int(order == "month-first" if order else fits.sum(axis=1).argmax())
    misfit = f"is not a date with the {('day', 'month')[chosen]} first, as {'--dates says' if order else 'most are'}"
    refuse_first(~fits[chosen], column, "time", f"{misfit}: mend the row", blame)
    return np.asarray(micros[chosen])


def _readings(texts: Any) -> tuple[Array, Array, Array]:
    """With the day first and with the month first: the microseconds, and whether there is such a date. Then, whether
    each is too fine.
    """
    found = pc.extract_regex(pc.utf8_lower(texts), _DATE)
    parts = {field.name: own.fill_null("") for field, own in zip(found.type, found.flatten(), strict=True)}
    parts["fraction"] = pc.utf8_rpad(parts["fraction"], 9, "0")

    def number(name: str) -> Array:
        return np.asarray(pc.if_else(pc.utf8_is_decimal(parts[name]), parts[name], "0").cast(pa.int64()))

    def named_month(name: str) -> Array:
        places = np.asarray(pc.index_in(parts[name], pa.array(_MONTH_NAMES, parts[name].type)).fill_null(-1))
        return np.where(places < 0, 0, np.where(places < 24, places % 12 + 1, 9))

    a, b, c, first_named, second_named = *map(number, "abc"), *map(named_month, "ab")
    year_first, year_last = (matching(parts[name], r"^\d{4}$") for name in "ac")
    year = np.where(year_first, a, np.where(year_last, c, c + np.where(c < _PIVOT, 2000, 1900)))
    is_fixed = [year_first, first_named > 0, second_named > 0]
    months = np.stack([np.select(is_fixed, [b + second_named, first_named, second_named], own) for own in (b, a)])
    days = np.stack([np.select(is_fixed, [c, b, a], own) for own in (a, b)])
    month_starts = ((year - 1970) * 12 + months - 1).astype("datetime64[M]")
    dates = month_starts.astype("datetime64[D]") + (days - 1)
    hour, minute, second, fraction = map(number, ("hour", "minute", "second", "fraction"))
    has_half = matching(parts["half"], ".")
    fits = (months >= 1) & (months <= 12) & (dates.astype("datetime64[M]") == month_starts)
    fits &= (hour < np.where(has_half, 13, 24)) & (minute < 60) & (second < 61) & (number("east") < 24)
    fits &= year_first | matching(parts["c"], r"\d\d")
    hour = np.where(has_half, hour % 12 + 12 * matching(parts["half"], "p"), hour)
    east = (60 * number("east") + number("more")) * np.where(matching(parts["sign"], "-"), -1, 1)
    seconds = dates.astype(np.int64) * 86400 + hour * 3600 + (minute - east) * 60 + second
    return seconds * 10**6 + fraction // 1000, fits, fraction % 1000 != 0
