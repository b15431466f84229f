"""A graph from named NumPy arrays, in an .npz file or a folder of .npy files; or from SciPy's sparse .npz."""

from pathlib import Path

import numpy as np

from hopbench.errors import InputError, listing, quote, whole_number
from hopbench.graphs.arrays import Array, as_ids
from hopbench.graphs.convert import from_entries
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.assembly import Assembly
from hopbench.graphs.readers.columnar import array_table
from hopbench.graphs.readers.draft import Draft, Source
from hopbench.graphs.readers.lines import first_bytes
from hopbench.graphs.readers.meter import require_room
from hopbench.graphs.readers.npy import ZIP, read_npy, read_npz
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.schema import EDGE, NODE

_ENDS = (("src", "dst"), ("row", "col"), ("source", "target"))
_FEATURES = ("x", "features", "feat", "node_feat", "node_features")
_COUNTS = ("num_nodes", "num_nodes_list")


def find(path: Path, options: ReadOptions) -> Source | None:
    if not path.is_dir():
        is_archive = first_bytes(path).startswith(ZIP)
        return Source([path], lambda: from_arrays(path, read_npz(path), options)) if is_archive else None
    files = sorted(path.glob("[!.]*.npy"))
    if len(files) < 2 or {"train", "test"} <= {own.stem for own in files}:
        return None
    return Source(files, lambda: from_arrays(path, {own.stem: read_npy(own) for own in files}, options))


def from_arrays(path: Path, arrays: dict[str, Array], options: ReadOptions) -> Draft:
    """With features or a count of nodes, ids are rows. With neither, the arrays are the columns of a table."""
    if {"format", "shape", "data"} <= arrays.keys():
        return _from_sparse(path, arrays, options)
    held = listing(arrays) or "no arrays"
    if any(name.endswith(("indptr", "rowptr", "colptr")) for name in arrays):
        raise InputError(f"{path} holds {held}, which may be CSR or CSC: save the matrix with scipy.sparse.save_npz")
    if (index := next((arrays.pop(name) for name in ("edge_index", "edges") if name in arrays), None)) is not None:
        if index.ndim != 2 or 2 not in index.shape:
            raise InputError(f"the edges in {path} have shape {quote(index.shape)}: save them as (2, edges)")
        arrays = dict(zip(("src", "dst"), index if len(index) == 2 else index.T, strict=True)) | arrays
    if not arrays.keys() & {*_FEATURES, *_COUNTS}:
        return _from_columns(path, arrays, options, held)
    options.allow_general_and(("weight", "time"), f"{path} has features or a count of nodes, and ids that are rows")
    if not (ends := next((pair for pair in _ENDS if set(pair) <= arrays.keys()), None)):
        raise InputError(f"{path} holds {held}, and no edges: name them edge_index, or src and dst")
    src, dst = (as_ids(arrays.pop(name), f"{name} in {path}") for name in ends)
    nodes = {"x": arrays.pop(name)} if (name := next(filter(arrays.__contains__, _FEATURES), None)) else {}
    counts = [own.item() if own.size == 1 else own for name in _COUNTS if (own := arrays.pop(name, None)) is not None]
    count = whole_number(f"num_nodes in {path}", counts[0] if counts else len(np.atleast_1d(nodes["x"])), 0)
    require_room(path, count, src.size)
    edges, unused = {}, []
    for name, rows in arrays.items():
        fits = [rows.dtype.kind in "biuf" and rows.shape[:1] == (size,) for size in (count, src.size)]
        if fits[1] and (not fits[0] or name.startswith(("edge", "weight"))):
            edges[name] = rows
        elif fits[0] and not name.startswith("num_"):
            nodes[name] = rows
        else:
            unused.append(name)
    notes = [f"NumPy arrays: {held}", *[f"not used: {listing(unused)}"] * bool(unused)]
    return Draft.of_named(Parts.plain(src, dst, count), {NODE: nodes}, {EDGE: edges}, options, notes)


def _from_columns(path: Path, arrays: dict[str, Array], options: ReadOptions, held: str) -> Draft:
    flat = {name: rows for name, rows in arrays.items() if rows.ndim == 1}
    named = [flat[name] for name in (options.src, *(pair[0] for pair in _ENDS)) if name in flat]
    length = len(named[0]) if named else max(map(len, flat.values()), default=0)
    columns = {name: rows for name, rows in flat.items() if len(rows) == length}
    if len(columns) < 2 or any(len(columns.keys() & {*pair}) == 1 for pair in _ENDS if {*pair} <= arrays.keys()):
        raise InputError(f"{path} holds {held}, and no edges: save edge_index, or src and dst of one length")
    (assembly := Assembly()).add_edges(
        [array_table(path, [*columns], [*columns.values()], f"NumPy arrays: {held}")], options
    )
    unused = [name for name in arrays if name not in columns]
    assembly.notes += [f"not used: {listing(unused)} (beside num_nodes or x, they would be attributes)"] * bool(unused)
    return assembly.draft()


def _from_sparse(path: Path, arrays: dict[str, Array], options: ReadOptions) -> Draft:
    import scipy.sparse

    options.allow_general_and((), f"{path} is a sparse matrix")
    try:
        rows, columns = map(int, arrays["shape"])
        require_room(path, max(rows, columns), arrays["data"].size, 1)
        matrix = scipy.sparse.load_npz(path)
        getattr(matrix, "check_format", lambda: None)()  # or converting it could read out of bounds
        entries = matrix.tocoo()
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError, NotImplementedError, OSError) as error:
        raise InputError(f"{path} is not a sound sparse matrix ({str(error)[:200]}): save it again") from error
    are_weights = entries.data.dtype.kind in "iuf" and bool((np.isfinite(entries.data) & (entries.data >= 0)).all())
    notes = ["a SciPy sparse matrix: entry (i, j) is an edge from node i to node j"]
    notes.append(
        "the values are weights" if are_weights else "the values are not used: weights are numbers of 0 or more"
    )
    return Draft(
        from_entries(entries.row, entries.col, rows, columns, {"weight": entries.data} if are_weights else {}), notes
    )
