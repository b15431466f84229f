from dataclasses import fields

import numpy as np

import hopbench as hb
from hopbench.graphs.arrays import as_values

FIELDS = [field.name for field in fields(hb.Batch) if field.name not in ("key", "frontier", "input_id")]


def star(size):
    """The edges 1>0 to size>0."""
    return hb.Graph.from_edges(np.arange(1, size + 1), np.zeros(size, int))


def load_written(folder, content, name="edges.csv", **options):
    """The graph in a new file with this text, or these bytes."""
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return hb.load_graph(folder / name, **options)


def plain(batch):
    """A batch as lists and dicts, to compare with ==."""

    def convert(value):
        if isinstance(value, dict):
            return {name: convert(item) for name, item in value.items()}
        return value.tolist() if hasattr(value, "tolist") else value

    return {name: convert(getattr(batch, name)) for name in FIELDS if getattr(batch, name) is not None}


def fingerprint(batch):
    """Like `plain`, but fast on large batches."""

    def convert(value):
        if isinstance(value, dict):
            return [convert(item) for item in value.values()]
        return hash(as_values(value, "a field").tobytes()) if hasattr(value, "numpy") else value

    return [convert(getattr(batch, name)) for name in FIELDS]


def edges_by_id(graph):
    """Each type's edges, by their ids in the file where there are some."""

    def named(name, ids):
        return (ids if (names := graph.original_ids(name)) is None else names[ids]).tolist()

    found = {kind: list(zip(*map(named, kind[::2], graph.edges(kind)), strict=True)) for kind in graph.edge_types}
    return found if graph.typed else found.popitem()[1]
