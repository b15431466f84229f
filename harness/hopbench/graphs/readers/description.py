"""A graph of several tables, as a TOML file describes it. docs/files.md has the keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hopbench.errors import InputError, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import NODE_FIELDS, as_rows
from hopbench.graphs.readers.assembly import Assembly
from hopbench.graphs.readers.columns import find_column, find_time, names_in
from hopbench.graphs.readers.draft import Draft, Source
from hopbench.graphs.readers.gathering import Gathered, open_table
from hopbench.graphs.readers.grid import require_rows
from hopbench.graphs.readers.ids import IdColumn
from hopbench.graphs.readers.meter import BYTES_A_NODE, BYTES_A_VALUE
from hopbench.graphs.readers.npy import read_npy
from hopbench.graphs.readers.numbers import as_float32, as_numbers
from hopbench.graphs.readers.options import ReadOptions, as_column
from hopbench.graphs.schema import EdgeType
from hopbench.sections import Section, read_toml

_OF_EDGES = [field.name for field in fields(ReadOptions) if field.name not in ("feature_width", "cache")]
_OF_NODES = ["header", "text_ids", "separator", "comments", "decimal", "dates"]


def find(path: Path, options: ReadOptions) -> Source | None:
    if path.suffix.lower() != ".toml":
        return None
    options.allow_only(("feature_width", "cache"), f"{path} says how its tables are read")
    top = read_toml(path)
    nodes = {name: Section(own, path, f"nodes.{name}") for name, own in (top.get("nodes", dict) or {}).items()}
    if not (edges := top.sections("edges")):
        raise top.error("there are no [[edges]]: add some. If this is only a matrix, give it as --matrix")
    for section in (*edges, *nodes.values()):
        section.values = {key.replace("-", "_"): value for key, value in section.values.items()}
    named = [own.need("file", str) for own in edges] + [own.get("file", str) for own in nodes.values()]
    named += [name for own in nodes.values() if isinstance(name := own.get("features", str, list), str)]
    return Source([path, *(top.file(name) for name in named if name is not None)], lambda: _read(edges, nodes))


@contextmanager
def _within(section: Section) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if str(error).startswith(section.where) else section.error(str(error)) from None


def _options(section: Section, keys: list[str]) -> ReadOptions:
    given = {key: value for key, value in section.values.items() if key in keys}
    if isinstance(given.get("time"), list):
        given["time"] = ",".join(map(str, given["time"]))
    return ReadOptions(**given)


def _read(edges: list[Section], nodes: dict[str, Section]) -> Draft:
    assembly = Assembly()
    for section in edges:
        section.allow_only(("file", "name", *_OF_EDGES))
        if len(edges) > 1 or nodes:
            section.need("src_type", str)
        with _within(section):
            path = section.file(section.values["file"])
            assembly.add_files([path], _options(section, _OF_EDGES), section.get("name", str), f"{path.name}: ")
    tables = {}
    for name, section in nodes.items():
        if name not in assembly.numberings:
            raise section.error(f"no [[edges]] have {quote(name)} as their src_type or dst_type: check its spelling")
        section.allow_only(("file", "id", "features", "time", "attrs", *_OF_NODES))
        with _within(section):
            tables[name] = _Nodes(section, assembly, name)

    def require_listed(rows: Gathered, kind: EdgeType) -> None:
        for end, name in (("src", kind[0]), ("dst", kind[2])):
            if name in tables:
                tables[name].require_listed(rows.ids[end], name)

    draft = assembly.draft(check=require_listed)
    attributes: dict[str, Any] = {field: {} for field in NODE_FIELDS}
    for name, table in tables.items():
        for field, values in table.in_node_order().items():
            attributes[field][name] = values
    draft.parts.attributes.update(attributes)  # type: ignore[attr-defined]
    if assembly.undirected:
        draft.add_reverses(sorted(assembly.undirected))
    return draft


class _Nodes:
    """A type's list of nodes, with their attributes. With no table, row i of its features is the node with id i."""

    def __init__(self, section: Section, assembly: Assembly, name: str) -> None:
        numbering, features = assembly.numberings[name], section.get("features", str, list)
        self._attrs: dict[str, Array] = {}
        self._fields: dict[str, Array] = {}
        if isinstance(features, str):
            self._path = section.file(features)
            self._fields["features"] = as_rows(read_npy(self._path), str(self._path))
        if (file := section.get("file", str)) is not None:
            rows = self._read_table(section, section.file(file), assembly, name)
            if isinstance(features, str):
                require_rows(self._path, len(self._fields["features"]), rows.places.count, f"{name} node")
            self._path, self._ids = section.file(file), rows.ids["id"]
        elif isinstance(features, str) and section.values.keys() == {"features"} and len(self._fields["features"]):
            self._ids = numbering.column(lambda row, problem: section.error(problem))
            numbering.add(self._ids, pa.array(np.arange(len(self._fields["features"]))), as_text=False)
        else:
            raise section.error("give a `file` that lists the nodes, or only `features`, as a NumPy file of their rows")

    def _read_table(self, section: Section, path: Path, assembly: Assembly, name: str) -> Gathered:
        features, time = section.get("features", str, list), section.get("time", str, int)
        chosen: dict[Any, Any] = {"id": section.need("id", str, int)}
        chosen |= {("features", at): own for at, own in enumerate(features if isinstance(features, list) else [])}
        chosen |= {("attrs", str(own)): own for own in section.get("attrs", list) or []}
        chosen = {key: as_column("a column", own) for key, own in chosen.items()}
        rows = Gathered(_options(section, _OF_NODES))
        table = open_table(path, rows.options, names_in([*chosen.values(), time]), fewest=1)
        columns = {key: [find_column(table, "column", own)] for key, own in chosen.items()}
        columns |= {} if time is None else {"time": find_time(table, "time", as_column("time", time))}
        rows.read(table, columns, {"id": assembly.numberings[name]}, BYTES_A_NODE + BYTES_A_VALUE * len(columns))
        assembly.notes += [f"{path.name}: {note}" for note in table.notes]
        if not rows.places.count:
            raise InputError(f"{path} has no nodes: add one row for each")
        blame = rows.places.blame
        values = {key: as_numbers(rows.numbers(key), "value", blame, rows.decimal) for key in chosen if key != "id"}
        if stacked := [own for (field, _), own in values.items() if field == "features"]:
            self._fields["features"] = as_float32(np.stack(stacked, axis=1), blame)
        self._attrs = {label: own for (field, label), own in values.items() if field == "attrs"}
        self._fields |= {} if time is None else {"node_time": rows.times()}
        return rows

    def require_listed(self, ends: IdColumn, name: str) -> None:
        """Of a column of edges, once the nodes are numbered."""
        listed = [piece.codes for piece in self._ids.pieces]
        is_absent = np.ones(1 + max(int(own.max()) for own in [*listed, *(own.codes for own in ends.pieces)]), bool)
        is_absent[np.concatenate(listed)] = False
        if (row := ends.first_row(is_absent)) is not None:
            raise ends.blame(row, f"its {name} is not in {self._path}: add the node there, or remove the edge")

    def in_node_order(self) -> dict[str, Any]:
        numbers = self._ids.take()
        order = np.argsort(numbers, kind="stable")
        if (repeats := order[1:][np.diff(numbers[order]) == 0]).size:
            raise self._ids.blame(int(repeats.min()), "this id is in an earlier row too: list each node once")
        attrs = {name: rows[order] for name, rows in self._attrs.items()}
        return {field: rows[order] for field, rows in self._fields.items()} | {"node_attrs": attrs}
