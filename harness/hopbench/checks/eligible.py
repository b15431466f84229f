"""Which in-edges each node of a batch may be given, worked out from the edge list as it was given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.spec import Spec

# Long passes work in pieces, so that checking needs little memory beside the batch.
_EDGES_A_PIECE = 1 << 23

_known: WeakKeyDictionary[Graph, dict[object, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Sorted:
    """One type's edges without those of weight 0, by destination, then time, then id."""

    ids: Array
    keys: Array  # destination * width + the rank of its time
    positions: Array  # by edge id: its place in `ids`, or -1
    times: Array  # the distinct ones, ascending

    @property
    def width(self) -> int:
        return len(self.times) + 1


class Eligible:
    """For one edge type and the batch's `nodes` of its destination type.

    `times` has each node's seed time, and `excluded` the pairs (src, dst) whose edges are out.
    """

    def __init__(
        self, graph: Graph, spec: Spec, kind: EdgeType, nodes: Array, times: Array | None, excluded: list[Any]
    ) -> None:
        self._graph, self._spec, self._kind, self._nodes, self._pairs = graph, spec, kind, nodes, excluded
        self._seed_times = None if self._edge_times(nodes[:0]) is None else times
        self.weights = graph.weights(kind) if spec.weighted else None
        self.is_plain = self._seed_times is None and self.weights is None and not excluded
        self.takes_last = spec.temporal == "last" and self._seed_times is not None

    @cached_property
    def degrees(self) -> Array:
        if self.is_plain:
            return _in_degrees(self._graph, self._kind)[self._nodes]
        return self._between(*self._bounds)

    def places(self, cols: Array, ids: Array) -> Array:
        """How many of their destinations' eligible edges come before these."""
        return self._between(self._bounds[0][cols], self._sorted.positions[ids])

    def listed(self, among: Array) -> tuple[Array, Array]:
        """Every eligible edge of the nodes at these places: that place, and the edge's id."""
        starts, ends = (bound[among] for bound in self._bounds)
        counts = ends - starts
        positions = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
        kept = ~np.isin(positions, self._holes)
        return np.repeat(among, counts)[kept], self._sorted.ids[positions[kept]]

    def violations(self, label: str, cols: Array, ids: Array) -> Iterator[Violation]:
        """The rules that these edges break by being there at all."""
        src, dst = self._graph.edges(self._kind)

        def first_of(rule: str, wrong: Array, problem: Callable[[int], str]) -> Iterator[Violation]:
            if wrong.any():
                edge = ids[at := int(wrong.argmax())]
                yield Violation(rule, f"{label}edge {src[edge]}>{dst[edge]} (id {edge}) {problem(at)}")

        if self.weights is not None:
            yield from first_of("zero-weight", self.weights[ids] == 0, lambda _: "has weight 0")
        if self._pairs:
            yield from first_of("excluded", np.isin(ids, self._excluded), lambda _: "is a seed link, or its reverse")
        if self._seed_times is not None:
            times, latest = np.asarray(self._edge_times(ids)), self._seed_times[cols]

            def when(at: int) -> str:
                return f"has time {times[at]}, and its seed {latest[at]}"

            yield from first_of("future", times >= latest if self._spec.strict_time else times > latest, when)
            if self._spec.window is not None:
                yield from first_of("window", times < self._earliest[cols], when)

    def later_than(self, cols: Array, ids: Array) -> Array:
        """How many eligible edges of its destination are later than each of these. Ties do not count."""
        own = self._sorted
        return self._between(np.searchsorted(own.keys, own.keys[own.positions[ids]], "right"), self._bounds[1][cols])

    def _between(self, starts: Array, ends: Array) -> Array:
        return np.asarray(ends - starts - (np.searchsorted(self._holes, ends) - np.searchsorted(self._holes, starts)))

    def _edge_times(self, ids: Any) -> Array | None:
        """An edge is there once it and its source both are."""
        times, born = self._graph.times(self._kind), self._graph.node_times(self._kind[0])
        own = [] if times is None else [times[ids]]
        own += [] if born is None else [born[self._graph.edges(self._kind)[0][ids]]]
        return np.maximum(own[0], own[-1]) if own else None

    @cached_property
    def _earliest(self) -> Array:
        assert self._seed_times is not None
        window, times = self._spec.window or 0, self._seed_times
        if times.dtype.kind == "f" or self._sorted.times.dtype.kind == "f":
            return times - float(window)
        return np.asarray(np.maximum(times.astype(object) - int(window), -(2**63)), np.int64)

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        own, first, end = self._sorted, np.zeros_like(self._nodes), np.ones_like(self._nodes)
        if self._seed_times is not None:
            end = np.searchsorted(own.times, self._seed_times, "left" if self._spec.strict_time else "right")
            if self._spec.window is not None:
                first = np.minimum(np.searchsorted(own.times, self._earliest), end)
        rows = self._nodes * own.width
        return np.searchsorted(own.keys, rows + first), np.searchsorted(own.keys, rows + end)

    @cached_property
    def _excluded(self) -> Array:
        (src, dst), width = self._graph.edges(self._kind), self._graph.schema.num_nodes[self._kind[2]]
        if not self._pairs:
            return self._nodes[:0]
        sources, destinations = (np.concatenate(ends) for ends in zip(*self._pairs, strict=True))
        suspect = np.zeros(width, bool)
        suspect[destinations] = True
        ids = np.flatnonzero(suspect[dst])
        return ids[np.isin(src[ids].astype(np.int64) * width + dst[ids], sources * width + destinations)]

    @cached_property
    def _holes(self) -> Array:
        positions = self._sorted.positions[self._excluded]
        return np.sort(positions[positions >= 0])

    @cached_property
    def _sorted(self) -> _Sorted:
        known = _known.setdefault(self._graph, {})
        if (key := (self._kind, self.weights is None, self._seed_times is None)) not in known:
            dst = self._graph.edges(self._kind)[1]
            ids = np.arange(len(dst)) if self.weights is None else np.flatnonzero(self.weights)
            times = None if self._seed_times is None else self._edge_times(ids)
            distinct, ranks = np.unique(ids[:0] if times is None else times, return_inverse=True)
            keys = dst[ids].astype(np.int64) * (len(distinct) + 1) + (0 if times is None else ranks)
            order, positions = np.argsort(keys, kind="stable"), np.full(len(dst), -1)
            positions[ids[order]] = np.arange(len(ids))
            known[key] = _Sorted(ids[order], keys[order], positions, distinct)
        found: _Sorted = known[key]
        return found


def _in_degrees(graph: Graph, kind: EdgeType) -> Array:
    known = _known.setdefault(graph, {})
    if kind not in known:
        dst, count = graph.edges(kind)[1], graph.schema.num_nodes[kind[2]]
        degrees, step = np.zeros(count, np.int64), max(_EDGES_A_PIECE, count)
        for start in range(0, len(dst), step):
            degrees += np.bincount(dst[start : start + step], minlength=count)
        known[kind] = degrees
    return np.asarray(known[kind])
