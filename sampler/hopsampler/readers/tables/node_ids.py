"""Numbers the nodes of one type from 0, in sorted order of their ids: as integers if all are, and otherwise as text.

Ids are replaced by four-byte codes as they arrive, so memory grows with the number of rows and of distinct ids, and
not with the size of the text. Once all blocks are in, the codes are replaced by the final node indices.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.tables.arrow_fast_path import string_buffers, try_canonical_integers
from hopsampler.readers.tables.column_values import NUMBER
from hopsampler.readers.tables.table import RowError
from hopsampler.readers.tables.text_lines import matches

if TYPE_CHECKING:
    from hopkernels.cpu.string_interner import Interner

# No leading zero or plus sign, and short enough for int64.
_CANONICAL_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_TEXT_IDS_FIX = "fix the row, or use --text-ids to read all ids as text"
# Up to this much is encoded by Arrow in one call. More is worth loading a kernel that keeps its hash table between
# blocks.
_MAX_PENDING_BYTES = 1 << 26


@dataclass
class _Chunk:
    """One block of an id column.

    With a dictionary, `codes` index its values (or are still Arrow ids, until it encodes them). Without one, they are
    the ids themselves, and at the end the node indices.
    """

    codes: Any
    dictionary: "_Dictionary | None" = None


class _Dictionary:
    """Dictionary-encodes chunks. `add` them all, and then call `finish`, which fills `values`."""

    def __init__(self, arrow_type: Any) -> None:
        self.values = pa.array([], arrow_type)
        self._pending: list[_Chunk] = []
        self._interner: Interner | None = None

    def add(self, chunk: _Chunk, ids: Any) -> None:
        chunk.codes = ids.cast(self.values.type)
        chunk.dictionary = self
        self._pending.append(chunk)
        if not self._interner and sum(pending.codes.nbytes for pending in self._pending) > _MAX_PENDING_BYTES:
            from hopkernels.cpu.string_interner import Interner

            self._interner = Interner()
        while self._interner and self._pending:
            pending = self._pending.pop()
            pending.codes = self._interner.add(*_as_byte_strings(pending.codes))

    def finish(self) -> None:
        if interner := self._interner:
            arrays = [interner.data] if pa.types.is_integer(self.values.type) else [interner.bounds, interner.data]
            buffers = [None, *map(pa.py_buffer, arrays)]  # None: there are no nulls
            self.values = pa.Array.from_buffers(self.values.type, interner.count, buffers)
        elif self._pending:
            codes, self.values = _dictionary_encode([chunk.codes for chunk in self._pending])
            start = 0
            for chunk in self._pending:
                stop = start + len(chunk.codes)
                chunk.codes = codes[start:stop].copy()
                start = stop
        self._pending = []
        self._interner = None


def _as_byte_strings(ids: Any) -> tuple[Array, Array]:
    """Return data and offsets for the interner, which sees an int64 as a string of eight bytes."""
    if pa.types.is_integer(ids.type):
        return ids.to_numpy().view(np.uint8), np.arange(0, 8 * len(ids) + 1, 8)
    return string_buffers(ids)


def _dictionary_encode(arrays: list[Any]) -> tuple[Array, Any]:
    """Return the concatenated codes of these Arrow arrays, and their distinct values."""
    encoded = pc.dictionary_encode(pa.chunked_array(arrays))
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks]), encoded.chunks[-1].dictionary


@dataclass
class IdColumn:
    row_error: RowError
    chunks: list[_Chunk] = field(default_factory=list)

    def take(self) -> Array:
        """Return the codes and release the chunks. After `IdNumbering.finish`, the codes are node indices."""
        chunks = self.chunks
        self.chunks = []
        return np.concatenate([chunk.codes for chunk in chunks])

    def first_row_with(self, code_mask: Array) -> int | None:
        """Return the first row whose code is set in the mask."""
        row_mask = np.concatenate([code_mask[chunk.codes] for chunk in self.chunks])
        return int(row_mask.argmax()) if row_mask.any() else None


class IdNumbering:
    """One numbering for several columns. Create them with `new_column`, `add` their blocks, and then call `finish`."""

    def __init__(self) -> None:
        self._columns: list[IdColumn] = []
        self._as_text = False
        self._integers = _Dictionary(pa.int64())
        self._strings = _Dictionary(pa.large_string())

    def new_column(self, row_error: RowError) -> IdColumn:
        column = IdColumn(row_error)
        self._columns.append(column)
        return column

    def add(self, column: IdColumn, ids: Any, as_text: bool) -> None:
        """Append a block of Arrow ids. If `as_text` is set for any block, all ids are treated as text."""
        self._as_text |= as_text
        chunk = _Chunk(None)
        column.chunks.append(chunk)
        integers = _try_lossless_integers(ids)
        if integers is None:
            self._strings.add(chunk, ids)
        elif integers.min() >= 0 and integers.max() < 2**31:
            chunk.codes = integers.astype(np.int32)
        else:
            self._integers.add(chunk, pa.array(integers))

    def finish(self, as_text: bool = False) -> Any:
        """Replace the columns' codes by node indices, and return the nodes' ids as int64 or as Arrow strings."""
        self._as_text |= as_text
        if not self._as_text:
            ids = self._try_number_dense_integers()
            if ids is not None:
                return ids

        for chunk in reversed(list(self._chunks())):
            if chunk.dictionary is None:
                self._integers.add(chunk, pa.array(chunk.codes))
        self._integers.finish()
        self._strings.finish()
        if self._as_text or len(self._strings.values):
            return self._number_strings(self._merge_dictionaries())
        ids, node_of_code = np.unique(self._integers.values.to_numpy(), return_inverse=True)
        self._recode(node_of_code, self._integers)
        return ids

    def _chunks(self) -> Iterator[_Chunk]:
        return (chunk for column in self._columns for chunk in column.chunks)

    def _recode(self, new_codes: Array, dictionary: _Dictionary | None) -> None:
        """Map the codes of the chunks that use `dictionary` through `new_codes`."""
        lookup = new_codes.astype(np.int32)
        for chunk in self._chunks():
            if chunk.dictionary is dictionary:
                chunk.codes = lookup.take(chunk.codes)
                chunk.dictionary = None

    def _try_number_dense_integers(self) -> Array | None:
        """Number the nodes without hashing or sorting, if all ids are small non-negative integers."""
        chunks = list(self._chunks())
        if any(chunk.dictionary for chunk in chunks):
            return None
        max_id = max((int(chunk.codes.max()) for chunk in chunks), default=0)
        num_rows = sum(len(chunk.codes) for chunk in chunks)
        if max_id >= num_rows // 2 + (1 << 16):
            return None
        is_used = np.zeros(max_id + 1, bool)
        for chunk in chunks:
            is_used[chunk.codes] = True
        if not is_used.all():
            self._recode(is_used.cumsum(dtype=np.int32) - 1, None)
        return np.flatnonzero(is_used)

    def _merge_dictionaries(self) -> Any:
        """Return all distinct ids as strings, and make every chunk's codes index them."""
        num_integers = len(self._integers.values)
        strings = self._strings.values
        if num_integers:
            codes, strings = _dictionary_encode([self._integers.values.cast(pa.large_string()), strings])
        else:
            codes = np.arange(len(strings))
        self._recode(codes[:num_integers], self._integers)
        self._recode(codes[num_integers:], self._strings)
        return strings

    def _number_strings(self, strings: Any) -> Any:
        """Number the nodes by value if all ids are integers in some spelling, such as 7.0, and otherwise as text."""
        integers = None if self._as_text else self._try_parse_integers(strings)
        node_of_code: Array
        if integers is None:
            order = pc.sort_indices(strings).to_numpy()
            ids = strings.take(order)
            node_of_code = np.empty(len(order), np.int32)
            node_of_code[order] = np.arange(len(order))
        else:
            ids, node_of_code = np.unique(integers, return_inverse=True)
        self._recode(node_of_code, None)
        return ids

    def _try_parse_integers(self, strings: Any) -> Array | None:
        """Return every id's value, or None if the ids are text. A stray word in a column of numbers is an error."""
        is_number = matches(strings, NUMBER)
        if is_number.all():
            return _parse_numeric_ids(strings, lambda code, problem: self._id_error(strings, code, problem))
        for column in self._columns:
            num_rows = sum(len(chunk.codes) for chunk in column.chunks)
            num_numeric = sum(np.count_nonzero(is_number[chunk.codes]) for chunk in column.chunks)
            if num_rows / 2 < num_numeric < num_rows:
                row = column.first_row_with(~is_number) or 0
                word = quote(strings[column.take()[row]].as_py())
                raise column.row_error(row, f"id {word} is not a number, unlike most in its column: {_TEXT_IDS_FIX}")
        return None

    def _id_error(self, strings: Any, code: int, problem: str) -> Exception:
        """Make an error that names the first row with this id."""
        code_mask = np.arange(len(strings)) == code
        occurrences = []
        for column in self._columns:
            row = column.first_row_with(code_mask)
            if row is not None:
                occurrences.append((row, column))
        row, column = min(occurrences, key=lambda occurrence: occurrence[0])
        return column.row_error(row, f"id {quote(strings[code].as_py())} {problem}")


