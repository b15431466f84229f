"""The sampling rules in plain Python, slow and obvious. The kernels must match it bit for bit."""

import math
from collections import defaultdict
from typing import NamedTuple

import hopbench as hb
from hopkernels import random_stream


class InEdge(NamedTuple):
    """An edge of the graph, as its destination's row lists it."""

    source: int
    id: int
    time: float | None
    weight: float


class Node(NamedTuple):
    owner: int  # its subgraph in a disjoint batch, and otherwise 0
    id: int


class BatchEdge(NamedTuple):
    """The fields have the names that they have in a batch."""

    row: int
    col: int
    edge: int
    mirrored: bool = False


def sample(graph, spec, seeds, key, seed_time=None, batch=None):
    """`node`, `row`, `col` and `edge` as lists, and `batch` and `mirrored` if the spec asks for them."""
    excluded = set()
    if isinstance(seeds, hb.Links):
        excluded = _excluded_edges(graph, spec, seeds)
        seeds, seed_time = _link_seeds(graph, spec, seeds, seed_time, batch)
    elif not graph.typed:
        seeds, seed_time = {"node": seeds}, {"node": seed_time}

    subgraph = _Subgraph(graph, spec, seeds, seed_time, excluded)
    for hop in range(spec.num_hops):
        subgraph.add_hop(hop, key)
    if spec.subgraph == "induced":
        subgraph.induce()
    elif spec.subgraph == "bidirectional":
        subgraph.add_mirror_images()

    fields = subgraph.fields()
    if graph.typed:
        return fields
    return {name: by_type.popitem()[1] for name, by_type in fields.items()}


class _Subgraph:
    """A batch as it grows. `nodes` and `edges` are lists by type."""

    def __init__(self, graph, spec, seeds, seed_time, excluded):
        self.graph, self.spec, self.excluded = graph, spec, excluded
        self.rows = _rows(graph, spec)
        self.nodes = {node_type: [] for node_type in graph.node_types}
        self.edges = {edge_type: [] for edge_type in graph.edge_types}
        self.local_ids = {node_type: {} for node_type in graph.node_types}
        self.num_expanded = dict.fromkeys(graph.node_types, 0)
        self.seed_times = []
        for node_type in graph.node_types:
            for i, seed in enumerate(seeds.get(node_type, [])):
                owner = len(self.seed_times) if spec.disjoint else 0
                node = Node(owner, int(seed))
                self.nodes[node_type].append(node)
                self.local_ids[node_type].setdefault(node, i)  # a repeated seed keeps the id of its first copy
                self.seed_times.append(seed_time[node_type][i] if spec.temporal else None)

    def add_hop(self, hop, key):
        frontiers = {}
        for node_type, nodes in self.nodes.items():
            first = self.num_expanded[node_type] if self.spec.frontier == "new" else 0
            frontiers[node_type] = range(first, len(nodes))
            self.num_expanded[node_type] = len(nodes)
        for type_number, (edge_type, fanouts) in enumerate(self.spec.fanouts_by_type(self.graph.schema).items()):
            for place, local_id in enumerate(frontiers[edge_type[2]]):
                state = random_stream.fork(key, random_stream.DRAWS, hop, type_number, place)
                self._expand(edge_type, local_id, fanouts[hop], state)

    def _expand(self, edge_type, local_id, fanout, state):
        source_type, _, destination_type = edge_type
        destination = self.nodes[destination_type][local_id]
        row = self._eligible(edge_type, destination)
        if self.spec.temporal == "last" and fanout > 0 and row and row[0].time is not None:
            row = row[-fanout:]
        weights = [edge.weight for edge in row] if self.spec.weighted else None
        local_ids = self.local_ids[source_type]
        for offset in _pick(state, len(row), fanout, self.spec.replace, weights):
            source = Node(destination.owner, row[offset].source)
            if source not in local_ids or self.spec.subgraph == "tree":
                local_ids[source] = len(self.nodes[source_type])
                self.nodes[source_type].append(source)
            self.edges[edge_type].append(BatchEdge(local_ids[source], local_id, row[offset].id))

    def _eligible(self, edge_type, destination):
        return [
            edge
            for edge in self.rows[edge_type, destination.id]
            if (edge_type, edge.source, destination.id) not in self.excluded
            and (edge.time is None or self._is_visible(edge.time, self.seed_times[destination.owner]))
        ]

    def _is_visible(self, time, seed_time):
        if self.spec.window is not None and time < seed_time - self.spec.window:
            return False
        return time < seed_time if self.spec.strict_time else time <= seed_time

    def induce(self):
        for edge_type in self.edges:
            local_ids = self.local_ids[edge_type[0]]
            self.edges[edge_type] = [
                BatchEdge(local_ids[destination.owner, edge.source], local_id, edge.id)
                for local_id, destination in enumerate(self.nodes[edge_type[2]])
                for edge in self._eligible(edge_type, destination)
                if (destination.owner, edge.source) in local_ids
            ]

    def add_mirror_images(self):
        sampled = dict(self.edges)
        for edge_type, edges in sampled.items():
            reverse_edges = sampled.get(self.spec.reverse_of(self.graph.schema, edge_type), [])
            mirror_images = [BatchEdge(edge.col, edge.row, edge.edge, mirrored=True) for edge in reverse_edges]
            first_by_pair = {}
            for edge in edges + mirror_images:
                first_by_pair.setdefault((edge.row, edge.col), edge)
            self.edges[edge_type] = sorted(first_by_pair.values(), key=lambda edge: edge.col)

    def fields(self):
        fields = {name: _by_type(self.edges, name) for name in ("row", "col", "edge")}
        fields["node"] = _by_type(self.nodes, "id")
        if self.spec.subgraph == "bidirectional":
            fields["mirrored"] = _by_type(self.edges, "mirrored")
        if self.spec.disjoint:
            fields["batch"] = _by_type(self.nodes, "owner")
        return fields


