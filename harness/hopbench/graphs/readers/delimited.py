"""A graph from delimited edge lists, or from head-relation-tail triples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from hopbench.errors import InputError
from hopbench.graphs.graph import Graph
from hopbench.graphs.readers.ids import compact, encode
from hopbench.graphs.readers.lines import line_error
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.readers.table import read_table

ENTITY = "entity"


def read_delimited(paths: Sequence[Path], options: ReadOptions) -> tuple[Graph, list[str]]:
    """The graph of all rows of `paths`, in order, and notes on how they were read."""
    tables = [read_table(path, options) for path in paths]
    if len({len(table.columns) for table in tables}) > 1:
        raise InputError(f"{paths[0].parent} mixes edge lists and triples: give --layout, or name one file")
    sources, destinations, *relations = (
        pa.chunked_array([chunk for part in parts for chunk in part.chunks])
        for parts in zip(*(table.columns for table in tables), strict=True)
    )

    def blame(row: int, problem: str) -> InputError:
        for table in tables:
            if row < len(table.lines):
                break
            row -= len(table.lines)
        return line_error(table.path, table.lines[row], problem)

    src, dst, ids = compact(sources, destinations, options.text_ids, blame)
    if relations:
        codes, names = encode(relations[0])
        groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        edges = {
            (ENTITY, name, ENTITY): (src[rows], dst[rows]) for name, rows in zip(names.to_pylist(), groups, strict=True)
        }
        graph = Graph.from_typed_edges(edges, {ENTITY: len(ids)})
    else:
        graph = Graph.from_edges(src, dst, len(ids))

    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    if isinstance(ids, list):
        notes.append("ids are text, numbered from 0 in sorted order")
    elif (ids[0], ids[-1]) != (0, len(ids) - 1):
        notes.append(f"ids from {ids[0]} to {ids[-1]} are numbered from 0 in sorted order")
    return graph.with_original_ids(ids), notes
