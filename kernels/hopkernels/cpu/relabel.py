"""Giving each node its index in the batch, in order of first appearance.

A table maps a node's key (its list entry plus the sizes of earlier types) to `base` plus its index. Entries
below `base` are left from earlier batches and count as empty, so raising `base` clears the table. A
dense table has one entry a node of the graph. A hashed one has (key, value) rows, and a size that
follows the batch.
"""

from typing import Any

import numpy as np

from hopkernels.cpu.draws import scatter
from hopkernels.cpu.intrinsics import NEAR, prefetch, select
from hopkernels.cpu.jit import kernel, step
from hopkernels.problem import SHARED, Array

_AHEAD = 64


@step
def announce_key(table: Array, key: int) -> None:
    if table.ndim == 1:
        prefetch(table, key)
    else:
        prefetch(table, 2 * scatter(key, len(table)))


@step
def _slot_of(table: Array, base: int, key: int) -> np.int64:
    """The row of a hashed table that has `key`, or the empty one that would."""
    slot = scatter(key, len(table))
    while table[np.uint64(slot), 1] >= base and table[np.uint64(slot), 0] != key:
        slot = select(slot + 1 == len(table), 0, slot + 1)
    return slot


@step
def look_up(table: Array, base: int, key: Any) -> Any:
    """The index that `key` has, or a negative number."""
    if table.ndim == 1:
        return np.int64(table[np.uint64(key)]) - base
    return np.int64(table[np.uint64(_slot_of(table, base, key)), 1]) - base


@step
def _enter(table: Array, base: int, key: int, new_index: int) -> Any:
    """As `look_up`, and a key that had no index gets `new_index`. Dense tables take no branch."""
    if table.ndim == 1:
        known = np.int64(table[np.uint64(key)]) - base
        table[np.uint64(key)] = base + select(known < 0, new_index, known)
    else:
        slot = np.uint64(_slot_of(table, base, key))
        known = table[slot, 1] - base
        table[slot, 0], table[slot, 1] = key, base + select(known < 0, new_index, known)
    return known


@kernel
def list_seeds(seeds: Array, owner_shift: int, lists: Array, nodes: Array, relations: Array) -> bool:
    """Start a batch from seeds that lie end to end, `needed` of each type. False if a list lacks the room."""
    fits, first = True, 0
    for number in range(len(lists)):
        lists[number]["count"] = lists[number]["expanded"] = 0
        fits &= lists[number]["needed"] <= lists[number]["room"]
    for number in range(len(relations)):
        relations[number]["count"] = 0
    for number in range(len(lists) * fits):
        listed = lists[number]
        listed["count"] = listed["seeds"] = listed["needed"]
        given, own = seeds[first : first + listed["count"]], nodes[listed["at"] :]
        for i in range(len(given)):
            own[i] = given[i] | (0 if owner_shift == SHARED else first + i << owner_shift)
        first += listed["count"]
    return fits


@kernel
def enter_nodes(table: Array, base: int, lists: Array, nodes: Array) -> None:
    """Enter every listed node in an empty table. A repeated seed keeps the index of its first copy."""
    for number in range(len(lists)):
        listed = lists[number]
        first_key, own = listed["first_key"], nodes[listed["at"] : listed["at"] + listed["count"]]
        for index in range(len(own)):
            _enter(table, base, first_key + own[index], index)


@step
def relabel(table: Array, base: int, listed: np.void, nodes: Array, sources: Array) -> None:
    """Replace the node ids in `sources` by their indices, adding new nodes to the list."""
    first_key, count, own = listed["first_key"], listed["count"], nodes[listed["at"] :]
    announced = len(sources) * (table.size > NEAR)
    for i in range(min(announced, _AHEAD)):
        announce_key(table, first_key + sources[i])
    for i in range(len(sources)):
        if i + _AHEAD < announced:
            announce_key(table, first_key + sources[np.uint64(i + _AHEAD)])
        count = relabel_one(table, base, first_key, own, count, sources, i)
    listed["count"] = count


@step
def relabel_one(table: Array, base: int, first_key: int, own: Array, count: int, sources: Array, i: int) -> Any:
    """`own` is the list of the source's type, with `count` nodes. Returns how many it then has."""
    node = sources[np.uint64(i)]
    known = _enter(table, base, first_key + node, count)
    sources[np.uint64(i)] = select(known < 0, count, known)
    # Written always, kept only if new: the list has one spare entry for this.
    own[np.uint64(count)] = node
    return count - (known >> 63)  # the sign, so that the next node waits for nothing but this sum


@step
def append_all(listed: np.void, nodes: Array, sources: Array) -> None:
    """`relabel` for a tree, where every source is a new node."""
    count, own = listed["count"], nodes[listed["at"] :]
    for i in range(len(sources)):
        own[np.uint64(count + i)], sources[i] = sources[i], count + i
    listed["count"] = count + len(sources)
