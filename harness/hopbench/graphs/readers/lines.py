"""A text file as blocks of numbered lines, whatever its encoding, line ends and compression."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.meter import Meter

_BLOCK = 1 << 23
_LONGEST_LINE = 1 << 20
# Longer marks first: UTF-32's begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_PACKED: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
# Spaces, a no-break space, a byte-order mark and the end-of-file mark of DOS.
PADDING = " \u00a0\ufeff\x1a"


@dataclass(frozen=True)
class Lines:
    text: Any  # Arrow strings
    numbers: Array  # from 1, as an editor shows them

    def where(self, keep: Array) -> "Lines":
        return self if keep.all() else Lines(self.text.filter(pa.array(keep)), self.numbers[keep])

    def matching(self, pattern: str) -> Array:
        return matching(self.text, pattern)

    def blamer(self, path: Path) -> Callable[[int, str], InputError]:
        return lambda row, problem: line_error(path, self.numbers[row], problem)


def matching(column: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(column, pattern).to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class Block:
    data: bytes  # UTF-8, with a line feed between lines
    numbers: range

    def lines(self) -> Lines:
        """Without the spaces around each."""
        lines = pc.split_pattern(pa.array([self.data], pa.string()), "\n").flatten()
        return Lines(pc.utf8_trim(lines, PADDING), np.arange(self.numbers.start, self.numbers.stop))

    def from_line(self, number: int) -> "Block":
        if (skipped := number - self.numbers.start) <= 0:
            return self
        return Block(b"".join(self.data.split(b"\n", skipped)[skipped:]), self.numbers[skipped:])


def line_error(path: Path, number: int, problem: str) -> InputError:
    return InputError(f"{path}, line {number}: {problem}")


def first_bytes(path: Path) -> bytes:
    with _opened(path) as (file, _):
        return file.read(8)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The file as it is stored, and its content."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder, a pipe or a device: name a file")
        with path.open("rb") as file:
            unpack = next((own for mark, own in _PACKED.items() if re.match(mark, file.peek(8))), None)
            yield file, unpack(file) if unpack else file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    except UnicodeError as error:
        raise not_text(path) from error


def not_text(path: Path) -> InputError:
    return InputError(f"{path} is not a text file or a format that hopbench reads: export it as a CSV, one edge a row")


class Text:
    """It is UTF-16 or UTF-32 by its first bytes, else UTF-8 if it can be, else Windows-1252."""

    def __init__(self, path: Path, longest_line: int = _LONGEST_LINE) -> None:
        self.path, self._longest_line = path, longest_line
        self._narrow: str | None = None  # the encoding of the bytes above 127, once some have been seen
        with _opened(path) as (_, content):
            start = content.read(64)
        marked = [encoding for mark, encoding in _MARKS if start.startswith(mark)]
        bare = [name for name, high in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])) if not any(high)]
        self._wide = next(iter(marked + bare * (len(start) > 1)), None)

    @property
    def encoding(self) -> str:
        """Of what has been read."""
        return self._wide or self._narrow or "utf-8"

    def blocks(self, bytes_a_line: int = 0, size: int | None = None) -> Iterator[Block]:
        """A quoted field is not split between blocks. `bytes_a_line` is the memory that the caller will need."""
        first, meter = 1, Meter(self.path, bytes_a_line)
        decoding = (self._wide, "strict") if self._wide else ("utf-8", "surrogateescape")
        with _opened(self.path) as (file, content), io.TextIOWrapper(content, *decoding) as text:
            while block := text.read(size or _BLOCK):
                block += (rest := text.readline(self._longest_line))
                if "\0" in block or len(rest) == self._longest_line:
                    raise not_text(self.path)
                quotes, more = '"' in block and block.count('"'), list[str]()
                while quotes % 2 and len(more) < 1000 and (rest := text.readline(self._longest_line)):
                    quotes += rest.count('"')
                    more.append(rest)
                data = self._as_utf8("".join([block, *more]).removesuffix("\n"), first)
                numbers = range(first, first := first + data.count(b"\n") + 1)
                meter.reached(first - 1, file.tell() / max(1, self.path.stat().st_size))
                yield Block(data, numbers)

    def lines(self, bytes_a_line: int = 0) -> Iterator[Lines]:
        return (block.lines() for block in self.blocks(bytes_a_line))

    def start(self) -> Lines:
        """The first few lines."""
        with closing(cast(Any, self.blocks(size=1 << 16))) as blocks:
            return cast(Block, next(blocks, Block(b"", range(1, 2)))).lines()

    def _as_utf8(self, block: str, first: int) -> bytes:
        if self._wide or block.isascii():
            return block.encode()
        stray, sound = re.search("[\udc80-\udcff]", block), re.search("[^\0-\x7f\udc80-\udcff]", block)
        self._narrow = self._narrow or ("windows-1252" if stray and not sound else "utf-8")
        if odd := stray if self._narrow == "utf-8" else None if stray else sound:
            problem = "the file is partly in UTF-8 and partly in another encoding: save all of it as UTF-8"
            raise line_error(self.path, first + block.count("\n", 0, odd.start()), problem)
        return block.encode(errors="surrogateescape").decode(self._narrow).encode() if stray else block.encode()
