"""Opens a table of any format, and collects the columns that were chosen from it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.tables.adjacency import AdjacencyTable
from hopsampler.readers.tables.columnar import parquet_table
from hopsampler.readers.tables.dates import as_times
from hopsampler.readers.tables.delimited import DelimitedTable
from hopsampler.readers.tables.node_ids import IdColumn, IdNumbering
from hopsampler.readers.tables.npy import NPY_MAGIC, npy_table, pickle_error
from hopsampler.readers.tables.numbers import AMBIGUOUS_DECIMAL, is_numeric
from hopsampler.readers.tables.table import RowLocations, Table
from hopsampler.readers.tables.text_lines import first_bytes

_PARQUET_MAGIC = b"PAR1\x15"
_PICKLE_MAGICS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".gpickle")
_UNSUPPORTED_FORMATS = {".json": "JSON", ".xml": "XML", ".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF"}
_TEXT_ONLY_OPTIONS = ("header", "separator", "comments")


def open_table(
    path: Path, options: ReadOptions, requested_names: Collection[str], min_columns: int = 2, root: Path | None = None
) -> Table:
    """Pick the format from the file's first bytes and suffix. `DelimitedTable` and `parquet_table` explain the rest."""
    magic = first_bytes(path)
    suffix = path.suffix.lower()
    if suffix in _PICKLE_SUFFIXES or magic.startswith(_PICKLE_MAGICS):
        raise pickle_error(path)
    if options.layout == "metis":
        raise InputError(f"{path} is read as a table here, but a METIS file must be loaded alone: remove that layout")
    if suffix in _UNSUPPORTED_FORMATS:
        raise InputError(f"{path} is {_UNSUPPORTED_FORMATS[suffix]}, which hopbench does not read: export it as a CSV")

    is_binary = magic.startswith((NPY_MAGIC, _PARQUET_MAGIC)) or suffix == ".parquet"
    if options.layout == "adjacency":
        return AdjacencyTable(path, options)
    if not is_binary:
        return DelimitedTable(path, options, requested_names, min_columns)
    for name, flag in options.flags().items():
        if name in _TEXT_ONLY_OPTIONS:
            raise InputError(f"{path} is not text, so {flag.partition('=')[0]} does not apply: remove it")
    return npy_table(path, options.layout) if magic.startswith(NPY_MAGIC) else parquet_table(path, root)


@dataclass
class ColumnCollector:
    """Collects columns from one or more tables, by role. Ids go to their numbering, and other values stay as read."""

    options: ReadOptions
    locations: RowLocations = field(default_factory=RowLocations)
    ids: dict[str, IdColumn] = field(default_factory=dict)
    values: dict[Any, list[Any]] = field(default_factory=lambda: defaultdict(list))  # one Arrow array per block
    decimal: str | None = None
    time_spans_columns: bool = False

    def read(
        self, table: Table, columns: dict[Any, list[int]], numberings: dict[str, IdNumbering], bytes_per_row: int
    ) -> None:
        """Append a table's rows. `columns` maps roles to column indices, and the roles in `numberings` hold ids."""
        if self.options.decimal:
            self.decimal = self.options.decimal
        elif table.separator == ";":
            self.decimal = AMBIGUOUS_DECIMAL
        self.time_spans_columns |= len(columns.get("time", ())) > 1

        all_indices = [index for indices in columns.values() for index in indices]
        for rows in table.read(all_indices, bytes_per_row):
            if not len(rows.line_numbers):
                continue
            self.locations.add(table.path, rows.line_numbers, table.is_text)
            start = 0
            for role, indices in columns.items():
                block = _join_with_spaces(rows.columns[start : start + len(indices)])
                start += len(indices)
                if role in numberings:
                    self._add_ids(role, block, numberings[role], table.is_text)
                else:
                    self.values[role].append(block)
        if isinstance(table, AdjacencyTable) and table.lone_nodes:
            locations = RowLocations()
            column = numberings["src"].new_column(locations.error)
            for (nodes,), line_numbers in table.lone_nodes:
                locations.add(table.path, line_numbers)
                numberings["src"].add(column, nodes, self.options.text_ids)

    def _add_ids(self, role: str, ids: Any, numbering: IdNumbering, is_from_text: bool) -> None:
        if role not in self.ids:
            self.ids[role] = numbering.new_column(self.locations.error)
        # Binary formats have typed columns, so there a string of digits is meant as text.
        as_text = self.options.text_ids or not (is_from_text or is_numeric(ids.type))
        numbering.add(self.ids[role], _numeric_or_text(ids), as_text)

    def _take(self, role: Any) -> Any:
        """Remove a column, and return it as a chunked array. Blocks of different types all become text."""
        chunks = self.values.pop(role)
        if len({chunk.type for chunk in chunks}) != 1:
            chunks = [_to_text(chunk) for chunk in chunks]
        return pa.chunked_array(chunks)

    def take_numeric(self, role: Any) -> Any:
        """Remove a column, and return it in a form that `as_numbers` accepts."""
        return _numeric_or_text(self._take(role))

    def take_times(self) -> Array:
        return as_times(
            self._take("time"),
            self.locations.error,
            decimal=self.decimal,
            date_order=self.options.dates,
            are_dates=self.time_spans_columns,
        )


def _to_text(values: Any) -> Any:
    return values.cast(pa.string())


def _numeric_or_text(values: Any) -> Any:
    return values if is_numeric(values.type) else _to_text(values)


def _join_with_spaces(columns: list[Any]) -> Any:
    if len(columns) == 1:
        return columns[0]
    return pc.binary_join_element_wise(*map(_to_text, columns), " ")
