"""A delimited text file as a `Table`."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.layout import Layout, detect_layout, separator_text, split_line
from hopbench.graphs.readers.lines import PADDING, Block, Lines, Text, line_error, matching
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.readers.plain import has_only, parse_plainly
from hopbench.graphs.readers.table import Rows

_SAMPLE = 1000
_BLANK = r'^[\s,;|"]*$'
_COMMENT = r"^(#|%|//)([\s#%/]|$)"
# `#python,alice` may be a comment, or an edge from a hashtag.
_MAYBE_COMMENT = r"^(#|%|//)"
# What a spreadsheet writes in a cell that it could not compute. A row that starts with one is no comment.
_CELL_ERROR = r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|SPILL|VALUE)!)"
_NO_VALUE = rf"^(\\N|{_CELL_ERROR})?$"
_ORDINARY = bytes(each for each in range(33, 127) if each not in b"\\#")


class DelimitedTable:
    """`names` are those that the user has chosen columns by. An edge list needs two columns, and a node list one."""

    is_text = True

    def __init__(self, path: Path, options: ReadOptions, names: Collection[str], fewest: int = 2) -> None:
        self.path, self._text, self._comments = path, Text(path), 0
        self._layout = layout = detect_layout(path, _sample(self._text), options, names, fewest)
        self.header, self.cells = layout.header, layout.cells
        self.separator: str | None = layout.separator

    @property
    def notes(self) -> list[str]:
        skipped = [f"{counted(self._comments, 'comment')} skipped"] * bool(self._comments)
        return [f"{self._text.encoding} text", *self._layout.notes, *skipped]

    def read(self, wanted: Sequence[int], bytes_a_row: int) -> Iterator[Rows]:
        first_line = self._layout.first_line
        for block in self._text.blocks(bytes_a_row):
            if first_line > block.numbers.start:
                above = Block(b"\n".join(block.data.split(b"\n", first_line)[:first_line]), block.numbers[:first_line])
                lines = above.lines()
                self._comments += int((_comments(lines, self._layout) & (lines.numbers < first_line)).sum())
            if (block := block.from_line(first_line)).numbers:
                yield self._plain_rows(block, wanted) or self._any_rows(block.lines(), wanted)

    def _plain_rows(self, block: Block, wanted: Sequence[int]) -> Rows | None:
        """Ten times as fast as `_any_rows`, to which it leaves a block with anything odd in it."""
        may_have_comments = any(mark in block.data for mark in (b"#", b"%", b"/"))
        if may_have_comments and matching(pa.array([block.data], pa.string()), rf"(?m)^[{PADDING}]*(#|%|//)")[0]:
            return None
        if (columns := parse_plainly(block, self._layout.separator, len(self.cells), wanted)) is None:
            return None
        for at, fields in enumerate(columns):
            if not has_only(fields, _ORDINARY):
                columns[at] = fields = pc.utf8_trim(fields, PADDING + "\t")
                if matching(fields, _NO_VALUE).any():
                    return None
        return Rows(columns, block.numbers) if all(pc.min(pc.binary_length(own)).as_py() for own in columns) else None

    def _any_rows(self, block: Lines, wanted: Sequence[int]) -> Rows:
        path, separator, width = self.path, self._layout.separator, len(self.cells)
        self._comments += int((is_comment := _comments(block, self._layout)).sum())
        rows, lines = _split(path, block.where(~is_comment & ~block.matching(_BLANK)), separator)
        widths = pc.list_value_length(rows).to_numpy()
        if (odd := widths != width).any():
            row = quote(separator.join(rows[at := int(odd.argmax())].as_py()))
            usual = f"other rows have {width}, separated by {separator_text(separator)}"
            raise line_error(path, lines[at], f"{row} has {counted(widths[at], 'field')}, but {usual}: mend it")
        columns = [pc.utf8_trim(pc.list_element(rows, column), PADDING + "\t") for column in wanted]
        for fields, column in zip(columns, wanted, strict=True):
            if (at := pc.index(pc.match_substring_regex(fields, rf"{_NO_VALUE}|\n"), True).as_py()) >= 0:
                problem = "has a quote that does not close" if "\n" in fields[at].as_py() else "has no value"
                raise line_error(path, lines[at], f"column {column + 1} {problem}: mend or remove the row")
        return Rows(columns, lines)


def _sample(text: Text) -> list[tuple[int, str]]:
    """The first lines that are neither blank nor comments, with their numbers."""
    sample: list[tuple[int, str]] = []
    with closing(cast(Any, text.blocks(size=1 << 18))) as blocks:
        for block in map(Block.lines, blocks):
            block = block.where(~block.matching(_BLANK) & ~block.matching(_COMMENT))
            sample += zip(block.numbers[:_SAMPLE].tolist(), block.text[:_SAMPLE].to_pylist(), strict=True)
            if len(sample) >= _SAMPLE / 10:
                break
    if not sample:
        raise InputError(f"{text.path} is empty: it needs one row for each edge, with a source and a destination")
    sure = [
        (number, line) for number, line in sample if re.match(_CELL_ERROR, line) or not re.match(_MAYBE_COMMENT, line)
    ]
    return sure if any(line[0].isdigit() for _, line in sure[-1:]) else sample


def _comments(block: Lines, layout: Layout) -> Array:
    """Which lines are comments. One that would be a sound edge between text ids is not."""
    comments = block.matching(_MAYBE_COMMENT) & ~block.matching(f"^{_CELL_ERROR}")
    if not layout.numbered and comments.any():
        for at in np.flatnonzero(comments & ~block.matching(_COMMENT)):
            comments[at] = len(split_line(block.text[at].as_py(), layout.separator)) != len(layout.cells)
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
