"""What a column's first values say about it: whether it can hold node ids, and whether two columns share theirs."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from hopsampler.readers.tables.numbers import CURRENCY_SIGNS

Values = Sequence[str]

NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
# A number with a currency sign, or with both thousands separators and a decimal mark.
_AMOUNT = (
    rf"[-+]?([{CURRENCY_SIGNS}] ?\d[\d.,]*|\d[\d.,]*\s?[{CURRENCY_SIGNS}]|\d{{1,3}}((,\d{{3}})+\.|(\.\d{{3}})+,)\d+)"
)
_DATE_OR_CLOCK = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d(:\d\d)?)([T ].*)?"
# Seconds or milliseconds since 1970, or a year.
_NUMERIC_TIME = r"([5-9]\d{8}|1\d{9})(\d{3})?(\.\d+)?|(19|20)\d\d"
_NOT_IDS = {
    "dates or times": _DATE_OR_CLOCK,
    "fractions": rf"[-+]?\d*[.,]\d*[1-9]\d*|{_AMOUNT}",
    "lists of features": r"\[.*\]|([\w.+-]*\d[,; ]+){2,}[\w.+-]*\d",
    "punctuation": r"\W+",
}


def is_number(field: str) -> bool:
    return re.match(NUMBER, field) is not None or re.fullmatch(_AMOUNT, field) is not None


def mostly_numbers(values: Values) -> bool:
    return 2 * sum(map(is_number, values)) > len(values)


def _mostly(pattern: str, values: Values) -> bool:
    return 2 * sum(bool(re.fullmatch(pattern, value[:200])) for value in values[:100]) > len(values[:100])


def what_else(values: Values) -> str | None:
    """What the column holds, if that is plainly not ids."""
    return next((kind for kind, pattern in _NOT_IDS.items() if _mostly(pattern, values)), None)


def may_be_times(values: Values) -> bool:
    return _mostly(f"{_DATE_OR_CLOCK}|{_NUMERIC_TIME}", values)


def are_intervals(starts: Values, ends: Values) -> bool:
    """Whether two columns hold times, and the second's are never the earlier."""
    in_order = all((len(start), start) <= (len(end), end) for start, end in zip(starts, ends, strict=True) if end)
    return may_be_times(starts) and (in_order or not mostly_numbers(starts))


def is_serial_number(values: Values) -> bool:
    are_integers = all(value.isdecimal() and len(value) < 20 for value in values)
    return len(values) >= 3 and are_integers and all(int(first) < int(second) for first, second in pairwise(values))


def is_flag(values: Values) -> bool:
    """Two values that alternate. The sources of a sorted edge list may be as few, but they do not."""
    return len(set(values)) == 2 < len(list(groupby(values)))


def share_ids(first: Values, second: Values) -> bool:
    return not set(first).isdisjoint(second)


def shape_of(value: str) -> str:
    """`paper:11` and `paper:57` have one shape, and so have `ann` and `bob`."""
    return re.sub(r"\d", "9", value) if re.search(r"\d", value) else re.sub(r"[^\W_]+", "a", value)


def look_alike(first: Values, second: Values) -> bool:
    usual_shapes = [Counter(map(shape_of, values)).most_common(1)[0][0] for values in (first, second)]
    return share_ids(first, second) or usual_shapes[0] == usual_shapes[1]
