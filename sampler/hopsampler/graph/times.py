"""Timestamps as order-preserving int64 keys, so that one kernel serves both integer and floating-point times.

An integer time is its own key. If any of a graph's times is a float, the graph is *fractional*: all its times are
converted to float64, and their bits are rearranged so that they sort correctly as integers.
"""

import math

import numpy as np

from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import require_one_precision
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType

_MIN_KEY = np.iinfo(np.int64).min
_MAX_KEY = np.iinfo(np.int64).max


def is_timed(graph: Graph, edge_type: EdgeType) -> bool:
    """Whether the edges of this type, or their source nodes, have times."""
    return graph.times(edge_type) is not None or graph.node_times(edge_type[0]) is not None


def is_fractional(graph: Graph) -> bool:
    """Whether the graph's times are compared as floats, which they are if any of them is a float."""
    all_times = [*map(graph.times, graph.edge_types), *map(graph.node_times, graph.node_types)]
    return any(times is not None and times.dtype.kind == "f" for times in all_times)


def edge_time_keys(graph: Graph) -> Array:
    """The `time_keys` of the edges of all types, concatenated."""
    keys_by_type = [np.empty(0, np.int64)]
    for edge_type in graph.edge_types:
        src, _ = graph.edges(edge_type)
        keys_by_type.append(time_keys(graph, edge_type, graph.times(edge_type), src))
    return np.concatenate(keys_by_type)


def time_keys(graph: Graph, edge_type: EdgeType, edge_times: Array | None, src: Array) -> Array:
    """The key at which each of these edges becomes visible: the later of its time and its source node's time."""
    fractional = is_fractional(graph)
    node_times = graph.node_times(edge_type[0])
    src_times = None if node_times is None else node_times[src]
    keys = np.full(len(src), _MIN_KEY)
    for times in (edge_times, src_times):
        if times is not None:
            require_one_precision([times], fractional)
            np.maximum(keys, _float_keys(times) if fractional else times, out=keys)
    return keys


def visible_spans(seed_times: Array, fractional: bool, strict: bool, window: float | None) -> Array:
    """For each seed, the keys of the earliest and the latest time that it may see, both inclusive.

    `strict` excludes the seed's time itself, and `window` limits how far back the seed sees.
    """
    if fractional:
        latest = _float_keys(seed_times)
    elif seed_times.dtype.kind == "f":
        # The graph's times are integers, so rounding down applies `strict` already.
        latest = _clip_to_int64(np.ceil(seed_times) - 1 if strict else np.floor(seed_times))
        strict = False
    else:
        latest = seed_times

    spans = np.full((len(seed_times), 2), _MIN_KEY)
    if window is not None:
        spans[:, 0] = _window_starts(seed_times, fractional, window)
    spans[:, 1] = latest
    if strict:
        # Nothing precedes the smallest key. Subtracting from it would wrap around, so such a span is made empty.
        has_earlier = latest > _MIN_KEY
        spans[:, 1] -= has_earlier
        spans[~has_earlier, 0] = _MAX_KEY
    return spans


def _window_starts(seed_times: Array, fractional: bool, window: float) -> Array:
    """The key of `seed_time - window` for each seed, without overflow."""
    if fractional:
        return _float_keys(seed_times.astype(np.float64) - window)
    if seed_times.dtype.kind == "f":
        return _clip_to_int64(np.ceil(seed_times - window))
    integer_window = min(math.floor(window), _MAX_KEY)
    starts: Array = np.maximum(seed_times, _MIN_KEY + integer_window) - integer_window
    return starts


def _float_keys(times: Array) -> Array:
    """Keys for floating-point times. A negative float's bits sort in reverse, so all but its sign bit are flipped."""
    bits = (times.astype(np.float64) + 0.0).view(np.int64)  # adding 0.0 turns -0.0 into 0.0
    return np.asarray(bits ^ ((bits >> 63) & _MAX_KEY))


def float_times(keys: Array) -> Array:
    """Convert the keys of a fractional graph back to float64 times."""
    return np.asarray(keys ^ ((keys >> 63) & _MAX_KEY)).view(np.float64)


def _clip_to_int64(rounded: Array) -> Array:
    """Convert floats that have no fractional part to int64, saturating at both ends of its range."""
    in_range = np.clip(rounded, -(2.0**63), np.nextafter(2.0**63, 0)).astype(np.int64)
    return np.where(rounded >= 2.0**63, _MAX_KEY, in_range)
