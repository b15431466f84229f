"""Numbering a type's nodes from 0, in sorted order of their ids: as integers if all are, else as text.

Ids are turned into four-byte codes as they come, so memory grows with the rows and the distinct ids, and not the text.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.layout import NUMBER
from hopbench.graphs.readers.lines import matching
from hopbench.graphs.readers.numbers import Blame
from hopbench.graphs.readers.plain import characters, plain_integers

if TYPE_CHECKING:
    from hopkernels.cpu.intern import Interner

_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_AS_TEXT = "mend the row, or give --text-ids to take every id as a name"
# Up to this much is coded by Arrow in one go. More is worth loading a kernel whose hash table stays between blocks.
_WAITING_BYTES = 1 << 26


@dataclass
class _Piece:
    """A block of one column. With no dictionary, its codes are its ids."""

    codes: Any
    dictionary: "_Dictionary | None" = None


class _Dictionary:
    """`add` every block, and then `settle`. `values` then has what the pieces' codes stand for."""

    def __init__(self, kind: Any) -> None:
        self.values, self._waiting = pa.array([], kind), list[_Piece]()
        self._interner: Interner | None = None

    def add(self, piece: _Piece, values: Any) -> None:
        piece.codes, piece.dictionary = values.cast(self.values.type), self
        self._waiting.append(piece)
        if not self._interner and sum(own.codes.nbytes for own in self._waiting) > _WAITING_BYTES:
            from hopkernels.cpu.intern import Interner

            self._interner = Interner()
        while self._interner and self._waiting:
            own = self._waiting.pop()
            own.codes = self._interner.add(*_as_bytes(own.codes))

    def settle(self) -> None:
        if known := self._interner:
            parts = [known.data] if pa.types.is_integer(self.values.type) else [known.bounds, known.data]
            self.values = pa.Array.from_buffers(self.values.type, known.count, [None, *map(pa.py_buffer, parts)])
        elif self._waiting:
            start, (codes, self.values) = 0, _encode([own.codes for own in self._waiting])
            for piece in self._waiting:
                piece.codes = codes[start : (start := start + len(piece.codes))].copy()
        self._waiting, self._interner = [], None


def _as_bytes(values: Any) -> tuple[Array, Array]:
    if pa.types.is_integer(values.type):
        return values.to_numpy().view(np.uint8), np.arange(0, 8 * len(values) + 1, 8)
    return characters(values)


def _encode(chunks: list[Any]) -> tuple[Array, Any]:
    encoded = pc.dictionary_encode(pa.chunked_array(chunks))
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks]), encoded.chunks[-1].dictionary


@dataclass
class IdColumn:
    blame: Blame
    pieces: list[_Piece] = field(default_factory=list)

    def take(self) -> Array:
        """Its nodes' numbers, once they are numbered. The pieces are given up."""
        pieces, self.pieces = self.pieces, []
        return np.concatenate([piece.codes for piece in pieces])

    def first_row(self, is_odd: Array) -> int | None:
        """Of those whose code is marked."""
        found = np.concatenate([is_odd[piece.codes] for piece in self.pieces])
        return int(found.argmax()) if found.any() else None


