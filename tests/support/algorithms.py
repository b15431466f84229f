"""Random samplers of LABOR and of walks, each with seeds."""

import numpy as np

import hopbench as hb

METAPATH = [("a", "to", "b"), ("b", "to", "a"), ("a", "to", "a")]


def _graph(rng, heterogeneous):
    """With hubs, dead ends, self-loops, parallel edges and weights of 0."""
    random, num_nodes = np.random.RandomState(rng.getrandbits(32)), rng.choice([3, 20, 120])

    def edges():
        return (num_nodes * random.rand(2, rng.choice([1, 3, 8]) * num_nodes) ** rng.choice([1, 3])).astype(int)

    def weights(pairs):
        return random.randint(4, size=pairs.shape[1]) * random.lognormal(size=pairs.shape[1])

    if not heterogeneous:
        pairs = edges()
        return hb.Graph.from_edges(*pairs, num_nodes, weight=weights(pairs), features=random.rand(num_nodes, 2))
    by_type = {edge_type: edges() for edge_type in METAPATH}
    weight = {edge_type: weights(pairs) for edge_type, pairs in by_type.items()}
    endpoints = {edge_type: tuple(pairs) for edge_type, pairs in by_type.items()}
    return hb.Graph.from_typed_edges(endpoints, dict.fromkeys("ab", num_nodes), weight=weight)


def _nodes(rng, graph):
    num_nodes = max(graph.schema.num_nodes.values())
    return [rng.randrange(num_nodes) for _ in range(rng.choice([0, 1, 5, 5, 40]))]


def labor_workload(rng):
    graph = _graph(rng, heterogeneous=rng.random() < 0.4)
    fanouts = [rng.choice([-1, 0, 1, 2, 2, 5, 40]) for _ in range(rng.randint(1, 3))]
    options = {"exact": rng.random() < 0.5, "frontier": rng.choice(["new", "all"])}
    if rng.random() < 0.2:
        options["subgraph"] = "induced"
    seeds = {"a": _nodes(rng, graph)} if graph.typed else _nodes(rng, graph)
    if rng.random() < 0.3:
        edge_type = METAPATH[0] if graph.typed else None
        seeds = hb.Links(*(ids[:6] for ids in graph.edges(edge_type)), edge_type=edge_type)
        options |= {"exclude": rng.choice([None, "self"]), "negatives": rng.choice([None, hb.Negatives(1)])}
    return hb.LaborSampler(graph, fanouts, **options), seeds


def walk_workload(rng):
    graph = _graph(rng, heterogeneous=rng.random() < 0.25)
    options = {"metapath": METAPATH} if graph.typed else {name: rng.choice([1, 1, 0.25, 3, 1e6]) for name in "pq"}
    sampler = hb.RandomWalkSampler(graph, rng.choice([0, 1, 4, 9]), weighted=rng.random() < 0.4, **options)
    return sampler, _nodes(rng, graph)
