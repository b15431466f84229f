"""Reads a graph that consists of several tables, as a TOML file describes it.

The file has one `[[edges]]` section per edge table, and optionally one `[nodes.TYPE]` section per node type.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hopsampler.errors import InputError, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import NODE_FIELDS, as_rows
from hopsampler.graph.schema import EdgeType
from hopsampler.readers.assembly import GraphAssembler
from hopsampler.readers.config_file import Section, read_toml
from hopsampler.readers.draft import Draft, Source
from hopsampler.readers.folders import graph_files_in
from hopsampler.readers.options import Column, ReadOptions, as_column
from hopsampler.readers.progress import BYTES_PER_NODE, BYTES_PER_VALUE
from hopsampler.readers.tables.column_roles import find_column, find_time_columns, requested_names
from hopsampler.readers.tables.node_ids import IdColumn
from hopsampler.readers.tables.npy import read_npy
from hopsampler.readers.tables.number_grid import require_row_count
from hopsampler.readers.tables.numbers import as_float32, as_numbers
from hopsampler.readers.tables.read_columns import ColumnCollector, open_table
from hopsampler.system.limits import require_memory

# The fields of `ReadOptions` that may be set as flags, in an edge section, and in a node section.
_FLAG_OPTIONS = ("feature_width", "cache")
_EDGE_OPTIONS = [field.name for field in fields(ReadOptions) if field.name not in _FLAG_OPTIONS]
_NODE_OPTIONS = ["header", "text_ids", "separator", "comments", "decimal", "dates"]


def find(path: Path, options: ReadOptions) -> Source | None:
    if path.suffix.lower() != ".toml":
        return None
    options.allow_only(_FLAG_OPTIONS, f"{path} specifies how its tables are read")
    root = read_toml(path)
    node_sections = {
        node_type: Section(values, path, f"nodes.{node_type}")
        for node_type, values in (root.get("nodes", dict) or {}).items()
    }
    edge_sections = root.sections("edges")
    if not edge_sections:
        raise root.error("there is no [[edges]] section: add one. If this is only a benchmark matrix, use --matrix")
    for section in (*edge_sections, *node_sections.values()):
        section.values = {key.replace("-", "_"): value for key, value in section.values.items()}

    file_names = [section.need("file", str) for section in edge_sections]
    file_names += [section.get("file", str) for section in node_sections.values()]
    file_names += [section.get("features", str, list) for section in node_sections.values()]  # a list names columns
    inputs = [path, *(part for name in file_names if isinstance(name, str) for part in _parts(root.file(name)))]
    return Source(inputs, lambda: _read(edge_sections, node_sections))


def _parts(path: Path) -> list[Path]:
    return graph_files_in(path) if path.is_dir() else [path]


@contextmanager
def _errors_located_in(section: Section) -> Iterator[None]:
    """Prefix errors with the section's place in the TOML file, unless they already start with it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(section.location):
            raise error from None
        raise section.error(str(error)) from None


def _read_options(section: Section, keys: list[str]) -> ReadOptions:
    settings = {key: value for key, value in section.values.items() if key in keys}
    if isinstance(settings.get("time"), list):
        settings["time"] = ",".join(map(str, settings["time"]))
    return ReadOptions(**settings)


def _read(edge_sections: list[Section], node_sections: dict[str, Section]) -> Draft:
    assembler = GraphAssembler()
    for section in edge_sections:
        section.allow_only(("file", "name", *_EDGE_OPTIONS))
        if len(edge_sections) > 1 or node_sections:
            section.need("src_type", str)
        with _errors_located_in(section):
            path = section.file(section.values["file"])
            options = _read_options(section, _EDGE_OPTIONS)
            assembler.add_files(_parts(path), options, relation=section.get("name", str), note_prefix=f"{path.name}: ")

    node_tables = {}
    for node_type, section in node_sections.items():
        if node_type not in assembler.numberings:
            raise section.error(
                f"no [[edges]] section has {quote(node_type)} as its src_type or dst_type: check its spelling"
            )
        section.allow_only(("file", "id", "features", "time", "attrs", *_NODE_OPTIONS))
        with _errors_located_in(section):
            node_tables[node_type] = _NodeTable(section, assembler, node_type)

    def require_known_nodes(rows: ColumnCollector, edge_type: EdgeType) -> None:
        for role, node_type in (("src", edge_type[0]), ("dst", edge_type[2])):
            if node_type in node_tables:
                node_tables[node_type].require_listed(rows.ids[role])

    draft = assembler.draft(check=require_known_nodes)
    attributes: dict[str, Any] = {field: {} for field in NODE_FIELDS}
    for node_type, table in node_tables.items():
        for field, values in table.fields_in_node_order().items():
            attributes[field][node_type] = values
    draft.raw_graph.attributes.update(attributes)  # type: ignore[attr-defined]
    if assembler.undirected_types:
        draft.add_reverse_edges(sorted(assembler.undirected_types))
    return draft


