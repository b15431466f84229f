"""Presents a delimited text file, such as a CSV file or an edge list, as a `Table`."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import InputError, counted, quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.tables.arrow_fast_path import contains, has_only, try_parse_block
from hopsampler.readers.tables.endpoints import ADJACENCY_HINT
from hopsampler.readers.tables.table import EmptyTableError, Rows
from hopsampler.readers.tables.text_layout import UNIT_SEPARATOR, Line, describe_separator, detect_layout, split_line
from hopsampler.readers.tables.text_lines import PADDING, Block, Lines, TextFile, line_error, matches

# The layout is detected from this many rows, if the file has them.
_MIN_SAMPLE_ROWS = 100
_MAX_SAMPLE_ROWS = 1000
_MAX_LINES_PER_ROW = 1000
_BLANK = r'^[\s,;|"]*$'
_CLEAR_COMMENT = r"^(#|%|//)([\s#%/]|$)"
# `#python,alice` may be a comment, or an edge from a hashtag.
_POSSIBLE_COMMENT = r"^(#|%|//)"
# What a spreadsheet writes in a cell that it could not compute. A row that starts with one is not a comment.
_SPREADSHEET_ERROR = r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|SPILL|VALUE)!)"
_MISSING_VALUE = rf"^(\\N|{_SPREADSHEET_ERROR})?$"
_OPEN_QUOTE = r'(^|[,;|\t ])"([^"]|"")*$'
# A field of these bytes has no padding, and is not a marker for a missing value.
_ORDINARY_BYTES = bytes(byte for byte in range(33, 127) if byte not in b"\\#")


class DelimitedTable:
    """A text table.

    `requested_names` are the column names in the user's options, which help to find the header. `min_columns` is 2
    for an edge table, and 1 for a node table.
    """

    is_text = True

    def __init__(
        self, path: Path, options: ReadOptions, requested_names: Collection[str], min_columns: int = 2
    ) -> None:
        self.path = path
        self._file = TextFile(path)
        self._has_comments = options.comments
        sample, comment_above = _sample_rows(self._file, options.comments)
        self._layout = detect_layout(path, sample, comment_above, options, requested_names, min_columns)
        self.header = self._layout.header
        self.preview = self._layout.preview
        self.separator: str | None = self._layout.separator
        self.doubts = [self._layout.doubt] if self._layout.doubt else []
        self._delimiter = self._layout.separator if len(self._layout.separator) == 1 else UNIT_SEPARATOR
        self._may_start_with_counts = options.header is None and not self.header
        self._num_comments = 0
        self._first_comment_line = 0

    @property
    def notes(self) -> list[str]:
        notes = list(self._layout.notes)
        if self._num_comments:
            comments = counted(self._num_comments, "comment line")
            notes.append(f"skipped {comments}, starting at line {self._first_comment_line}")
        return notes

    def read(self, columns: Sequence[int], bytes_per_row: int) -> Iterator[Rows]:
        first_data_line = self._layout.first_data_line
        num_rows = 0
        for block in self._file.blocks(bytes_per_row):
            if self._delimiter == UNIT_SEPARATOR:
                data = block.data.replace(self._layout.separator.encode(), UNIT_SEPARATOR.encode())
                block = Block(data, block.line_numbers)
            if block.line_numbers.start < first_data_line:
                self._count_comments_above_data(block.before_line(first_data_line).lines())
                block = block.from_line(first_data_line)
            if not block.line_numbers:
                continue
            rows = self._try_parse_clean_block(block, columns) or self._parse_lines(block.lines(), columns)
            self._reject_repeated_header(rows, columns)
            num_rows += len(rows.line_numbers)
            yield rows
        self._check_counts(num_rows)

    def _check_counts(self, num_rows: int) -> None:
        """Some files start with their number of edges, or with their numbers of nodes and edges."""
        counts_line = self._layout.counts_line
        if counts_line and counts_line.text.split()[-1] != str(num_rows):
            raise self._ragged_row_error(counts_line.number, counts_line.text.split())
        first_row = [values[0] for values in self.preview]
        if self._may_start_with_counts and not counts_line and num_rows > 3 and first_row[-1] == str(num_rows - 1):
            ids = [value for values in self.preview[:2] for value in values[1:]]
            is_about_as_many = len(first_row[0]) <= len(first_row[-1]) + 1
            if is_about_as_many and all((len(value), value) <= (len(first_row[0]), first_row[0]) for value in ids):
                self.doubts.append(
                    f"{quote(' '.join(first_row))} was read as an edge, but may be the numbers of nodes and edges: "
                    "use --header or --no-header"
                )

    def _starts_like_comment(self, lines: Lines) -> Array:
        if self._has_comments is False:
            return np.zeros(len(lines), bool)
        return lines.matches(_POSSIBLE_COMMENT) & ~lines.matches(f"^{_SPREADSHEET_ERROR}")

    def _count_comments_above_data(self, lines: Lines) -> None:
        is_not_header = lines.line_numbers != self._layout.header_line
        self._count_comments(lines.line_numbers[self._starts_like_comment(lines) & is_not_header])

    def _count_comments(self, line_numbers: Array) -> None:
        if len(line_numbers) and not self._first_comment_line:
            self._first_comment_line = int(line_numbers[0])
        self._num_comments += len(line_numbers)

    def _reject_repeated_header(self, rows: Rows, columns: Sequence[int]) -> None:
        """Concatenated files repeat their header, which would pass for an edge among text ids."""
        if not self.header or len(columns) < 2:
            return
        equals_name = (
            pc.equal(values, self.header[column]) for values, column in zip(rows.columns, columns, strict=True)
        )
        row = pc.index(reduce(pc.and_, equals_name), True).as_py()
        if row >= 0:
            raise line_error(self.path, rows.line_numbers[row], "this row repeats the header: remove it")

    def _try_parse_clean_block(self, block: Block, columns: Sequence[int]) -> Rows | None:
        """Parse ten times as fast as `_parse_lines`, or return None if the block has anything unusual in it."""
        may_have_comments = any(mark in block.data for mark in (b"#", b"%", b"/"))
        if may_have_comments and contains(block.data, rf"(?m)^[{PADDING}]*(#|%|//)"):
            return None
        arrays = try_parse_block(block, self._delimiter, len(self.preview), columns)
        if arrays is None:
            return None
        for index, values in enumerate(arrays):
            if not has_only(values, _ORDINARY_BYTES):
                arrays[index] = pc.utf8_trim(values, PADDING + "\t")
                if matches(arrays[index], _MISSING_VALUE).any():
                    return None
        has_empty_field = any(not pc.min(pc.binary_length(values)).as_py() for values in arrays)
        return None if has_empty_field else Rows(arrays, block.line_numbers)

    def _parse_lines(self, lines: Lines, columns: Sequence[int]) -> Rows:
        """Parse lines that may have comments, blank lines, quotes and errors among them."""
        is_comment, is_ambiguous = self._classify_comments(lines, columns)
        may_skip = is_comment | is_ambiguous | lines.matches(_BLANK)
        rows, line_numbers, was_skipped = _split_fields(self.path, lines, may_skip, self._delimiter)
        is_ambiguous &= was_skipped  # a line inside a quoted field is never a comment
        if is_ambiguous.any():
            index = int(is_ambiguous.argmax())
            problem = f"{quote(lines.text[index].as_py())} may be a comment or a row: use --comments or --no-comments"
            raise line_error(self.path, lines.line_numbers[index], problem)
        self._count_comments(lines.line_numbers[is_comment & was_skipped])

        is_ragged = pc.list_value_length(rows).to_numpy() != len(self.preview)
        if is_ragged.any():
            row = int(is_ragged.argmax())
            raise self._ragged_row_error(line_numbers[row], rows[row].as_py())
        arrays = [pc.utf8_trim(pc.list_element(rows, column), PADDING + "\t") for column in columns]
        for values, column in zip(arrays, columns, strict=True):
            row = pc.index(pc.match_substring_regex(values, rf"{_MISSING_VALUE}|\n"), True).as_py()
            if row >= 0:
                problem = "has a line break, or an unclosed quote" if "\n" in values[row].as_py() else "has no value"
                raise line_error(self.path, line_numbers[row], f"column {column + 1} {problem}: fix or remove the row")
        return Rows(arrays, line_numbers)

    def _ragged_row_error(self, line_number: int, fields: list[str]) -> InputError:
        separator = self._layout.separator
        problem = (
            f"{quote(separator.join(fields))} has {counted(len(fields), 'field')}, but other rows have "
            f"{len(self.preview)}, separated by {describe_separator(separator)}: fix the row"
        )
        return line_error(self.path, line_number, problem if self.header else f"{problem}. {ADJACENCY_HINT}")

    def _classify_comments(self, lines: Lines, columns: Sequence[int]) -> tuple[Array, Array]:
        """Return masks of the lines that are comments, and of those that could equally be comments or rows.

        A line that starts like a comment but has as many fields as a row may be data: `#python,ann` is a row among
        text ids. It cannot be data if the first column is numeric and is being read.
        """
        layout = self._layout
        is_comment = self._starts_like_comment(lines)
        is_ambiguous = np.zeros(len(lines), bool)
        if self._has_comments is not None:
            return is_comment, is_ambiguous
        starts_with_number = layout.first_column_is_numeric
        if starts_with_number and 0 in columns:
            return is_comment, is_ambiguous
        for index in np.flatnonzero(is_comment):
            line = lines.text[index].as_py()
            if len(split_line(line, self._delimiter)) == len(layout.preview):
                is_comment[index] = False
                is_ambiguous[index] = starts_with_number or bool(re.match(_CLEAR_COMMENT, line))
        return is_comment, is_ambiguous


def _sample_rows(file: TextFile, has_comments: bool | None) -> tuple[list[Line], Line | None]:
    """Return the file's first rows, and the comment just above them, which may be their header."""
    lines: list[Line] = []
    sample: list[Line] = []
    with closing(file.blocks(block_size=1 << 18)) as blocks:
        for block in map(Block.lines, blocks):
            lines += _logical_lines(list(map(Line, block.line_numbers.tolist(), block.text.to_pylist())))
            sample = [line for line in lines if has_comments is False or not re.match(_CLEAR_COMMENT, line.text)]
            sample = sample[:_MAX_SAMPLE_ROWS]
            if len(sample) >= _MIN_SAMPLE_ROWS:
                break
    if not sample:
        raise EmptyTableError(file.path)

    # Lines such as `#python,ann` are comments if the user says so, or if the other rows start with a digit.
    clear_rows = [
        line for line in sample if re.match(_SPREADSHEET_ERROR, line.text) or not re.match(_POSSIBLE_COMMENT, line.text)
    ]
    if clear_rows and (has_comments or (has_comments is None and clear_rows[-1].text[0].isdigit())):
        sample = clear_rows

    comments_above = [line for line in lines if line.number < sample[0].number]
    if not comments_above:
        return sample, None
    comment = comments_above[-1]
    return sample, Line(comment.number, comment.text.lstrip("#%/").lstrip(" "))


