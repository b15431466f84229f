"""Working out from a file's first lines how it is laid out: its separator, titles and header."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hopbench.errors import InputError, listing, quote
from hopbench.graphs.readers.lines import PADDING, line_error
from hopbench.graphs.readers.names import plain_name, says_header
from hopbench.graphs.readers.numbers import MONEY
from hopbench.graphs.readers.options import SEPARATOR_NAMES, ReadOptions

NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
MISSING = ("", "\\n", "na", "n/a", "nan", "null", "none")

_MOST_TITLES = 10
_AMOUNT = rf"[-+]?([{MONEY}] ?\d[\d.,]*|\d[\d.,]*\s?[{MONEY}]|\d{{1,3}}((,\d{{3}})+\.|(\.\d{{3}})+,)\d+)"

Line = tuple[int, str]  # with its number
Row = tuple[int, list[str]]  # a line number and its fields


@dataclass(frozen=True)
class Layout:
    separator: str  # a space stands for any run of white space
    header: list[str]
    cells: list[tuple[str, ...]]  # the start of each column
    header_line: int | None
    first_line: int  # of the data
    notes: tuple[str, ...]

    @property
    def numbered(self) -> bool:
        """Whether rows start with a number."""
        return mostly_numbers(self.cells[0])


def separator_text(separator: str) -> str:
    return next((f"{name}s" for name, own in SEPARATOR_NAMES.items() if own == separator), quote(separator))


def split_line(line: str, separator: str) -> list[str]:
    """The fields of one line."""
    if separator == " ":
        line = " ".join(line.split())
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        fields = line.split(separator)
    return [field.strip(PADDING + "\t") for field in fields]


def detect_layout(
    path: Path, sample: list[Line], comment: Line | None, options: ReadOptions, names: Collection[str], fewest: int
) -> Layout:
    """`sample` is the first rows, and `comment` the one above them. A row that has one of `names` is the header."""
    separator = _separator(path, [line for _, line in sample], options)
    rows = [(number, split_line(line, separator)) for number, line in sample]
    width = _usual_width([fields for _, fields in rows])
    if width < fewest:
        problem = f"{quote(sample[0][1])} has one field, but an edge needs a source and a destination"
        raise line_error(path, rows[0][0], f"{problem}: separate them by commas, or give --separator")

    wanted = set(map(plain_name, names))
    if options.header is not False:
        rows = _with_header_in_line(rows, comment and (comment[0], split_line(comment[1], separator)), width, wanted)
    named = (
        at
        for at, (_, fields) in enumerate(rows[: _MOST_TITLES + 1])
        if len(fields) == width and wanted & set(map(plain_name, fields))
    )
    titles: list[Row] = []
    header: Row | None
    if options.header is not False and (at := next(named, None)) is not None:
        titles, header = rows[:at], rows[at]
    elif width > 1:
        titles, header = _preamble(rows, width, options.header)
    else:
        header = rows[0] if options.header else None
    if not (data := rows[len(titles) + bool(header) :]):
        raise InputError(f"{path} has a header and no edges: add one row for each edge")
    if edge := next((row for row in titles if len(row[1]) == width and all(map(_is_number, row[1]))), None):
        raise line_error(path, edge[0], "this row of numbers is above the header: move or remove it")
    cells = list(zip(*(fields for _, fields in data if len(fields) == width), strict=True)) or [("",)] * width

    notes = [f"fields separated by {separator_text(separator)}"]
    notes += [f"line {number} skipped as a title: {quote(' '.join(fields).strip())}" for number, fields in titles]
    if header:
        notes.append(f"line {header[0]} is a header: {listing(header[1])}")
    else:
        notes.append("no header" + ("" if options.header is False else " (--header says that there is one)"))
    return Layout(separator, header[1] if header else [], cells, header and header[0], data[0][0], tuple(notes))


def _separator(path: Path, lines: list[str], options: ReadOptions) -> str:
    if options.separator:
        return SEPARATOR_NAMES.get(options.separator, options.separator)
    fits = {candidate: _fit(lines, candidate) for candidate in SEPARATOR_NAMES.values()}
    if (best := max(fits, key=fits.__getitem__)) != "," or fits[" "] != fits[","]:
        return best
    if not all(re.fullmatch(r"[^,]+ [^,]+ [-+]?\d+,\d+", line) for line in lines[1:] or lines):
        return best
    if options.decimal != "comma":
        raise InputError(
            f"the comma in {quote(lines[-1])} of {path} may be a decimal one: give --separator space or comma"
        )
    return " "


def _with_header_in_line(rows: list[Row], comment: Row | None, width: int, wanted: set[str]) -> list[Row]:
    """A header may be written as a comment. It may lack a name for R's row names, or for an empty last column."""

    def is_header(fields: list[str]) -> bool:
        return says_header(fields) or bool(wanted & set(map(plain_name, fields)))

    first = next((at for at, (_, fields) in enumerate(rows) if len(fields) == width), 0)
    if is_header(rows[first][1]):
        return rows
    if comment and not first and len(comment[1]) == width and is_header(comment[1]):
        return [comment, *rows]
    if not (first and len(fields := rows[first - 1][1]) == width - 1 and is_header(fields)):
        return rows
    ends_empty = not any(own[-1] for _, own in rows[first:] if len(own) == width)
    return [*rows[: first - 1], (rows[first - 1][0], [*fields, ""] if ends_empty else ["", *fields]), *rows[first:]]


