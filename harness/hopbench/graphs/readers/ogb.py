"""A graph from a raw folder of the Open Graph Benchmark, as the `ogb` package reads it."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.errors import InputError, counted, listing, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.arrays import from_arrays
from hopbench.graphs.readers.draft import Draft, Members, Source
from hopbench.graphs.readers.grid import read_grid, read_whole_grid, require_rows
from hopbench.graphs.readers.lines import Text, line_error
from hopbench.graphs.readers.meter import require_room
from hopbench.graphs.readers.npy import read_npz
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.schema import EDGE, NODE

_NAMES = {"node-feat": "x", "node-label": "y", "edge-feat": "edge_attr", "graph-label": "y"}


def find(folder: Path, options: ReadOptions) -> Source | None:
    for raw in (folder / "raw", folder):
        for mark, read in (("num-node-dict", _typed), ("num-node-list", _homogeneous)):
            if _file(raw, mark).exists():
                return _source(raw, options, read)
    return _source(folder / "raw", options, _binary) if (folder / "raw" / "data.npz").exists() else None


def _source(raw: Path, options: ReadOptions, read: Any) -> Source:
    options.allow_general_and(("weight", "time"), f"{raw} is an OGB folder")

    def draft() -> Draft:
        found: Draft = read(raw, options)
        doubt = (
            [] if options.undirected else ["it does not say whether edges run both ways: --undirected adds reverses"]
        )
        found.notes[:0] = ["an OGB raw folder, whose splits are not used", *doubt]
        return found

    inputs = (*raw.glob("*"), *raw.glob("*/*/*"))  # rglob would not follow a link to a folder
    return Source(sorted(path for path in inputs if path.name.endswith((".csv", ".csv.gz", ".npz"))), draft)


def _file(folder: Path, name: str) -> Path:
    """It may have been unzipped."""
    packed = folder / f"{name}.csv.gz"
    return packed.with_suffix("") if not packed.exists() and packed.with_suffix("").exists() else packed


def _counts(folder: Path, name: str) -> Array:
    return read_whole_grid(_file(folder, name), [2**40], "count")[0][:, 0].astype(np.int64)


def _attributes(folder: Path, owner: str, count: int) -> dict[str, Array]:
    """`node-feat`, `node-label`, `node_year` and the like. Whole numbers are int64, and others float32."""
    found = {}
    for name in sorted({path.name.partition(".")[0] for path in folder.glob(f"{owner}[-_]*.csv*")} - {"edge_reltype"}):
        rows, _ = read_grid(path := _file(folder, name))
        require_rows(path, len(rows), count, owner)
        found[_NAMES.get(name, name)] = rows if rows.dtype.kind == "f" else rows.astype(np.int64)
    return found


def _edges(folder: Path, sources: int, destinations: int) -> tuple[Array, Array | None, Any]:
    """The pairs, each graph's count of them where that is given, and how to blame a row."""
    counts = _counts(folder, "num-edge-list") if _file(folder, "num-edge-list").exists() else None
    require_room(folder, max(sources, destinations), 0 if counts is None else sum(counts.tolist()))
    pairs, blame = read_whole_grid(path := _file(folder, "edge"), [sources - 1, destinations - 1], "node")
    if counts is not None:
        require_rows(path, len(pairs), int(counts.sum()), "edge")
    return pairs, counts, blame


def _homogeneous(raw: Path, options: ReadOptions) -> Draft:
    total = sum((sizes := _counts(raw, "num-node-list")).tolist())
    pairs, counts, blame = _edges(raw, total, total)
    if is_collection := len(sizes) > 1:
        require_rows(_file(raw, "num-edge-list"), 0 if counts is None else len(counts), len(sizes), "graph")
        assert counts is not None
        if (outside := pairs.max(axis=1, initial=0) >= np.repeat(sizes, counts)).any():
            raise blame(int(outside.argmax()), "this edge's graph has no such node: ids start from 0 in each graph")
        pairs = pairs + np.repeat(sizes.cumsum() - sizes, counts)[:, None]
    nodes, edges = {NODE: _attributes(raw, "node", total)}, {EDGE: _attributes(raw, "edge", len(pairs))}
    draft = Draft.of_named(Parts.plain(pairs[:, 0], pairs[:, 1], total), nodes, edges, options, [])
    if is_collection:
        try:
            draft.members = Members(sizes, _attributes(raw, "graph", len(sizes)))
        except InputError as error:  # as in ogbg-code2, whose labels are words
            draft.members = Members(sizes, {})
            draft.notes.append(f"the graphs' labels are not used: {error}")
    return draft


def _typed(raw: Path, options: ReadOptions) -> Draft:
    sizes, ends, edges = _node_counts(_file(raw, "num-node-dict")), {}, {}
    for folder in sorted(own for own in (raw / "relations").glob("[!.]*") if own.is_dir()):
        if len(kind := tuple(folder.name.split("___"))) != 3 or not {kind[0], kind[2]} <= sizes.keys():
            raise InputError(f"{folder} is not named source___relation___destination, of {listing(sizes)}: rename it")
        pairs, _, _ = _edges(folder, sizes[kind[0]], sizes[kind[2]])
        ends[kind], edges[kind] = tuple(pairs.T), _attributes(folder, "edge", len(pairs))
    if (listed := _file(raw, "triplet-type-list")).exists() and (absent := {*map(tuple, _rows(listed))} - ends.keys()):
        raise InputError(
            f"{raw / 'relations'} lacks {quote('___'.join(min(absent)))}, which {listed.name} lists: add it"
        )
    if not ends:
        raise InputError(f"{raw / 'relations'} has no folder of edges: unpack the data set again")
    require_room(raw, sum(sizes.values()), 0)
    nodes = {
        name: _attributes(raw / "node-feat" / name, "node", count)
        | _attributes(raw / "node-label" / name, "node", count)
        for name, count in sizes.items()
    }
    return Draft.of_named(Parts(True, ends, sizes, {}), nodes, edges, options, [])


def _rows(path: Path) -> list[list[str]]:
    lines = [line for line in Text(path).start().text.to_pylist() if line]
    return [[field.strip() for field in row] for row in csv.reader(lines)]


def _node_counts(path: Path) -> dict[str, int]:
    if len(rows := _rows(path)) != 2:
        raise InputError(
            f"{path} has {counted(len(rows), 'line')}: it needs one of types and one of counts, for one graph"
        )
    if len(rows[0]) != len(rows[1]) or not all(own.isdecimal() and len(own) < 19 for own in rows[1]):
        raise line_error(path, 2, f"{quote(','.join(rows[1]))} is not a count for each type: mend it")
    return dict(zip(rows[0], map(int, rows[1]), strict=True))


def _binary(raw: Path, options: ReadOptions) -> Draft:
    """As ogbn-papers100M has it."""
    arrays = read_npz(raw / "data.npz")
    if (raw / "node-label.npz").exists():
        arrays |= {name.replace("node_label", "y"): own for name, own in read_npz(raw / "node-label.npz").items()}
    arrays.pop("num_edges_list", None)
    return from_arrays(raw / "data.npz", arrays, options)