class Numbering:
    """Make each `column`, `add` its blocks, and then `finish`."""

    def __init__(self) -> None:
        self._columns, self._as_text = list[IdColumn](), False
        self._integers, self._texts = _Dictionary(pa.int64()), _Dictionary(pa.large_string())

    def column(self, blame: Blame) -> IdColumn:
        self._columns.append(IdColumn(blame))
        return self._columns[-1]

    def add(self, column: IdColumn, ids: Any, as_text: bool) -> None:
        self._as_text |= as_text
        column.pieces.append(piece := _Piece(None))
        if (integers := _as_integers(ids)) is None:
            self._texts.add(piece, ids)
        elif integers.min() >= 0 and integers.max() < 2**31:
            piece.codes = integers.astype(np.int32)
        else:
            self._integers.add(piece, pa.array(integers))

    def _pieces(self) -> Iterator[_Piece]:
        return (piece for column in self._columns for piece in column.pieces)

    def _recode(self, codes: Array, dictionary: _Dictionary | None) -> None:
        narrow = codes.astype(np.int32)
        for piece in self._pieces():
            if piece.dictionary is dictionary:
                piece.codes, piece.dictionary = narrow.take(piece.codes), None

    def finish(self, as_text: bool = False) -> Any:
        """Each node's id, as int64 or as Arrow strings. The columns then hold the nodes' numbers."""
        self._as_text |= as_text
        small = [piece for piece in self._pieces() if not piece.dictionary]
        top, rows = max((int(piece.codes.max()) for piece in small), default=0), sum(len(own.codes) for own in small)
        if not self._as_text and top < rows // 2 + (1 << 16) and not any(own.dictionary for own in self._pieces()):
            is_used = np.zeros(top + 1, bool)
            for piece in small:
                is_used[piece.codes] = True
            if not is_used.all():
                self._recode(is_used.cumsum(dtype=np.int32) - 1, None)
            return np.flatnonzero(is_used)
        while small:
            self._integers.add(piece := small.pop(), pa.array(piece.codes))
        self._integers.settle()
        self._texts.settle()
        if not self._as_text and not len(self._texts.values):
            ids, numbers = np.unique(self._integers.values.to_numpy(), return_inverse=True)
            self._recode(numbers, self._integers)
            return ids
        codes, names = np.arange(len(self._texts.values)), self._texts.values
        if len(self._integers.values):
            codes, names = _encode([self._integers.values.cast(pa.large_string()), names])
        self._recode(codes[: len(self._integers.values)], self._integers)
        self._recode(codes[len(self._integers.values) :], self._texts)
        if self._as_text or (integers := self._spelled_integers(names)) is None:
            order = pc.sort_indices(names).to_numpy()
            ids, numbers = names.take(order), np.empty(len(order), np.int32)
            numbers[order] = np.arange(len(order))
        else:
            ids, numbers = np.unique(integers, return_inverse=True)
        self._recode(numbers, None)
        return ids

    def _spelled_integers(self, names: Any) -> Array | None:
        """Each name's value, or None if the ids are text. A stray word among numbers is an error."""

        def blame(code: int, problem: str) -> Exception:
            rows = ((column.first_row(np.arange(len(names)) == code), column) for column in self._columns)
            row, column = min(((row, own) for row, own in rows if row is not None), key=lambda pair: pair[0])
            return column.blame(row, f"id {quote(names[code].as_py())} {problem}")

        if (is_number := matching(names, NUMBER)).all():
            return _values(names, blame)
        for column in self._columns:
            numeric = sum(np.count_nonzero(is_number[piece.codes]) for piece in column.pieces)
            if (rows := sum(len(piece.codes) for piece in column.pieces)) / 2 < numeric < rows:
                row = column.first_row(~is_number) or 0
                stray = quote(names[column.take()[row]].as_py())
                raise column.blame(row, f"id {stray} is not a number, unlike most in its column: {_AS_TEXT}")
        return None


def _as_integers(ids: Any) -> Array | None:
    """Where that loses nothing. Any other ids are judged by their spelling."""
    if not (pa.types.is_integer(ids.type) or pa.types.is_floating(ids.type)):
        return plain_integers(ids)
    values = ids.to_numpy()
    if values.dtype.kind == "f":
        is_exact = (values == np.floor(values)) & (np.abs(values) <= 2 ** (np.finfo(values.dtype).nmant + 1))
        return values.astype(np.int64) if is_exact.all() else None
    return values.astype(np.int64, copy=False) if values.max() < 2**63 else None


def _values(names: Any, blame: Callable[[int, str], Exception]) -> Array | None:
    """Of names that are all numbers. None if one is too long for 64 bits."""
    is_plain = pc.match_substring_regex(names, _PLAIN_INTEGER)
    values = pc.if_else(is_plain, names, "0").cast(pa.int64()).to_numpy().copy()
    respelled, is_any_plain = [], pc.any(is_plain).as_py()
    for code in np.flatnonzero(~is_plain.to_numpy(zero_copy_only=False)).tolist():
        name = names[code].as_py()
        if re.search(r"[eE][-+]?\d{4}", name) or (value := Decimal(name.replace(",", "."))) != int(value):
            raise blame(code, f"is not a whole number: {_AS_TEXT}")
        # 1.23457E+18 is what a spreadsheet leaves of a long id, and a float is exact only to 2**53.
        if int(value.as_tuple().exponent) > 0 or (abs(value) > 2**53 and not name.lstrip("+-").isdigit()):
            raise blame(code, "has lost its last digits to rounding: export the column as text")
        if not -(2**63) <= value < 2**63:
            return None
        values[code] = int(value)
        if re.match(r"^[-+]?[1-9]\d{0,2}[.,]000$", name) and is_any_plain:
            raise blame(code, f"may be {int(value)} or {1000 * int(value)}: write ids with no thousands marks")
        if re.match(r"^[-+]?0\d", name):
            respelled.append(code)
    # 7 and 7.0 are surely one node. 7 and 007 may be two.
    if respelled:
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        if clashing := [code for code in respelled if counts[which[code]] > 1]:
            raise blame(clashing[0], f"and {values[clashing[0]]} may be one node or two: {_AS_TEXT}")
    return np.asarray(values)
