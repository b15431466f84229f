"""Small graphs for tests, and ways to compare graphs and batches."""

from dataclasses import fields

import numpy as np

import hopbench as hb
from hopsampler.graph.arrays import as_values

FIELDS = [field.name for field in fields(hb.Batch) if field.name not in ("key", "frontier", "input_id")]


def star(size):
    """A graph with one edge from each of the nodes 1 to `size` into node 0."""
    return hb.Graph.from_edges(np.arange(1, size + 1), np.zeros(size, int))


def load_written(folder, content, name="edges.csv", **options):
    """Write this text or these bytes to a new file, and load it as a graph."""
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return hb.load_graph(folder / name, **options)


def plain(batch):
    """A batch as lists and dicts, to compare with ==."""

    def convert(value):
        if isinstance(value, dict):
            return {name: convert(item) for name, item in value.items()}
        return value.tolist() if hasattr(value, "tolist") else value

    return {
        name: convert(getattr(batch, name)) for name in (*FIELDS, "walks") if getattr(batch, name, None) is not None
    }


def fingerprint(batch):
    """Like `plain`, but fast on large batches."""

    def convert(value):
        if isinstance(value, dict):
            return [convert(item) for item in value.values()]
        return hash(as_values(value, "a field").tobytes()) if hasattr(value, "numpy") else value

    return [convert(getattr(batch, name)) for name in FIELDS]


def edges_by_id(graph):
    """Each type's edges as pairs of ids. The ids are those in the source file, if it had any."""

    def original(node_type, ids):
        original_ids = graph.original_ids(node_type)
        return (ids if original_ids is None else original_ids[ids]).tolist()

    edges = {}
    for edge_type in graph.edge_types:
        src_type, _, dst_type = edge_type
        src, dst = graph.edges(edge_type)
        edges[edge_type] = list(zip(original(src_type, src), original(dst_type, dst), strict=True))
    return edges if graph.typed else edges[graph.edge_types[0]]
