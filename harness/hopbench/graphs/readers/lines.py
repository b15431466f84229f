"""A text file as blocks of numbered lines, whatever its encoding, line ends and compression."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError
from hopbench.graphs.arrays import Array

_BLOCK = 1 << 23
_LONGEST_LINE = 1 << 20
# Longer marks first: UTF-32's begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Spaces, a no-break space, a byte-order mark and the end-of-file mark of DOS.
PADDING = " \u00a0\ufeff\x1a"


@dataclass(frozen=True)
class Lines:
    text: Any  # Arrow strings
    numbers: Array  # from 1, as an editor shows them

    def where(self, keep: Array) -> "Lines":
        return self if keep.all() else Lines(self.text.filter(pa.array(keep)), self.numbers[keep])

    def matching(self, pattern: str) -> Array:
        return cast(Array, pc.match_substring_regex(self.text, pattern).to_numpy(zero_copy_only=False))


def line_error(path: Path, number: int, problem: str) -> InputError:
    return InputError(f"{path}, line {number}: {problem}")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    except UnicodeError as error:
        raise not_text(path) from error


def not_text(path: Path) -> InputError:
    return InputError(f"{path} is not a text file or a stored graph: export it as a CSV with one edge a row")


def detect_encoding(path: Path, first_block_only: bool = False) -> str:
    """UTF-16 or UTF-32 by the first bytes, else UTF-8 if all of the file is, else Windows-1252."""
    with _opened(path) as file:
        block = file.read(_BLOCK)
        for mark, encoding in _MARKS:
            if block.startswith(mark):
                return encoding
        for encoding, high_bytes in (("utf-16-le", block[1:64:2]), ("utf-16-be", block[0:64:2])):
            if len(block) > 1 and not any(high_bytes):
                return encoding
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            while block and not first_block_only:
                decoder.decode(block)
                block = file.read(_BLOCK)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return "windows-1252"
    return "utf-8"


def read_lines(path: Path, encoding: str, errors: str = "strict") -> Iterator[Lines]:
    """Every line, without the spaces around it. A quoted field is not split between blocks."""
    first = 1
    with _opened(path) as file, io.TextIOWrapper(file, encoding, errors) as text:
        while block := text.read(_BLOCK):
            block += (rest := text.readline(_LONGEST_LINE))
            if "\0" in block or len(rest) == _LONGEST_LINE:
                raise not_text(path)
            quotes, more = block.count('"'), list[str]()
            while quotes % 2 and len(more) < 1000 and (rest := text.readline()):
                quotes += rest.count('"')
                more.append(rest)
            block = "".join([block, *more]).removesuffix("\n")
            lines = pc.utf8_trim(pc.split_pattern(pa.array([block]), "\n").flatten(), PADDING)
            yield Lines(lines, np.arange(first, first + len(lines)))
            first += len(lines)
