"""Fast paths for clean text, built on Arrow's CSV reader and casts.

A `try_` function returns None if its input has anything unusual in it. The caller then falls back to a slower path,
which either handles the input or reports the exact line.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hopsampler.graph.arrays import Array
from hopsampler.readers.tables.text_lines import Block, matches

INTEGER_CHARACTERS = b"0123456789-"
_ZERO, _MINUS = b"0-"


def try_parse_block(
    block: Block, separator: str, width: int, columns: Sequence[int], arrow_type: Any = None
) -> list[Any] | None:
    """Parse these columns as strings, or as `arrow_type`, provided that every line is one row of `width` fields."""
    data = block.data
    if separator == " ":  # stands for any run of white space, in which Arrow would see empty fields
        data = data.replace(b"\t", b" ")
        if data[:1] == b" " or data[-1:] == b" " or contains(data, "  |\n | \n|[\v\f]"):
            return None
    if b'"' in data and not _quotes_enclose_whole_fields(data, separator):  # Arrow would read "1"2 as 12
        return None

    names = [str(column) for column in range(width)]
    selected_names = [names[column] for column in dict.fromkeys(columns)]
    column_types = dict.fromkeys(selected_names, arrow_type or pa.string())
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, block_size=1 << 21),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(check_utf8=False, column_types=column_types, include_columns=selected_names),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(block.line_numbers):
        return None
    return [table[names[column]].combine_chunks() for column in columns]


def contains(data: bytes, pattern: str) -> bool:
    """Search UTF-8 text with Arrow's regular expression engine, which runs in linear time."""
    return bool(matches(pa.array([data], pa.string()), pattern)[0])


def _quotes_enclose_whole_fields(data: bytes, separator: str) -> bool:
    escaped = re.escape(separator)
    field = rf'("([^"\n]|"")*"|[^"{escaped}\n]*)'
    return contains(data, rf"^{field}([{escaped}\n]{field})*$")


def string_buffers(strings: Any) -> tuple[Array, Array]:
    """Return an Arrow string array's bytes and offsets: string i is `data[offsets[i] : offsets[i + 1]]`."""
    _, offset_buffer, data_buffer = strings.buffers()
    offset_dtype = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    offsets = np.frombuffer(offset_buffer, offset_dtype)[strings.offset : strings.offset + len(strings) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return data, offsets - offsets[0]


def has_only(strings: Any, allowed: bytes) -> bool:
    """Whether an Arrow string array, chunked or not, consists only of the `allowed` bytes."""
    for chunk in getattr(strings, "chunks", [strings]):
        if len(chunk):
            data, _ = string_buffers(chunk)
            if data.tobytes().translate(None, allowed):
                return False
    return True


def try_cast(strings: Any, allowed: bytes, arrow_type: Any) -> Array | None:
    """Cast strings that consist only of the `allowed` bytes. Arrow alone would accept `0x10` and `nan` as numbers."""
    if not has_only(strings, allowed):
        return None
    try:
        return np.asarray(strings.cast(arrow_type).to_numpy())
    except pa.ArrowInvalid:
        return None


def try_canonical_integers(strings: Any) -> Array | None:
    """Cast strings to int64 if all are spelled as Python would print them, which `007` and `-0` are not."""
    values = try_cast(strings, INTEGER_CHARACTERS, pa.int64())
    if values is None:
        return None
    data, offsets = string_buffers(strings)
    starts = offsets[:-1]
    first_characters = data[starts]
    if ((first_characters == _ZERO) & (np.diff(offsets) > 1)).any():
        return None
    if (data[starts[first_characters == _MINUS] + 1] == _ZERO).any():
        return None
    return values
