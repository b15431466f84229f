"""What the host knows of a batch's sizes without asking the device: upper bounds, which size scratch and launches."""

from collections.abc import Sequence

import numpy as np

from hopkernels.problem import Array, Rules


class Bounds:
    """`nodes` and `frontier` are by node type, and `edges` counts all hops so far."""

    def __init__(self, rules: Rules, longest_rows: Sequence[int], seeds: Sequence[Array]) -> None:
        self._rules, self._longest_rows, self._seeds = rules, longest_rows, seeds
        self.nodes = self.frontier = [len(ids) for ids in seeds]
        self.edges = 0

    def width(self, fanouts: Sequence[int]) -> int:
        """The rows of the edge type that has the most."""
        pairs = zip(self._rules.relations, fanouts, strict=True)
        return max([1, *(self.frontier[relation.destination] for relation, fanout in pairs if fanout)])

    def most_draws(self, fanouts: Sequence[int]) -> int:
        """The largest fanout that some row is longer than."""
        return max([0, *(own for own, longest in zip(fanouts, self._longest_rows, strict=True) if own < longest)])

    def hop_edges(self, fanouts: Sequence[int]) -> list[int]:
        """By edge type, if every row were the longest."""
        replace, by_type = self._rules.replace, zip(self._rules.relations, fanouts, self._longest_rows, strict=True)
        return [
            self.frontier[relation.destination]
            * (longest if fanout < 0 else fanout * (longest > 0) if replace else min(fanout, longest))
            for relation, fanout, longest in by_type
        ]

    def seed_edges(self, fanouts: Sequence[int], offsets: Array, first_offsets: Sequence[int]) -> list[int]:
        """`hop_edges` of the first hop, from the seeds' own degrees."""
        edges = []
        for relation, fanout, first in zip(self._rules.relations, fanouts, first_offsets, strict=False):
            rows = first + self._seeds[relation.destination]
            taken = offsets[rows + 1].astype(np.int64) - offsets[rows]
            if fanout >= 0:
                taken = (taken > 0) * fanout if self._rules.replace else np.minimum(taken, fanout)
            edges.append(int(taken.sum()))
        return edges

    def add_hop(self, edges: Sequence[int]) -> None:
        rules, fresh = self._rules, [0] * len(self.nodes)
        for relation, count in zip(rules.relations, edges, strict=True):
            fresh[relation.source] += count
        nodes = [count + more for count, more in zip(self.nodes, fresh, strict=True)]
        if not rules.disjoint:
            fresh = list(map(min, fresh, rules.node_counts))
            nodes = [
                min(n, size + len(ids)) for n, size, ids in zip(nodes, rules.node_counts, self._seeds, strict=True)
            ]
        self.nodes, self.frontier = nodes, nodes if rules.expand_all else fresh
        self.edges += sum(edges)
