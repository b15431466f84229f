"""Files that are only rows of numbers, with no header."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.lines import Lines, Text, line_error
from hopbench.graphs.readers.numbers import Blame, as_float32, as_numbers, as_whole_numbers
from hopbench.graphs.readers.plain import parse_plainly
from hopbench.graphs.readers.table import Places


def split_rows(
    path: Path, blocks: Iterable[Lines], width: int | None = None, pattern: str | None = None
) -> tuple[list[Any], Blame]:
    """The columns of lines that white space or `pattern` splits into `width` fields, or as many as the first has."""
    pieces, places = [], Places()
    for block in blocks:
        text = pc.ascii_trim_whitespace(block.text)
        rows = pc.split_pattern_regex(text, pattern) if pattern else pc.ascii_split_whitespace(text)
        if len(widths := pc.list_value_length(rows).to_numpy()):
            if (odd := widths != (width := width or int(widths[0]))).any():
                row = quote(" ".join(rows[at := int(odd.argmax())].as_py()))
                raise line_error(
                    path, block.numbers[at], f"{row} has {counted(widths[at], 'field')}, not {width}: mend it"
                )
            pieces.append([pc.list_element(rows, column) for column in range(width)])
            places.add(path, block.numbers)
    return [pa.chunked_array([own[at] for own in pieces], pa.string()) for at in range(width or 1)], places.blame


def _tidied(block: Lines) -> Lines:
    """Quotes, and separators at the end of a line, are a spreadsheet's doing and mean nothing."""
    block = Lines(pc.replace_substring_regex(block.text, r'"|[\s,;"]+$', ""), block.numbers)
    return block.where(block.matching(r"\S"))


def _gap(start: Lines) -> str:
    """Beside semicolons, commas are decimal marks."""
    return rf"\s*{';' if start.matching(';').any() else ','}\s*|\s+"


def read_columns(path: Path, width: int | None = None) -> tuple[list[Any], Blame]:
    text = Text(path)
    gap = _gap(start := _tidied(text.start()))
    return split_rows(path, map(_tidied, text.lines(16 * (width or _width(start, gap)))), width, gap)


def _width(start: Lines, gap: str) -> int:
    return len(pc.split_pattern_regex(pc.ascii_trim_whitespace(start.text[:1]), gap).flatten()) or 1


def read_grid(path: Path, width: int | None = None) -> tuple[Array, Blame]:
    """Integers if all are, of 32 bits if they fit, else float32. In plain rows with commas, a missing value is NaN."""
    text, pieces, places = Text(path), [], Places()
    gap, first = _gap(start := _tidied(untidy := text.start())), untidy.text[0].as_py()
    width = width or (first.count(",") + 1 if "," in first and ";" not in first else _width(start, gap))
    numbers: Any
    for block in text.blocks(12 * width):
        kinds = [pa.int64()] * (not block.data.translate(None, b"0123456789,-\n")) + [pa.float64()]
        parsed = (parse_plainly(block, ",", width, range(width), kind) for kind in kinds if ";" not in gap)
        if columns := next(filter(None, parsed), None):
            numbers, values = block.numbers, [own.to_numpy(zero_copy_only=False) for own in columns]
        else:
            columns, blame = split_rows(path, [lines := _tidied(block.lines())], width, gap)
            numbers, values = lines.numbers, [as_numbers(own, "value", blame) for own in columns]
        rows, earlier = np.stack(values, axis=1), places.count
        places.add(path, numbers)
        if rows.dtype.kind == "f":
            pieces.append(as_float32(rows, lambda row, problem: places.blame(earlier + row, problem)))  # noqa: B023
        else:
            pieces.append(rows.astype(np.int32) if rows.size and -(2**31) <= rows.min() <= rows.max() < 2**31 else rows)
    kind = np.float32 if any(own.dtype.kind == "f" for own in pieces) else None
    return np.concatenate([np.empty((0, width), np.int32), *pieces], dtype=kind, casting="unsafe"), places.blame


def read_whole_grid(path: Path, highest: list[int], what: str) -> tuple[Array, Blame]:
    """Whole numbers from 0, each column's up to its own `highest`."""
    rows, blame = read_grid(path, len(highest))
    if rows.dtype.kind == "f":  # float32 has rounded them
        columns, blame = read_columns(path, len(highest))
        rows = np.stack([as_whole_numbers(own, what, blame) for own in columns], axis=1)
    for column, most in zip(rows.T, highest, strict=True):
        if (outside := (column < 0) | (column > most)).any():
            raise blame(at := int(outside.argmax()), f"{what} {column[at]} is not from 0 to {most:,}: mend the row")
    return rows, blame


def require_rows(path: Path, found: int, count: int, owner: str) -> None:
    if found != count:
        raise InputError(
            f"{path} has {counted(found, 'row')}, but the data set has {counted(count, owner)}: give each one"
        )
