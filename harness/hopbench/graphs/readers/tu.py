"""A collection of small graphs from a folder in the TUDataset layout: one file a field, and one line a row."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hopbench.errors import InputError, counted, listing
from hopbench.graphs.arrays import Array
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.graphs.readers.lines import Lines, detect_encoding, read_lines
from hopbench.graphs.readers.numbers import Blame, as_numbers, as_whole_numbers, split_rows
from hopbench.graphs.readers.options import ReadOptions
from hopbench.processes.limits import require_memory

_EDGES, _MEMBERS = "_A.txt", "_graph_indicator.txt"


def tu_prefix(folder: Path) -> Path | None:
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


def read_tu(prefix: Path, options: ReadOptions) -> tuple[GraphCollection, list[str]]:
    options.allow_only((), f"{prefix.parent} is a TU folder")
    (column,), blame = _columns(Path(f"{prefix}{_MEMBERS}"), 1)
    if not len(member := as_whole_numbers(column, "graph", blame, 1, 2**31) - 1):
        raise InputError(f"{prefix}{_MEMBERS} is empty: it needs a line for each node, with its graph's number")
    if (backwards := np.diff(member) < 0).any():
        raise blame(int(backwards.argmax()) + 1, "this graph's nodes are not together: sort the nodes by graph")
    require_memory(
        32 * int(member[-1]), f"a collection of {counted(int(member[-1]) + 1, 'graph')}", "number them from 1"
    )
    ends, blame = _columns(Path(f"{prefix}{_EDGES}"), 2)
    src, dst = (as_whole_numbers(own, "node", blame, 1, len(member)) - 1 for own in ends)
    if not len(src):
        raise InputError(f"{prefix}{_EDGES} is empty: it needs a line for each edge, with its two nodes")
    if (across := member[src] != member[dst]).any():
        at = int(across.argmax())
        raise blame(at, f"this edge joins graphs {member[src[at]] + 1} and {member[dst[at]] + 1}: mend or remove it")

    counts = {"node": len(member), "edge": len(src), "graph": int(member[-1]) + 1}
    nodes, edges, graphs = (_fields(prefix, owner, count) for owner, count in counts.items())
    notes = [f"a TU folder of {counted(counts['graph'], 'graph')}"]
    parts = [nodes.pop("attributes").reshape(len(member), -1)] if "attributes" in nodes else []
    made_of = ["the nodes' attributes"] * len(parts) + ["the nodes' labels, one-hot"] * len(nodes)
    notes += [f"features are {' and then '.join(made_of)}"] * bool(made_of)
    parts += [_one_hot(own) for own in nodes["label"].reshape(len(member), -1).T] if nodes else []
    if "label" in graphs and graphs["label"].ndim == 1:
        graphs["y"] = np.unique(graphs["label"], return_inverse=True)[1]
        notes.append("y is each graph's label as a class from 0")
    order = np.argsort(member[src], kind="stable")
    notes += ["edges are put in the order of their graphs"] * bool((np.diff(order) < 0).any())
    graph = Graph.from_edges(
        *(src[order], dst[order], len(member)),
        features=np.hstack(parts) if parts else None,
        node_attrs=nodes,
        edge_attrs={name: rows[order] for name, rows in edges.items()},
    )
    num_nodes, num_edges = (np.bincount(own, minlength=counts["graph"]) for own in (member, member[src]))
    return GraphCollection.from_packed(graph, num_nodes, num_edges, graphs), notes


def _columns(path: Path, width: int | None = None) -> tuple[list[Any], Blame]:
    """Quotes, semicolons and separators at the end of a line are a spreadsheet's doing, and mean nothing."""
    blocks = (
        Lines(pc.replace_substring_regex(block.text, r'"|[\s,;"]+$', ""), block.numbers)
        for block in read_lines(path, detect_encoding(path))
    )
    filled = [block.where(block.matching(r"\S")) for block in blocks]
    separator = ";" if any(block.matching(";").any() for block in filled) else ","  # or commas are decimal marks
    return split_rows(path, filled, rf"\s*{separator}\s*|\s+", width)


def _fields(prefix: Path, owner: str, count: int) -> dict[str, Array]:
    """`label` as int64 and `attributes` as float32, where there is a file. One column gives one dimension."""
    fields = {}
    for name, ending in (("label", "labels"), ("attributes", "attributes")):
        if (path := Path(f"{prefix}_{owner}_{ending}.txt")).exists():
            columns, blame = _columns(path)
            if len(columns[0]) != count:
                held = f"{counted(len(columns[0]), 'row')}, but the data set has {counted(count, owner)}"
                raise InputError(f"{path} has {held}: give each one line")
            read = as_whole_numbers if name == "label" else as_numbers
            rows = np.stack([read(own, "value", blame) for own in columns], axis=1)
            if name == "attributes":
                if (huge := (np.abs(rows) > np.finfo(np.float32).max).any(axis=1)).any():
                    raise blame(int(huge.argmax()), "a value is too large for float32: use a larger unit")
                rows = rows.astype(np.float32)
            fields[name] = rows[:, 0] if len(columns) == 1 else rows
    return fields


def _one_hot(labels: Array) -> Array:
    """One column for each label that occurs, in ascending order."""
    distinct, classes = np.unique(labels, return_inverse=True)
    require_memory(12 * len(labels) * len(distinct), "the nodes' labels, one-hot,", "remove their file")
    return np.asarray(classes[:, None] == np.arange(len(distinct)), np.float32)
