"""A graph from a Matrix Market file, whose entry (i, j) is an edge from i to j.

SciPy's reader is not used: it takes `2,5` for 2, and passes over what follows a number.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.convert import from_entries
from hopbench.graphs.readers.draft import Draft, Source
from hopbench.graphs.readers.grid import split_rows
from hopbench.graphs.readers.lines import Lines, Text, line_error
from hopbench.graphs.readers.meter import require_room
from hopbench.graphs.readers.numbers import Blame, as_numbers, as_weights, as_whole_numbers
from hopbench.graphs.readers.options import ReadOptions

_BANNER = "matrixmarket"  # after two percent signs, of which printf leaves one
_VALUES = {"pattern": 0, "integer": 1, "real": 1, "double": 1, "complex": 2}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")


def find(path: Path, options: ReadOptions) -> Source | None:
    if ".mtx" not in [suffix.lower() for suffix in path.suffixes]:
        try:
            if not re.match(f"%+{_BANNER}", _first_line(Text(path).start())[1].lower()):
                return None
        except InputError:  # it is not text, which the reader of tables will judge
            return None
    options.allow_general_and(("weight", "time", "decimal"), f"{path} is a Matrix Market file")
    return Source([path], lambda: _read(path, options))


def _first_line(block: Lines) -> tuple[int, str]:
    at = int(block.matching(r"\S").argmax())
    return int(block.numbers[at]), str(block.text[at].as_py()).strip()


def _read(path: Path, options: ReadOptions) -> Draft:
    blocks = Text(path).lines()
    first = list(islice(blocks, 1))
    field, symmetry = _banner(path, *(_first_line(first[0]) if first else (1, "")))
    uncommented = (own.where(~own.matching(r"^\s*(%|$)")) for own in chain(first, blocks))
    (rows, columns, count), entries = _sizes(path, uncommented)
    if symmetry != "general" and options.undirected:
        raise InputError(f"{path} is {symmetry}, so its edges run both ways already: drop --undirected")
    require_room(path, max(rows, columns), count * (1 + (symmetry != "general")), _VALUES[field])
    (heads, tails, *values), blame = split_rows(path, entries, 2 + _VALUES[field])
    if len(heads) != count:
        raise InputError(f"{path} declares {count:,} entries and has {len(heads):,}: it is cut short, or was edited")
    if symmetry != "general" and rows != columns:
        raise InputError(f"{path} is {symmetry} and has {rows:,} rows and {columns:,} columns: mend its header")
    src = as_whole_numbers(heads, "row", blame, 1, rows) - 1
    dst = as_whole_numbers(tails, "column", blame, 1, columns) - 1
    attributes, note = _attributes(path, values, symmetry, options, blame)
    notes = [f"Matrix Market, {field} and {symmetry}: entry (i, j) is an edge from node i - 1 to node j - 1", *note]
    if symmetry != "general":
        if (src < dst).any() and (src > dst).any():
            pairs = np.stack([src, dst], axis=1)
            if len(np.unique(np.sort(pairs), axis=0)) < len(np.unique(pairs, axis=0)):
                raise InputError(f"{path} is {symmetry}, and lists both (i, j) and (j, i): call it general")
        mirrored = src != dst
        src, dst = np.concatenate([src, dst[mirrored]]), np.concatenate([dst, src[mirrored]])
        attributes = {name: np.concatenate([own, own[mirrored]]) for name, own in attributes.items()}
        notes.append(f"the reverses of {counted(int(mirrored.sum()), 'edge')} off the diagonal follow the others")
    parts = from_entries(src, dst, rows, columns, attributes)
    return Draft(parts, notes, {name: np.arange(1, size + 1) for name, size in parts.num_nodes.items()})


def _banner(path: Path, number: int, line: str) -> tuple[str, str]:
    words = line.lower().lstrip("%").split()
    if words[:3] == [_BANNER, "matrix", "array"]:
        raise line_error(path, number, "this is a dense matrix: save it in coordinate form, with one entry an edge")
    if (
        len(words) != 5
        or words[:3] != [_BANNER, "matrix", "coordinate"]
        or words[3] not in _VALUES
        or words[4] not in _SYMMETRIES
    ):
        wanted = "'%%MatrixMarket matrix coordinate real general'"
        raise line_error(path, number, f"{quote(line)} is not a Matrix Market banner, such as {wanted}: mend it")
    return words[3], words[4]


def _sizes(path: Path, blocks: Iterator[Lines]) -> tuple[list[int], Iterator[Lines]]:
    """The rows, columns and entries that the first line declares, and the lines after it."""
    if (block := next((own for own in blocks if len(own.numbers)), None)) is None:
        raise InputError(f"{path} has no line with its rows, columns and entries: it is cut short")
    is_first = block.numbers == block.numbers[0]
    fields, blame = split_rows(path, [block.where(is_first)], 3)
    sizes = [int(as_whole_numbers(own, "size", blame, 0)[0]) for own in fields]
    return sizes, chain([block.where(~is_first)], blocks)


def _attributes(
    path: Path, values: list[Any], symmetry: str, options: ReadOptions, blame: Blame
) -> tuple[dict[str, Array], list[str]]:
    """The values are weights if they can be, or what a flag says."""
    numbers = [as_numbers(own, "value", blame, options.decimal) for own in values]
    usable = len(values) == 1 and symmetry != "skew-symmetric"
    for name, column in options.columns().items():
        if column != 3 or not usable:
            held = "its values are column 3" if usable else "it has no plain values"
            raise InputError(f"--{name} {quote(column)} is no column of {path}: {held}")
    if options.weight is None and options.time is not None:
        return {"time": numbers[0]}, ["the values are times"]
    if options.weight is None and not (usable and (numbers[0] >= 0).all()):
        return {}, ["the values are not used: weights are real numbers of 0 or more"] * bool(values)
    times = {} if options.time is None else {"time": numbers[0]}
    return {"weight": as_weights(values[0], blame, options.decimal), **times}, ["the values are weights"]
