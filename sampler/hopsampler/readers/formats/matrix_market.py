"""Reads a Matrix Market file, in which entry (i, j) is an edge from i to j.

SciPy's reader is not used, because it reads `2,5` as 2 and ignores whatever follows a number.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hopsampler.errors import InputError, counted, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.convert import from_entries
from hopsampler.readers.draft import Draft, Source
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import require_graph_memory
from hopsampler.readers.tables.number_grid import split_into_columns
from hopsampler.readers.tables.numbers import as_numbers, as_weights, as_whole_numbers
from hopsampler.readers.tables.table import RowError
from hopsampler.readers.tables.text_lines import Lines, TextFile, line_error

# It follows two percent signs, or only one if the file was written with printf.
_BANNER = "matrixmarket"
_VALUES_PER_ENTRY = {"pattern": 0, "integer": 1, "unsigned-integer": 1, "real": 1, "double": 1, "complex": 2}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
_COMMENT_OR_BLANK = r"^\s*(%|$)"


def find(path: Path, options: ReadOptions) -> Source | None:
    has_suffix = ".mtx" in [suffix.lower() for suffix in path.suffixes]
    if not (has_suffix or _starts_with_banner(path)):
        return None
    options.allow_general_and(("weight", "time", "decimal"), f"{path} is a Matrix Market file")
    return Source([path], lambda: _read(path, options))


def _starts_with_banner(path: Path) -> bool:
    try:
        _, line = _first_non_blank_line(TextFile(path).first_lines())
    except InputError:  # not text, which is for the table reader to handle
        return False
    return re.match(f"%+{_BANNER}", line.lower()) is not None


def _first_non_blank_line(lines: Lines) -> tuple[int, str]:
    index = int(lines.matches(r"\S").argmax())
    return int(lines.line_numbers[index]), str(lines.text[index].as_py()).strip()


def _read(path: Path, options: ReadOptions) -> Draft:
    blocks = TextFile(path).lines()
    first_block = list(islice(blocks, 1))  # empty for an empty file
    line_number, banner = _first_non_blank_line(first_block[0]) if first_block else (1, "")
    value_type, symmetry = _parse_banner(path, line_number, banner)
    is_symmetric = symmetry != "general"
    values_per_entry = _VALUES_PER_ENTRY[value_type]

    data_blocks = (lines.without(_COMMENT_OR_BLANK) for lines in chain(first_block, blocks))
    (num_rows, num_columns, num_entries), entry_blocks = _parse_size_line(path, data_blocks)
    if is_symmetric and options.undirected:
        raise InputError(f"{path} is {symmetry}, so it already has edges in both directions: remove --undirected")
    num_edges = 2 * num_entries if is_symmetric else num_entries
    require_graph_memory(path, max(num_rows, num_columns), num_edges, values_per_entry)

    (rows, columns, *values), row_error = split_into_columns(path, entry_blocks, 2 + values_per_entry)
    if len(rows) != num_entries:
        raise InputError(
            f"{path} declares {num_entries:,} entries but has {len(rows):,}: it is truncated or was edited"
        )
    if is_symmetric and num_rows != num_columns:
        raise InputError(f"{path} is {symmetry} but has {num_rows:,} rows and {num_columns:,} columns: fix its header")
    src = as_whole_numbers(rows, "row", row_error, lowest=1, highest=num_rows) - 1
    dst = as_whole_numbers(columns, "column", row_error, lowest=1, highest=num_columns) - 1
    attributes, value_notes = _interpret_values(path, values, symmetry, options, row_error)
    notes = [
        f"a Matrix Market file ({value_type}, {symmetry}): entry (i, j) is an edge from node i - 1 to node j - 1",
        *value_notes,
    ]

    if is_symmetric:
        if _lists_both_directions(src, dst):
            raise InputError(f"{path} is {symmetry} but lists both (i, j) and (j, i): change its banner to general")
        off_diagonal = src != dst
        src, dst = np.concatenate([src, dst[off_diagonal]]), np.concatenate([dst, src[off_diagonal]])
        attributes = {name: np.concatenate([array, array[off_diagonal]]) for name, array in attributes.items()}
        notes.append(f"added {counted(int(off_diagonal.sum()), 'reverse edge')}, one per off-diagonal entry")
    raw_graph = from_entries(src, dst, num_rows, num_columns, attributes)
    original_ids = {node_type: np.arange(1, count + 1) for node_type, count in raw_graph.num_nodes.items()}
    return Draft(raw_graph, notes, original_ids)


def _parse_banner(path: Path, line_number: int, line: str) -> tuple[str, str]:
    """Return the value type and the symmetry."""
    words = line.lower().lstrip("%").split()
    if words[:3] == [_BANNER, "matrix", "array"]:
        problem = "this is a dense matrix: save it in coordinate format, with one entry per edge"
        raise line_error(path, line_number, problem)
    if (
        len(words) != 5
        or words[:3] != [_BANNER, "matrix", "coordinate"]
        or words[3] not in _VALUES_PER_ENTRY
        or words[4] not in _SYMMETRIES
    ):
        example = "'%%MatrixMarket matrix coordinate real general'"
        raise line_error(path, line_number, f"{quote(line)} is not a Matrix Market banner, such as {example}: fix it")
    return words[3], words[4]


def _parse_size_line(path: Path, blocks: Iterator[Lines]) -> tuple[list[int], Iterator[Lines]]:
    """Return the numbers of rows, columns and entries that the first line declares, and the lines after it."""
    first_block = next((lines for lines in blocks if len(lines)), None)
    if first_block is None:
        raise InputError(f"{path} has no line with the numbers of rows, columns and entries: it is truncated")
    is_size_line = first_block.line_numbers == first_block.line_numbers[0]
    fields, row_error = split_into_columns(path, [first_block.select(is_size_line)], width=3)
    sizes = [int(as_whole_numbers(field, "size", row_error, lowest=0)[0]) for field in fields]
    return sizes, chain([first_block.select(~is_size_line)], blocks)


def _lists_both_directions(src: Array, dst: Array) -> bool:
    if not ((src < dst).any() and (src > dst).any()):  # the usual case: only one triangle is stored
        return False
    pairs = np.stack([src, dst], axis=1)
    return len(np.unique(np.sort(pairs), axis=0)) < len(np.unique(pairs, axis=0))


def _interpret_values(
    path: Path, values: list[Any], symmetry: str, options: ReadOptions, row_error: RowError
) -> tuple[dict[str, Array], list[str]]:
    """Return edge attributes and notes. Without a flag, the values become weights if they are valid as weights."""
    values = [pc.replace_substring_regex(column, r"(\d\.?)[dD]([-+]?\d)", r"\1e\2") for column in values]  # Fortran's
    numbers = [as_numbers(column, "value", row_error, options.decimal) for column in values]
    are_usable = len(values) == 1 and symmetry != "skew-symmetric"
    for role, column in options.columns().items():
        if column != 3 or not are_usable:
            reason = "its values are column 3" if are_usable else "it has no values that can be used"
            raise InputError(f"--{role} {quote(column)} is not a column of {path}: {reason}")

    if options.weight is None:
        if options.time is not None:
            return {"time": numbers[0]}, ["the values are used as edge times"]
        if not values:
            return {}, []
        if not (are_usable and (numbers[0] >= 0).all()):
            return {}, ["ignored the values, since weights must be real numbers of 0 or more"]
    attributes = {"weight": as_weights(values[0], row_error, options.decimal)}
    if options.time is not None:
        attributes["time"] = numbers[0]
    return attributes, ["the values are used as edge weights"]
