"""What each column of a table of edges is: as the flags say, or else by its name and its values."""

import re
from dataclasses import dataclass
from pathlib import Path

from hopbench.errors import InputError, counted, listing, quote
from hopbench.graphs.readers.layout import mostly_numbers
from hopbench.graphs.readers.names import is_row_number, is_value, named_ends, named_relation, plain_name, says_header
from hopbench.graphs.readers.options import Column, ReadOptions, as_column
from hopbench.graphs.readers.table import Table

# With more columns and no names, taking the first two would be a wild guess.
_MOST_UNNAMED = 4
_MONTH = re.compile(r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b[-/., ]*")
_ROLES = {"src": "source", "dst": "destination"}


@dataclass(frozen=True)
class Roles:
    columns: dict[str, list[int]]  # by field, as in `ReadOptions`. Only a time may be in several
    notes: list[str]


def names_in(columns: list[Column]) -> list[str]:
    """Every name that these may mean, so that a row which has one can be taken for the header."""
    texts = [own for own in columns if isinstance(own, str)]
    return [part for own in texts for part in {own, *own.split(",")} if part.strip() and not part.strip().isdigit()]


def find_column(table: Table, flag: str, column: Column) -> int:
    """The column that a flag names, in any letter case, or numbers."""
    names, width = table.header, len(table.cells)
    if isinstance(column, int):
        if column > width:
            raise InputError(f"{flag} is column {column}, and {table.path} has {width}: they are counted from 1")
        return column - 1
    exact = [at for at, name in enumerate(names) if name == column]
    if len(found := exact or [at for at, name in enumerate(names) if plain_name(name) == plain_name(column)]) != 1:
        held = f"its columns are {listing(names, 20)}" if names else "it has no header"
        raise InputError(f"{flag} {quote(column)} is not one column of {table.path}: {held}. Give a position, from 1")
    return found[0]


def find_time(table: Table, flag: str, column: Column) -> list[int]:
    """A date may be spread over several columns, which commas separate."""
    if isinstance(column, int) or plain_name(column) in map(plain_name, table.header):
        return [find_column(table, flag, column)]
    return [find_column(table, flag, as_column(flag, part)) for part in column.split(",")]


def choose_columns(table: Table, options: ReadOptions) -> Roles:
    path, names, cells = table.path, table.header, table.cells
    columns = {
        field: find_time(table, "--time", column) if field == "time" else [find_column(table, f"--{field}", column)]
        for field, column in options.columns().items()
    }
    taken = {at for own in columns.values() for at in own}
    rest = [at for at in range(len(cells)) if at not in taken]
    if is_guessed := "src" not in columns:
        if len(rest) < 2:
            flags = f" besides --{' and --'.join(columns)}" * bool(columns)
            raise InputError(f"{path} has {counted(len(cells), 'column')}, and an edge's ends need two{flags}")
        _refuse_slips(path, columns, names, options.layout)
        layout = "edges" if "relation" in columns else options.layout
        found = _guessed(path, names and [names[at] for at in rest], [cells[at] for at in rest], layout)
        columns |= {field: [rest[at]] for field, at in zip(("src", "dst", "relation"), found, strict=False)}
    for end in ("src", "dst"):
        if other := next((field for field, own in columns.items() if field != end and columns[end][0] in own), None):
            raise InputError(f"--{end} and --{other} are both column {columns[end][0] + 1} of {path}: choose two")
    _refuse_half_a_time(table, columns.get("time", []))

    roles = sorted((own, _ROLES.get(field, field)) for field, own in columns.items())
    notes = [", ".join(f"column {'+'.join(str(at + 1) for at in own)} is the {role}" for own, role in roles)]
    unused = [at for at in rest if [at] not in columns.values() and any(cells[at])]
    if len(unused) == 1 and mostly_numbers(cells[unused[0]]) and not {"weight", "time"} <= columns.keys():
        flags = " or ".join(f"--{field} {unused[0] + 1}" for field in ("weight", "time") if field not in columns)
        notes.append(f"not used: column {unused[0] + 1}, which may be a weight or a time ({flags} says so)")
    elif unused:
        notes.append(f"not used: column {listing(at + 1 for at in unused)} (--weight, --time and --relation choose)")
    if is_guessed and "relation" not in columns and len(rest) == 3 and not names and not options.layout:
        notes.append("--layout triples would read the rows as head, relation, tail")
    return Roles(columns, notes)


def _refuse_slips(path: Path, columns: dict[str, list[int]], names: list[str], layout: str | None) -> None:
    """A value in a column that looks like an end of the edges is more likely a slip than meant."""
    named = {column for pair in named_ends(names)[:1] for column in pair}
    for field, (column, *_) in columns.items():
        if column in named or (column < 2 and not names and layout is None and field != "relation"):
            sure = "" if named else ", or give --src and --dst if it is meant"
            raise InputError(f"--{field} is column {column + 1} of {path}, an end of its edges: count from 1{sure}")


def _refuse_half_a_time(table: Table, time: list[int]) -> None:
    """Spaces between fields cut a date from its time of day, and that from its AM or PM."""
    if time and table.is_text and (after := time[-1] + 1) < len(table.cells) and after not in time:
        has_clock = any(":" in field for at in time for field in table.cells[at])
        rest = r"(?i)[ap]m$" if has_clock else r"\d\d?:\d\d"
        if any(re.match(rest, field) for field in table.cells[after]):
            whole = ",".join(str(at + 1) for at in [*time, after])
            raise InputError(f"the time of day in {table.path} is in column {after + 1}: give --time {whole}")


def _guessed(path: Path, names: list[str], cells: list[tuple[str, ...]], layout: str | None) -> tuple[int, ...]:
    pairs, relation = named_ends(names), named_relation(names)
    filled = [column for column, fields in enumerate(cells) if any(fields) or column < 2]
    if len(pairs) > 1:
        choices = " or ".join(f"{quote(names[source])} to {quote(names[to])}" for source, to in pairs[:3])
        raise InputError(f"an edge in {path} could run from {choices}: choose with --src and --dst")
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
            f"{path} has {len(filled)} columns and does not say which are an edge's ends: choose them with "
            "--src and --dst"
        )
    if layout == "triples" and len(filled) < 3:
        raise InputError(f"{path} has {counted(len(filled), 'column')}, but triples need three: drop --layout")
    if layout is None and len(filled) >= 3:
        named_between = relation == filled[1]
        layout = "triples" if named_between or _look_like_triples(*(cells[at] for at in filled[:3])) else None
    return (filled[0], filled[2], filled[1]) if layout == "triples" else (filled[0], filled[1])


def _look_like_triples(first: tuple[str, ...], second: tuple[str, ...], third: tuple[str, ...]) -> bool:
    """Whether the middle column holds words of its own, between two columns of nodes."""
    if mostly_numbers(second) or set(second) & set(first):
        return False
    digits = [re.sub(r"(?<=\d)[-/.:T, ]+(?=\d|$)|Z$", "", _MONTH.sub("", field)) for field in third]
    if mostly_numbers(digits) and not mostly_numbers(first):
        return False
    return bool(set(third) & set(first)) or len(set(second)) <= len(set(third))
