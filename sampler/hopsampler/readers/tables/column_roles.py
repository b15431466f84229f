"""Decides which columns of an edge table are the source, destination, relation, weight and time.

Flags come first. Without them, `endpoints` guesses the ends and the relation.
Columns are indexed from 0 here, and numbered from 1 in flags and messages.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from hopsampler.errors import InputError, counted, listing, quote
from hopsampler.readers.options import Column, ReadOptions, as_column
from hopsampler.readers.tables.column_names import endpoint_candidates, normalize_name
from hopsampler.readers.tables.column_values import Values, mostly_numbers
from hopsampler.readers.tables.endpoints import Guess, guess_endpoints
from hopsampler.readers.tables.table import Table

_ROLE_NAMES = {"src": "source", "dst": "destination"}

# Column indices by role, which is a field name of `ReadOptions`. Only a time may span several columns.
RoleColumns = dict[str, list[int]]


@dataclass(frozen=True)
class Roles:
    columns: RoleColumns
    notes: list[str]
    unused: list[int]
    guess: Guess | None  # None if the flags chose the ends


def requested_names(columns: list[Column]) -> list[str]:
    """Return every column name that these options may refer to. A row that contains one is taken as the header."""
    names = []
    for column in columns:
        if isinstance(column, str):
            # `Year,Month` may be one name or two.
            names += [name for name in {column, *column.split(",")} if name.strip() and not name.strip().isdigit()]
    return names


def find_column(table: Table, option_name: str, column: Column) -> int:
    """Return the index of a column given by position or by name. An exact name wins over a normalized one."""
    if isinstance(column, int):
        width = len(table.preview)
        if column > width:
            raise InputError(
                f"{option_name} is column {column}, but {table.path} has {counted(width, 'column')}: "
                "positions start at 1"
            )
        return column - 1

    header = table.header
    indices = [index for index, name in enumerate(header) if name == column]
    if not indices:
        indices = [index for index, name in enumerate(header) if normalize_name(name) == normalize_name(column)]
    if len(indices) != 1:
        problem = "matches several columns" if indices else "is not a column"
        available = f"its columns are {listing(header, 20)}" if header else "it has no header"
        raise InputError(
            f"{option_name} {quote(column)} {problem} of {table.path}: {available}. "
            "You can also give a position, starting at 1"
        )
    return indices[0]


def find_time_columns(table: Table, option_name: str, column: Column) -> list[int]:
    """Like `find_column`, but a date may span several columns, given as a comma-separated list."""
    if isinstance(column, int) or normalize_name(column) in map(normalize_name, table.header):
        return [find_column(table, option_name, column)]
    return [find_column(table, option_name, as_column(option_name, part)) for part in column.split(",")]


def choose_columns(table: Table, options: ReadOptions) -> Roles:
    if options.layout == "adjacency":
        return Roles({"src": [0], "dst": [1]}, notes=[], unused=[], guess=None)
    columns: RoleColumns = {}
    for role, column in options.columns().items():
        if role == "time":
            columns[role] = find_time_columns(table, "--time", column)
        else:
            columns[role] = [find_column(table, f"--{role}", column)]
    selected = {index for indices in columns.values() for index in indices}
    remaining = [index for index in range(len(table.preview)) if index not in selected]

    guess = None if "src" in columns else _guess(table, columns, remaining, options.layout)
    if guess:
        guessed = {"src": guess.src, "dst": guess.dst, "relation": guess.relation}
        columns |= {role: [remaining[index]] for role, index in guessed.items() if index is not None}
    _reject_shared_endpoint_column(table.path, columns)
    _reject_incomplete_time(table, columns.get("time", []))

    notes = [_describe_roles(columns)]
    unused = [index for index in remaining if [index] not in columns.values() and any(table.preview[index])]
    if unused:
        notes.append(_describe_unused(table, columns, unused))
    could_be_triples = guess and "relation" not in columns and len(remaining) == 3
    if could_be_triples and not table.header and not options.layout:
        notes.append("if the rows are (head, relation, tail) triples, use --layout triples")
    return Roles(columns, notes, unused, guess)


def _describe_roles(columns: RoleColumns) -> str:
    descriptions = []
    for indices, role in sorted((indices, _ROLE_NAMES.get(role, role)) for role, indices in columns.items()):
        positions = "+".join(str(index + 1) for index in indices)
        descriptions.append(f"column {positions} is the {role}")
    return ", ".join(descriptions)


def _describe_unused(table: Table, columns: RoleColumns, unused: list[int]) -> str:
    free_roles = [role for role in ("weight", "time") if role not in columns]
    if len(unused) == 1 and free_roles and mostly_numbers(table.preview[unused[0]]):
        position = unused[0] + 1
        flags = " or ".join(f"--{role} {position}" for role in free_roles)
        return f"ignored column {position} (to use it, add {flags})"
    noun = "column" if len(unused) == 1 else "columns"
    positions = listing(index + 1 for index in unused)
    return f"ignored {noun} {positions} (select columns with --weight, --time or --relation)"


def _reject_shared_endpoint_column(path: Path, columns: RoleColumns) -> None:
    for endpoint in ("src", "dst"):
        index = columns[endpoint][0]
        for role, indices in columns.items():
            if role != endpoint and index in indices:
                raise InputError(
                    f"--{endpoint} and --{role} are both column {index + 1} of {path}: choose different columns"
                )


def _reject_value_in_endpoint_column(table: Table, columns: RoleColumns, layout: str | None) -> None:
    """A flag that selects what looks like the source or the destination is more likely off by one than intended."""
    candidates = endpoint_candidates(table.header)
    named_endpoints = candidates[0] if candidates else ()
    first_two_are_endpoints = not table.header and layout is None
    for role, indices in columns.items():
        index = indices[0]
        if index in named_endpoints or (first_two_are_endpoints and index < 2 and role != "relation"):
            fix = "positions start at 1"
            if not named_endpoints:
                fix += ". If you meant this column, also give --src and --dst"
            raise InputError(
                f"--{role} is column {index + 1} of {table.path}, which looks like the source or the destination: {fix}"
            )


def _reject_incomplete_time(table: Table, time_columns: list[int]) -> None:
    """In a space-separated file, the date, the time of day and AM or PM are separate columns. All must be selected."""
    if not time_columns or not table.is_text:
        return
    next_column = time_columns[-1] + 1
    if next_column >= len(table.preview) or next_column in time_columns:
        return
    has_time_of_day = any(":" in value for index in time_columns for value in table.preview[index])
    continuation = r"(?i)[ap]m$" if has_time_of_day else r"\d\d?:\d\d"
    if any(re.match(continuation, value) for value in table.preview[next_column]):
        positions = ",".join(str(index + 1) for index in [*time_columns, next_column])
        raise InputError(f"the time of day in {table.path} extends to column {next_column + 1}: use --time {positions}")


def _guess(table: Table, columns: RoleColumns, remaining: list[int], layout: str | None) -> Guess:
    """Guess the source, the destination and perhaps the relation among the columns that no flag has selected."""
    if len(remaining) < 2:
        besides = f" besides --{' and --'.join(columns)}" if columns else ""
        raise InputError(
            f"{table.path} has {counted(len(table.preview), 'column')}, "
            f"but the source and the destination need two{besides}"
        )
    _reject_value_in_endpoint_column(table, columns, layout)
    names = [table.header[index] for index in remaining] if table.header else []
    preview: list[Values] = [table.preview[index] for index in remaining]
    return guess_endpoints(table.path, names, preview, "edges" if "relation" in columns else layout)
