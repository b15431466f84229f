"""Presents Parquet files and NumPy arrays as a `Table`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import InputError, quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.progress import ProgressMeter
from hopsampler.readers.tables.numbers import is_numeric
from hopsampler.readers.tables.table import EmptyTableError, Rows

_BLOCK_ROWS = 1 << 20
_PREVIEW_ROWS = 1000

# Takes column indices and the maximum number of rows per block, and yields one Arrow array per column for every block.
BlockReader = Callable[[Sequence[int], int], Iterable[list[Any]]]


class ColumnarTable:
    is_text = False
    separator: str | None = None

    def __init__(
        self, path: Path, header: list[str], num_rows: int, num_columns: int, read_blocks: BlockReader, note: str
    ) -> None:
        self.path = path
        self.header = header
        self.notes = [note]
        self.doubts: list[str] = []
        self._num_rows = num_rows
        self._read_blocks = read_blocks
        with as_input_errors(path):
            first_block = next(iter(read_blocks(range(num_columns), _PREVIEW_ROWS)), None) if num_rows else None
            if first_block is None:
                raise EmptyTableError(path)
            self.preview = [_preview(values) for values in first_block]

    def read(self, columns: Sequence[int], bytes_per_row: int) -> Iterator[Rows]:
        meter = ProgressMeter(self.path, bytes_per_row)
        meter.update(self._num_rows, 1)  # the size is known, so check the memory before reading
        rows_read = 0
        with as_input_errors(self.path):
            for block in self._read_blocks(columns, _BLOCK_ROWS):
                row_numbers = range(rows_read + 1, rows_read + len(block[0]) + 1)
                rows_read += len(row_numbers)
                arrays = [
                    self._validate(values, column, row_numbers) for values, column in zip(block, columns, strict=True)
                ]
                yield Rows(arrays, row_numbers)
                meter.update(rows_read, rows_read / self._num_rows)

    def _validate(self, values: Any, column: int, row_numbers: range) -> Any:
        """Return the values as numbers, times or strings, and reject other types and missing values."""
        values.validate(full=True)
        values = _normalize_type(values)
        name = quote(self.header[column]) if self.header else column + 1
        is_string = pa.types.is_string(values.type)
        is_time = pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)
        if not (is_numeric(values.type) or is_time or is_string):
            raise InputError(
                f"column {name} of {self.path} has type {values.type}: choose a column of numbers, times or text"
            )
        is_missing = pc.is_null(values, nan_is_null=True)
        if is_string:
            is_missing = pc.or_kleene(is_missing, pc.equal(values, ""))
        row = pc.index(is_missing, True).as_py()
        if row >= 0:
            raise InputError(f"{self.path}, row {row_numbers[row]}: column {name} has no value: fix or remove the row")
        return values


def _normalize_type(values: Any) -> Any:
    """Convert an Arrow array to one of the few types that the readers handle, if it has an equivalent."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_boolean(values.type):
        return values.cast(pa.int8())
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    read_as_text = (pa.types.is_large_string, pa.types.is_string_view, pa.types.is_decimal, pa.types.is_time)
    if any(is_type(values.type) for is_type in read_as_text):
        return values.cast(pa.string())
    return values


def _preview(values: Any) -> tuple[str, ...]:
    try:
        return tuple("" if value is None else str(value) for value in _normalize_type(values).to_pylist())
    except (pa.ArrowException, ValueError, OverflowError, LookupError):
        # Python cannot represent this column. That is not an error yet, since it may never be selected.
        return ("?",) * len(values)


@contextmanager
def as_input_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"cannot read {path} ({cause}): copy or export it again") from error


def parquet_table(path: Path, root: Path | None) -> ColumnarTable:
    """If the file is a part of the table in `root`, the keys of folders such as `day=1` are columns too."""
    from pyarrow import dataset, parquet

    keys = {}
    with as_input_errors(path):
        file = parquet.ParquetFile(path, pre_buffer=False)
        names = file.schema_arrow.names
        if root and path.parent != root:
            part = dataset.dataset([str(path)], partitioning="hive", partition_base_dir=str(root))
            keys = dataset.get_partition_keys(next(part.get_fragments()).partition_expression)
    if len(set(names)) < len(names):
        raise InputError(f"{path} has two columns with the same name: rename one")
    header = [*names, *(name for name in keys if name not in names)]

    def read_blocks(columns: Sequence[int], block_rows: int) -> Iterator[list[Any]]:
        chosen = [header[column] for column in columns]
        for batch in file.iter_batches(block_rows, columns=[name for name in names if name in chosen] or names[:1]):
            yield [batch.column(name) if name in names else pa.repeat(keys[name], len(batch)) for name in chosen]

    return ColumnarTable(path, header, file.metadata.num_rows, len(header), read_blocks, "a Parquet file")


def array_table(path: Path, header: list[str], arrays: Sequence[Array], note: str) -> ColumnarTable:
    """Make a table whose columns are these one-dimensional arrays."""
    num_rows = len(arrays[0])

    def read_blocks(columns: Sequence[int], block_rows: int) -> Iterator[list[Any]]:
        for start in range(0, num_rows, block_rows):
            yield [_to_arrow(arrays[column][start : start + block_rows]) for column in columns]

    return ColumnarTable(path, header, num_rows, len(arrays), read_blocks, note)


def _to_arrow(values: Array) -> Any:
    """Byte strings become text, and anything else gets the native byte order that Arrow requires."""
    dtype = str if values.dtype.kind == "S" else values.dtype.newbyteorder("=")
    return pa.array(values.astype(dtype))
