from dataclasses import fields

import numpy as np
from hypothesis import strategies as st

import hopbench as hb
from hopbench.graphs.arrays import as_values

FIELDS = [field.name for field in fields(hb.Batch) if field.name not in ("key", "frontier", "input_id")]


def star(size):
    """The edges 1>0 to size>0."""
    return hb.Graph.from_edges(np.arange(1, size + 1), np.zeros(size, int))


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


@st.composite
def special_workloads(draw):
    """(graph, sampler arguments, seeds, seed times), with any mix of weights, times, links and kinds of subgraph."""
    graph, arguments, seeds = draw(workloads())
    random = np.random.RandomState(draw(st.integers(0, 2**16)))
    scale = draw(st.sampled_from([1, 0.5]))

    def some(counts, choices):
        """For the first type, and perhaps for others."""
        values = {
            key: random.choice(choices, count)
            for at, (key, count) in enumerate(counts.items())
            if not at or random.rand() < 0.7
        }
        return values if graph.typed else values.popitem()[1]

    times, schema = np.arange(-2, 4) * scale, graph.schema
    attributes = {
        "weight": some(schema.num_edges, [0, 1, 1, 2.5, 1e-30, 1e30]),
        "time": some(schema.num_edges, times),
        "node_time": some(schema.num_nodes, times) if draw(st.booleans()) else None,
        "node_attrs": {name: {"y": np.arange(count)} for name, count in schema.num_nodes.items()},
        "edge_attrs": {kind: {"w": random.rand(count, 2).astype("f2")} for kind, count in schema.num_edges.items()},
    }
    for name in () if graph.typed else ("node_attrs", "edge_attrs"):
        attributes[name] = attributes[name].popitem()[1]
    graph = graph.with_attributes(**attributes)

    temporal = draw(st.sampled_from([None, None, "uniform", "last"]))
    pairs = [(kind, (kind[2], kind[1], kind[0])) for kind in graph.edge_types]
    arguments |= {
        "weighted": temporal != "last" and draw(st.booleans()),
        "disjoint": draw(st.booleans()),
        "subgraph": draw(st.sampled_from(["directional", "directional", "induced", "bidirectional", "tree"])),
        "reverse_types": {kind: back if back in graph.edge_types else None for kind, back in pairs},
    }
    if temporal:
        window = draw(st.sampled_from([None, 0, 1.5, 2]))
        arguments |= {"temporal": temporal, "strict_time": draw(st.booleans()), "window": window}
    seed_times = np.arange(-3, 5) * draw(st.sampled_from([1, 0.5]))
    kind = draw(st.sampled_from(graph.edge_types))
    if draw(st.booleans()) and schema.num_edges[kind]:
        chosen = random.randint(schema.num_edges[kind], size=draw(st.integers(0, 5)))
        src, dst = (ids[chosen] for ids in graph.edges(kind))
        seeds = hb.Links(src, dst, chosen if draw(st.booleans()) else None, kind if graph.typed else None)
        arguments["exclude"] = draw(
            st.sampled_from([None, "reverse", *["self"] * (arguments["subgraph"] != "bidirectional")])
        )
        if draw(st.booleans()) and not (temporal and attributes["node_time"] is not None):
            arguments["negatives"] = hb.Negatives(draw(st.integers(1, 2)), draw(st.sampled_from(["binary", "triplet"])))
        return graph, arguments, seeds, random.choice(seed_times, len(src)) if temporal else None
    by_type = {
        name: random.choice(seed_times, len(ids)) for name, ids in (seeds if graph.typed else {"": seeds}).items()
    }
    return graph, arguments, seeds, None if not temporal else by_type if graph.typed else by_type[""]