def _by_type(records_by_type, field):
    return {name: [getattr(record, field) for record in records] for name, records in records_by_type.items()}


def _pick(state, degree, fanout, replace, weights):
    """The offsets that a row gives."""
    if fanout < 0 or degree == 0 or (degree <= fanout and not replace):
        return list(range(degree))
    if weights:
        return _pick_by_weight(state, fanout, replace, weights)
    if replace:
        return [random_stream.draw(state, j, degree) for j in range(fanout)]
    chosen = {}  # an ordered set, filled by Floyd's algorithm
    for j in range(fanout):
        top = degree - fanout + j
        drawn = random_stream.draw(state, j, top + 1)
        chosen[top if drawn in chosen else drawn] = None
    return list(chosen)


def _pick_by_weight(state, fanout, replace, weights):
    chosen = []
    for j in range(fanout):
        unit = random_stream.draw(state, j, sum(weights))
        offset = 0
        while unit >= weights[offset]:
            unit -= weights[offset]
            offset += 1
        chosen.append(offset)
        if not replace:
            weights[offset] = 0
    return chosen


def _rows(graph, spec):
    """By edge type and destination: the edges that can ever be drawn, in order of time, with integer weights."""
    rows = defaultdict(list)
    for edge_type in graph.edge_types:
        weights = graph.weights(edge_type) if spec.weighted else None
        edge_times = graph.times(edge_type) if spec.temporal else None
        source_times = graph.node_times(edge_type[0]) if spec.temporal else None
        sources, destinations = (ids.tolist() for ids in graph.edges(edge_type))
        for edge_id, (source, destination) in enumerate(zip(sources, destinations, strict=True)):
            times = []
            if edge_times is not None:
                times.append(edge_times[edge_id])
            if source_times is not None:
                times.append(source_times[source])
            weight = 1 if weights is None else float(weights[edge_id])
            if weight:
                rows[edge_type, destination].append(InEdge(source, edge_id, max(times, default=None), weight))
    for row in rows.values():
        row.sort(key=lambda edge: edge.time or 0)
        if spec.weighted:
            row[:] = _with_integer_weights(row)
    return rows


def _with_integer_weights(row):
    heaviest = max(edge.weight for edge in row)
    bits = 62 - len(row).bit_length()
    return [edge._replace(weight=max(1, int(math.ldexp(edge.weight / heaviest, bits)))) for edge in row]


def _link_seeds(graph, spec, links, seed_time, batch):
    """The seed nodes and their times, by type. The negatives are taken from the batch: the oracle judges those."""
    source_type, _, destination_type = links.edge_type or graph.edge_types[0]
    nodes = batch.node if graph.typed else {"node": batch.node}
    num_links = len(links.src)
    sources, destinations = batch.link_index
    if spec.negatives and spec.negatives.mode == "triplet":  # the negatives share the links' sources
        sources = sources[:num_links]

    seeds, times = defaultdict(list), defaultdict(list)
    for node_type, local_ids in ((source_type, sources), (destination_type, destinations)):
        seeds[node_type] += nodes[node_type][local_ids].tolist()
        if seed_time is not None:
            num_negatives = len(local_ids) - num_links
            links_of_negatives = [i * num_links // num_negatives for i in range(num_negatives)]
            times[node_type] += [seed_time[link] for link in [*range(num_links), *links_of_negatives]]
    if not spec.disjoint:
        seeds = {node_type: sorted(set(ids)) for node_type, ids in seeds.items()}
    return seeds, times


def _excluded_edges(graph, spec, links):
    """As (edge type, source, destination)."""
    edge_type = links.edge_type or graph.edge_types[0]
    excluded = set()
    for source, destination in zip(links.src, links.dst, strict=True):
        if spec.exclude:
            excluded.add((edge_type, source, destination))
        if spec.exclude == "reverse":
            excluded.add((spec.reverse_of(graph.schema, edge_type), destination, source))
    return excluded
