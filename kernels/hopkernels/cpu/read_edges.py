"""Reading a block's picked edges from the index. Each position is replaced by its edge's id, and gives a source."""

from typing import Any

import numpy as np

from hopkernels.cpu.intrinsics import CACHE_LINE, PREFETCH_THRESHOLD, prefetch
from hopkernels.cpu.jit import inline, subroutine
from hopkernels.cpu.relabel import prefetch_key, relabel_one
from hopkernels.interface import Array

# How many edges are processed between the prefetch of a cache line and its use.
_DISTANCE = 48
_IDS_PER_LINE = CACHE_LINE // 8
# How far past its end a node list is prefetched.
_NODE_LIST_DISTANCE = 256


@inline
def read_edges(in_edges: Array, num_sources: int, positions: Array, sources: Array) -> bool:
    """Returns False if a source is out of range."""
    num_prefetched = len(positions) if len(in_edges) > PREFETCH_THRESHOLD else 0
    for i in range(min(num_prefetched, _DISTANCE)):
        prefetch(in_edges, positions[i])
    for i in range(len(positions)):
        if i + _DISTANCE < num_prefetched:
            prefetch(in_edges, positions[np.uint64(i + _DISTANCE)])
        if _read_one(in_edges, positions, sources, i) >= np.uint64(num_sources):
            return False
    return True


@subroutine
def read_and_relabel(
    in_edges: Array,
    table: Array,
    base: int,
    node_list: np.void,
    nodes: Array,
    positions: Array,
    sources: Array,
    destinations: Array,
) -> bool:
    """`read_edges` and `relabel` in one loop, so that the cache misses in the index, table and output overlap.

    The loop is a pipeline: an edge is prefetched, read `_DISTANCE` edges later, and relabeled as many after that.
    The output that it prefetches is the next block's. Returns False if a source is out of range.
    """
    first_key, count = node_list["first_key"], node_list["count"]
    entries = nodes[node_list["start"] :]
    size = len(positions)
    num_sources = np.uint64(node_list["graph_size"])
    done = 0

    # Fill the pipeline.
    num_read_ahead = min(_DISTANCE, size)
    for i in range(min(2 * _DISTANCE, size)):
        prefetch(in_edges, positions[i])
    for i in range(num_read_ahead):
        if _read_and_prefetch(in_edges, table, first_key, positions, sources, i) >= num_sources:
            return False

    # Each iteration handles one cache line of the output.
    while done + 2 * _DISTANCE + _IDS_PER_LINE <= size:
        prefetch(positions, size + done)
        prefetch(destinations, size + done)
        prefetch(sources, size + done)
        prefetch(entries, count + _NODE_LIST_DISTANCE)
        for j in range(_IDS_PER_LINE):
            prefetch(in_edges, positions[np.uint64(done + j + 2 * _DISTANCE)])
            if _read_and_prefetch(in_edges, table, first_key, positions, sources, done + j + _DISTANCE) >= num_sources:
                return False
            count = relabel_one(table, base, first_key, entries, count, sources, done + j)
        done += _IDS_PER_LINE

    # Drain the pipeline.
    for i in range(done + num_read_ahead, size):
        if _read_and_prefetch(in_edges, table, first_key, positions, sources, i) >= num_sources:
            return False
    for i in range(done, size):
        count = relabel_one(table, base, first_key, entries, count, sources, i)
    node_list["count"] = count
    return True


@inline
def _read_and_prefetch(
    in_edges: Array, table: Array, first_key: Any, positions: Array, sources: Array, i: int
) -> np.uint64:
    """`_read_one`, and a prefetch of the source's entry in the table."""
    source = _read_one(in_edges, positions, sources, i)
    prefetch_key(table, first_key + np.int64(source))
    return source


@inline
def _read_one(in_edges: Array, positions: Array, sources: Array, i: int) -> np.uint64:
    """Returns the source as an unsigned number, so that one comparison also catches a negative id."""
    entry = in_edges[np.uint64(positions[np.uint64(i)])]
    source, edge_id = np.int64(entry["source"]), entry["edge"]
    positions[np.uint64(i)] = edge_id
    sources[np.uint64(i)] = source
    return np.uint64(source)
