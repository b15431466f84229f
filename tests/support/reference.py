"""The sampling rules in plain Python, slow and obvious. The kernels must match it bit for bit."""

import math
from collections import defaultdict

import hopbench as hb
from hopkernels import stream


def _pick(state, degree, fanout, replace, units=None):
    if fanout < 0 or degree == 0 or (degree <= fanout and not replace):
        return list(range(degree))
    if units:
        return _pick_by_weight(state, fanout, replace, units)
    if replace:
        return [stream.draw(state, j, degree) for j in range(fanout)]
    chosen = {}
    for j in range(fanout):
        top = degree - fanout + j
        drawn = stream.draw(state, j, top + 1)
        chosen[top if drawn in chosen else drawn] = None
    return list(chosen)


def _pick_by_weight(state, fanout, replace, units):
    chosen = []
    for j in range(fanout):
        unit, place = stream.draw(state, j, sum(units)), 0
        while unit >= units[place]:
            unit, place = unit - units[place], place + 1
        chosen.append(place)
        units[place] *= replace
    return chosen


def _rows(graph, spec):
    """By type and destination: (source, id, time, units of weight) for each edge that can ever be drawn."""
    rows = defaultdict(list)
    for kind in graph.edge_types:
        weights, times, born = graph.weights(kind), graph.times(kind), graph.node_times(kind[0])
        for number, (source, to) in enumerate(zip(*(end.tolist() for end in graph.edges(kind)), strict=True)):
            known = [own[at] for own, at in ((times, number), (born, source)) if own is not None and spec.temporal]
            if weight := float(weights[number]) if spec.weighted and weights is not None else 1:
                rows[kind, to].append([source, number, max(known, default=None), weight])
    for row in rows.values():
        row.sort(key=lambda edge: edge[2] or 0)
        heaviest = max(edge[3] for edge in row)
        for edge in row if spec.weighted else ():
            edge[3] = max(1, int(math.ldexp(edge[3] / heaviest, 62 - len(row).bit_length())))
    return rows


def _link_seeds(graph, spec, links, seed_time, batch):
    """The seed nodes, their times and the excluded edges. The negatives are the batch's, which the oracle judges."""
    kind = links.edge_type or graph.edge_types[0]
    nodes = batch.node if graph.typed else {"node": batch.node}
    seeds, times = defaultdict(list), defaultdict(list)
    for name, places in zip(kind[::2], batch.link_index, strict=True):
        shares_sources = spec.negatives and spec.negatives.mode == "triplet" and not seeds
        places = places[: len(links.src)] if shares_sources else places
        seeds[name] += nodes[name][places].tolist()
        negatives = len(places) - len(links.src)
        owners = [*range(len(links.src)), *(n * len(links.src) // negatives for n in range(negatives))]
        times[name] += [] if seed_time is None else [seed_time[link] for link in owners]
    pairs = list(zip(links.src, links.dst, strict=True))
    excluded = {(kind, u, v) for u, v in pairs if spec.exclude}
    excluded |= {(spec.reverse_of(graph.schema, kind), v, u) for u, v in pairs if spec.exclude == "reverse"}
    return {name: own if spec.disjoint else sorted(set(own)) for name, own in seeds.items()}, times, excluded


def sample(graph, spec, seeds, key, seed_time=None, batch=None):
    """`node`, `row`, `col` and `edge` as lists, and `batch` and `mirrored` where the spec gives them."""
    rows, excluded = _rows(graph, spec), set()
    if isinstance(seeds, hb.Links):
        seeds, seed_time, excluded = _link_seeds(graph, spec, seeds, seed_time, batch)
    elif not graph.typed:
        seeds, seed_time = {"node": seeds}, {"node": seed_time}
    node, times = {name: [] for name in graph.node_types}, []  # a node is (subgraph, id)
    for name, own in node.items():
        for at, seed in enumerate(seeds.get(name, [])):
            own.append((len(times) * spec.disjoint, int(seed)))
            times.append(seed_time[name][at] if spec.temporal else None)
    index = {name: {seed: at for at, seed in reversed(list(enumerate(own)))} for name, own in node.items()}
    edges = {kind: [] for kind in graph.edge_types}  # an edge is (row, col, id)

    def allowed(kind, owner, destination):
        def in_time(time):
            early = spec.window is not None and time < times[owner] - spec.window
            return not early and (time < times[owner] or (time == times[owner] and not spec.strict_time))

        row = [edge for edge in rows[kind, destination] if (kind, edge[0], destination) not in excluded]
        return [edge for edge in row if edge[2] is None or in_time(edge[2])]

    expanded = dict.fromkeys(node, 0)
    for hop in range(spec.num_hops):
        frontier = {name: range(expanded[name] * (spec.frontier == "new"), len(own)) for name, own in node.items()}
        expanded = {name: len(own) for name, own in node.items()}
        for number, (kind, fanouts) in enumerate(spec.fanouts_by_type(graph.schema).items()):
            for place, local in enumerate(frontier[kind[2]]):
                owner, own = node[kind[2]][local][0], allowed(kind, *node[kind[2]][local])
                if spec.temporal == "last" and fanouts[hop] > 0 and own and own[0][2] is not None:
                    own = own[-fanouts[hop] :]
                state = stream.fork(key, stream.DRAWS, hop, number, place)
                units = [edge[3] for edge in own] if spec.weighted else None
                for source, edge_id, *_ in (
                    own[at] for at in _pick(state, len(own), fanouts[hop], spec.replace, units)
                ):
                    if (owner, source) not in index[kind[0]] or spec.subgraph == "tree":
                        index[kind[0]][owner, source] = len(node[kind[0]])
                        node[kind[0]].append((owner, source))
                    edges[kind].append((index[kind[0]][owner, source], local, edge_id))

    if spec.subgraph == "induced":
        edges = {
            kind: [
                (index[kind[0]][owner, source], local, edge_id)
                for local, (owner, destination) in enumerate(node[kind[2]])
                for source, edge_id, *_ in allowed(kind, owner, destination)
                if (owner, source) in index[kind[0]]
            ]
            for kind in edges
        }
    elif spec.subgraph == "bidirectional":
        edges = {
            kind: _both_ways(own, edges.get(spec.reverse_of(graph.schema, kind), [])) for kind, own in edges.items()
        }
    of_edges = ("row", "col", "edge", "mirrored")[: 3 + (spec.subgraph == "bidirectional")]
    fields = {
        name: {kind: [edge[at] for edge in own] for kind, own in edges.items()} for at, name in enumerate(of_edges)
    }
    for at, field in list(enumerate(("batch", "node")))[not spec.disjoint :]:
        fields[field] = {name: [each[at] for each in own] for name, own in node.items()}
    return fields if graph.typed else {name: by_type.popitem()[1] for name, by_type in fields.items()}


def _both_ways(own, back):
    pairs = {}
    for edge in [(*edge, False) for edge in own] + [(col, row, edge_id, True) for row, col, edge_id in back]:
        pairs.setdefault(edge[:2], edge)
    return sorted(pairs.values(), key=lambda edge: edge[1])
