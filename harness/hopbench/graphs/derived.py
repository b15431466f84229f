"""Indexes that only some samplers need. Each is built once a graph, on first need, and shared like the graph."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.errors import InputError, quote
from hopbench.graphs import store
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
from hopbench.graphs.sharing import Backing, Handle, Shared
from hopbench.graphs.times import edge_time_keys, time_keys
from hopbench.processes.limits import require_memory

_BYTES_AN_EDGE = 56
_built: WeakKeyDictionary[Graph, dict[tuple[Any, ...], "Derived"]] = WeakKeyDictionary()


class Derived(Shared):
    """It unpickles as None once its owner has gone, and whoever needs it then builds it again."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (tuple(self.handle()),)


def _reopen(handle: tuple[Any, ...]) -> Derived | None:
    with suppress(InputError):
        return Derived(Backing.from_handle(Handle(*handle), is_graph=False))
    return None


def derive(graph: Graph, build: Callable[..., dict[str, Array]], *arguments: Any) -> Derived:
    """The arrays that `build(graph, *arguments)` gives."""
    known = _built.setdefault(graph, {})
    if (build, *arguments) not in known:
        held = len(graph.contents.arrays["in_edges"])
        require_memory(_BYTES_AN_EDGE * held, "indexing this graph for the sampler", "use a smaller graph")
        with store.damage_explained():
            arrays = build(graph, *arguments)
        known[(build, *arguments)] = Derived(store.Contents(uuid.uuid4().hex, graph.schema, arrays))
    return known[(build, *arguments)]


def sampling_index(graph: Graph, timed: bool, weighted: bool) -> dict[str, Array]:
    """The fields of a `hopkernels.problem.Index`: with each row in order of time, or without edges of weight 0."""
    offsets, in_edges = graph.index()
    counts = np.diff(offsets[np.array(graph.schema.offset_starts)])
    # Each entry's edge, in the numbering of all types end to end.
    places = in_edges["edge"] + np.repeat(graph.schema.edge_starts[:-1], counts).astype(np.int64)
    weights = [_weights(graph.weights(kind), count) for kind, count in graph.schema.num_edges.items() if weighted]
    times = edge_time_keys(graph)[places] if timed else None
    return _ordered(offsets, in_edges, np.concatenate([np.empty(0), *weights])[places] if weighted else None, times)


def rows_of(stored: Array, ids: Array) -> Array:
    """Where a part keeps these edges' attributes, given the ids that it has, ascending."""
    rows = np.searchsorted(stored, ids)
    if len(ids) and (rows.max() == len(stored) or (stored[rows] != ids).any()):
        raise store.damaged()
    return rows


def part_index(part: Graph, timed: bool, weighted: bool) -> dict[str, Array]:
    """`sampling_index` of a partitioned graph's own rows. Its edges' attributes are in order of their ids."""
    arrays, weights, times = part.contents.arrays, [np.empty(0)], [np.empty(0, np.int64)]
    by_type = np.split(arrays["in_edges"], arrays["owned_edges"].cumsum()[:-1])
    for number, (kind, entries) in enumerate(zip(part.edge_types, by_type, strict=False)):
        rows = None if (ids := arrays.get(f"edge_ids/{number}")) is None else rows_of(ids, entries["edge"])
        own_weights, own_times = (None if own is None else own[rows] for own in (part.weights(kind), part.times(kind)))
        weights += [_weights(own_weights, len(entries))] if weighted else []
        times += [time_keys(part, kind, own_times, entries["source"])] if timed else []
    given = (np.concatenate(own) if wanted else None for own, wanted in ((weights, weighted), (times, timed)))
    return _ordered(arrays["offsets"], arrays["in_edges"], *given)


def _ordered(offsets: Array, in_edges: Array, weights: Array | None, times: Array | None) -> dict[str, Array]:
    """`weights` and `times` are those of the entries."""
    degrees = np.diff(offsets)
    rows, order, arrays = np.repeat(np.arange(len(degrees)), degrees), np.arange(len(in_edges)), {}
    if weights is not None:
        order = np.flatnonzero(weights > 0)
        degrees = np.bincount(rows[order], minlength=len(degrees))
    if times is not None:
        order = order[np.lexsort((times[order], rows[order]))]
        arrays["times"] = times[order]
    arrays["offsets"], arrays["in_edges"] = np.append(0, degrees.cumsum()).astype(offsets.dtype), in_edges[order]
    if weights is not None:
        arrays["totals"] = _running_totals(weights[order], degrees[degrees > 0])
    return arrays | {"longest_row": np.array([degrees.max(initial=0)], np.int64)}


def _weights(weights: Array | None, count: int) -> Array:
    return np.ones(count) if weights is None else weights


def _running_totals(weights: Array, degrees: Array) -> Array:
    """Each row's weights as whole numbers that add up to under 2**62. No sum of floats decides them."""
    if not len(weights):
        return np.zeros(1, np.uint64)
    heaviest = np.repeat(np.maximum.reduceat(weights, degrees.cumsum() - degrees), degrees)
    units = np.ldexp(weights / heaviest, np.repeat(62 - np.frexp(degrees)[1], degrees)).astype(np.uint64)
    return np.cumsum(np.append(np.uint64(0), np.maximum(units, np.uint64(1))), dtype=np.uint64)


def linked_pairs(graph: Graph, kind: EdgeType) -> dict[str, Array]:
    """`codes`: source * destinations + destination for each edge and each self-loop, ascending and distinct."""
    sources, destinations = (graph.schema.num_nodes[name] for name in kind[::2])
    if sources * destinations >= 2**63:
        raise InputError(f"{quote(kind)} has 2**63 pairs of nodes or more: use negatives that are not strict")
    src, dst = graph.edges(kind)
    loops = np.arange(sources * (kind[0] == kind[2])) * (destinations + 1)
    codes = np.sort(np.concatenate([src.astype(np.int64) * destinations + dst, loops]))
    return {"codes": codes[np.diff(codes, prepend=-1) > 0]}


def birth_order(graph: Graph, node_type: str) -> dict[str, Array]:
    """The `nodes` of a type in order of their `times`."""
    times = np.asarray(graph.node_times(node_type))
    return {"nodes": (order := np.argsort(times, kind="stable")), "times": times[order]}
