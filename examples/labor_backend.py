"""LABOR-0 in NumPy, as a backend of your own. To time and check it beside ours:

hopbench run --workload labor --backend native,examples/labor_backend.py:NumpyLabor --level sampler
"""

from typing import Any

import numpy as np
import torch

import hopbench as hb


class NumpyLaborSampler:
    def __init__(self, graph: hb.Graph, spec: hb.Spec) -> None:
        self.graph, self.spec = graph, spec
        self.sources, destinations = graph.edges()
        self.edge_ids = np.argsort(destinations, kind="stable")
        self.offsets = np.searchsorted(destinations[self.edge_ids], np.arange(graph.num_nodes + 1))

    def sample(self, seeds: Any, key: int = 0, seed_time: Any = None) -> hb.Batch:
        random = np.random.default_rng(key)
        nodes = np.array(seeds, np.int64)
        if len(nodes) and not 0 <= nodes.min() <= nodes.max() < self.graph.num_nodes:
            raise ValueError("a seed is out of range")
        positions = np.full(self.graph.num_nodes, -1)
        positions[nodes] = np.arange(len(nodes))
        hops, node_counts = [], [len(nodes)]
        for fanout in self.spec.fanouts:
            starts, degrees = self.offsets[nodes], self.offsets[nodes + 1] - self.offsets[nodes]
            col = np.repeat(np.arange(len(nodes)), degrees)
            edges = self.edge_ids[np.arange(len(col)) + (starts + degrees - degrees.cumsum())[col]]
            if fanout >= 0:  # every row reads the same value for a neighbor
                is_kept = random.random(len(positions))[self.sources[edges]] * degrees[col] < fanout
                col, edges = col[is_kept], edges[is_kept]
            sources = self.sources[edges]
            new_nodes = np.unique(sources[positions[sources] < 0])
            positions[new_nodes] = len(nodes) + np.arange(len(new_nodes))
            nodes = np.concatenate([nodes, new_nodes])
            hops.append(np.stack([positions[sources], col, edges]))
            node_counts.append(len(new_nodes))
        row, col, edge = torch.from_numpy(np.hstack(hops))
        features = self.graph.features() if self.spec.features else None
        x = None if features is None else torch.from_numpy(features[nodes])
        edge_counts = [hop.shape[1] for hop in hops]
        return hb.Batch(torch.from_numpy(nodes), row, col, edge, x, node_counts, edge_counts, key, frontier="all")


class NumpyLabor(hb.Backend):
    algorithms = ("labor",)
    frontiers = ("all",)  # each hop samples for all nodes so far, as in the paper
    typed = False

    def sampler(self, graph: hb.Graph, spec: hb.Spec, threads: int = 1) -> NumpyLaborSampler:
        return NumpyLaborSampler(graph, spec)
