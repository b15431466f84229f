"""Indexes that only some samplers need, for weighted, temporal and negative sampling, and for walks.

Each is built once per graph, on first use, and is shared with other processes in the same way as the graph.
"""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hopsampler.errors import InputError, quote
from hopsampler.graph import store
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.index import stable_order
from hopsampler.graph.schema import EdgeType
from hopsampler.graph.sharing import Backing, Handle, SharedArrays
from hopsampler.graph.times import edge_time_keys, time_keys
from hopsampler.system.limits import require_memory

# The memory that building one index may take.
_BUILD_BYTES_PER_EDGE = 56
# Each graph's indexes, by the function that built them and its arguments.
_cache: WeakKeyDictionary[Graph, dict[tuple[Any, ...], "DerivedIndex"]] = WeakKeyDictionary()


class DerivedIndex(SharedArrays):
    """The arrays of one index. Only a child process shares them. Elsewhere it unpickles as None, and is rebuilt."""

    def __reduce__(self) -> tuple[Any, ...]:
        return (_reopen, (tuple(self.handle()),)) if self._will_outlive_pickle() else (type(None), ())


IndexCache = dict[tuple[Any, ...], DerivedIndex | None]


def _reopen(handle: tuple[Any, ...]) -> DerivedIndex | None:
    with suppress(InputError):
        return DerivedIndex(Backing.from_handle(Handle(*handle), is_graph=False))
    return None


def derive(graph: Graph, build: Callable[..., dict[str, Array]], *arguments: Any) -> DerivedIndex:
    """The result of `build(graph, *arguments)`, cached for as long as the graph lives."""
    indexes = _cache.setdefault(graph, {})
    key = (build, *arguments)
    if key not in indexes:
        num_local_edges = len(graph.contents.arrays["in_edges"])
        require_memory(
            _BUILD_BYTES_PER_EDGE * num_local_edges, "indexing this graph for the sampler", "use a smaller graph"
        )
        with store.reporting_damage():
            arrays = build(graph, *arguments)
        indexes[key] = DerivedIndex(store.Contents(uuid.uuid4().hex, graph.schema, arrays))
    return indexes[key]


def derived_arrays(graph: Graph, cache: IndexCache, build: Callable[..., Any], *arguments: Any) -> Mapping[str, Array]:
    """The arrays of a derived index. The sampler keeps the index in `cache`, so that it is pickled with the sampler."""
    cache_key = (build.__name__, *arguments)
    index = cache.get(cache_key)
    if index is None:
        index = derive(graph, build, *arguments)
        cache[cache_key] = index
    return index.contents.arrays


def sampling_index(graph: Graph, timed: bool, weighted: bool) -> dict[str, Array]:
    """The fields of a `hopkernels.interface.Index` for temporal or weighted sampling.

    If `timed`, each row is sorted by time. If `weighted`, edges of weight 0 are left out.
    """
    schema = graph.schema
    offsets, in_edges = graph.index()
    entries_per_type = np.diff(offsets[np.array(schema.offset_starts)])
    # Each entry's position in the concatenated edges of all types.
    positions = in_edges["edge"] + np.repeat(schema.edge_starts[:-1], entries_per_type).astype(np.int64)
    times = edge_time_keys(graph)[positions] if timed else None
    weights = None
    if weighted:
        weights_by_type = [
            _weights_or_ones(graph.weights(edge_type), count) for edge_type, count in schema.num_edges.items()
        ]
        weights = np.concatenate([np.empty(0), *weights_by_type])[positions]
    return _reorder_index(offsets, in_edges, weights, times)


def rows_of(stored: Array, ids: Array) -> Array:
    """The rows in which a partition keeps the attributes of the edges `ids`. `stored` is its sorted edge ids."""
    rows = np.searchsorted(stored, ids)
    if len(ids) and (rows.max() == len(stored) or (stored[rows] != ids).any()):
        raise store.damaged()
    return rows


def partition_sampling_index(partition: Graph, timed: bool, weighted: bool) -> dict[str, Array]:
    """`sampling_index` for the rows of one partition, which stores its edge attributes in order of edge id."""
    arrays = partition.contents.arrays
    entries_by_type = np.split(arrays["in_edges"], arrays["owned_edges"].cumsum()[:-1])
    weights_by_type = [np.empty(0)]
    times_by_type = [np.empty(0, np.int64)]
    for number, edge_type in enumerate(partition.edge_types):
        entries = entries_by_type[number]
        edge_ids = arrays.get(f"edge_ids/{number}")
        rows = None if edge_ids is None else rows_of(edge_ids, entries["edge"])
        entry_weights = _take(partition.weights(edge_type), rows)
        entry_times = _take(partition.times(edge_type), rows)
        if weighted:
            weights_by_type.append(_weights_or_ones(entry_weights, len(entries)))
        if timed:
            times_by_type.append(time_keys(partition, edge_type, entry_times, entries["source"]))
    weights = np.concatenate(weights_by_type) if weighted else None
    times = np.concatenate(times_by_type) if timed else None
    return _reorder_index(arrays["offsets"], arrays["in_edges"], weights, times)


