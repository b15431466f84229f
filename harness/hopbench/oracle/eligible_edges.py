"""Computes from the input edge list which in-edges a sampler may draw for each node of a batch.

An edge is eligible unless it has weight 0, lies outside its seed's time range, or is an excluded seed link. With the
edges sorted by destination and time, a node's eligible edges are one range of positions, minus the excluded ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.oracle.ranges import ranges
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.spec import Spec

# Passes over all edges work in chunks, so that validation needs little memory beyond the batch.
_CHUNK_EDGES = 1 << 23


@dataclass(frozen=True)
class _SortedEdges:
    """The edges of one type, except those of weight 0, sorted by destination, then time, then id."""

    ids: Array
    keys: Array  # destination * width + the index of the edge's time in `distinct_times`
    positions: Array  # by edge id: its index in `ids`, or -1
    distinct_times: Array  # ascending

    @property
    def width(self) -> int:
        return len(self.distinct_times) + 1


_sorted_edges_cache: WeakKeyDictionary[Graph, dict[tuple[EdgeType, bool, bool], _SortedEdges]] = WeakKeyDictionary()
_in_degrees_cache: WeakKeyDictionary[Graph, dict[EdgeType, Array]] = WeakKeyDictionary()


class EligibleEdges:
    """The eligible edges of one type, for `nodes`: the batch's nodes of its destination type.

    `seed_times` has the time of each node's seed. `excluded_pairs` is a list of (sources, destinations) whose edges
    must not be drawn. `removed_ids` are more such edges, which the sampler may draw and then remove.
    The methods identify a batch's edges by `cols`, which index into `nodes`, and by `edge_ids`.
    """

    def __init__(
        self,
        graph: Graph,
        spec: Spec,
        edge_type: EdgeType,
        nodes: Array,
        seed_times: Array | None,
        excluded_pairs: list[Any],
        removed_ids: Array,
    ) -> None:
        self._graph = graph
        self._spec = spec
        self._edge_type = edge_type
        self._src_type, _, self._dst_type = edge_type
        self._nodes = nodes
        self._excluded_pairs = excluded_pairs
        self._removed_ids = removed_ids
        self._has_exclusions = bool(excluded_pairs) or len(removed_ids) > 0
        has_times = self._edge_times(nodes[:0]) is not None
        self._seed_times = seed_times if has_times else None
        self.weights = graph.weights(edge_type) if spec.weighted else None
        self.is_unfiltered = self._seed_times is None and self.weights is None and not self._has_exclusions
        self.takes_most_recent = spec.temporal == "last" and self._seed_times is not None

    @cached_property
    def degrees(self) -> Array:
        """The number of eligible edges of each node."""
        if self.is_unfiltered:
            return _in_degrees(self._graph, self._edge_type)[self._nodes]
        starts, ends = self._ranges
        return self._count_between(starts, ends)

    @property
    def num_removed(self) -> Array:
        """For each node, the number of its edges that a sampler may have drawn and then removed."""
        if not len(self._removed_ids):
            return np.zeros_like(self._nodes)
        starts, ends = self._ranges
        return np.asarray(ends - starts - self.degrees)

    def row_positions(self, cols: Array, edge_ids: Array) -> Array:
        """Return the position of each edge among the eligible edges of its destination."""
        starts, _ = self._ranges
        return self._count_between(starts[cols], self._sorted.positions[edge_ids])

    def edges_of(self, cols: Array) -> tuple[Array, Array]:
        """Return all eligible edges of the nodes at `cols`, as (cols, edge ids)."""
        starts, ends = (bound[cols] for bound in self._ranges)
        counts = ends - starts
        positions = ranges(starts, counts)
        kept = ~np.isin(positions, self._excluded_positions)
        return np.repeat(cols, counts)[kept], self._sorted.ids[positions[kept]]

    def violations(self, prefix: str, cols: Array, edge_ids: Array) -> Iterator[Violation]:
        """Report the first ineligible edge for each rule."""
        src, dst = self._graph.edges(self._edge_type)

        def report_first(rule: str, wrong: Array, describe: Callable[[int], str]) -> Iterator[Violation]:
            if wrong.any():
                index = int(wrong.argmax())
                edge_id = edge_ids[index]
                yield Violation(rule, f"{prefix}edge {src[edge_id]}>{dst[edge_id]} (id {edge_id}) {describe(index)}")

        if self.weights is not None:
            yield from report_first("zero-weight", self.weights[edge_ids] == 0, lambda _: "has weight 0")
        if self._has_exclusions:
            is_excluded = np.isin(edge_ids, self._excluded_ids)
            yield from report_first("excluded", is_excluded, lambda _: "is a seed link, or its reverse")
        if self._seed_times is not None:
            edge_times = np.asarray(self._edge_times(edge_ids))
            seed_times = self._seed_times[cols]

            def describe_times(index: int) -> str:
                return f"has time {edge_times[index]}, and its seed has time {seed_times[index]}"

            too_late = edge_times >= seed_times if self._spec.strict_time else edge_times > seed_times
            yield from report_first("future", too_late, describe_times)
            if self._spec.window is not None:
                yield from report_first("window", edge_times < self._window_starts[cols], describe_times)

    def count_later(self, cols: Array, edge_ids: Array) -> Array:
        """For each edge, count the eligible edges of its destination that have a strictly later time."""
        keys = self._sorted.keys
        first_later = np.searchsorted(keys, keys[self._sorted.positions[edge_ids]], "right")
        _, ends = self._ranges
        return self._count_between(first_later, ends[cols])

    def _count_between(self, starts: Array, ends: Array) -> Array:
        """Count the edges that are not excluded in each range of sorted positions."""
        excluded = np.searchsorted(self._excluded_positions, ends) - np.searchsorted(self._excluded_positions, starts)
        return np.asarray(ends - starts - excluded)

    def _edge_times(self, edge_ids: Array) -> Array | None:
        """An edge's effective time is the later of its own time and its source node's time."""
        edge_times = self._graph.times(self._edge_type)
        node_times = self._graph.node_times(self._src_type)
        if node_times is None:
            return None if edge_times is None else edge_times[edge_ids]
        src, _ = self._graph.edges(self._edge_type)
        src_times = node_times[src[edge_ids]]
        return src_times if edge_times is None else np.maximum(edge_times[edge_ids], src_times)

    @cached_property
    def _window_starts(self) -> Array:
        """The earliest eligible time for each node."""
        assert self._seed_times is not None
        window = self._spec.window or 0
        if self._seed_times.dtype.kind == "f" or self._sorted.distinct_times.dtype.kind == "f":
            return self._seed_times - float(window)
        exact_starts = self._seed_times.astype(object) - int(window)  # int64 could overflow
        return np.asarray(np.maximum(exact_starts, -(2**63)), np.int64)

    @cached_property
    def _ranges(self) -> tuple[Array, Array]:
        """For each node, the start and end of the sorted positions of its edges with an eligible time."""
        edges = self._sorted
        first_time = np.zeros_like(self._nodes)
        end_time = np.ones_like(self._nodes)
        if self._seed_times is not None:
            end_time = np.searchsorted(
                edges.distinct_times, self._seed_times, "left" if self._spec.strict_time else "right"
            )
            if self._spec.window is not None:
                first_time = np.minimum(np.searchsorted(edges.distinct_times, self._window_starts), end_time)
        row_keys = self._nodes * edges.width
        return np.searchsorted(edges.keys, row_keys + first_time), np.searchsorted(edges.keys, row_keys + end_time)

    @cached_property
    def _excluded_ids(self) -> Array:
        if not self._excluded_pairs:
            return np.unique(self._removed_ids)
        src, dst = self._graph.edges(self._edge_type)
        width = self._graph.schema.num_nodes[self._dst_type]
        excluded_src, excluded_dst = (np.concatenate(ends) for ends in zip(*self._excluded_pairs, strict=True))
        is_excluded_dst = np.zeros(width, bool)
        is_excluded_dst[excluded_dst] = True
        candidates = np.flatnonzero(is_excluded_dst[dst])
        codes = src[candidates].astype(np.int64) * width + dst[candidates]
        return candidates[np.isin(codes, excluded_src * width + excluded_dst)]

    @cached_property
    def _excluded_positions(self) -> Array:
        positions = self._sorted.positions[self._excluded_ids]
        return np.sort(positions[positions >= 0])

    @cached_property
    def _sorted(self) -> _SortedEdges:
        cache = _sorted_edges_cache.setdefault(self._graph, {})
        key = (self._edge_type, self.weights is None, self._seed_times is None)
        if key not in cache:
            cache[key] = self._sort_edges()
        return cache[key]

    def _sort_edges(self) -> _SortedEdges:
        _, dst = self._graph.edges(self._edge_type)
        edge_ids = np.arange(len(dst)) if self.weights is None else np.flatnonzero(self.weights)
        times = None if self._seed_times is None else self._edge_times(edge_ids)
        keys = dst[edge_ids].astype(np.int64)
        if times is None:
            distinct_times = np.zeros(0, np.int64)
        else:
            distinct_times, time_indexes = np.unique(times, return_inverse=True)
            keys = keys * (len(distinct_times) + 1) + time_indexes
        order = np.argsort(keys, kind="stable")
        positions = np.full(len(dst), -1)
        positions[edge_ids[order]] = np.arange(len(edge_ids))
        return _SortedEdges(edge_ids[order], keys[order], positions, distinct_times)


def _in_degrees(graph: Graph, edge_type: EdgeType) -> Array:
    cache = _in_degrees_cache.setdefault(graph, {})
    if edge_type not in cache:
        _, dst = graph.edges(edge_type)
        num_nodes = graph.schema.num_nodes[edge_type[2]]
        degrees = np.zeros(num_nodes, np.int64)
        chunk_edges = max(_CHUNK_EDGES, num_nodes)
        for start in range(0, len(dst), chunk_edges):
            degrees += np.bincount(dst[start : start + chunk_edges], minlength=num_nodes)
        cache[edge_type] = degrees
    return cache[edge_type]