def _logical_lines(lines: list[Line]) -> Iterator[Line]:
    """Drop blank lines, and join the lines that a quoted field spans."""
    index = 0
    while index < len(lines):
        number, text = lines[index]
        index += 1
        if _opens_quote(text):
            for last in range(index, min(len(lines), index + _MAX_LINES_PER_ROW)):
                if lines[last].text.count('"') % 2:
                    text = " ".join([text, *(line.text for line in lines[index : last + 1])])
                    index = last + 1
                    break
        if not re.match(_BLANK, text):
            yield Line(number, text)


def _opens_quote(text: str) -> bool:
    return text.count('"') % 2 == 1 and not re.match(_CLEAR_COMMENT, text) and bool(re.search(_OPEN_QUOTE, text))


def _split_fields(path: Path, lines: Lines, may_skip: Array, separator: str) -> tuple[Any, Array, Array]:
    """Split lines into rows, skipping those in `may_skip` unless they are inside a quoted field.

    Returns the rows as Arrow lists of fields, the line on which every row starts, and a mask of the skipped lines.
    """
    kept = lines.select(~may_skip)
    if kept.matches('"').any():
        return _split_quoted_fields(path, lines, may_skip, separator)
    if separator == " ":
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(kept.text))
    else:
        rows = pc.split_pattern(kept.text, separator)
    return rows, kept.line_numbers, may_skip