def _try_lossless_integers(ids: Any) -> Array | None:
    """Convert ids to int64 if that loses nothing. Other ids are kept as text, and judged by their spelling later."""
    if not (pa.types.is_integer(ids.type) or pa.types.is_floating(ids.type)):
        return try_canonical_integers(ids)
    values = ids.to_numpy()
    if values.dtype.kind == "f":
        max_exact = 2 ** (np.finfo(values.dtype).nmant + 1)
        is_exact = (values == np.floor(values)) & (np.abs(values) <= max_exact)
        return values.astype(np.int64) if is_exact.all() else None
    return values.astype(np.int64, copy=False) if values.max() < 2**63 else None


def _is_exact_shorthand(text: str, value: int) -> bool:
    """R writes 1e+05 where that is shorter than 100000, and keeps 15 digits. Programs that round keep about six."""
    limit = 10**15 if "e" in text else 10**6  # a capital E is a spreadsheet's
    is_shorter = len(text) < len(str(value)) and abs(value) < limit
    return is_shorter and re.fullmatch(r"-?\d(\.\d{1,3})?[eE]\+\d\d", text) is not None


def _parse_numeric_ids(strings: Any, id_error: Callable[[int, str], Exception]) -> Array | None:
    """Convert distinct ids that all look like numbers. Returns None if one does not fit in 64 bits."""
    is_canonical = pc.match_substring_regex(strings, _CANONICAL_INTEGER)
    any_canonical = pc.any(is_canonical).as_py()
    values = pc.if_else(is_canonical, strings, "0").cast(pa.int64()).to_numpy().copy()
    zero_padded = []
    for code in np.flatnonzero(~is_canonical.to_numpy(zero_copy_only=False)).tolist():
        text = strings[code].as_py()
        has_huge_exponent = re.search(r"[eE][-+]?\d{4}", text)  # converting it to an int would take too long
        value = None if has_huge_exponent else Decimal(text.replace(",", "."))
        if value is None or value != int(value):
            raise id_error(code, f"is not a whole number: {_TEXT_IDS_FIX}")
        # 1.23457E+18 is what a spreadsheet leaves of a long id, and a float is exact only up to 2**53.
        is_shortened = int(value.as_tuple().exponent) > 0 and not _is_exact_shorthand(text, int(value))
        if is_shortened or (abs(value) > 2**53 and not text.lstrip("+-").isdigit()):
            raise id_error(code, "has lost its last digits to rounding: export the column as text")
        if not -(2**63) <= value < 2**63:
            return None
        values[code] = int(value)
        if any_canonical and re.match(r"^[-+]?[1-9]\d{0,2}[.,]000$", text):
            raise id_error(code, f"may be {int(value)} or {1000 * int(value)}: write ids without thousands separators")
        if re.match(r"^[-+]?0\d", text):
            zero_padded.append(code)

    # 7 and 7.0 are surely the same node, but 7 and 007 may not be.
    if zero_padded:
        _, value_of_code, num_spellings = np.unique(values, return_inverse=True, return_counts=True)
        for code in zero_padded:
            if num_spellings[value_of_code[code]] > 1:
                raise id_error(code, f"and {values[code]} may be one node or two: {_TEXT_IDS_FIX}")
    return np.asarray(values)
