import numpy as np
from hypothesis import strategies as st

import hopbench as hb

FIELDS = ("node", "row", "col", "edge", "x", "num_sampled_nodes", "num_sampled_edges")


def star(size):
    """The edges 1>0 to size>0."""
    return hb.Graph.from_edges(np.arange(1, size + 1), np.zeros(size, int))


def plain(batch):
    """A batch as lists and dicts, to compare with ==."""

    def convert(value):
        if isinstance(value, dict):
            return {name: convert(item) for name, item in value.items()}
        return value.tolist() if hasattr(value, "tolist") else value

    return {name: convert(getattr(batch, name)) for name in FIELDS}


def fingerprint(batch):
    """Like `plain`, but fast on large batches."""

    def convert(value):
        if isinstance(value, dict):
            return [convert(item) for item in value.values()]
        return hash(value.numpy().tobytes()) if hasattr(value, "numpy") else value

    return [convert(getattr(batch, name)) for name in FIELDS]


@st.composite
def workloads(draw):
    """(graph, sampler arguments, seeds): small, and rich in repeats, loops, and empty rows and types."""
    typed = draw(st.booleans())
    names = ["a", "b", "c"][: draw(st.integers(1, 3))] if typed else ["node"]
    sizes = {name: draw(st.integers(0 if typed else 1, 12)) for name in names}

    def ids(name, low, high):
        return draw(st.lists(st.integers(0, sizes[name] - 1), min_size=low, max_size=high)) if sizes[name] else []

    ends = st.tuples(st.sampled_from(names), st.sampled_from(["r", "s"]), st.sampled_from(names))
    edges = {}
    for kind in draw(st.lists(ends, min_size=1, max_size=4 if typed else 1, unique=True)):
        count = draw(st.integers(0, 50)) if sizes[kind[0]] and sizes[kind[2]] else 0
        edges[kind] = (ids(kind[0], count, count), ids(kind[2], count, count))
    features = {
        name: np.arange(size * 3).reshape(size, 3).astype(draw(st.sampled_from(["f2", "f4", "i8", "u1"])))
        for name, size in sizes.items()
        if draw(st.booleans())
    }
    hops = draw(st.integers(1, 4))
    fanouts = st.lists(st.integers(-1, 5), min_size=hops, max_size=hops)
    arguments = {
        "fanouts": {kind: draw(fanouts) for kind in edges} if typed and draw(st.booleans()) else draw(fanouts),
        "replace": draw(st.booleans()),
        "frontier": draw(st.sampled_from(["new", "all"])),
    }
    if typed:
        seeds = {name: ids(name, 0, 6) for name in names if draw(st.booleans())}
        return hb.Graph.from_typed_edges(edges, sizes, features=features), arguments, seeds
    graph = hb.Graph.from_edges(*edges.popitem()[1], sizes["node"], features=features.get("node"))
    return graph, arguments, ids("node", 0, 6)
