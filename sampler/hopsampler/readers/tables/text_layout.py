"""Detects a text table's layout from its first lines: the separator, any title lines, and the header."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hopsampler.errors import InputError, listing, quote
from hopsampler.readers.options import SEPARATOR_NAMES, ReadOptions
from hopsampler.readers.tables.column_names import is_clearly_header, normalize_name
from hopsampler.readers.tables.column_values import is_number, is_serial_number, mostly_numbers, shape_of
from hopsampler.readers.tables.table import EmptyTableError
from hopsampler.readers.tables.text_lines import PADDING, line_error

# CSV parsers take one character, so a longer separator is replaced by this one.
UNIT_SEPARATOR = "\x1f"
# `ann bob 0,5`: three fields with a decimal comma, or two comma-separated fields.
_ENDS_IN_DECIMAL_COMMA = r"[^,]+ [^,]+ [-+]?\d+,\d+"
_MISSING_VALUES = ("", "\\n", "na", "n/a", "nan", "null", "none")
_MAX_TITLE_ROWS = 10


class Line(NamedTuple):
    number: int
    text: str


class _Row(NamedTuple):
    line_number: int
    fields: list[str]


@dataclass(frozen=True)
class Layout:
    separator: str  # a space stands for any run of white space
    header: list[str]  # empty if there is no header
    preview: list[tuple[str, ...]]  # the first values of every column
    header_line: int | None
    first_data_line: int
    notes: tuple[str, ...]
    doubt: str | None
    counts_line: Line | None  # a line of sizes above the rows, whose last number must be theirs

    @property
    def first_column_is_numeric(self) -> bool:
        return mostly_numbers(self.preview[0])


def describe_separator(separator: str) -> str:
    for name, character in SEPARATOR_NAMES.items():
        if character == separator:
            return f"{name}s"
    return quote(separator)


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into fields, without their quotes and padding."""
    if separator == " ":
        line = " ".join(line.split())
    elif len(separator) > 1:
        line, separator = line.replace(separator, UNIT_SEPARATOR), UNIT_SEPARATOR
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        fields = line.split(separator)
    return [field.strip(PADDING + "\t") for field in fields]


def detect_layout(
    path: Path,
    sample: list[Line],
    comment_above: Line | None,
    options: ReadOptions,
    requested_names: Collection[str],
    min_columns: int,
) -> Layout:
    """Detect the layout from a file's first rows. A row that contains one of `requested_names` is the header."""
    separator = _detect_separator(path, [line.text for line in sample], options)
    rows = [_Row(line.number, split_line(line.text, separator)) for line in sample]
    width = _usual_width([row.fields for row in rows])
    if width < min_columns:
        problem = f"{quote(sample[0].text)} has one field, but an edge needs a source and a destination"
        raise line_error(path, sample[0].number, f"{problem}: separate them with a comma, or use --separator")

    counts_line = None
    if len(rows) > 1 and 0 < len(rows[0].fields) < width and all(field.isdecimal() for field in rows[0].fields):
        counts_line = Line(rows[0].line_number, " ".join(rows.pop(0).fields))
    names = set(map(normalize_name, requested_names))
    has_header = None if counts_line and options.header else options.header  # the counts are then that header
    if has_header is not False:
        comment = _Row(comment_above.number, split_line(comment_above.text, separator)) if comment_above else None
        is_quoted = all(line.text.startswith('"') for line in sample)
        rows = _repair_header(rows, comment, width, names, has_header, is_quoted)
    titles, header = _find_titles_and_header(rows, width, names, has_header)
    data_rows = rows[len(titles) + 1 :] if header else rows[len(titles) :]
    if not data_rows:
        raise EmptyTableError(path, "has a header and no edges")
    for title in titles:
        if len(title.fields) == width and all(map(is_number, title.fields)):
            raise line_error(path, title.line_number, "this row of numbers is above the header: move or remove it")

    preview = list(zip(*(row.fields for row in data_rows if len(row.fields) == width), strict=True))
    return Layout(
        separator=separator,
        header=header.fields if header else [],
        preview=preview or [("",)] * width,
        header_line=header.line_number if header else None,
        first_data_line=data_rows[0].line_number,
        notes=_describe_layout(separator, titles, header, options),
        doubt=None if header or options.header is not None else _doubt_about_first_rows(titles, data_rows),
        counts_line=counts_line,
    )


