"""Upper bounds on a batch's sizes, which the host knows without waiting for the GPU. They size scratch and launches."""

from collections.abc import Sequence

import numpy as np

from hopkernels.interface import Array, Rules


class Bounds:
    """`nodes` and `frontier` are bounds by node type, and `edges` is a bound on the edges of all hops so far."""

    def __init__(self, rules: Rules, longest_rows: Sequence[int], seeds: Sequence[Array]) -> None:
        self._rules = rules
        self._longest_rows = longest_rows
        self._seeds = seeds
        self.nodes = self.frontier = [len(ids) for ids in seeds]
        self.edges = 0

    def rows_per_type(self, fanouts: Sequence[int]) -> int:
        """The most rows that any edge type has in the next hop."""
        by_type = zip(self._rules.relations, fanouts, strict=True)
        return max([1, *(self.frontier[relation.destination] for relation, fanout in by_type if fanout)])

    def max_draws(self, fanouts: Sequence[int]) -> int:
        """The largest fanout that is below the degree of some row."""
        by_type = zip(fanouts, self._longest_rows, strict=True)
        return max([0, *(fanout for fanout, longest in by_type if fanout < longest)])

    def hop_edges(self, fanouts: Sequence[int]) -> list[int]:
        """The next hop's edges by type, if every row were as long as the longest."""
        edges = []
        for relation, fanout, longest in zip(self._rules.relations, fanouts, self._longest_rows, strict=True):
            if fanout < 0 or longest == 0:
                per_row = longest
            elif self._rules.replace:
                per_row = fanout
            else:
                per_row = min(fanout, longest)
            edges.append(self.frontier[relation.destination] * per_row)
        return edges

    def seed_edges(self, fanouts: Sequence[int], offsets: Array, first_offsets: Sequence[int]) -> list[int]:
        """A tighter `hop_edges` for the first hop, from the seeds' real degrees."""
        edges = []
        for relation, fanout, first_offset in zip(self._rules.relations, fanouts, first_offsets, strict=False):
            rows = first_offset + self._seeds[relation.destination]
            degrees = offsets[rows + 1].astype(np.int64) - offsets[rows]
            if fanout < 0:
                per_row = degrees
            elif self._rules.replace:
                per_row = (degrees > 0) * fanout
            else:
                per_row = np.minimum(degrees, fanout)
            edges.append(int(per_row.sum()))
        return edges

    def add_hop(self, edges: Sequence[int]) -> None:
        """Account for a hop with at most this many edges of each type. Every edge could bring a new node."""
        rules = self._rules
        new_nodes = [0] * len(self.nodes)
        for relation, count in zip(rules.relations, edges, strict=True):
            new_nodes[relation.source] += count
        nodes = [count + added for count, added in zip(self.nodes, new_nodes, strict=True)]
        if not rules.disjoint:  # only a seed can be listed twice
            new_nodes = list(map(min, new_nodes, rules.node_counts))
            by_type = zip(nodes, rules.node_counts, self._seeds, strict=True)
            nodes = [min(count, graph_size + len(seeds)) for count, graph_size, seeds in by_type]
        self.nodes = nodes
        self.frontier = nodes if rules.expand_all else new_nodes
        self.edges += sum(edges)
