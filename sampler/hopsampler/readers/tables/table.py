"""The `Table` interface that all tabular formats implement, and the bookkeeping that lets errors name a row's line."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from hopsampler.errors import InputError

# Takes a row's index and a description of its problem, and returns an error that names the row's file and line.
RowError = Callable[[int, str], Exception]


class EmptyTableError(InputError):
    """It is no error in one part among several."""

    def __init__(self, path: object, problem: str = "is empty") -> None:
        super().__init__(f"{path} {problem}: it needs one row per edge, with a source and a destination")


class Rows(NamedTuple):
    """A block of rows."""

    columns: list[Any]  # Arrow arrays, with no missing values
    line_numbers: Any  # one per row, starting at 1; row numbers in a binary format


class Table(Protocol):
    path: Path
    is_text: bool  # binary formats have typed columns, and rows instead of lines
    header: list[str]  # empty if there is no header
    preview: list[tuple[str, ...]]  # the first values of every column, as text
    separator: str | None
    doubts: list[str]  # why it may have been misread. Complete only after `read` has finished

    def read(self, columns: Sequence[int], bytes_per_row: int) -> Iterator[Rows]:
        """Yield these columns block by block. `bytes_per_row` is the memory that the caller will need."""

    @property
    def notes(self) -> list[str]:
        """How the table was read. Complete only after `read` has finished."""


class RowLocations:
    """Maps a row's index back to its file and line, for the concatenated rows of one or more files."""

    def __init__(self) -> None:
        self._blocks: list[tuple[str, Any]] = []
        self.num_rows = 0

    def add(self, path: Path, line_numbers: Any, is_text: bool = True) -> None:
        count = len(line_numbers)
        if count and line_numbers[-1] - line_numbers[0] + 1 == count:
            line_numbers = range(line_numbers[0], line_numbers[-1] + 1)  # takes no memory per row
        unit = "line" if is_text else "row"
        self._blocks.append((f"{path}, {unit}", line_numbers))
        self.num_rows += count

    def error(self, row: int, problem: str) -> InputError:
        for prefix, line_numbers in self._blocks:
            if row < len(line_numbers):
                return InputError(f"{prefix} {line_numbers[row]}: {problem}")
            row -= len(line_numbers)
        raise IndexError(row)
