"""`GraphAssembler`: combines edge tables and node tables into one graph, with one id numbering per node type."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hopsampler.errors import InputError, counted, listing, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import require_one_precision
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE, EdgeType
from hopsampler.readers.draft import Draft
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import BYTES_PER_EDGE, BYTES_PER_VALUE
from hopsampler.readers.tables.column_roles import Roles, choose_columns, requested_names
from hopsampler.readers.tables.doubts import doubts_about
from hopsampler.readers.tables.node_ids import IdNumbering
from hopsampler.readers.tables.numbers import as_weights
from hopsampler.readers.tables.read_columns import ColumnCollector, open_table
from hopsampler.readers.tables.table import EmptyTableError, Table

# The default node type of a table with a relation column.
ENTITY = "entity"
# Every relation has an index over all nodes, and a sampler visits every relation at every hop.
MAX_RELATIONS = 1 << 15

# One array per role: "src", "dst", and optionally "weight" and "time".
EdgeArrays = dict[str, Array]
EdgeCheck = Callable[[ColumnCollector, EdgeType], None]


@dataclass(frozen=True)
class _EdgeTable:
    """The rows from one call of `add_edges`."""

    edge_type: EdgeType  # with a relation column, only its node types count
    rows: ColumnCollector
    relations: IdNumbering | None  # set if there is a relation column
    values: dict[str, Array]  # weights and times
    first_table: Table
    roles: Roles  # of `first_table`


class GraphAssembler:
    """Add all the tables, and then call `draft` once."""

    def __init__(self) -> None:
        self.numberings: dict[str, IdNumbering] = defaultdict(IdNumbering)  # by node type
        self.notes: list[str] = []
        self.doubts: list[str] = []
        self.undirected_types: set[EdgeType] = set()  # the types whose tables asked for it; filled by `draft`
        self._edge_tables: list[_EdgeTable] = []

    def add_files(
        self, paths: Sequence[Path], options: ReadOptions, relation: str | None = None, note_prefix: str = ""
    ) -> None:
        self.add_edges(_tables_with_rows(paths, options), options, relation, note_prefix)

    def add_edges(
        self, tables: Iterable[Table], options: ReadOptions, relation: str | None = None, note_prefix: str = ""
    ) -> None:
        """Concatenate tables into one edge type named `relation`, or one per value of their relation column."""
        rows = ColumnCollector(options)
        relations = IdNumbering()
        notes: list[str] = []
        first_table = first_roles = None
        for table in tables:
            roles = choose_columns(table, options)
            if first_table is None or first_roles is None:
                first_table, first_roles = table, roles
            are_triples = "relation" in first_roles.columns
            # The parts of one table are read alike, whatever each one's own rows suggest.
            if len(table.preview) == len(first_table.preview) and table.header in ([], first_table.header):
                roles = first_roles
            elif are_triples != ("relation" in roles.columns):
                raise InputError(f"{table.path.parent} mixes edge lists and triples: use --layout, or give one file")
            if relation and are_triples:
                raise InputError(f"{table.path} has a relation column: remove `name`, or set layout = 'edges'")

            default_type = ENTITY if are_triples else NODE
            src_type = options.src_type or default_type
            dst_type = options.dst_type or default_type
            numberings = {"src": self.numberings[src_type], "dst": self.numberings[dst_type], "relation": relations}
            bytes_per_row = BYTES_PER_EDGE + BYTES_PER_VALUE * (len(roles.columns) - 2)
            if options.undirected:
                bytes_per_row *= 2
            rows.read(table, roles.columns, numberings, bytes_per_row)
            notes += table.notes + roles.notes
            self.doubts += [f"{table.path}: {doubt}" for doubt in table.doubts]

        if first_table is None or first_roles is None or not rows.locations.num_rows:
            raise InputError(f"{table.path} has no edges: add one row per edge")
        edge_type = (src_type, relation or EDGE[1], dst_type)
        self._edge_tables.append(
            _EdgeTable(
                edge_type, rows, relations if are_triples else None, _take_values(rows), first_table, first_roles
            )
        )
        self.notes += [note_prefix + note for note in dict.fromkeys(notes)]

    def draft(self, check: EdgeCheck | None = None) -> Draft:
        """Number the nodes, and join the tables. `check` is called on every edge table once its nodes are numbered."""
        original_ids = {node_type: numbering.finish() for node_type, numbering in self.numberings.items()}
        self.numberings.clear()
        is_heterogeneous = any(table.relations or table.rows.options.src_type for table in self._edge_tables)

        edges = {}
        attributes: dict[str, dict[EdgeType, Array]] = {"weight": {}, "time": {}}
        for edge_type, chunks in self._take_edges_by_type(check).items():
            arrays = {role: _concatenate([chunk[role] for chunk in chunks]) for role in chunks[0]}
            edges[edge_type] = (arrays["src"], arrays["dst"])
            for role, by_type in attributes.items():
                if role in arrays:
                    by_type[edge_type] = arrays[role]

        for node_type, ids in original_ids.items():
            if note := _describe_renumbering(ids, f"{node_type} ids" if len(original_ids) > 1 else "ids"):
                self.notes.append(note)
        num_nodes = {node_type: len(ids) for node_type, ids in original_ids.items()}
        return Draft(
            RawGraph(is_heterogeneous, edges, num_nodes, attributes), self.notes, original_ids, doubts=self.doubts
        )

    def _take_edges_by_type(self, check: EdgeCheck | None) -> dict[EdgeType, list[EdgeArrays]]:
        """Group the tables' arrays by edge type, and release the tables."""
        chunks_by_type: dict[EdgeType, list[EdgeArrays]] = defaultdict(list)
        for table in self._edge_tables:
            if check:
                check(table.rows, table.edge_type)
            is_undirected = table.rows.options.undirected
            ends = {role: table.rows.ids[role].take() for role in ("src", "dst")}
            doubts = doubts_about(table.first_table, table.roles, table.rows.options, **ends)
            self.doubts += [f"{table.first_table.path}: {doubt}" for doubt in doubts]
            for edge_type, arrays in _split_by_relation(table, ends | table.values):
                chunks = chunks_by_type[edge_type]
                was_undirected = edge_type in self.undirected_types
                if chunks and (chunks[0].keys() != arrays.keys() or was_undirected != is_undirected):
                    raise InputError(
                        f"the tables of edge type {quote(edge_type)} differ in weight, time or undirected: "
                        "give them the same settings"
                    )
                chunks.append(arrays)
                if is_undirected:
                    self.undirected_types.add(edge_type)
        self._edge_tables.clear()
        return chunks_by_type


