"""A collection of small graphs from a folder in the TUDataset layout: one file a field, and one line a row."""

from pathlib import Path

import numpy as np

from hopbench.errors import InputError, counted, listing
from hopbench.graphs.arrays import Array
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.draft import Draft, Members, Source
from hopbench.graphs.readers.grid import read_columns, require_rows
from hopbench.graphs.readers.numbers import as_float32, as_numbers, as_whole_numbers
from hopbench.graphs.readers.options import ReadOptions
from hopbench.processes.limits import require_memory

_EDGES, _MEMBERS = "_A.txt", "_graph_indicator.txt"


def find(folder: Path, options: ReadOptions) -> Source | None:
    if not (prefix := _prefix(folder)):
        return None
    options.allow_general_and(("decimal",), f"{prefix.parent} is a TU folder")
    inputs = sorted(path for path in prefix.parent.glob("*.txt") if path.name.startswith(f"{prefix.name}_"))
    return Source(inputs, lambda: _read(prefix, options.decimal))


def _prefix(folder: Path) -> Path | None:
    """What the names of a folder's TU files start with, or None if it has none. PyG keeps them in `raw`."""
    for own in (folder, folder / "raw"):
        prefixes = {
            str(path).removesuffix(end)
            for end in (_EDGES, _MEMBERS)
            for path in own.glob(f"[!.]*{end}")
            if path.is_file()
        }
        if len(prefixes) > 1:
            raise InputError(
                f"{own} holds the data sets {listing(sorted(Path(each).name for each in prefixes))}: give each a folder"
            )
        if prefixes:
            return Path(prefixes.pop())
    return None


def _read(prefix: Path, decimal: str | None) -> Draft:
    (column,), blame = read_columns(Path(f"{prefix}{_MEMBERS}"), 1)
    if not len(member := as_whole_numbers(column, "graph", blame, 1, 2**31) - 1):
        raise InputError(f"{prefix}{_MEMBERS} is empty: it needs a line for each node, with its graph's number")
    if (backwards := np.diff(member) < 0).any():
        raise blame(int(backwards.argmax()) + 1, "this graph's nodes are not together: sort the nodes by graph")
    require_memory(
        32 * int(member[-1]), f"a collection of {counted(int(member[-1]) + 1, 'graph')}", "number them from 1"
    )
    ends, blame = read_columns(Path(f"{prefix}{_EDGES}"), 2)
    src, dst = (as_whole_numbers(own, "node", blame, 1, len(member)) - 1 for own in ends)
    if not len(src):
        raise InputError(f"{prefix}{_EDGES} is empty: it needs a line for each edge, with its two nodes")
    if (across := member[src] != member[dst]).any():
        at = int(across.argmax())
        raise blame(at, f"this edge joins graphs {member[src[at]] + 1} and {member[dst[at]] + 1}: mend or remove it")

    counts = {"node": len(member), "edge": len(src), "graph": int(member[-1]) + 1}
    nodes, edges, graphs = (_fields(prefix, owner, count, decimal) for owner, count in counts.items())
    notes = [f"a TU folder of {counted(counts['graph'], 'graph')}"]
    parts = [nodes.pop("attributes").reshape(len(member), -1)] if "attributes" in nodes else []
    made_of = ["the nodes' attributes"] * len(parts) + ["the nodes' labels, one-hot"] * len(nodes)
    notes += [f"features are {' and then '.join(made_of)}"] * bool(made_of)
    parts += [_one_hot(own) for own in nodes["label"].reshape(len(member), -1).T] if nodes else []
    if "label" in graphs and graphs["label"].ndim == 1:
        graphs["y"] = np.unique(graphs["label"], return_inverse=True)[1]
        notes.append("y is each graph's label as a class from 0")
    features = np.hstack(parts) if parts else None
    whole = Parts.plain(src, dst, len(member), features=features, node_attrs=nodes, edge_attrs=edges)
    return Draft(whole, notes, members=Members(np.bincount(member), graphs))


def _fields(prefix: Path, owner: str, count: int, decimal: str | None) -> dict[str, Array]:
    """`label` as int64 and `attributes` as float32, where there is a file. One column gives one dimension."""
    fields = {}
    for name, ending in (("label", "labels"), ("attributes", "attributes")):
        if (path := Path(f"{prefix}_{owner}_{ending}.txt")).exists():
            columns, blame = read_columns(path)
            require_rows(path, len(columns[0]), count, owner)
            if name == "label":
                rows = np.stack([as_whole_numbers(own, "value", blame) for own in columns], axis=1)
            else:
                rows = as_float32(
                    np.stack([as_numbers(own, "value", blame, decimal) for own in columns], axis=1), blame
                )
            fields[name] = rows[:, 0] if len(columns) == 1 else rows
    return fields


def _one_hot(labels: Array) -> Array:
    """One column for each label that occurs, in ascending order."""
    distinct, classes = np.unique(labels, return_inverse=True)
    require_memory(12 * len(labels) * len(distinct), "the nodes' labels, one-hot,", "remove their file")
    return np.asarray(classes[:, None] == np.arange(len(distinct)), np.float32)
