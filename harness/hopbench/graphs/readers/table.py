"""`Table`: columns of a file, a block of rows at a time. `Places` remembers where each row was."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from hopbench.errors import InputError


class Rows(NamedTuple):
    columns: list[Any]  # Arrow arrays, with no value missing
    numbers: Any  # of each row's line, from 1


class Table(Protocol):
    path: Path
    is_text: bool  # if not, its columns have types, and it has rows in place of lines
    header: list[str]  # empty if it has none
    cells: list[tuple[str, ...]]  # the start of each column
    separator: str | None

    def read(self, wanted: Sequence[int], bytes_a_row: int) -> Iterator[Rows]:
        """These columns. `bytes_a_row` is the memory that the caller will need."""

    @property
    def notes(self) -> list[str]:
        """How it was read, once it has been."""


class Places:
    """Of the rows of one file or several, end to end."""

    def __init__(self) -> None:
        self._blocks: list[tuple[str, Any]] = []
        self.count = 0

    def add(self, path: Path, numbers: Any, is_text: bool = True) -> None:
        is_run = len(numbers) and numbers[-1] - numbers[0] + 1 == len(numbers)
        own = range(numbers[0], numbers[-1] + 1) if is_run else numbers
        self._blocks.append((f"{path}, {'line' if is_text else 'row'}", own))
        self.count += len(numbers)

    def blame(self, row: int, problem: str) -> InputError:
        for place, numbers in self._blocks:
            if row < len(numbers):
                return InputError(f"{place} {numbers[row]}: {problem}")
            row -= len(numbers)
        raise IndexError(row)