def _doubt_about_first_rows(titles: list[_Row], rows: list[_Row]) -> str | None:
    """For a file in which no header was found."""
    for title in titles:
        if sum(map(bool, title.fields)) > 1:
            text = quote(" ".join(title.fields))
            return f"line {title.line_number}, {text}, was skipped as a title: use --header or --no-header to confirm"
    first, *others = (row.fields for row in rows)
    if not others:
        return None
    if first == list(map(str, range(len(first)))):  # what pandas writes for columns that have no names
        could_be_header = not any(value.isdecimal() and len(value) == 1 and value < "4" for value in others[0][:2])
    else:
        counts = Counter(value for fields in (first, *others) for value in set(fields))
        is_apart = [all(counts[value] == 1 for value in fields) for fields in (first, *others)]
        shapes = {shape_of(value) for fields in others for value in fields}
        stands_out = 20 * sum(is_apart[1:]) <= len(others) or shapes.isdisjoint(map(shape_of, first))
        could_be_header = is_apart[0] and stands_out and not any(map(is_number, first))
        could_be_header &= not any("9" in shape and shape in shapes for shape in map(shape_of, first))
    if could_be_header:
        text = quote(" ".join(first))
        return f"line {rows[0].line_number}, {text}, was read as data, but may be a header: use --header or --no-header"
    return None


def _describe_layout(separator: str, titles: list[_Row], header: _Row | None, options: ReadOptions) -> tuple[str, ...]:
    notes = [f"fields separated by {describe_separator(separator)}"]
    for title in titles:
        notes.append(f"skipped line {title.line_number} as a title: {quote(' '.join(title.fields).strip())}")
    if header:
        notes.append(f"line {header.line_number} is the header: {listing(header.fields)}")
    elif options.header is False:
        notes.append("no header")
    else:
        notes.append("no header found (if the first row is one, use --header)")
    return tuple(notes)


def _detect_separator(path: Path, lines: list[str], options: ReadOptions) -> str:
    if options.separator:
        return SEPARATOR_NAMES.get(options.separator, options.separator)
    scores = {separator: _score_separator(lines, separator) for separator in (*SEPARATOR_NAMES.values(), "::")}
    best = max(scores, key=lambda separator: scores[separator])

    comma_ties_with_space = best == "," and scores[" "] == scores[","]
    lines_below_header = lines[1:] or lines
    if comma_ties_with_space and all(re.fullmatch(_ENDS_IN_DECIMAL_COMMA, line) for line in lines_below_header):
        if options.decimal == "comma":
            return " "
        raise InputError(
            f"the comma in {quote(lines[-1])} of {path} may be a separator or a decimal comma: "
            "use --separator comma or --separator space"
        )
    return best


def _score_separator(lines: list[str], separator: str) -> tuple[float, int]:
    """Score a separator by the share of lines that it splits evenly, and then by the numeric edges that it yields."""
    rows = [split_line(line, separator) for line in lines]
    rows = [row for row in rows if len(row) >= 2]
    if not rows:
        return 0, 0
    width = _usual_width(rows)
    even_rows = [row for row in rows if len(row) == width]
    num_numeric = sum(is_number(row[0]) and is_number(row[1]) for row in even_rows)
    # A first field that still contains a tab, or ends in another separator, was split at the wrong place.
    num_missplit = sum("\t" in row[0] or row[0].endswith((",", ";", "|")) for row in even_rows)
    return round((len(even_rows) - num_missplit / 2) / len(lines), 1), num_numeric


def _usual_width(rows: list[list[str]]) -> int:
    """The most common number of fields. A tie goes to the first row that starts with a number, or else the widest."""
    counts = Counter(map(len, rows))
    highest_count = max(counts.values())
    usual_rows = [row for row in rows if counts[len(row)] == highest_count]
    for row in usual_rows:
        if row and is_number(row[0]):
            return len(row)
    return max(map(len, usual_rows))


def _has_requested_name(fields: list[str], names: set[str]) -> bool:
    return any(normalize_name(field) in names for field in fields)


