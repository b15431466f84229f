"""Opening a table of any format, and gathering its columns."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hopbench.errors import InputError
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.columnar import parquet_table
from hopbench.graphs.readers.dates import as_times
from hopbench.graphs.readers.delimited import DelimitedTable
from hopbench.graphs.readers.ids import IdColumn, Numbering
from hopbench.graphs.readers.lines import first_bytes
from hopbench.graphs.readers.npy import NPY, never_unpickled, npy_table
from hopbench.graphs.readers.numbers import UNKNOWN_MARK, is_numeric
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.readers.table import Places, Table

_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".gpickle")
_OTHER_FORMATS = {".json": "JSON", ".xml": "XML", ".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF"}


def open_table(path: Path, options: ReadOptions, names: Collection[str], fewest: int = 2) -> Table:
    """By its first bytes. `names` and `fewest` are as for a `DelimitedTable`."""
    start = first_bytes(path)
    if path.suffix.lower() in _PICKLES or start[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"):
        raise never_unpickled(path)
    if options.layout == "metis":
        raise InputError(f"{path} is read as a table here, and a METIS file only on its own: leave that layout out")
    if other := _OTHER_FORMATS.get(path.suffix.lower()):
        raise InputError(f"{path} is a {other} file, which hopbench does not read: export it as a CSV")
    if start.startswith((NPY, b"PAR1\x15")) or path.suffix.lower() == ".parquet":
        if flags := [text for name, text in options.flags().items() if name in ("header", "separator", "comments")]:
            raise InputError(f"{path} is not text, so {flags[0].partition('=')[0]} does not apply: leave it out")
        return npy_table(path, options.layout) if start.startswith(NPY) else parquet_table(path)
    return DelimitedTable(path, options, names, fewest)


@dataclass
class Gathered:
    """The rows of some tables, end to end: the columns of ids, and the others as they came."""

    options: ReadOptions
    places: Places = field(default_factory=Places)
    ids: dict[str, IdColumn] = field(default_factory=dict)
    values: dict[Any, list[Any]] = field(default_factory=lambda: defaultdict(list))
    decimal: str | None = None
    are_dates: bool = False

    def read(self, table: Table, columns: dict[Any, list[int]], numberings: dict[str, Numbering], size: int) -> None:
        """The fields in `numberings` hold ids. `size` is the memory that a row will need."""
        self.decimal = self.options.decimal or (UNKNOWN_MARK if table.separator == ";" else self.decimal)
        self.are_dates |= len(columns.get("time", ())) > 1
        for rows in table.read([at for own in columns.values() for at in own], size):
            if not len(rows.numbers):
                continue
            self.places.add(table.path, rows.numbers, table.is_text)
            blocks = iter(rows.columns)
            for name, own in columns.items():
                block = _joined([next(blocks) for _ in own])
                if name not in numberings:
                    self.values[name].append(block)
                    continue
                if name not in self.ids:
                    self.ids[name] = numberings[name].column(self.places.blame)
                as_text = self.options.text_ids or not (table.is_text or is_numeric(block.type))
                numberings[name].add(self.ids[name], block if is_numeric(block.type) else _text(block), as_text)

    def take(self, name: Any) -> Any:
        """A chunked column, which is given up."""
        chunks = self.values.pop(name)
        return pa.chunked_array(chunks if len({own.type for own in chunks}) == 1 else list(map(_text, chunks)))

    def numbers(self, name: Any) -> Any:
        return column if is_numeric((column := self.take(name)).type) else _text(column)

    def times(self) -> Array:
        return as_times(self.take("time"), self.places.blame, self.decimal, self.options.dates, self.are_dates)


def _text(values: Any) -> Any:
    return values.cast(pa.string())


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*map(_text, parts), " ")