class _NodeTable:
    """The nodes of one type and their attributes, from a `[nodes.TYPE]` section.

    If the section has only a feature file, its row i belongs to the node with id i.
    """

    def __init__(self, section: Section, assembler: GraphAssembler, node_type: str) -> None:
        self._node_type = node_type
        self._fields: dict[str, Array] = {}  # "features" and "node_time"
        self._attrs: dict[str, Array] = {}

        features = section.get("features", str, list)
        features_path = section.file(features) if isinstance(features, str) else None
        num_feature_rows = 0
        if features_path:
            self._fields["features"] = as_rows(read_npy(features_path), str(features_path))
            num_feature_rows = len(self._fields["features"])

        file_name = section.get("file", str)
        if file_name is not None:
            self._path = section.file(file_name)
            rows = self._read_table(section, assembler)
            if features_path:
                require_row_count(features_path, num_feature_rows, rows.locations.num_rows, f"{node_type} node")
            self._ids = rows.ids["id"]
        elif features_path and num_feature_rows and section.values.keys() == {"features"}:
            self._path = features_path
            numbering = assembler.numberings[node_type]
            self._ids = numbering.new_column(lambda row, problem: section.error(problem))
            numbering.add(self._ids, pa.array(np.arange(num_feature_rows)), as_text=False)
        else:
            raise section.error(
                "set `file` to a table of the nodes, or set only `features`, to a NumPy file with one row per node"
            )

    def _read_table(self, section: Section, assembler: GraphAssembler) -> ColumnCollector:
        time = section.get("time", str, int)
        selected = _selected_columns(section)
        rows = ColumnCollector(_read_options(section, _NODE_OPTIONS))
        table = open_table(self._path, rows.options, requested_names([*selected.values(), time]), min_columns=1)
        columns = {role: [find_column(table, "column", column)] for role, column in selected.items()}
        if time is not None:
            columns["time"] = find_time_columns(table, "time", as_column("time", time))
        numberings = {"id": assembler.numberings[self._node_type]}
        rows.read(table, columns, numberings, bytes_per_row=BYTES_PER_NODE + BYTES_PER_VALUE * len(columns))
        assembler.notes += [f"{self._path.name}: {note}" for note in table.notes]
        if not rows.locations.num_rows:
            raise InputError(f"{self._path} has no nodes: add one row per node")

        feature_columns = []
        for role in selected:
            if role == "id":
                continue
            values = as_numbers(rows.take_numeric(role), "value", rows.locations.error, rows.decimal)
            setting, name = role
            if setting == "features":
                feature_columns.append(values)
            else:
                self._attrs[name] = values
        if feature_columns:
            self._fields["features"] = as_float32(np.stack(feature_columns, axis=1), rows.locations.error)
        if time is not None:
            self._fields["node_time"] = rows.take_times()
        return rows

    def require_listed(self, endpoints: IdColumn) -> None:
        """Check that a column of an edge table refers only to nodes in this table. The nodes must be numbered."""
        max_node = max(int(chunk.codes.max()) for chunk in (*self._ids.chunks, *endpoints.chunks))
        is_unlisted = np.ones(max_node + 1, bool)
        for chunk in self._ids.chunks:
            is_unlisted[chunk.codes] = False
        row = endpoints.first_row_with(is_unlisted)
        if row is not None:
            problem = f"this edge's {self._node_type} is not in {self._path}: add the node there, or remove the edge"
            raise endpoints.row_error(row, problem)

    def fields_in_node_order(self) -> dict[str, Any]:
        """Return the features, times and attributes, sorted by node index. The nodes must be numbered."""
        node_of_row = self._ids.take()
        order = np.argsort(node_of_row, kind="stable")
        duplicate_rows = order[1:][np.diff(node_of_row[order]) == 0]
        if duplicate_rows.size:
            raise self._ids.row_error(
                int(duplicate_rows.min()), "this id is in an earlier row too: list every node once"
            )
        if np.array_equal(order, np.arange(len(order))):  # features in a file can then stay there
            return {**self._fields, "node_attrs": self._attrs}
        num_bytes = sum(values.nbytes for values in (*self._fields.values(), *self._attrs.values()))
        require_memory(2 * num_bytes, f"sorting the rows of {quote(self._node_type)}", "list the nodes in order of id")
        sorted_fields: dict[str, Any] = {field: values[order] for field, values in self._fields.items()}
        sorted_fields["node_attrs"] = {name: values[order] for name, values in self._attrs.items()}
        return sorted_fields


def _selected_columns(section: Section) -> dict[Any, Column]:
    """Return the columns that a node section selects, by role: "id", ("features", position) or ("attrs", name)."""
    selected: dict[Any, Any] = {"id": section.need("id", str, int)}
    features = section.get("features", str, list)
    if isinstance(features, list):
        for position, column in enumerate(features):
            selected["features", position] = column
    for column in section.get("attrs", list) or []:
        selected["attrs", str(column)] = column
    return {role: as_column("a column", column) for role, column in selected.items()}
