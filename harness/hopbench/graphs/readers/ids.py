"""Numbering a file's nodes from 0, in sorted order of their ids: as integers if all are, else as text."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.layout import NUMBER
from hopbench.graphs.readers.numbers import Blame

_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_AS_TEXT = "mend the row, or give --text-ids to take every id as a name"


def encode(column: Any) -> tuple[Array, Any]:
    """A chunked column of strings as a code for each row, and the distinct strings that the codes index."""
    encoded = pc.dictionary_encode(column).unify_dictionaries()
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks]), encoded.chunk(0).dictionary


def compact(sources: Any, destinations: Any, as_text: bool, blame: Blame) -> tuple[Array, Array, Array | list[str]]:
    """`src` and `dst` as node numbers, and each node's id in the file."""
    codes, names = encode(pa.chunked_array([*sources.chunks, *destinations.chunks]))
    ends = codes.reshape(2, -1)

    def blame_name(code: int, problem: str) -> Exception:
        return blame(int((ends == code).any(axis=0).argmax()), f"id {quote(names[code].as_py())} {problem}")

    integers = None if as_text else _integers(names, ends, blame_name)
    ids: Array | list[str]
    if integers is None:
        order = pc.sort_indices(names).to_numpy()
        ids, numbers = names.take(order).to_pylist(), np.argsort(order)
    else:
        ids, numbers = np.unique(integers, return_inverse=True)
    src, dst = numbers.astype(np.int32)[ends]
    return src, dst, ids


def _integers(names: Any, ends: Array, blame: Blame) -> Array | None:
    """Each name's value, or None if the ids are text. A stray word among numbers is an error."""
    is_number = pc.match_substring_regex(names, NUMBER).to_numpy(zero_copy_only=False)
    if not is_number.all():
        for codes in ends:
            numeric = is_number[codes]
            if len(codes) / 2 < numeric.sum() < len(codes):
                raise blame(int(codes[numeric.argmin()]), f"is not a number, unlike most in its column: {_AS_TEXT}")
        return None

    is_plain = pc.match_substring_regex(names, _PLAIN_INTEGER)
    values = pc.if_else(is_plain, names, "0").cast(pa.int64()).to_numpy().copy()
    respelled = []
    for code in np.flatnonzero(~is_plain.to_numpy(zero_copy_only=False)).tolist():
        name = names[code].as_py()
        if re.search(r"[eE][-+]?\d{4}", name) or (value := Decimal(name.replace(",", "."))) != int(value):
            raise blame(code, f"is not a whole number: {_AS_TEXT}")
        # 1.23457E+18 is what a spreadsheet leaves of a long id, and a float is exact only to 2**53.
        if int(value.as_tuple().exponent) > 0 or (abs(value) > 2**53 and not name.lstrip("+-").isdigit()):
            raise blame(code, "has lost its last digits to rounding: export the column as text")
        if abs(value) >= 2**63:
            return None
        values[code] = int(value)
        if re.match(r"^[-+]?0\d|.*[.,]000$", name):
            respelled.append(code)
    # 7 and 7.0 are surely one node. 7 and 007 may be two, and so may 7 and 7.000, which can mean 7000.
    if respelled:
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        if clashing := [code for code in respelled if counts[which[code]] > 1]:
            raise blame(clashing[0], f"and {values[clashing[0]]} may be one node or two: {_AS_TEXT}")
    return np.asarray(values)
