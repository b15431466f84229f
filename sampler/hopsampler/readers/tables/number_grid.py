"""Reads text files that are only rows of numbers, with no header, as OGB, TUDataset and Matrix Market have them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import InputError, counted, quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.tables.arrow_fast_path import try_parse_block
from hopsampler.readers.tables.numbers import as_float32, as_numbers, as_whole_numbers
from hopsampler.readers.tables.table import RowError, RowLocations
from hopsampler.readers.tables.text_lines import Block, Lines, TextFile, line_error

_COMMA_OR_SPACE = r"\s*,\s*|\s+"
_SEMICOLON_OR_SPACE = r"\s*;\s*|\s+"


def split_into_columns(
    path: Path, blocks: Iterable[Lines], width: int | None = None, separator_pattern: str | None = None
) -> tuple[list[Any], RowError]:
    """Split lines at white space, or at `separator_pattern`, into columns of Arrow strings.

    Every line must have `width` fields, which defaults to the number in the first line.
    """
    chunks = []
    locations = RowLocations()
    for lines in blocks:
        if not len(lines):
            continue
        text = pc.ascii_trim_whitespace(lines.text)
        rows = pc.split_pattern_regex(text, separator_pattern) if separator_pattern else pc.ascii_split_whitespace(text)
        widths = pc.list_value_length(rows).to_numpy()
        width = width or int(widths[0])
        is_ragged = widths != width
        if is_ragged.any():
            row = int(is_ragged.argmax())
            problem = f"{quote(' '.join(rows[row].as_py()))} has {counted(widths[row], 'field')}, not {width}"
            raise line_error(path, lines.line_numbers[row], f"{problem}: fix the row")
        chunks.append([pc.list_element(rows, column) for column in range(width)])
        locations.add(path, lines.line_numbers)
    columns = [pa.chunked_array([chunk[column] for chunk in chunks], pa.string()) for column in range(width or 1)]
    return columns, locations.error


def _clean(lines: Lines) -> Lines:
    """Drop blank lines, and the quotes and trailing separators that a spreadsheet adds."""
    cleaned = Lines(pc.replace_substring_regex(lines.text, r'"|[\s,;"]+$', ""), lines.line_numbers)
    return cleaned.select(cleaned.matches(r"\S"))


def _detect_separator_pattern(first_lines: Lines) -> str:
    """In a file with semicolons, commas are decimal marks."""
    return _SEMICOLON_OR_SPACE if first_lines.matches(";").any() else _COMMA_OR_SPACE


def _detect_width(first_lines: Lines, separator_pattern: str) -> int:
    first_line = pc.ascii_trim_whitespace(first_lines.text[:1])
    return len(pc.split_pattern_regex(first_line, separator_pattern).flatten()) or 1


def read_text_columns(path: Path, width: int | None = None) -> tuple[list[Any], RowError]:
    """Read a file's columns as Arrow strings."""
    file = TextFile(path)
    first_lines = _clean(file.first_lines())
    separator_pattern = _detect_separator_pattern(first_lines)
    bytes_per_line = 16 * (width or _detect_width(first_lines, separator_pattern))
    return split_into_columns(path, map(_clean, file.lines(bytes_per_line)), width, separator_pattern)


def read_grid(path: Path, width: int | None = None) -> tuple[Array, RowError]:
    """Read a file as a 2-D array: integers if all values are (int32 if they fit), and otherwise float32.

    In a clean comma-separated block, a missing value becomes NaN.
    """
    file = TextFile(path)
    raw_lines = file.first_lines()
    first_lines = _clean(raw_lines)
    separator_pattern = _detect_separator_pattern(first_lines)
    if not width:
        first_line = raw_lines.text[0].as_py()
        if "," in first_line and ";" not in first_line:
            width = first_line.count(",") + 1  # counts missing values at the end of the line too
        else:
            width = _detect_width(first_lines, separator_pattern)

    locations = RowLocations()
    chunks = []
    for block in file.blocks(bytes_per_line=12 * width):
        rows, line_numbers = _parse_block(path, block, width, separator_pattern)
        first_row = locations.num_rows
        locations.add(path, line_numbers)
        chunks.append(_narrow(rows, locations, first_row))
    dtype = np.float32 if any(chunk.dtype.kind == "f" for chunk in chunks) else None
    grid = np.concatenate([np.empty((0, width), np.int32), *chunks], dtype=dtype, casting="unsafe")
    return grid, locations.error


def _parse_block(path: Path, block: Block, width: int, separator_pattern: str) -> tuple[Array, Any]:
    """Return a block's rows as int64 or float64, and their line numbers."""
    if separator_pattern == _COMMA_OR_SPACE:
        may_be_integers = not block.data.translate(None, b"0123456789,-\n")
        arrow_types = [pa.int64(), pa.float64()] if may_be_integers else [pa.float64()]
        for arrow_type in arrow_types:
            if columns := try_parse_block(block, ",", width, range(width), arrow_type):
                rows = np.stack([column.to_numpy(zero_copy_only=False) for column in columns], axis=1)
                return rows, block.line_numbers
    lines = _clean(block.lines())
    columns, row_error = split_into_columns(path, [lines], width, separator_pattern)
    return np.stack([as_numbers(column, "value", row_error) for column in columns], axis=1), lines.line_numbers


def _narrow(rows: Array, locations: RowLocations, first_row: int) -> Array:
    """Convert a block to 32 bits, except for integers that need more."""
    if rows.dtype.kind == "f":
        return as_float32(rows, lambda row, problem: locations.error(first_row + row, problem))
    if rows.size and rows.min() >= -(2**31) and rows.max() < 2**31:
        return rows.astype(np.int32)
    return rows


def read_integer_grid(path: Path, max_values: list[int], label: str) -> tuple[Array, RowError]:
    """Read one column of non-negative integers per entry of `max_values`. `label` names a value in errors."""
    rows, row_error = read_grid(path, len(max_values))
    if rows.dtype.kind == "f":  # float32 may have rounded them, so read them again
        columns, row_error = read_text_columns(path, len(max_values))
        rows = np.stack([as_whole_numbers(column, label, row_error) for column in columns], axis=1)
    for values, max_value in zip(rows.T, max_values, strict=True):
        is_out_of_range = (values < 0) | (values > max_value)
        if is_out_of_range.any():
            row = int(is_out_of_range.argmax())
            raise row_error(row, f"{label} {values[row]} is outside the range 0 to {max_value:,}: fix the row")
    return rows, row_error


def require_row_count(path: Path, num_rows: int, expected: int, noun: str) -> None:
    """Check that a file has one row per node, edge or graph."""
    if num_rows != expected:
        raise InputError(
            f"{path} has {counted(num_rows, 'row')}, but the dataset has {counted(expected, noun)}: "
            f"it needs one row per {noun}"
        )
