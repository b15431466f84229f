"""Parquet files and NumPy arrays as a `Table`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.meter import Meter
from hopbench.graphs.readers.numbers import is_numeric
from hopbench.graphs.readers.table import Rows

_BLOCK_ROWS, _SAMPLE = 1 << 20, 1000

# Given some columns' numbers and how many rows a block may have, the blocks of those columns.
Blocks = Callable[[Sequence[int], int], Iterable[list[Any]]]


class ColumnarTable:
    is_text = False
    separator: str | None = None

    def __init__(self, path: Path, header: list[str], shape: tuple[int, int], blocks: Blocks, note: str) -> None:
        self.path, self.header, self.notes, self._count, self._blocks = path, header, [note], shape[0], blocks
        with _refusing(path):
            start = next(iter(blocks(range(shape[1]), _SAMPLE)), None) if self._count else None
            if start is None:
                raise InputError(f"{path} is empty: it needs one row for each edge, with a source and a destination")
            self.cells = list(map(_as_cells, start))

    def read(self, wanted: Sequence[int], bytes_a_row: int) -> Iterator[Rows]:
        meter, done = Meter(self.path, bytes_a_row), 0
        meter.reached(self._count, 1)
        with _refusing(self.path):
            for block in self._blocks(wanted, _BLOCK_ROWS):
                numbers = range(done + 1, (done := done + len(block[0])) + 1)
                yield Rows([self._checked(*own, numbers) for own in zip(block, wanted, strict=True)], numbers)
                meter.reached(done, done / self._count)

    def _checked(self, values: Any, column: int, numbers: range) -> Any:
        """As numbers, times or strings."""
        values.validate(full=True)
        values, name = _comparable(values), quote(self.header[column]) if self.header else column + 1
        kind = values.type
        if not (is_numeric(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_string(kind)):
            raise InputError(f"column {name} of {self.path} holds {kind}: choose one of numbers, times or text")
        is_missing = pc.is_null(values, nan_is_null=True)
        is_missing = pc.or_kleene(is_missing, pc.equal(values, "")) if pa.types.is_string(kind) else is_missing
        if (at := pc.index(is_missing, True).as_py()) >= 0:
            raise InputError(f"{self.path}, row {numbers[at]}: column {name} has no value: mend or remove the row")
        return values


def _comparable(values: Any) -> Any:
    """In one of the few types that the readers know, where it has one."""
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if pa.types.is_boolean(kind := values.type) or pa.types.is_float16(kind):
        return values.cast(pa.int8() if pa.types.is_boolean(kind) else pa.float32())
    is_text = pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_decimal(kind)
    return values.cast(pa.string()) if is_text or pa.types.is_time(kind) else values


def _as_cells(values: Any) -> tuple[str, ...]:
    """A column that Python cannot show may never be chosen, so that is no error yet."""
    try:
        return tuple("" if own is None else str(own) for own in _comparable(values).to_pylist())
    except (pa.ArrowException, ValueError, OverflowError, LookupError):
        return ("?",) * len(values)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"cannot read {path} ({cause}): copy it or export it again") from error


def parquet_table(path: Path) -> ColumnarTable:
    from pyarrow import parquet

    with _refusing(path):
        file = parquet.ParquetFile(path, pre_buffer=False)
        names = file.schema_arrow.names
    if len(set(names)) < len(names):
        raise InputError(f"{path} has two columns of one name: rename one")

    def blocks(wanted: Sequence[int], rows: int) -> Iterator[list[Any]]:
        for batch in file.iter_batches(rows, columns=[names[at] for at in dict.fromkeys(wanted)]):
            yield [batch.column(names[at]) for at in wanted]

    return ColumnarTable(path, names, (file.metadata.num_rows, len(names)), blocks, "a Parquet file")


def array_table(path: Path, header: list[str], columns: Sequence[Array], note: str) -> ColumnarTable:
    def converted(values: Array) -> Any:
        native = values.astype(str if values.dtype.kind == "S" else values.dtype.newbyteorder("="))
        return pa.array(native)

    def blocks(wanted: Sequence[int], rows: int) -> Iterator[list[Any]]:
        for start in range(0, len(columns[0]), rows):
            yield [converted(columns[at][start : start + rows]) for at in wanted]

    return ColumnarTable(path, header, (len(columns[0]), len(columns)), blocks, note)
