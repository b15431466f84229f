"""Working out from a file's first lines how it is laid out: separator, header, and what each column is."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hopbench.errors import InputError, counted, listing, quote
from hopbench.graphs.readers.lines import PADDING, line_error
from hopbench.graphs.readers.names import is_row_number, is_value, named_ends, named_relation, says_header
from hopbench.graphs.readers.options import ReadOptions

# In order of preference, where several fit as well. A space stands for any run of white space.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
MISSING = ("", "\\n", "na", "n/a", "nan", "null", "none")

_MOST_TITLES = 10
# With more columns and no names, taking the first two would be a wild guess.
_MOST_UNNAMED = 4
_MONTH = re.compile(r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b[-/., ]*")

Row = tuple[int, list[str]]  # a line number and its fields


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    first_line: int  # of the data
    columns: tuple[int, ...]  # source, destination, and the relation if there is one
    values: dict[str, int]  # the columns of the weight and the time, where those were chosen
    numbered: bool  # whether rows start with a number
    notes: tuple[str, ...]


def split_line(line: str, separator: str) -> list[str]:
    """The fields of one line."""
    if separator == " ":
        line = " ".join(line.split())
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        fields = line.split(separator)
    return [field.strip(PADDING + "\t") for field in fields]


def detect_layout(path: Path, sample: list[tuple[int, str]], options: ReadOptions) -> Layout:
    """The layout of a file whose first lines, without blanks and comments, are `sample`."""
    separator = max(SEPARATORS, key=lambda candidate: _fit([line for _, line in sample], candidate))
    rows = [(number, split_line(line, separator)) for number, line in sample]
    width = _usual_width([fields for _, fields in rows])
    if width < 2:
        problem = f"{quote(sample[0][1])} has one field, but an edge needs a source and a destination"
        raise line_error(path, rows[0][0], f"{problem}, separated by a comma, tab, semicolon or space")

    names = {column.strip().casefold() for column in options.value_columns().values() if isinstance(column, str)}
    is_named = any(
        names & {field.casefold() for field in fields} for _, fields in rows[: _MOST_TITLES + 1] if len(fields) == width
    )
    titles, header = _preamble(rows, width, True if is_named and options.header is None else options.header)
    data = rows[len(titles) + bool(header) :]
    if not data:
        raise InputError(f"{path} has a header and no edges: add one row for each edge")
    cells = list(zip(*(fields for _, fields in data if len(fields) == width), strict=True)) or [("",)] * width
    titled = header[1] if header else []
    values = {field: _chosen(path, field, column, titled, width) for field, column in options.value_columns().items()}
    if len(rest := [column for column in range(width) if column not in values.values()]) < 2:
        raise InputError(f"{path} has {width} columns, and an edge's ends need two besides --{' and --'.join(values)}")
    _check_values(path, values, titled, cells, options.layout)
    among_rest = _columns(path, titled and [titled[at] for at in rest], [cells[at] for at in rest], options.layout)
    columns = tuple(rest[at] for at in among_rest)

    notes = [f"fields separated by {SEPARATORS[separator]}"]
    notes += [f"line {number} skipped as a title: {quote(' '.join(fields).strip())}" for number, fields in titles]
    if header:
        notes.append(f"line {header[0]} is a header: {listing(header[1])}")
    else:
        notes.append("no header" + ("" if options.header is False else " (--header says that there is one)"))
    roles = sorted(
        [
            *zip(columns, ("source", "destination", "relation"), strict=False),
            *((at, field) for field, at in values.items()),
        ]
    )
    notes.append(", ".join(f"column {column + 1} is the {role}" for column, role in roles))
    if unused := [column + 1 for column in rest if column not in columns and any(cells[column])]:
        notes.append(f"not used: column {listing(unused)} (--weight and --time can choose one)")
    if len(columns) == 2 and len(rest) == 3 and not header and not options.layout:
        notes.append("--layout triples would read the rows as head, relation, tail")
    return Layout(separator, width, data[0][0], columns, values, _mostly_numbers(cells[0]), tuple(notes))


def _chosen(path: Path, field: str, column: str | int, names: list[str], width: int) -> int:
    """The column that a flag names, in any letter case, or numbers."""
    if isinstance(column, int):
        if column > width:
            raise InputError(f"--{field} is column {column}, and {path} has {width}: they are counted from 1")
        return column - 1
    exact = [at for at, name in enumerate(names) if name == column]
    if (
        len(found := exact or [at for at, name in enumerate(names) if name.casefold() == column.strip().casefold()])
        != 1
    ):
        held = f"its columns are {listing(names)}" if names else "it has no header"
        raise InputError(f"--{field} {quote(column)} is not one column of {path}: {held}. Give a position, from 1")
    return found[0]


def _check_values(
    path: Path, values: dict[str, int], names: list[str], cells: list[tuple[str, ...]], layout: str | None
) -> None:
    """Refuse a choice that is more likely a slip than meant."""
    named = {column for pair in named_ends(names)[:1] for column in pair}
    for field, column in values.items():
        if column in named or (column < 2 and not names and layout is None):
            sure = "" if named else ", or give --layout if it is meant"
            raise InputError(f"--{field} is column {column + 1} of {path}, an end of its edges: count from 1{sure}")
    after = cells[values["time"] + 1 :][:1] if "time" in values else []
    if any(re.match(r"\d\d?:\d\d", field) for fields in after for field in fields):
        raise InputError(
            f"the time of day in {path} is in column {values['time'] + 2}, apart from --time: join the two, as in "
            "2024-01-31T12:00"
        )


def _is_number(field: str) -> bool:
    return re.match(NUMBER, field) is not None


def _mostly_numbers(fields: tuple[str, ...] | list[str]) -> bool:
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
    numeric = [column for column in range(width) if _mostly_numbers([row[column] for row in full[-100:][1:]])]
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
    return rows[:at] if numeric else [], None


def _columns(path: Path, names: list[str], cells: list[tuple[str, ...]], layout: str | None) -> tuple[int, ...]:
    pairs, relation = named_ends(names), named_relation(names)
    filled = [column for column, fields in enumerate(cells) if any(fields) or column < 2]
    if len(pairs) > 1:
        choices = " or ".join(f"{quote(names[source])} to {quote(names[to])}" for source, to in pairs[:3])
        raise InputError(f"an edge in {path} could run from {choices}: name the two columns src and dst")
    # `a,b` names no ends, so `a,b,c` may be triples.
    if pairs and says_header(names):
        if relation is None and layout == "triples":
            relation = next((column for column in filled if column not in pairs[0]), None)
        if relation is not None and layout != "edges":
            return *pairs[0], relation
        if layout != "triples":
            return pairs[0]

    if len(filled) > 2 and names and is_row_number(names[0]) and len(set(cells[0])) == len(cells[0]):
        filled = filled[1:]
    nodes = [column for column in filled if not (names and is_value(names[column]))]
    if len(nodes) >= 2 and layout is None:
        filled = nodes
    if len(filled) > _MOST_UNNAMED and layout is None:
        raise InputError(
            f"{path} has {len(filled)} columns and does not say which are an edge's ends: name two of them "
            "src and dst in a header, or give --layout edges to take the first two"
        )
    if layout == "triples" and len(filled) < 3:
        raise InputError(f"{path} has {counted(len(filled), 'column')}, but triples need three: drop --layout")
    if layout is None and len(filled) >= 3:
        named_between = relation == filled[1]
        layout = "triples" if named_between or _look_like_triples(*(cells[at] for at in filled[:3])) else None
    return (filled[0], filled[2], filled[1]) if layout == "triples" else (filled[0], filled[1])


def _look_like_triples(first: tuple[str, ...], second: tuple[str, ...], third: tuple[str, ...]) -> bool:
    """Whether the middle column holds words of its own, between two columns of nodes."""
    if _mostly_numbers(second) or set(second) & set(first):
        return False
    digits = [re.sub(r"(?<=\d)[-/.:T, ]+(?=\d|$)|Z$", "", _MONTH.sub("", field)) for field in third]
    if _mostly_numbers(digits) and not _mostly_numbers(first):
        return False
    return bool(set(third) & set(first)) or len(set(second)) <= len(set(third))
