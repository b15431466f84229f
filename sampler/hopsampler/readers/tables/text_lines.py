"""Reads a text file as blocks of numbered UTF-8 lines, whatever its encoding, line endings and compression."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.readers.progress import ProgressMeter
from hopsampler.readers.tables.table import RowError

_BLOCK_SIZE = 1 << 23
_MAX_LINE_LENGTH = 1 << 20
_MAX_LINES_IN_QUOTES = 1000
# All of a hub's neighbors can be on one line.
MAX_LIST_LENGTH = 1 << 28
# By a regular expression for the file's first bytes.
_DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
# Stripped from lines and fields: a space, a no-break space, a byte-order mark and the DOS end-of-file mark.
PADDING = " \u00a0\ufeff\x1a"


def _as_windows_1252(error: Any) -> tuple[str, int]:
    """Excel saves CSV files in this encoding, and earlier releases read them."""
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("hopbench-cp1252", _as_windows_1252)


def matches(strings: Any, pattern: str) -> Array:
    """Return a mask of the Arrow strings in which the regular expression is found."""
    return np.asarray(pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False))


def line_error(path: Path, line_number: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line_number}: {problem}")


@dataclass(frozen=True)
class Lines:
    text: Any  # Arrow strings
    line_numbers: Array  # starting at 1, as in an editor

    def __len__(self) -> int:
        return len(self.line_numbers)

    def select(self, mask: Array) -> "Lines":
        return self if mask.all() else Lines(self.text.filter(pa.array(mask)), self.line_numbers[mask])

    def matches(self, pattern: str) -> Array:
        return matches(self.text, pattern)

    def without(self, pattern: str) -> "Lines":
        return self.select(~self.matches(pattern))

    def row_error(self, path: Path) -> RowError:
        return lambda row, problem: line_error(path, self.line_numbers[row], problem)


@dataclass(frozen=True)
class Block:
    """Consecutive lines that have not been split yet."""

    data: bytes  # UTF-8, with a line feed between lines
    line_numbers: range

    def lines(self) -> Lines:
        """Split the block into lines, and strip their padding."""
        lines = pc.split_pattern(pa.array([self.data], pa.string()), "\n").flatten()
        return Lines(pc.utf8_trim(lines, PADDING), np.arange(self.line_numbers.start, self.line_numbers.stop))

    def before_line(self, line_number: int) -> "Block":
        """The lines above `line_number`, which must be after the block's first line."""
        count = line_number - self.line_numbers.start
        return Block(b"\n".join(self.data.split(b"\n", count)[:count]), self.line_numbers[:count])

    def from_line(self, line_number: int) -> "Block":
        skipped = line_number - self.line_numbers.start
        if skipped <= 0:
            return self
        return Block(b"".join(self.data.split(b"\n", skipped)[skipped:]), self.line_numbers[skipped:])


def first_bytes(path: Path) -> bytes:
    """The start of a file as it is stored, without decompression."""
    with _open(path) as (file, _):
        return file.read(8)


@contextmanager
def _open(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Yield the file as it is stored and its decompressed content, and turn read errors into `InputError`."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder, a pipe or a device: give a regular file")
        with path.open("rb") as file:
            content = file
            for magic, decompress in _DECOMPRESSORS.items():
                if re.match(magic, file.peek(8)):
                    content = decompress(file)
                    break
            yield file, content
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    except UnicodeError as error:
        raise _not_text_error(path) from error


def _not_text_error(path: Path) -> InputError:
    return InputError(
        f"{path} is not a text file, or any other format that hopbench reads: export it as a CSV with one edge per row"
    )


class TextFile:
    def __init__(self, path: Path, max_line_length: int = _MAX_LINE_LENGTH) -> None:
        self.path = path
        self._max_line_length = max_line_length
        with _open(path) as (_, content):
            self._encoding = json.detect_encoding(content.read(4))

    def blocks(self, bytes_per_line: int = 0, block_size: int | None = None) -> Generator[Block, None, None]:
        """Yield the file block by block. `bytes_per_line` is the memory that the caller will need."""
        meter = ProgressMeter(self.path, bytes_per_line)
        next_line = 1
        with (
            _open(self.path) as (file, content),
            io.TextIOWrapper(content, self._encoding, "hopbench-cp1252") as stream,
        ):
            while text := stream.read(block_size or _BLOCK_SIZE):
                data = self._complete_last_row(text, stream).removesuffix("\n").encode()
                line_numbers = range(next_line, next_line + data.count(b"\n") + 1)
                next_line = line_numbers.stop
                meter.update(next_line - 1, file.tell() / max(1, self.path.stat().st_size))
                yield Block(data, line_numbers)

    def lines(self, bytes_per_line: int = 0) -> Iterator[Lines]:
        return (block.lines() for block in self.blocks(bytes_per_line))

    def first_lines(self) -> Lines:
        """The start of the file. An empty file gives one empty line."""
        with closing(self.blocks(block_size=1 << 16)) as blocks:
            return next(blocks, Block(b"", range(1, 2))).lines()

    def _complete_last_row(self, text: str, stream: TextIO) -> str:
        """Read on to the end of the line and of any open quote, so that no row is split between blocks."""
        line = stream.readline(self._max_line_length)
        text += line
        if "\0" in text or len(line) == self._max_line_length:
            raise _not_text_error(self.path)
        num_quotes = text.count('"') if '"' in text else 0  # searching is faster than counting
        extra_lines: list[str] = []
        while num_quotes % 2 and len(extra_lines) < _MAX_LINES_IN_QUOTES:
            line = stream.readline(self._max_line_length)
            if not line:
                break
            num_quotes += line.count('"')
            extra_lines.append(line)
        return "".join([text, *extra_lines])