def _is_number(field: str) -> bool:
    return re.match(NUMBER, field) is not None or re.fullmatch(_AMOUNT, field) is not None


def mostly_numbers(fields: tuple[str, ...] | list[str]) -> bool:
    return 2 * sum(map(_is_number, fields)) > len(fields)


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of fields. On a tie, the first row that starts with a number decides."""
    counts = Counter(map(len, rows))
    usual = [row for row in rows if counts[len(row)] == max(counts.values())]
    return len(next((row for row in usual if row and _is_number(row[0])), max(usual, key=len)))


def _fit(lines: list[str], separator: str) -> tuple[float, int]:
    """How well a separator splits the lines: evenly first, and then into numbers."""
    rows = [row for line in lines if len(row := split_line(line, separator)) >= 2]
    if not rows:
        return 0, 0
    width = _usual_width(rows)
    even = [row for row in rows if len(row) == width]
    numbers = sum(_is_number(row[0]) and _is_number(row[1]) for row in even)
    # Fields that still hold tabs, or end in another separator, were split at the wrong place.
    torn = sum("\t" in field or field[-1:] in (",", ";", "|") for row in even for field in row[:1])
    return round((len(even) - torn / 2) / len(lines), 1), numbers


def _preamble(rows: list[Row], width: int, has_header: bool | None) -> tuple[list[Row], Row | None]:
    """The title rows and the header. A row that could be an edge is neither, unless the user says so."""
    full = [fields for _, fields in rows if len(fields) == width]
    numeric = [column for column in range(width) if mostly_numbers([row[column] for row in full[-100:][1:]])]
    numeric += [column for column in range(width) if _is_number(full[-1][column]) and len(full) < 5]

    def is_title(fields: list[str]) -> bool:
        words = [field for field in fields if field]
        pieces = re.split(r"[\s,;|]+", " ".join(words))[:2]  # `1 2` above rows with commas is a broken edge
        if len(pieces) == 2 and all(map(_is_number, pieces)):
            return False
        return not (words and _is_number(words[0])) and (len(fields) != width or len(words) < 2)

    def has_words_for_numbers(fields: list[str]) -> bool:
        over = [fields[column] for column in numeric]
        return not any(map(_is_number, fields)) and any(field.lower() not in MISSING for field in over)

    header = None
    for at, (_, fields) in enumerate(rows[: _MOST_TITLES + 1]):
        if is_title(fields):
            continue
        if has_header is False or len(fields) != width:
            break
        if has_header or says_header(fields):
            return rows[:at], rows[at]
        if not has_words_for_numbers(fields):
            break
        header = at
    if header is not None:
        return rows[:header], rows[header]
    # Among text ids, an odd first row could as well be a broken edge, so it is left to be an error.
    is_safe = 0 in numeric or (numeric and all(sum(map(bool, fields)) < 2 for _, fields in rows[:at]))
    return rows[:at] if is_safe else [], None
