"""A graph from delimited edge lists, or from head-relation-tail triples."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hopbench.errors import InputError
from hopbench.graphs.graph import Graph
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.ids import compact, encode
from hopbench.graphs.readers.lines import line_error
from hopbench.graphs.readers.numbers import as_times, as_weights
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.readers.table import read_table

ENTITY = "entity"


def read_delimited(paths: Sequence[Path], options: ReadOptions) -> tuple[Graph, list[str]]:
    """The graph of all rows of `paths`, in order, and notes on how they were read."""
    tables = [read_table(path, options) for path in paths]
    if len({len(table.columns) for table in tables}) > 1:
        raise InputError(f"{paths[0].parent} mixes edge lists and triples: give --layout, or name one file")
    sources, destinations, *relations = map(_joined, zip(*(table.columns for table in tables), strict=True))

    def blame(row: int, problem: str) -> InputError:
        for table in tables:
            if row < len(table.lines):
                break
            row -= len(table.lines)
        return line_error(table.path, table.lines[row], problem)

    src, dst, ids = compact(sources, destinations, options.text_ids, blame)
    values = {
        field: (as_weights if field == "weight" else as_times)(_joined(table.values[field] for table in tables), blame)
        for field in options.value_columns()
    }
    if relations:
        codes, names = encode(relations[0])
        groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        rows = {(ENTITY, name, ENTITY): own for name, own in zip(names.to_pylist(), groups, strict=True)}
        edges = {kind: (src[own], dst[own]) for kind, own in rows.items()}
        by_type = {field: {kind: column[own] for kind, own in rows.items()} for field, column in values.items()}
        graph = Graph.from_parts(Parts(True, edges, {ENTITY: len(ids)}, by_type))
    else:
        graph = Graph.from_parts(Parts.plain(src, dst, len(ids), **values))

    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    if isinstance(ids, list):
        notes.append("ids are text, numbered from 0 in sorted order")
    elif (ids[0], ids[-1]) != (0, len(ids) - 1):
        notes.append(f"ids from {ids[0]} to {ids[-1]} are numbered from 0 in sorted order")
    return graph.with_original_ids(ids), notes


def _joined(columns: Iterable[Any]) -> Any:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks])
