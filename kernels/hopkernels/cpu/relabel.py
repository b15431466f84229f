"""Giving each node its local id, in order of first appearance.

A table maps a node's key to `base` plus its local id. The key is the node's list entry plus the `first_key` of its
type. Values below `base` are left over from earlier batches and count as empty, so raising `base` clears the table.

A dense table is one-dimensional, with an entry for every node of the graph. A hash table has (key, value) rows and
linear probing, and its size follows the batch's.
"""

from typing import Any

import numpy as np

from hopkernels.cpu.intrinsics import PREFETCH_THRESHOLD, prefetch, select
from hopkernels.cpu.jit import inline, kernel
from hopkernels.cpu.random_stream import hash_slot
from hopkernels.interface import NOT_DISJOINT, Array

_PREFETCH_DISTANCE = 64

LISTED, NEEDS_CAPACITY, BAD_SEED = range(3)


@inline
def prefetch_key(table: Array, key: int) -> None:
    if table.ndim == 1:
        prefetch(table, key)
    else:
        prefetch(table, 2 * hash_slot(key, len(table)))


@inline
def _find_slot(table: Array, base: int, key: int) -> np.int64:
    """The row of a hash table that holds `key`, or the empty row where it belongs."""
    slot = hash_slot(key, len(table))
    while table[np.uint64(slot), 1] >= base and table[np.uint64(slot), 0] != key:
        slot = select(slot + 1 == len(table), 0, slot + 1)
    return slot


@inline
def look_up(table: Array, base: int, key: Any) -> Any:
    """The local id of `key`, or a negative number if it has none."""
    if table.ndim == 1:
        return np.int64(table[np.uint64(key)]) - base
    return np.int64(table[np.uint64(_find_slot(table, base, key)), 1]) - base


@inline
def _look_up_or_insert(table: Array, base: int, key: int, new_id: int) -> Any:
    """Returns what `look_up` would have, and gives `new_id` to a key that had none. A dense table needs no branch."""
    if table.ndim == 1:
        known_id = np.int64(table[np.uint64(key)]) - base
        table[np.uint64(key)] = base + select(known_id < 0, new_id, known_id)
    else:
        slot = np.uint64(_find_slot(table, base, key))
        known_id = table[slot, 1] - base
        table[slot, 0], table[slot, 1] = key, base + select(known_id < 0, new_id, known_id)
    return known_id


@kernel
def list_seeds(seeds: Array, owner_shift: int, node_lists: Array, nodes: Array, relations: Array) -> int:
    """Start a batch by copying its seeds to the node lists. Returns LISTED, NEEDS_CAPACITY or BAD_SEED.

    `seeds` has the node types concatenated, and each list's `needed` says how many are of its type.
    """
    fits = in_range = True
    first_seed = 0
    for node_type in range(len(node_lists)):
        node_lists[node_type]["count"] = node_lists[node_type]["num_expanded"] = 0
        fits &= node_lists[node_type]["needed"] <= node_lists[node_type]["capacity"]
    for edge_type in range(len(relations)):
        relations[edge_type]["count"] = 0
    if not fits:
        return NEEDS_CAPACITY
    for node_type in range(len(node_lists)):
        node_list = node_lists[node_type]
        node_list["count"] = node_list["num_seeds"] = node_list["needed"]
        seed_ids = seeds[first_seed : first_seed + node_list["count"]]
        entries = nodes[node_list["start"] :]
        graph_size = np.uint64(node_list["graph_size"])
        for i in range(len(seed_ids)):
            seed = seed_ids[i]  # read once, since another thread could change it
            in_range &= bool(np.uint64(seed) < graph_size)
            entries[i] = seed | (0 if owner_shift == NOT_DISJOINT else (first_seed + i) << owner_shift)
        first_seed += node_list["count"]
    return LISTED if in_range else BAD_SEED


@kernel
def insert_nodes(table: Array, base: int, node_lists: Array, nodes: Array) -> None:
    """Insert every listed node into an empty table. A repeated seed keeps the local id of its first copy."""
    for node_type in range(len(node_lists)):
        node_list = node_lists[node_type]
        first_key = node_list["first_key"]
        entries = nodes[node_list["start"] : node_list["start"] + node_list["count"]]
        for local_id in range(len(entries)):
            _look_up_or_insert(table, base, first_key + entries[local_id], local_id)


@inline
def relabel(table: Array, base: int, node_list: np.void, nodes: Array, sources: Array) -> None:
    """Replace the node ids in `sources` by local ids, and add the new nodes to `node_list`."""
    first_key, count = node_list["first_key"], node_list["count"]
    entries = nodes[node_list["start"] :]
    num_prefetched = len(sources) if table.size > PREFETCH_THRESHOLD else 0
    for i in range(min(num_prefetched, _PREFETCH_DISTANCE)):
        prefetch_key(table, first_key + sources[i])
    for i in range(len(sources)):
        if i + _PREFETCH_DISTANCE < num_prefetched:
            prefetch_key(table, first_key + sources[np.uint64(i + _PREFETCH_DISTANCE)])
        count = relabel_one(table, base, first_key, entries, count, sources, i)
    node_list["count"] = count


@inline
def relabel_one(table: Array, base: int, first_key: int, entries: Array, count: int, sources: Array, i: int) -> Any:
    """Relabel `sources[i]`. `entries` is the node list of its type, with `count` nodes. Returns the new count."""
    node = sources[np.uint64(i)]
    known_id = _look_up_or_insert(table, base, first_key + node, count)
    sources[np.uint64(i)] = select(known_id < 0, count, known_id)
    # The node is always written, but counted only if it is new. The list has one spare entry for this.
    entries[np.uint64(count)] = node
    # The shift gives -1 for a new node and 0 otherwise, so the next node depends on nothing but this subtraction.
    return count - (known_id >> 63)


@inline
def append_all(node_list: np.void, nodes: Array, sources: Array) -> None:
    """`relabel` for a tree, where every source is a new node."""
    count = node_list["count"]
    entries = nodes[node_list["start"] :]
    for i in range(len(sources)):
        entries[np.uint64(count + i)] = sources[i]
        sources[i] = count + i
    node_list["count"] = count + len(sources)
