"""Random work from a `random.Random`, which may be plainly seeded or Hypothesis's."""

from itertools import product

import numpy as np

import hopbench as hb


def toss(dice):
    return dice.choice([False, True])


def workload(dice):
    """(graph, sampler arguments, seeds): small, and rich in repeats, loops, and empty rows and types."""
    typed = toss(dice)
    names = ["a", "b", "c"][: dice.randint(1, 3)] if typed else ["node"]
    sizes = {name: dice.randint(0 if typed else 1, 12) for name in names}

    def ids(name, low, high):
        return [dice.randrange(sizes[name]) for _ in range(dice.randint(low, high))] if sizes[name] else []

    def fanouts():
        return [dice.randint(-1, 5) for _ in range(hops)]

    kinds = list(product(names, ["r", "s"], names))
    edges = {}
    for kind in dice.sample(kinds, dice.randint(1, min(len(kinds), 4) if typed else 1)):
        count = dice.randint(0, 50) if sizes[kind[0]] and sizes[kind[2]] else 0
        edges[kind] = (ids(kind[0], count, count), ids(kind[2], count, count))
    features = {
        name: np.arange(size * 3).reshape(size, 3).astype(dice.choice(["f2", "f4", "i8", "u1"]))
        for name, size in sizes.items()
        if toss(dice)
    }
    hops = dice.randint(1, 4)
    arguments = {
        "fanouts": {kind: fanouts() for kind in edges} if typed and toss(dice) else fanouts(),
        "replace": toss(dice),
        "frontier": dice.choice(["new", "all"]),
    }
    if typed:
        seeds = {name: ids(name, 0, 6) for name in names if toss(dice)}
        return hb.Graph.from_typed_edges(edges, sizes, features=features), arguments, seeds
    graph = hb.Graph.from_edges(*edges.popitem()[1], sizes["node"], features=features.get("node"))
    return graph, arguments, ids("node", 0, 6)


def special_workload(dice):
    """(graph, sampler arguments, seeds, seed times), with any mix of weights, times, links and kinds of subgraph."""
    graph, arguments, seeds = workload(dice)
    random = np.random.RandomState(dice.randint(0, 2**16))
    scale = dice.choice([1, 0.5])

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
        "node_time": some(schema.num_nodes, times) if toss(dice) else None,
        "node_attrs": {name: {"y": np.arange(count)} for name, count in schema.num_nodes.items()},
        "edge_attrs": {kind: {"w": random.rand(count, 2).astype("f2")} for kind, count in schema.num_edges.items()},
    }
    for name in () if graph.typed else ("node_attrs", "edge_attrs"):
        attributes[name] = attributes[name].popitem()[1]
    graph = graph.with_attributes(**attributes)

    temporal = dice.choice([None, None, "uniform", "last"])
    pairs = [(kind, (kind[2], kind[1], kind[0])) for kind in graph.edge_types]
    arguments |= {
        "weighted": temporal != "last" and toss(dice),
        "disjoint": toss(dice),
        "subgraph": dice.choice(["directional", "directional", "induced", "bidirectional", "tree"]),
        "reverse_types": {kind: back if back in graph.edge_types else None for kind, back in pairs},
    }
    if temporal:
        window = dice.choice([None, 0, 1.5, 2])
        arguments |= {"temporal": temporal, "strict_time": toss(dice), "window": window}
    seed_times = np.arange(-3, 5) * dice.choice([1, 0.5])
    kind = dice.choice(graph.edge_types)
    if toss(dice) and schema.num_edges[kind]:
        chosen = random.randint(schema.num_edges[kind], size=dice.randint(0, 5))
        src, dst = (ids[chosen] for ids in graph.edges(kind))
        seeds = hb.Links(src, dst, chosen if toss(dice) else None, kind if graph.typed else None)
        arguments["exclude"] = dice.choice([None, "reverse", *["self"] * (arguments["subgraph"] != "bidirectional")])
        if toss(dice) and not (temporal and attributes["node_time"] is not None):
            arguments["negatives"] = hb.Negatives(dice.randint(1, 2), dice.choice(["binary", "triplet"]))
        return graph, arguments, seeds, random.choice(seed_times, len(src)) if temporal else None
    by_type = {
        name: random.choice(seed_times, len(ids)) for name, ids in (seeds if graph.typed else {"": seeds}).items()
    }
    return graph, arguments, seeds, None if not temporal else by_type if graph.typed else by_type[""]
