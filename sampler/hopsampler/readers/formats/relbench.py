"""Reads a RelBench database as a heterogeneous temporal graph: a node per row, and two edges per foreign key.

The types have the names that the `relbench` package gives them.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hopsampler.errors import InputError, counted, listing, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.readers.config_file import Section, read_yaml
from hopsampler.readers.draft import Draft, Source
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import require_graph_memory
from hopsampler.readers.tables.columnar import as_input_errors

MANIFEST = "manifest.yaml"
_MANIFEST_VERSION = 1
# The time of a row that has none. As in RelBench, every seed can see such a row.
_NO_TIME = -(2**63) // 10**9


def find(path: Path, options: ReadOptions) -> Source | None:
    if path.name != MANIFEST:
        path = path / MANIFEST
    if not path.is_file():
        return None
    manifest = read_yaml(path)
    if "tables" not in manifest.values and not (path.parent / "db").is_dir():
        return None
    options.allow_only(("feature_width", "cache"), f"{path.parent} is a RelBench database")
    if (version := manifest.get("manifest_version", int) or _MANIFEST_VERSION) > _MANIFEST_VERSION:
        raise manifest.error(f"it has version {version}, and this reads {_MANIFEST_VERSION}: upgrade hopbench")
    tables = {str(name): Section(spec, path, f"table {name}") for name, spec in manifest.need("tables", dict).items()}
    if not tables:
        raise manifest.error("`tables` is empty: list the files of db/ in it")
    files = {name: manifest.file(f"db/{name}.parquet") for name in tables}
    return Source([path, *files.values()], lambda: _read(tables, files))


def _read(tables: dict[str, Section], files: dict[str, Path]) -> Draft:
    from pyarrow import parquet

    num_rows = {}
    for name, path in files.items():
        with as_input_errors(path):
            num_rows[name] = parquet.read_metadata(path).num_rows
    foreign_keys = {name: table.get("fkeys", dict) or {} for name, table in tables.items()}
    num_edges = 2 * sum(num_rows[name] * len(keys) for name, keys in foreign_keys.items())
    require_graph_memory(next(iter(tables.values())).path, sum(num_rows.values()), num_edges)

    notes = ["a RelBench database, with all its rows (columns other than keys and times are not read)"]
    edges = {}
    node_times = {}
    for name, table in tables.items():
        path = files[name]
        primary_key = table.get("pkey", str)
        if primary_key and not np.array_equal(read_keys(path, primary_key), np.arange(num_rows[name])):
            raise table.error(f"RelBench needs {quote(primary_key)} to count the rows from 0: renumber the keys")
        if time_column := table.get("time_col", str):
            node_times[name] = read_times(path, time_column)
        for column, target in foreign_keys[name].items():
            if not isinstance(target, str) or target not in tables:
                raise table.error(f"{quote(column)} refers to {quote(target)}: name one of {listing(tables)}")
            keys = read_keys(path, str(column))
            rows = np.flatnonzero((keys >= 0) & (keys < num_rows[target]))
            if num_left_out := len(keys) - len(rows):
                notes.append(f"{name}.{column}: no edge for {counted(num_left_out, 'key')} that are empty or dangling")
            keys = keys[rows]
            by_key = np.argsort(keys, kind="stable")
            edges[name, f"f2p_{column}", target] = (rows, keys)
            edges[target, f"rev_f2p_{column}", name] = (keys[by_key], rows[by_key])
    return Draft(RawGraph(typed=True, edges=edges, num_nodes=num_rows, attributes={"node_time": node_times}), notes)


def _read_column(path: Path, name: str) -> Any:
    from pyarrow import parquet

    with as_input_errors(path):
        if name not in (names := parquet.read_schema(path).names):
            raise InputError(f"{path} has no column {quote(name)}: name one of {listing(names)}")
        return parquet.read_table(path, columns=[name]).column(0)


def read_keys(path: Path, name: str) -> Array:
    """An empty key becomes -1. pandas stores a column of integers as floats if some are missing."""
    values = _read_column(path, name)
    try:
        present = pc.if_else(pc.is_null(values, nan_is_null=True), None, values)
        return np.asarray(present.cast(pa.int64()).fill_null(-1).to_numpy())
    except pa.ArrowException:
        raise InputError(f"column {quote(name)} of {path} must hold row numbers: renumber the keys from 0") from None


def read_times(path: Path, name: str) -> Array:
    """Whole seconds since 1970. A column of numbers is taken to be in that unit already."""
    values = _read_column(path, name)
    try:
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_null(values, nan_is_null=True), None, values)
        else:
            if not pa.types.is_timestamp(values.type):
                values = values.cast(pa.timestamp("ms"))
            in_utc = values.cast(pa.timestamp(values.type.unit))
            values = pc.floor_temporal(in_utc, unit="second").cast(pa.timestamp("s"))
        return np.asarray(values.cast(pa.int64(), safe=False).fill_null(_NO_TIME).to_numpy())
    except pa.ArrowException:
        raise InputError(f"column {quote(name)} of {path} must hold times: store them as timestamps") from None