def _take(values: Array | None, rows: Array | None) -> Array | None:
    return None if values is None else values[rows]


def _weights_or_ones(weights: Array | None, count: int) -> Array:
    return np.ones(count) if weights is None else weights


def _reorder_index(offsets: Array, in_edges: Array, weights: Array | None, times: Array | None) -> dict[str, Array]:
    """Drop the entries of weight 0 and sort each row by time. `weights` and `times` have one value per entry."""
    degrees = np.diff(offsets)
    row_of_entry = np.repeat(np.arange(len(degrees)), degrees)
    order = np.arange(len(in_edges))
    arrays = {}
    if weights is not None:
        order = np.flatnonzero(weights > 0)
        degrees = np.bincount(row_of_entry[order], minlength=len(degrees))
    if times is not None:
        order = order[np.lexsort((times[order], row_of_entry[order]))]
        arrays["times"] = times[order]
    arrays["offsets"] = np.append(0, degrees.cumsum()).astype(offsets.dtype)
    arrays["in_edges"] = in_edges[order]
    if weights is not None:
        arrays["totals"] = _cumulative_weights(weights[order], degrees[degrees > 0])
    arrays["longest_row"] = np.array([degrees.max(initial=0)], np.int64)
    return arrays


def _cumulative_weights(weights: Array, degrees: Array) -> Array:
    """The running total of the weights, after scaling each row's to positive integers that sum to under 2**62.

    Only integers are summed, so the draws do not depend on the rounding of a floating-point sum.
    """
    if not len(weights):
        return np.zeros(1, np.uint64)
    row_starts = degrees.cumsum() - degrees
    row_maximum = np.repeat(np.maximum.reduceat(weights, row_starts), degrees)
    _, degree_bits = np.frexp(degrees)
    scaled = np.ldexp(weights / row_maximum, np.repeat(62 - degree_bits, degrees)).astype(np.uint64)
    return np.cumsum(np.append(np.uint64(0), np.maximum(scaled, np.uint64(1))), dtype=np.uint64)


def walk_index(graph: Graph, edge_types: tuple[EdgeType, ...], weighted: bool) -> dict[str, Array]:
    """The fields of a `hopkernels.walk_interface.WalkIndex` of these edge types, without the edges of weight 0."""
    schema = graph.schema
    offsets, in_edges = graph.index()
    degrees, targets, weights = [], [], []
    for edge_type in edge_types:
        number, num_sources = schema.edge_number(edge_type), schema.num_nodes[edge_type[0]]
        entries = in_edges[schema.edge_starts[number] : schema.edge_starts[number + 1]]
        in_degrees = graph.in_degrees(edge_type)
        sources = entries["source"]
        if in_degrees.min(initial=0) < 0 or in_degrees.sum() != len(entries):
            raise store.damaged()
        if len(sources) and not 0 <= sources.min() <= sources.max() < num_sources:
            raise store.damaged()
        # The in-edge index is sorted by destination, so a stable sort by source leaves each row's targets ascending.
        order = stable_order(sources, num_sources)
        if weighted:
            type_weights = graph.weights(edge_type)
            row_weights = np.ones(len(order)) if type_weights is None else type_weights[entries["edge"][order]]
            order = order[row_weights > 0]
            weights.append(row_weights[row_weights > 0].astype(np.float64))
            sources = sources[order]
        degrees.append(np.bincount(sources, minlength=num_sources))
        targets.append(np.repeat(np.arange(len(in_degrees), dtype=sources.dtype), in_degrees)[order])
    row_sizes = np.concatenate(degrees)
    arrays = {"offsets": np.append(0, row_sizes.cumsum()).astype(offsets.dtype), "targets": np.concatenate(targets)}
    if weighted:
        arrays["totals"] = _cumulative_weights(np.concatenate(weights), row_sizes[row_sizes > 0])
    return arrays


def linked_pairs(graph: Graph, edge_type: EdgeType) -> dict[str, Array]:
    """The node pairs that strict negative sampling must avoid: every edge, and every self-loop.

    `codes` holds `src * number of destination nodes + dst` for each pair, sorted and without duplicates.
    """
    src_type, _, dst_type = edge_type
    num_src = graph.schema.num_nodes[src_type]
    num_dst = graph.schema.num_nodes[dst_type]
    if num_src * num_dst >= 2**63:
        raise InputError(f"{quote(edge_type)} has 2**63 pairs of nodes or more: use negatives that are not strict")
    src, dst = graph.edges(edge_type)
    num_self_loops = num_src if src_type == dst_type else 0
    self_loop_codes = np.arange(num_self_loops) * (num_dst + 1)
    codes = np.sort(np.concatenate([src.astype(np.int64) * num_dst + dst, self_loop_codes]))
    return {"codes": codes[np.diff(codes, prepend=-1) > 0]}


def nodes_by_time(graph: Graph, node_type: str) -> dict[str, Array]:
    """The `nodes` of one type sorted by time, with their `times`."""
    times = np.asarray(graph.node_times(node_type))
    order = np.argsort(times, kind="stable")
    return {"nodes": order, "times": times[order]}