def _split_quoted_fields(path: Path, lines: Lines, may_skip: Array, separator: str) -> tuple[Any, Array, Array]:
    # Python's CSV parser accepts no space after a closing quote, and only one kind of white space as the separator.
    text = pc.replace_substring_regex(lines.text, f'" +({re.escape(separator)})', r'"\1')
    if separator == " ":
        text = pc.replace_substring(text, "\t", " ")
    rows: list[list[str]] = []
    row_starts: list[int] = []
    was_skipped = np.zeros(len(may_skip), bool)

    def feed_parser() -> Iterator[str]:
        for index, line in enumerate(text.to_pylist()):
            if len(row_starts) == len(rows):  # the parser has finished every row so far, so a new one begins
                if may_skip[index]:
                    was_skipped[index] = True
                    continue
                row_starts.append(index)
            yield f"{line}\n"

    try:
        for row in csv.reader(feed_parser(), delimiter=separator, skipinitialspace=True, strict=True):
            rows.append(row)  # one at a time, because `feed_parser` watches the length
    except csv.Error as error:
        problem = f"a quote is out of place ({error}): fix the row"
        raise line_error(path, lines.line_numbers[row_starts[-1]], problem) from None
    return pa.array(rows, pa.list_(pa.string())), lines.line_numbers[row_starts], was_skipped
