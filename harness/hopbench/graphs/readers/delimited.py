"""A delimited text file as a `Table`."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.layout import Line, detect_layout, separator_text, split_line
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
_OPEN_QUOTE = r'(^|[,;|\t ])"([^"]|"")*$'
_ORDINARY = bytes(each for each in range(33, 127) if each not in b"\\#")


class DelimitedTable:
    """`names` are those that the user has chosen columns by. An edge list needs two columns, and a node list one."""

    is_text = True

    def __init__(self, path: Path, options: ReadOptions, names: Collection[str], fewest: int = 2) -> None:
        self.path, self._text, self._has_comments = path, Text(path), options.comments
        self._layout = layout = detect_layout(path, *_sample(self._text, options.comments), options, names, fewest)
        self.header, self.cells = layout.header, layout.cells
        self.separator: str | None = layout.separator
        self._comments, self._first_comment = 0, 0

    @property
    def notes(self) -> list[str]:
        skipped = f"{counted(self._comments, 'comment')} skipped, from line {self._first_comment}"
        return [f"{self._text.encoding} text", *self._layout.notes, *[skipped] * bool(self._comments)]

    def read(self, wanted: Sequence[int], bytes_a_row: int) -> Iterator[Rows]:
        first_line = self._layout.first_line
        for block in self._text.blocks(bytes_a_row):
            if (count := first_line - block.numbers.start) > 0:
                above = Block(b"\n".join(block.data.split(b"\n", count)[:count]), block.numbers[:count]).lines()
                is_other = above.numbers != self._layout.header_line
                self._count_comments(above.numbers[self._marked(above) & is_other])
            if (block := block.from_line(first_line)).numbers:
                yield self._unlike_the_header(
                    self._plain_rows(block, wanted) or self._any_rows(block.lines(), wanted), wanted
                )

    def _marked(self, block: Lines) -> Array:
        """The lines that start as a comment does."""
        return block.matching(_MAYBE_COMMENT) & ~block.matching(f"^{_CELL_ERROR}") & (self._has_comments is not False)

    def _count_comments(self, numbers: Array) -> None:
        self._first_comment = self._first_comment or int(numbers[0] if len(numbers) else 0)
        self._comments += len(numbers)

    def _unlike_the_header(self, rows: Rows, wanted: Sequence[int]) -> Rows:
        """Files that were joined end to end have it again, and among text ids it would pass for an edge."""
        if self.header and len(wanted) > 1:
            same = (pc.equal(own, self.header[at]) for own, at in zip(rows.columns, wanted, strict=True))
            if (at := pc.index(reduce(pc.and_, same), True).as_py()) >= 0:
                raise line_error(self.path, rows.numbers[at], "this is the header again: remove it")
        return rows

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
        is_comment, is_doubtful = self._judge_marked(block, wanted)
        rows, lines, is_skipped = _split(path, block, is_comment | is_doubtful | block.matching(_BLANK), separator)
        if (odd := is_doubtful & is_skipped).any():
            doubt = f"{quote(block.text[at := int(odd.argmax())].as_py())} may be a comment or a row"
            raise line_error(path, block.numbers[at], f"{doubt}: give --comments or --no-comments")
        self._count_comments(block.numbers[is_comment & is_skipped])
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

    def _judge_marked(self, block: Lines, wanted: Sequence[int]) -> tuple[Array, Array]:
        """Which lines are comments, and which could as well be rows. `#python,ann` is a row among text ids."""
        is_comment, is_doubtful, layout = self._marked(block), np.zeros(len(block.numbers), bool), self._layout
        if self._has_comments is None and not (layout.numbered and 0 in wanted):
            for at in np.flatnonzero(is_comment):
                if len(split_line(line := block.text[at].as_py(), layout.separator)) == len(layout.cells):
                    is_comment[at], is_doubtful[at] = False, layout.numbered or bool(re.match(_COMMENT, line))
        return is_comment, is_doubtful


def _sample(text: Text, has_comments: bool | None) -> tuple[list[Line], Line | None]:
    """The first rows, with their numbers, and the comment just above them, which may be their header."""
    lines: list[Line] = []
    with closing(cast(Any, text.blocks(size=1 << 18))) as blocks:
        for block in map(Block.lines, blocks):
            lines += _whole_rows(list(zip(block.numbers.tolist(), block.text.to_pylist(), strict=True)))
            sample = [own for own in lines if has_comments is False or not re.match(_COMMENT, own[1])][:_SAMPLE]
            if len(sample) >= _SAMPLE / 10:
                break
    if not (lines and sample):
        raise InputError(f"{text.path} is empty: it needs one row for each edge, with a source and a destination")
    sure = [own for own in sample if re.match(_CELL_ERROR, own[1]) or not re.match(_MAYBE_COMMENT, own[1])]
    if sure and (has_comments or (has_comments is None and sure[-1][1][0].isdigit())):
        sample = sure
    above = [(number, line.lstrip("#%/").lstrip(" ")) for number, line in lines if number < sample[0][0]]
    return sample, above[-1] if above else None


def _whole_rows(lines: list[Line]) -> Iterator[Line]:
    """Without blank lines, and with a quoted field's lines as one."""
    at = 0
    while at < len(lines):
        (number, line), at = lines[at], at + 1
        if '"' in line and not re.match(_COMMENT, line) and re.search(_OPEN_QUOTE, line) and line.count('"') % 2:
            ends = (end for end in range(at, min(len(lines), at + _SAMPLE)) if lines[end][1].count('"') % 2)
            if (end := next(ends, None)) is not None:
                line, at = " ".join([line, *(own for _, own in lines[at : end + 1])]), end + 1
        if not re.match(_BLANK, line):
            yield number, line


def _split(path: Path, block: Lines, may_skip: Array, separator: str) -> tuple[Any, Array, Array]:
    """Each row's fields as an Arrow list, its first line's number, and the lines that were skipped.

    A line that is within a quoted field never is.
    """
    if not (kept := block.where(~may_skip)).matching('"').any():
        if separator == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(kept.text)), kept.numbers, may_skip
        return pc.split_pattern(kept.text, separator), kept.numbers, may_skip
    # Quotes need a real parser. It takes no space after a closing quote, and only one kind of white space.
    text = pc.replace_substring_regex(block.text, f'" +({re.escape(separator)})', r'"\1')
    if separator == " ":
        text = pc.replace_substring(text, "\t", " ")
    rows, starts, is_skipped = list[list[str]](), list[int](), np.zeros(len(may_skip), bool)

    def lines() -> Iterator[str]:
        for at, line in enumerate(text.to_pylist()):
            if len(starts) == len(rows):  # a row begins here
                if may_skip[at]:
                    is_skipped[at] = True
                    continue
                starts.append(at)
            yield f"{line}\n"

    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            rows.append(row)
    except csv.Error as error:
        raise line_error(path, block.numbers[starts[-1]], f"a quote is out of place ({error}): mend it") from None
    return pa.array(rows, pa.list_(pa.string())), block.numbers[starts], is_skipped
