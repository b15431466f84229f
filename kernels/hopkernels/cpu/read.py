"""Reading the entries that a block picked: each position becomes its edge's id, beside the edge's source."""

from typing import Any

import numpy as np

from hopkernels.cpu.intrinsics import LINE, NEAR, prefetch
from hopkernels.cpu.jit import routine, step
from hopkernels.cpu.relabel import announce_key, relabel_one
from hopkernels.problem import Array

# How many edges pass between the request for a line and its use.
_AHEAD = 48
_A_LINE = LINE // 8
_NODES_AHEAD = 256


@step
def read(in_edges: Array, num_sources: int, positions: Array, sources: Array) -> bool:
    """False if a source is no node."""
    announced = len(positions) * (len(in_edges) > NEAR)
    for i in range(min(announced, _AHEAD)):
        prefetch(in_edges, positions[i])
    for i in range(len(positions)):
        if i + _AHEAD < announced:
            prefetch(in_edges, positions[np.uint64(i + _AHEAD)])
        if _read_one(in_edges, positions, sources, i) >= np.uint64(num_sources):
            return False
    return True


@routine
def read_and_relabel(
    in_edges: Array,
    table: Array,
    base: int,
    listed: np.void,
    nodes: Array,
    positions: Array,
    sources: Array,
    destinations: Array,
) -> bool:
    """`read` and `relabel` in one loop, in which the waits for the graph, the table and the output overlap.

    An entry is requested, read `_AHEAD` edges later, and relabelled as many after that. The output that
    is requested is that of the next block.
    """
    first_key, count, own = listed["first_key"], listed["count"], nodes[listed["at"] :]
    size, num_sources, done = len(positions), np.uint64(listed["size"]), 0
    lead = min(_AHEAD, size)
    for i in range(min(2 * _AHEAD, size)):
        prefetch(in_edges, positions[i])
    for i in range(lead):
        if _read_and_announce(in_edges, table, first_key, positions, sources, i) >= num_sources:
            return False
    while done + 2 * _AHEAD + _A_LINE <= size:
        prefetch(positions, size + done)
        prefetch(destinations, size + done)
        prefetch(sources, size + done)
        prefetch(own, count + _NODES_AHEAD)
        for j in range(_A_LINE):
            prefetch(in_edges, positions[np.uint64(done + j + 2 * _AHEAD)])
            if _read_and_announce(in_edges, table, first_key, positions, sources, done + j + _AHEAD) >= num_sources:
                return False
            count = relabel_one(table, base, first_key, own, count, sources, done + j)
        done += _A_LINE
    for i in range(done + lead, size):
        if _read_and_announce(in_edges, table, first_key, positions, sources, i) >= num_sources:
            return False
    for i in range(done, size):
        count = relabel_one(table, base, first_key, own, count, sources, i)
    listed["count"] = count
    return True


@step
def _read_and_announce(
    in_edges: Array, table: Array, first_key: Any, positions: Array, sources: Array, i: int
) -> np.uint64:
    source = _read_one(in_edges, positions, sources, i)
    announce_key(table, first_key + np.int64(source))
    return source


@step
def _read_one(in_edges: Array, positions: Array, sources: Array, i: int) -> np.uint64:
    entry = in_edges[np.uint64(positions[np.uint64(i)])]
    source, edge = np.int64(entry["source"]), entry["edge"]
    positions[np.uint64(i)], sources[np.uint64(i)] = edge, source
    return np.uint64(source)
