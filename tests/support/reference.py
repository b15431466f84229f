"""The sampling rules in plain Python, slow and obvious. The kernels must match it bit for bit."""

from collections import defaultdict

from hopkernels import stream


def _pick(state, degree, fanout, replace):
    if fanout < 0 or degree == 0 or (degree <= fanout and not replace):
        return list(range(degree))
    if replace:
        return [stream.draw(state, j, degree) for j in range(fanout)]
    chosen = {}
    for j in range(fanout):
        top = degree - fanout + j
        drawn = stream.draw(state, j, top + 1)
        chosen[top if drawn in chosen else drawn] = None
    return list(chosen)


def sample(graph, spec, seeds, key):
    """`node`, `row`, `col` and `edge`, as lists."""
    seeds = seeds if graph.typed else {"node": seeds}
    node = {name: [int(seed) for seed in seeds.get(name, [])] for name in graph.node_types}
    index = {name: {seed: at for at, seed in reversed(list(enumerate(own)))} for name, own in node.items()}
    row, col, edge = ({kind: [] for kind in graph.edge_types} for _ in range(3))
    incoming = defaultdict(list)
    for kind in graph.edge_types:
        for number, (source, destination) in enumerate(zip(*(end.tolist() for end in graph.edges(kind)), strict=True)):
            incoming[kind, destination].append((source, number))

    expanded = dict.fromkeys(node, 0)
    for hop in range(spec.num_hops):
        frontier = {name: range(expanded[name] * (spec.frontier == "new"), len(own)) for name, own in node.items()}
        expanded = {name: len(own) for name, own in node.items()}
        for number, (kind, fanouts) in enumerate(spec.fanouts_by_type(graph.schema).items()):
            for place, local in enumerate(frontier[kind[2]]):
                own = incoming[kind, node[kind[2]][local]]
                state = stream.fork(key, stream.DRAWS, hop, number, place)
                for source, edge_id in (own[at] for at in _pick(state, len(own), fanouts[hop], spec.replace)):
                    if source not in index[kind[0]]:
                        index[kind[0]][source] = len(node[kind[0]])
                        node[kind[0]].append(source)
                    row[kind].append(index[kind[0]][source])
                    col[kind].append(local)
                    edge[kind].append(edge_id)
    fields = {"node": node, "row": row, "col": col, "edge": edge}
    return fields if graph.typed else {name: by_type.popitem()[1] for name, by_type in fields.items()}