def _repair_header(
    rows: list[_Row], comment: _Row | None, width: int, names: set[str], has_header: bool | None, is_quoted: bool
) -> list[_Row]:
    """Turn a header that is written as a comment, or has another number of fields than the rows, into an ordinary row.

    R writes no name above its row names. A trailing separator, or a list of features, adds unnamed columns at the end.
    """

    def is_header(row: _Row) -> bool:
        return is_clearly_header(row.fields) or _has_requested_name(row.fields, names)

    first_full = next((index for index, row in enumerate(rows) if len(row.fields) == width), 0)
    full_rows = [row.fields for row in rows if len(row.fields) == width]
    if is_header(rows[first_full]):
        return rows
    if first_full == 0:
        if comment and len(comment.fields) == width and is_header(comment):
            return [comment, *rows]
        return rows

    above = rows[first_full - 1]
    first_column = [fields[0] for fields in full_rows]
    has_row_names = len(above.fields) == width - 1 and len(set(first_column)) == len(first_column)
    has_row_names &= any(fields[-1] for fields in full_rows)
    counts_rows = first_column[0] == "1" and is_serial_number(first_column) and int(first_column[-1]) == len(full_rows)
    is_from_r = has_row_names and width > 2 and (is_quoted or counts_rows) and not any(map(is_number, above.fields))
    is_requested = has_header and any(map(is_number, full_rows[0]))  # otherwise that edge would become the header
    if not (is_header(above) or is_from_r or is_requested):
        return rows
    fields = ["", *above.fields] if has_row_names else [*above.fields, *[""] * width][:width]
    return [*rows[: first_full - 1], _Row(above.line_number, fields), *rows[first_full:]]


def _find_titles_and_header(
    rows: list[_Row], width: int, names: set[str], has_header: bool | None
) -> tuple[list[_Row], _Row | None]:
    if has_header is not False:
        for index, row in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
            if len(row.fields) == width and _has_requested_name(row.fields, names):
                return rows[:index], row
    if width > 1:
        return _guess_titles_and_header(rows, width, has_header)
    return [], rows[0] if has_header else None


def _guess_titles_and_header(rows: list[_Row], width: int, has_header: bool | None) -> tuple[list[_Row], _Row | None]:
    """Guess from the values. A row that could be an edge is neither a title nor the header, unless the user says so."""
    numeric_columns = _numeric_columns(rows, width)
    header_index = None
    for index, row in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        if has_header is not False and row.fields == ["", *map(str, range(width - 1))]:  # from pandas, with its index
            return rows[:index], row
        # With --header, the last line above the numbers is the header, however little it looks like one.
        is_last_above_data = has_header and index + 1 < len(rows) and any(map(is_number, rows[index + 1].fields))
        if _is_title(row.fields, width) and not (is_last_above_data and len(row.fields) == width):
            continue
        if has_header is False or len(row.fields) != width:
            break
        if has_header or is_clearly_header(row.fields):
            return rows[:index], row
        if not _has_words_above_numbers(row.fields, numeric_columns):
            break
        header_index = index  # the last such row is the header, and any above it are titles
    if header_index is not None:
        return rows[:header_index], rows[header_index]

    # Among text ids, an unusual first row could also be a broken edge. It is then kept, and reported as an error.
    titles = rows[:index]
    have_one_field = all(sum(map(bool, title.fields)) < 2 for title in titles)
    if 0 in numeric_columns or (numeric_columns and have_one_field):
        return titles, None
    return [], None


def _numeric_columns(rows: list[_Row], width: int) -> list[int]:
    """Judge by the last rows of the sample, away from the header. In a tiny file, the last row alone is enough."""
    full_rows = [row.fields for row in rows if len(row.fields) == width]
    last_rows = full_rows[-100:][1:]
    is_tiny = len(full_rows) < 5
    return [
        column
        for column in range(width)
        if mostly_numbers([fields[column] for fields in last_rows]) or (is_tiny and is_number(full_rows[-1][column]))
    ]


def _is_title(fields: list[str], width: int) -> bool:
    non_empty = [field for field in fields if field]
    first_words = re.split(r"[\s,;|]+", " ".join(non_empty))[:2]
    if len(first_words) == 2 and all(map(is_number, first_words)):  # `1 2` above rows with commas is a broken edge
        return False
    if non_empty and is_number(non_empty[0]):
        return False
    return len(fields) != width or len(non_empty) < 2


def _has_words_above_numbers(fields: list[str], numeric_columns: list[int]) -> bool:
    if any(map(is_number, fields)):
        return False
    return any(fields[column].lower() not in _MISSING_VALUES for column in numeric_columns)