def _tables_with_rows(paths: Sequence[Path], options: ReadOptions) -> Iterator[Table]:
    """Spark and Dask write a part for each task, even for one that had no rows."""
    names = requested_names(list(options.columns().values()))
    root = Path(os.path.commonpath(paths)) if len(paths) > 1 else None
    num_empty = 0
    for path in paths:
        try:
            yield open_table(path, options, names, root=root)
        except EmptyTableError:
            num_empty += 1
            if num_empty == len(paths):
                raise


def _take_values(rows: ColumnCollector) -> dict[str, Array]:
    values = {}
    if "time" in rows.values:
        values["time"] = rows.take_times()
    if "weight" in rows.values:
        values["weight"] = as_weights(rows.take_numeric("weight"), rows.locations.error, rows.decimal)
    return values


def _concatenate(arrays: list[Array]) -> Array:
    require_one_precision(arrays)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _split_by_relation(table: _EdgeTable, arrays: EdgeArrays) -> list[tuple[EdgeType, EdgeArrays]]:
    if table.relations is None:
        return [(table.edge_type, arrays)]

    names = table.relations.finish(as_text=True)
    if len(names) > MAX_RELATIONS:
        raise InputError(
            f"the relation column has {counted(len(names), 'distinct value')}, such as "
            f"{listing(names[:3].to_pylist())}, but a graph may have at most {MAX_RELATIONS:,} relations: "
            "choose another column with --relation, or use --layout edges"
        )
    relation_of_row = table.rows.ids["relation"].take().astype(np.int16)
    order = np.argsort(relation_of_row, kind="stable")
    rows_by_relation = np.split(order, np.bincount(relation_of_row).cumsum()[:-1])
    src_type, _, dst_type = table.edge_type
    return [
        ((src_type, name, dst_type), {role: array[rows] for role, array in arrays.items()})
        for name, rows in zip(names.to_pylist(), rows_by_relation, strict=True)
    ]


def _describe_renumbering(ids: Any, label: str) -> str | None:
    """Return a note for the user, unless the file's ids already were 0 to n - 1."""
    if not isinstance(ids, np.ndarray):
        return f"{label} are text, and were numbered from 0 in sorted order"
    if ids[0] == 0 and ids[-1] == len(ids) - 1:
        return None
    return f"{label} range from {ids[0]} to {ids[-1]}, and were renumbered from 0 in sorted order"
