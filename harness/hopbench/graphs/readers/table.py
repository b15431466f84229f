"""Splitting a delimited file into the columns that a graph needs."""

import csv
import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.layout import SEPARATORS, Layout, detect_layout, split_line
from hopbench.graphs.readers.lines import PADDING, Lines, detect_encoding, line_error, read_lines
from hopbench.graphs.readers.options import ReadOptions

_SAMPLE = 1000
_BLANK = r'^[\s,;|"]*$'
_COMMENT = r"^(#|%|//)([\s#%/]|$)"
# `#python,alice` may be a comment, or an edge from a hashtag.
_MAYBE_COMMENT = r"^(#|%|//)"
# What a spreadsheet writes in a cell that it could not compute. A row that starts with one is no comment.
_CELL_ERROR = r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|SPILL|VALUE)!)"
_NO_VALUE = rf"^(\\N|{_CELL_ERROR})?$"
_OTHER_FORMATS = {".graph": "METIS", ".metis": "METIS", ".json": "JSON", ".xml": "XML"}


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[Any]  # chunked Arrow strings: source, destination, and the relation if there is one
    values: dict[str, Any]  # likewise the weight and the time, where those were chosen
    lines: Array  # each row's line number
    notes: list[str]


def read_table(path: Path, options: ReadOptions) -> Table:
    encoding = detect_encoding(path)
    layout = detect_layout(path, _sample(path, encoding), options)
    wanted = [*layout.columns, *layout.values.values()]
    chunks: list[list[Any]] = [[] for _ in wanted]
    numbers, comments = [], 0
    for block in read_lines(path, encoding):
        is_comment = _comments(block, layout)
        comments += int(is_comment.sum())
        block = block.where(~is_comment & ~block.matching(_BLANK) & (block.numbers >= layout.first_line))
        rows, lines = _split(path, block, layout.separator)
        widths = pc.list_value_length(rows).to_numpy()
        if (odd := widths != layout.width).any():
            at = int(odd.argmax())
            row = quote(layout.separator.join(rows[at].as_py()))
            usual = f"other rows have {layout.width}, separated by {SEPARATORS[layout.separator]}"
            raise line_error(path, lines[at], f"{row} has {counted(widths[at], 'field')}, but {usual}: mend it")
        for own, column in zip(chunks, wanted, strict=True):
            own.append(fields := pc.utf8_trim(pc.list_element(rows, column), PADDING + "\t"))
            if (at := pc.index(pc.match_substring_regex(fields, rf"{_NO_VALUE}|\n"), True).as_py()) >= 0:
                problem = "has a quote that does not close" if "\n" in fields[at].as_py() else "has no value"
                raise line_error(path, lines[at], f"column {column + 1} {problem}: mend or remove the row")
        numbers.append(lines)
    notes = [f"{encoding} text", *layout.notes, *([f"{counted(comments, 'comment')} skipped"] * bool(comments))]
    columns, count = [pa.chunked_array(own, pa.string()) for own in chunks], len(layout.columns)
    return Table(
        path, columns[:count], dict(zip(layout.values, columns[count:], strict=True)), np.concatenate(numbers), notes
    )


def _sample(path: Path, encoding: str) -> list[tuple[int, str]]:
    """The first lines that are neither blank nor comments, with their numbers."""
    sample: list[tuple[int, str]] = []
    other_format = _OTHER_FORMATS.get(path.suffix.lower())
    with closing(cast(Any, read_lines(path, encoding))) as blocks:
        for block in blocks:
            block = block.where(~block.matching(_BLANK) & ~block.matching(_COMMENT))
            if sample := list(zip(block.numbers[:_SAMPLE].tolist(), block.text[:_SAMPLE].to_pylist(), strict=True)):
                break
    if other_format:
        raise InputError(f"{path} is a {other_format} file, which this version cannot read: export it as a CSV")
    if not sample:
        raise InputError(f"{path} is empty: it needs one row for each edge, with a source and a destination")
    sure = [
        (number, line) for number, line in sample if re.match(_CELL_ERROR, line) or not re.match(_MAYBE_COMMENT, line)
    ]
    return sure if any(line[0].isdigit() for _, line in sure[-1:]) else sample


def _comments(block: Lines, layout: Layout) -> Array:
    """Which lines are comments. One that would be a sound edge between text ids is not."""
    comments = block.matching(_MAYBE_COMMENT) & ~block.matching(f"^{_CELL_ERROR}")
    if not layout.numbered and comments.any():
        for at in np.flatnonzero(comments & ~block.matching(_COMMENT)):
            comments[at] = len(split_line(block.text[at].as_py(), layout.separator)) != layout.width
    return comments


def _split(path: Path, block: Lines, separator: str) -> tuple[Any, Array]:
    """Each row's fields as an Arrow list, and its first line's number."""
    if not block.matching('"').any():
        if separator == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(block.text)), block.numbers
        return pc.split_pattern(block.text, separator), block.numbers
    # Quotes need a real parser. It takes no space after a closing quote, and only one kind of white space.
    text = pc.replace_substring_regex(block.text, f'" +({re.escape(separator)})', r'"\1')
    if separator == " ":
        text = pc.replace_substring(text, "\t", " ")
    lines = (f"{line}\n" for line in text.to_pylist())
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error as error:
        raise line_error(path, block.numbers[starts[-1]], f"a quote is out of place ({error}): mend it") from None
    return pa.array(rows, pa.list_(pa.string())), block.numbers[starts[:-1]]
