"""Times as int64 keys that keep their order, so that one kernel serves whole and fractional times."""

import math

import numpy as np

from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import require_one_precision
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType

_DAWN, _DUSK = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def is_timed(graph: Graph, kind: EdgeType) -> bool:
    return graph.times(kind) is not None or graph.node_times(kind[0]) is not None


def is_fractional(graph: Graph) -> bool:
    """Whether times are compared as floats, which they are if any of them is one."""
    times = [*map(graph.times, graph.edge_types), *map(graph.node_times, graph.node_types)]
    return any(own is not None and own.dtype.kind == "f" for own in times)


def edge_time_keys(graph: Graph) -> Array:
    """`time_keys` of the edges of all types, end to end."""
    keys = (time_keys(graph, kind, graph.times(kind), graph.edges(kind)[0]) for kind in graph.edge_types)
    return np.concatenate([np.empty(0, np.int64), *keys])


def time_keys(graph: Graph, kind: EdgeType, own_times: Array | None, sources: Array) -> Array:
    """For edges of one type: the later of an edge's own time and its source's."""
    keys, fractional, born = np.full(len(sources), _DAWN), is_fractional(graph), graph.node_times(kind[0])
    for times in (own_times, None if born is None else born[sources]):
        if times is not None:
            require_one_precision([times], fractional)
            np.maximum(keys, _float_keys(times) if fractional else times, out=keys)
    return keys


def visible_spans(seed_times: Array, fractional: bool, strict: bool, window: float | None) -> Array:
    """For each seed, the keys of the earliest and the latest time that it may see."""
    spans = np.full((len(seed_times), 2), _DAWN)
    if fractional:
        latest = _float_keys(seed_times)
    elif seed_times.dtype.kind == "f":
        latest, strict = _saturated(np.ceil(seed_times) - 1 if strict else np.floor(seed_times)), False
    else:
        latest = seed_times
    if window is not None and fractional:
        spans[:, 0] = _float_keys(seed_times.astype(np.float64) - window)
    elif window is not None and seed_times.dtype.kind == "f":
        spans[:, 0] = _saturated(np.ceil(seed_times - window))
    elif window is not None:
        reach = min(math.floor(window), _DUSK)
        spans[:, 0] = np.maximum(seed_times, _DAWN + reach) - reach
    spans[:, 1] = latest - (strict & (latest > _DAWN))
    spans[strict & (latest == _DAWN), 0] = _DUSK  # nothing is before the first time of all
    return spans


def _float_keys(times: Array) -> Array:
    bits = (times.astype(np.float64) + 0.0).view(np.int64)  # the sum makes -0.0 into 0.0
    return np.asarray(bits ^ (bits >> 63 & _DUSK))


def float_times(keys: Array) -> Array:
    """The fractional times that these are the keys of."""
    return np.asarray(keys ^ (keys >> 63 & _DUSK)).view(np.float64)


def _saturated(whole: Array) -> Array:
    return np.where(whole >= 2.0**63, _DUSK, np.clip(whole, -(2.0**63), np.nextafter(2.0**63, 0)).astype(np.int64))
