"""Fast ways for text with nothing odd in it. Each gives None for any other, which its caller then reads with care."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.lines import Block, matching

_ZERO, _MINUS = b"0-"


def parse_plainly(
    block: Block, separator: str, width: int, wanted: Sequence[int], kind: Any = None
) -> list[Any] | None:
    """These columns, as strings or of Arrow type `kind`, if each line is one row of `width` fields."""
    data, names = block.data, list(map(str, range(width)))
    if separator == " ":  # it stands for any run of white space, which Arrow would take for empty fields
        data = data.replace(b"\t", b" ")
        if data[:1] == b" " or data[-1:] == b" " or matching(pa.array([data], pa.string()), "  |\n | \n|[\v\f]")[0]:
            return None
    if b'"' in data:  # Arrow would read "1"2 as 12
        mark = re.escape(separator)
        field = rf'("([^"\n]|"")*"|[^"{mark}\n]*)'
        if not matching(pa.array([data], pa.string()), rf"^{field}([{mark}\n]{field})*$")[0]:
            return None
    chosen = [names[column] for column in dict.fromkeys(wanted)]
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, block_size=1 << 21),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(chosen, kind or pa.string()), include_columns=chosen
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [table[names[column]].combine_chunks() for column in wanted] if len(table) == len(block.numbers) else None


def characters(strings: Any) -> tuple[Array, Array]:
    """An Arrow array's bytes, and where in them each string starts, followed by their count."""
    _, offsets, data = strings.buffers()
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    bounds = np.frombuffer(offsets, width)[strings.offset : strings.offset + len(strings) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def has_only(strings: Any, allowed: bytes) -> bool:
    """Of an array or a chunked one."""
    chunks = filter(len, getattr(strings, "chunks", [strings]))
    return not any(characters(chunk)[0].tobytes().translate(None, allowed) for chunk in chunks)


def cast_plainly(strings: Any, allowed: bytes, kind: Any) -> Array | None:
    """Arrow alone would take `0x10` and `nan` for numbers."""
    try:
        return np.asarray(strings.cast(kind).to_numpy()) if has_only(strings, allowed) else None
    except pa.ArrowInvalid:
        return None


def plain_integers(strings: Any) -> Array | None:
    """Only if each is spelled as Python would: `007` and `-0` are not."""
    if (values := cast_plainly(strings, b"0123456789-", pa.int64())) is None:
        return None
    data, bounds = characters(strings)
    firsts = data[bounds[:-1]]
    padded = ((firsts == _ZERO) & (np.diff(bounds) > 1)).any() or (
        data[bounds[:-1][firsts == _MINUS] + 1] == _ZERO
    ).any()
    return None if padded else values
