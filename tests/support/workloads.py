"""Random graphs, sampler arguments and seeds, drawn from a seeded `random.Random` or from Hypothesis's."""

from itertools import product

import numpy as np

import hopbench as hb


def toss(rng):
    return rng.choice([False, True])


def workload(rng):
    """(graph, sampler arguments, seeds): small, and rich in repeats, loops, and empty rows and types."""
    typed = toss(rng)
    names = ["a", "b", "c"][: rng.randint(1, 3)] if typed else ["node"]
    sizes = {name: rng.randint(0 if typed else 1, 12) for name in names}

    def ids(name, low, high):
        return [rng.randrange(sizes[name]) for _ in range(rng.randint(low, high))] if sizes[name] else []

    def fanouts():
        return [rng.randint(-1, 5) for _ in range(hops)]

    kinds = list(product(names, ["r", "s"], names))
    edges = {}
    for kind in rng.sample(kinds, rng.randint(1, min(len(kinds), 4) if typed else 1)):
        count = rng.randint(0, 50) if sizes[kind[0]] and sizes[kind[2]] else 0
        edges[kind] = (ids(kind[0], count, count), ids(kind[2], count, count))
    features = {
        name: np.arange(size * 3).reshape(size, 3).astype(rng.choice(["f2", "f4", "i8", "u1"]))
        for name, size in sizes.items()
        if toss(rng)
    }
    hops = rng.randint(1, 4)
    arguments = {
        "fanouts": {kind: fanouts() for kind in edges} if typed and toss(rng) else fanouts(),
        "replace": toss(rng),
        "frontier": rng.choice(["new", "all"]),
    }
    if typed:
        seeds = {name: ids(name, 0, 6) for name in names if toss(rng)}
        return hb.Graph.from_typed_edges(edges, sizes, features=features), arguments, seeds
    graph = hb.Graph.from_edges(*edges.popitem()[1], sizes["node"], features=features.get("node"))
    return graph, arguments, ids("node", 0, 6)


def special_workload(rng):
    """(graph, sampler arguments, seeds, seed times), with any mix of weights, times, links and kinds of subgraph."""
    graph, arguments, seeds = workload(rng)
    numpy_rng = np.random.RandomState(rng.randint(0, 2**16))
    scale = rng.choice([1, 0.5])

    def random_values(counts, choices):
        """Values from `choices` for the first type, and for some of the others."""
        values = {
            key: numpy_rng.choice(choices, count)
            for position, (key, count) in enumerate(counts.items())
            if not position or numpy_rng.rand() < 0.7
        }
        return values if graph.typed else values.popitem()[1]

    times, schema = np.arange(-2, 4) * scale, graph.schema
    attributes = {
        "weight": random_values(schema.num_edges, [0, 1, 1, 2.5, 1e-30, 1e30]),
        "time": random_values(schema.num_edges, times),
        "node_time": random_values(schema.num_nodes, times) if toss(rng) else None,
        "node_attrs": {name: {"y": np.arange(count)} for name, count in schema.num_nodes.items()},
        "edge_attrs": {kind: {"w": numpy_rng.rand(count, 2).astype("f2")} for kind, count in schema.num_edges.items()},
    }
    for name in () if graph.typed else ("node_attrs", "edge_attrs"):
        attributes[name] = attributes[name].popitem()[1]
    graph = graph.with_attributes(**attributes)

    temporal = rng.choice([None, None, "uniform", "last"])
    pairs = [(kind, (kind[2], kind[1], kind[0])) for kind in graph.edge_types]
    arguments |= {
        "weighted": temporal != "last" and toss(rng),
        "disjoint": toss(rng),
        "subgraph": rng.choice(["directional", "directional", "induced", "bidirectional", "tree"]),
        "reverse_types": {kind: back if back in graph.edge_types else None for kind, back in pairs},
    }
    if temporal:
        window = rng.choice([None, 0, 1.5, 2])
        arguments |= {"temporal": temporal, "strict_time": toss(rng), "window": window}
    seed_times = np.arange(-3, 5) * rng.choice([1, 0.5])
    kind = rng.choice(graph.edge_types)
    if toss(rng) and schema.num_edges[kind]:
        chosen = numpy_rng.randint(schema.num_edges[kind], size=rng.randint(0, 5))
        src, dst = (ids[chosen] for ids in graph.edges(kind))
        seeds = hb.Links(src, dst, chosen if toss(rng) else None, kind if graph.typed else None)
        exclusions = [None, "reverse"] if arguments["subgraph"] == "bidirectional" else [None, "reverse", "self"]
        arguments["exclude"] = rng.choice(exclusions)
        if toss(rng) and not (temporal and attributes["node_time"] is not None):
            arguments["negatives"] = hb.Negatives(rng.randint(1, 2), rng.choice(["binary", "triplet"]))
        return graph, arguments, seeds, numpy_rng.choice(seed_times, len(src)) if temporal else None
    by_type = {
        name: numpy_rng.choice(seed_times, len(ids)) for name, ids in (seeds if graph.typed else {"": seeds}).items()
    }
    if not temporal:
        return graph, arguments, seeds, None
    return graph, arguments, seeds, by_type if graph.typed else by_type[""]
