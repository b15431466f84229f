"""Finds edges by their endpoints, for batches that give no edge ids."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.ranges import ranges
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.spec import Spec

_sorted_cache: WeakKeyDictionary[Graph, dict[EdgeType, tuple[Array, Array]]] = WeakKeyDictionary()


class Matches(NamedTuple):
    """The ids of the edges between pair `i` are `order[starts[i] : starts[i] + counts[i]]`."""

    order: Array
    starts: Array
    counts: Array

    def pick(self, offsets: Array | int = 0) -> Array:
        """For every pair, the id of one of its parallel edges, or -1 if it has no edge."""
        if not len(self.order):
            return np.full(len(self.counts), -1)
        positions = self.starts + offsets % np.maximum(self.counts, 1)
        return np.where(self.counts > 0, self.order.take(positions, mode="clip"), -1)

    def all_ids(self) -> Array:
        return np.asarray(self.order[ranges(self.starts, self.counts)])


def edges_between(graph: Graph, edge_type: EdgeType, src: Array, dst: Array) -> Matches:
    """Find all edges from `src[i]` to `dst[i]`, for every `i`."""
    num_destinations = graph.schema.num_nodes[edge_type[2]]
    cache = _sorted_cache.setdefault(graph, {})
    if edge_type not in cache:
        all_src, all_dst = graph.edges(edge_type)
        edge_codes = all_src.astype(np.int64) * num_destinations + all_dst
        order = np.argsort(edge_codes, kind="stable")
        cache[edge_type] = order, edge_codes[order]
    order, sorted_codes = cache[edge_type]
    pair_codes = src.astype(np.int64) * num_destinations + dst
    starts = np.searchsorted(sorted_codes, pair_codes)
    return Matches(order, starts, np.searchsorted(sorted_codes, pair_codes, "right") - starts)


def require_real(edge_ids: Array, src: Array, dst: Array) -> Array:
    if (is_absent := edge_ids < 0).any():
        index = is_absent.argmax()
        extent = f"({is_absent.sum()} of {len(edge_ids)} edges are wrong)"
        raise MalformedError("real-edge", f"edge {src[index]}>{dst[index]} is not in the graph {extent}")
    return edge_ids


def look_up_edge_ids(
    graph: Graph, spec: Spec, edge_type: EdgeType, src: Array, dst: Array, col: Array, per_hop: list[int]
) -> Array:
    """Of parallel edges, a node's draws get consecutive ones from a random start: distinct, and each equally likely."""
    matches = edges_between(graph, edge_type, src, dst)
    if matches.counts.max(initial=0) < 2:
        return require_real(matches.pick(), src, dst)
    if spec.weighted or spec.temporal:
        raise InputError(
            "the batches have no edge ids, and parallel edges can differ in weight or time: have the loader return ids"
        )
    hops = np.searchsorted(np.cumsum(per_hop), np.arange(len(src)), "right")
    keys = np.stack([hops, col, matches.starts])
    order = np.lexsort(keys)
    begins_group = np.append(True, np.diff(keys[:, order]).any(axis=0))
    random = np.random.default_rng(int(matches.starts.sum()))
    offsets = np.empty(len(src), np.int64)
    offsets[order] = random.integers(2**31, size=len(src))[begins_group.cumsum() - 1] + np.arange(len(src))
    return require_real(matches.pick(offsets), src, dst)


def forget_sorted_edges(graph: Graph) -> None:
    """Free the 16 bytes per edge that `edges_between` keeps for its next call."""
    _sorted_cache.pop(graph, None)
