"""`Assembly`: a graph from tables of edges and of nodes, whose ids are numbered together, type by type."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.errors import InputError, counted, listing, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import require_one_precision
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.columns import choose_columns, names_in
from hopbench.graphs.readers.draft import Draft
from hopbench.graphs.readers.gathering import Gathered, open_table
from hopbench.graphs.readers.ids import Numbering
from hopbench.graphs.readers.meter import BYTES_A_VALUE, BYTES_AN_EDGE
from hopbench.graphs.readers.numbers import as_weights
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.readers.table import Table
from hopbench.graphs.schema import EDGE, NODE, EdgeType

ENTITY = "entity"
# Each relation has an index over all nodes, and a sampler visits each at every hop.
MOST_RELATIONS = 1 << 15


@dataclass(frozen=True)
class _Edges:
    kind: EdgeType
    rows: Gathered
    relations: Numbering | None
    values: dict[str, Array]


class Assembly:
    """Add the tables, and then take the `draft`."""

    def __init__(self) -> None:
        self.numberings: dict[str, Numbering] = defaultdict(Numbering)
        self.notes: list[str] = []
        self.undirected: set[EdgeType] = set()  # the types whose tables asked for it, once there is a draft
        self._edges: list[_Edges] = []

    def add_files(self, paths: Sequence[Path], options: ReadOptions, name: str | None = None, label: str = "") -> None:
        names = names_in(list(options.columns().values()))
        self.add_edges((open_table(path, options, names) for path in paths), options, name, label)

    def add_edges(
        self, tables: Iterable[Table], options: ReadOptions, name: str | None = None, label: str = ""
    ) -> None:
        """Tables of one edge type called `name`, or of one for each value of their relation column."""
        rows, relations, notes, kinds = Gathered(options), Numbering(), list[str](), set[tuple[str, str, bool]]()
        for table in tables:
            roles = choose_columns(table, options)
            has_relations = "relation" in roles.columns
            source, destination = (
                own or (ENTITY if has_relations else NODE) for own in (options.src_type, options.dst_type)
            )
            if len(kinds := kinds | {(source, destination, has_relations)}) > 1:
                raise InputError(f"{table.path.parent} mixes edge lists and triples: give --layout, or name one file")
            if name and has_relations:
                raise InputError(f"{table.path} has a column of relations: leave out `name`, or give layout = 'edges'")
            numberings = {"src": self.numberings[source], "dst": self.numberings[destination], "relation": relations}
            size = BYTES_AN_EDGE + BYTES_A_VALUE * (len(roles.columns) - 2)
            rows.read(table, roles.columns, numberings, size * (1 + options.undirected))
            notes += table.notes + roles.notes
        if not rows.places.count:
            raise InputError(f"{table.path} has no edges: add one row for each edge")
        values = {"time": rows.times()} if "time" in rows.values else {}
        if "weight" in rows.values:
            values["weight"] = as_weights(rows.numbers("weight"), rows.places.blame, rows.decimal)
        self._edges.append(
            _Edges((source, name or EDGE[1], destination), rows, relations if has_relations else None, values)
        )
        self.notes += [label + note for note in dict.fromkeys(notes)]

    def draft(self, check: Callable[[Gathered, EdgeType], None] | None = None) -> Draft:
        """`check` sees each edge table once its nodes are numbered."""
        ids = {name: numbering.finish() for name, numbering in self.numberings.items()}
        self.numberings.clear()
        typed = any(own.relations or own.rows.options.src_type for own in self._edges)
        pieces: dict[EdgeType, list[dict[str, Array]]] = defaultdict(list)
        for own in self._edges:
            if check:
                check(own.rows, own.kind)
            for kind, columns in _by_relation(own):
                if pieces[kind] and (pieces[kind][0].keys(), kind in self.undirected) != (
                    columns.keys(),
                    own.rows.options.undirected,
                ):
                    raise InputError(
                        f"the tables of {quote(kind)} differ in weight, time or undirected: make them alike"
                    )
                pieces[kind].append(columns)
                self.undirected |= {kind} if own.rows.options.undirected else set()
        self._edges.clear()
        merged = {
            kind: {name: _end_to_end([each[name] for each in own]) for name in own[0]} for kind, own in pieces.items()
        }
        edges = {kind: (own["src"], own["dst"]) for kind, own in merged.items()}
        values = {name: {kind: own[name] for kind, own in merged.items() if name in own} for name in ("weight", "time")}
        self.notes += [note for name, own in ids.items() for note in _id_notes(f"{name} " * (len(ids) > 1), own)]
        return Draft(Parts(typed, edges, {name: len(own) for name, own in ids.items()}, values), self.notes, ids)


def _end_to_end(arrays: list[Array]) -> Array:
    require_one_precision(arrays)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _by_relation(edges: _Edges) -> Iterable[tuple[EdgeType, dict[str, Array]]]:
    columns = {end: edges.rows.ids[end].take() for end in ("src", "dst")} | edges.values
    if not edges.relations:
        return [(edges.kind, columns)]
    names = edges.relations.finish(as_text=True)
    if len(names) > MOST_RELATIONS:
        raise InputError(
            f"the relation column has {counted(len(names), 'value')}, such as {listing(names[:3].to_pylist())}, and a "
            f"graph may have {MOST_RELATIONS:,} relations: choose another with --relation, or give --layout edges"
        )
    codes = edges.rows.ids["relation"].take().astype(np.int16)
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [
        ((edges.kind[0], name, edges.kind[2]), {field: column[rows] for field, column in columns.items()})
        for name, rows in zip(names.to_pylist(), groups, strict=True)
    ]


def _id_notes(of: str, ids: Any) -> list[str]:
    if not isinstance(ids, np.ndarray):
        return [f"{of}ids are text, numbered from 0 in sorted order"]
    is_compact = (ids[0], ids[-1]) == (0, len(ids) - 1)
    return [] if is_compact else [f"{of}ids from {ids[0]} to {ids[-1]} are numbered from 0 in sorted order"]
