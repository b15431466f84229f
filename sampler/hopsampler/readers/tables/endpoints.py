"""Guesses an edge table's source, destination and relation, from its header and its first rows.

The functions see only the columns that no flag has selected, and their indices count those.
"""

import re
from pathlib import Path
from typing import NamedTuple

from hopsampler.errors import InputError, counted, quote
from hopsampler.readers.tables import column_names, column_values
from hopsampler.readers.tables.column_values import Values, mostly_numbers, share_ids

ADJACENCY_HINT = "If each row is a node and its neighbors, use --layout adjacency"
# With more columns and no helpful names, taking the first two would be a wild guess.
_MAX_GUESSED_COLUMNS = 4
# In fewer rows, a column can look like a key or a flag by chance.
_CONVINCING_ROWS = 100
_MONTH_NAME = re.compile(r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b[-/., ]*")
_DATE_PUNCTUATION = re.compile(r"(?<=\d)[-/.:T, ]+(?=\d|$)|Z$")


class Guess(NamedTuple):
    src: int
    dst: int
    relation: int | None = None
    doubt: str | None = None  # why another reading is possible
    is_named: bool = False  # whether the header says that these are an edge's ends


def guess_endpoints(path: Path, names: list[str], preview: list[Values], layout: str | None) -> Guess:
    non_empty = [index for index, values in enumerate(preview) if any(values) or index < 2]
    named = _guess_by_name(path, names, preview, non_empty, layout)
    return named or _guess_by_position(path, names, preview, non_empty, layout)


def _guess_by_name(
    path: Path, names: list[str], preview: list[Values], non_empty: list[int], layout: str | None
) -> Guess | None:
    candidates = column_names.endpoint_candidates(names)
    if len(candidates) > 1:
        choices = " or ".join(f"{quote(names[src])} to {quote(names[dst])}" for src, dst in candidates[:3])
        raise InputError(f"the edges in {path} could run from {choices}: choose with --src and --dst")
    # `a,b` does not clearly name the endpoints, so `a,b,c` may still be triples.
    if not candidates or not column_names.is_clearly_header(names):
        return None

    src, dst = candidates[0]
    doubt = None
    if column_names.may_name_times(names[src]) and layout != "triples":
        others = [index for index in non_empty if index not in (src, dst) and _may_hold_ids(names, preview, index)]
        pair = column_names.numbered_pair(names, others)
        if len(others) >= 2 and column_values.are_intervals(preview[src], preview[dst]):
            if pair:
                return Guess(*pair, is_named=True)
            return _guess_by_position(path, names, preview, others, layout)
        if pair and pair[0] < src:
            return Guess(*pair, is_named=True)
        if pair:
            doubt = f"{quote(names[pair[0]])} and {quote(names[pair[1]])} could be the ends too"

    relation = column_names.relation_column(names)
    if relation is None and layout == "triples":
        relation = next((index for index in non_empty if index not in (src, dst)), None)
        if relation is None:
            return None
    return Guess(src, dst, None if layout == "edges" else relation, doubt, is_named=True)


def _may_hold_ids(names: list[str], preview: list[Values], index: int) -> bool:
    return not (names and column_names.is_value_name(names[index])) and not column_values.what_else(preview[index])


def _guess_by_position(
    path: Path, names: list[str], preview: list[Values], candidates: list[int], layout: str | None
) -> Guess:
    """Take the first columns, skipping a row number and, without `--layout`, those that are plainly something else."""
    first = candidates[0]
    is_unique = len(set(preview[first])) == len(preview[first])
    if len(candidates) > 2 and names and column_names.is_row_number_name(names[first]) and is_unique:
        candidates = candidates[1:]
    if layout == "triples":
        if len(candidates) < 3:
            raise InputError(
                f"{path} has {counted(len(candidates), 'column')}, but triples need three: remove --layout"
            )
        return Guess(candidates[0], candidates[2], relation=candidates[1])
    if layout is not None:
        return Guess(candidates[0], candidates[1])

    id_columns = [index for index in candidates if not (names and column_names.is_value_name(names[index]))]
    if len(id_columns) >= 2:
        candidates = id_columns
    columns = [preview[index] for index in candidates]
    is_named_relation = column_names.relation_column(names) == candidates[1]
    are_triples = len(candidates) >= 3 and (is_named_relation or _look_like_triples(*columns[:3]))
    if not is_named_relation and (guess := _guess_by_values(preview, candidates, are_triples)):
        return guess
    if len(candidates) > _MAX_GUESSED_COLUMNS:
        raise InputError(
            f"{path} has {len(candidates)} columns, and it is unclear which are the source and the destination: "
            f"choose them with --src and --dst{'' if names else f'. {ADJACENCY_HINT}'}"
        )
    if are_triples:
        is_doubtful = not is_named_relation and share_ids(columns[1], columns[2])
        doubt = "the relations also occur as destinations" if is_doubtful else None
        return Guess(candidates[0], candidates[2], candidates[1], doubt)
    return Guess(candidates[0], candidates[1])


def _guess_by_values(preview: list[Values], candidates: list[int], are_triples: bool) -> Guess | None:
    """Pass over the first columns if one is not ids, they share none, and exactly two others do share theirs."""
    not_ids = [index for index in candidates if column_values.what_else(preview[index])]
    keys_and_flags = []
    if len(candidates) - len(not_ids) > 2:
        tests = (column_values.is_serial_number, column_values.is_flag)
        keys_and_flags = [index for index in candidates[:2] if any(test(preview[index]) for test in tests)]
    others = [index for index in candidates if index not in not_ids + keys_and_flags]
    if len(others) != 2 or others == candidates[:2] or (are_triples and others[0] == candidates[0]):
        return None
    first, second = (preview[index] for index in others)
    if share_ids(preview[candidates[0]], preview[candidates[1]]) or not share_ids(first, second):
        return None
    if keys_and_flags and not 0.5 <= len(set(first)) / len(set(second)) <= 2:  # as with items beside their ratings
        return None
    is_doubtful = keys_and_flags and len(first) < _CONVINCING_ROWS
    return Guess(
        others[0], others[1], doubt="an earlier column only looks like a key or a flag" if is_doubtful else None
    )


def _look_like_triples(heads: Values, relations: Values, tails: Values) -> bool:
    """Whether the middle column has a vocabulary of its own, between two columns of node ids."""
    if mostly_numbers(relations) or share_ids(relations, heads):
        return False
    # After text ids, a third column of numbers or dates is a weight or a time.
    tails_without_date_marks = [_DATE_PUNCTUATION.sub("", _MONTH_NAME.sub("", value)) for value in tails]
    if mostly_numbers(tails_without_date_marks) and not mostly_numbers(heads):
        return False
    return share_ids(tails, heads) or len(set(relations)) <= len(set(tails))
