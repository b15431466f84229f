"""Finds reasons to think that an edge table was read as the wrong graph. Each becomes a warning that names a flag.

They are judged once the whole table has been read, since the first rows of a sorted file say little.
"""

from collections.abc import Iterator

import numpy as np

from hopsampler.errors import counted, quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.tables import column_names, column_values
from hopsampler.readers.tables.column_roles import Roles
from hopsampler.readers.tables.table import Table

# In fewer rows, a column is unique or nearly constant by chance.
_MIN_TELLING_ROWS = 20
_MAX_CATEGORIES = 16
_MIN_TELLING_NODES = 200


def doubts_about(table: Table, roles: Roles, options: ReadOptions, src: Array, dst: Array) -> Iterator[str]:
    """`src` and `dst` are the edges' node indices."""
    src_column, dst_column = roles.columns["src"][0], roles.columns["dst"][0]
    reading = f"the edges were read from {_name(table, src_column)} to {_name(table, dst_column)}"
    if roles.guess and (reason := roles.guess.doubt or _why_not_the_ends(table, roles, options, src, dst)):
        yield f"{reading}, but {reason}: choose the columns with --src and --dst"
    if not options.src_type and "relation" not in roles.columns and _may_be_two_types(table, roles, src, dst):
        yield (
            f"{reading} as nodes of one type, so an id in both is one node: give them types with --src-type and "
            "--dst-type, which may be the same"
        )
    for column in roles.unused:
        if not options.undirected and "undirected" in map(str.lower, table.preview[column]):
            yield f"{_name(table, column)} calls edges undirected, but each was read one way: use --undirected"


def _name(table: Table, column: int) -> str:
    return quote(table.header[column]) if table.header and table.header[column] else f"column {column + 1}"


def _why_not_the_ends(table: Table, roles: Roles, options: ReadOptions, src: Array, dst: Array) -> str | None:
    assert roles.guess
    if options.layout or "relation" in roles.columns:
        return None
    ends = roles.columns["src"] + roles.columns["dst"]
    preview = table.preview
    spare = [column for column in roles.unused if _could_be_an_end(table, column)]
    for column in () if roles.guess.is_named else ends:
        if table.header and column_names.is_value_name(table.header[column]):
            return f"{_name(table, column)} is the name of a time or an amount"
        kind = column_values.what_else(preview[column])
        if kind and not (options.text_ids and not spare):
            return f"{_name(table, column)} holds {kind}"
    if not spare or len(src) < 3 or (roles.guess.is_named and len(spare) < 2):
        return None

    num_values = [int(np.count_nonzero(np.bincount(nodes))) for nodes in (src, dst)]
    share_ids = column_values.share_ids(*(preview[column] for column in ends))
    for column, other, count, other_count in zip(ends, ends[::-1], num_values, num_values[::-1], strict=True):
        # Beside many nodes, a few values are ratings or weights.
        fewest_values = min(_MAX_CATEGORIES, len(set(preview[other])) // 2 + 1)
        rivals = [rival for rival in spare if len(set(preview[rival])) >= fewest_values]
        if len(src) < _MIN_TELLING_ROWS:
            rivals = [rival for rival in rivals if column_values.look_alike(preview[rival], preview[other])]
            rivals = [] if share_ids else rivals
        is_category = count <= 2 or 10 * count <= min(other_count, 10 * _MAX_CATEGORIES)
        if is_category and any(len(set(preview[rival])) > count for rival in rivals):
            return f"{_name(table, column)} has only {counted(count, 'different value')}, like a flag or a type"
        if rivals and not roles.guess.is_named:
            if count == len(src) and (other_count < count or not share_ids):
                return f"{_name(table, column)} never repeats a value, like a key or a row number"
            if column_values.may_be_times(preview[column]) and not column_values.may_be_times(preview[other]):
                return f"{_name(table, column)} looks like times"
    return None


def _could_be_an_end(table: Table, column: int) -> bool:
    values = table.preview[column]
    name = table.header[column] if table.header else None
    if name is not None and (column_names.is_value_name(name) or column_names.is_row_number_name(name)):
        return False
    is_something_else = column_values.what_else(values) or column_values.may_be_times(values)
    is_varied = len(set(values)) > (2 if len(values) >= _MIN_TELLING_ROWS else 1)
    return is_varied and all(values) and not is_something_else


def _may_be_two_types(table: Table, roles: Roles, src: Array, dst: Array) -> bool:
    """Whether some id is in both columns, although the names or the numbers suggest two kinds of node."""
    if table.header:
        names = [table.header[roles.columns[role][0]] for role in ("src", "dst")]
        return column_names.name_two_kinds(*names) and bool(np.isin(src, dst, kind="table").any())
    # Users and items are each counted from the same start, so both columns fill a range, and the ranges differ.
    sizes = [int(nodes.max()) + 1 for nodes in (src, dst)]
    if min(sizes) < _MIN_TELLING_NODES or max(sizes) < 1.5 * min(sizes):
        return False
    counts = [np.bincount(nodes) for nodes in (src, dst)]
    return all(per_node[0] and np.count_nonzero(per_node) >= 0.9 * len(per_node) for per_node in counts)
