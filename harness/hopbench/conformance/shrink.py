"""Shrinks a failing case to a small one that still fails, so that a finding is easy to read and to reproduce."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.conformance.case import Case
from hopsampler.graph.arrays import Array

_MAX_ATTEMPTS = 1000
_MAX_CHUNKS = 32


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    """Greedily move to the first smaller case that `fails`, until there is none or the attempts run out."""
    attempts = 0
    while True:
        for candidate in _smaller_cases(case):
            attempts += 1
            if attempts > _MAX_ATTEMPTS:
                return case
            if fails(candidate):
                case = candidate
                break
        else:
            return case


def _smaller_cases(case: Case) -> Iterator[Case]:
    """Yield cases with one thing removed, the largest reductions first."""
    compact = _without_unused_nodes(case)
    if sum(compact.num_nodes.values()) < sum(case.num_nodes.values()):
        yield compact
    if isinstance(case.fanouts, dict):
        if len(next(iter(case.fanouts.values()))) > 1:
            yield replace(case, fanouts={edge_type: hops[:-1] for edge_type, hops in case.fanouts.items()})
    elif len(case.fanouts) > 1:
        yield replace(case, fanouts=case.fanouts[:-1])

    removals: list[tuple[slice, Any, Callable[[Case, Any, slice], Case]]] = []
    for key, seeds in case.seeds.items():
        removals += [(chunk, key, _without_seeds) for chunk in _chunks(len(seeds))]
    for edge_type, rows in case.edges.items():
        removals += [(chunk, edge_type, _without_edges) for chunk in _chunks(len(rows))]
    removals.sort(key=lambda removal: removal[0].stop - removal[0].start, reverse=True)
    for chunk, key, remove in removals:
        yield remove(case, key, chunk)


def _without_seeds(case: Case, key: Any, chunk: slice) -> Case:
    seed_times = _delete(case.seed_times, key, chunk) if case.seed_times else None
    return replace(case, seeds=_delete(case.seeds, key, chunk), seed_times=seed_times)


def _without_edges(case: Case, edge_type: Any, chunk: slice) -> Case:
    values = {name: _delete(by_type, edge_type, chunk) for name, by_type in case.values.items()}
    return replace(case, edges=_delete(case.edges, edge_type, chunk), values=values)


def _delete(by_type: Mapping[Any, Any], target: Any, chunk: slice) -> dict[Any, Array]:
    return {key: np.delete(rows, chunk, axis=0) if key == target else rows for key, rows in by_type.items()}


def _chunks(count: int) -> Iterator[slice]:
    """Yield halves, then quarters, and so on. No chunk covers everything, since empty input has separate checks."""
    size = count // 2
    while size and count <= _MAX_CHUNKS * size:
        yield from (slice(start, start + size) for start in range(0, count, size))
        size //= 2


def _used_nodes(case: Case, node_type: str) -> Array:
    """Return the sorted ids of the seeds and endpoints of this type. A type always keeps at least one node."""
    pairs_by_type = list(case.edges.items())
    if case.link_type:
        pairs_by_type += case.seeds.items()
    id_arrays = [np.asarray(case.seeds.get(node_type, ()), np.int64)]
    for (src_type, _, dst_type), pairs in pairs_by_type:
        if src_type == node_type:
            id_arrays.append(pairs[:, 0])
        if dst_type == node_type:
            id_arrays.append(pairs[:, 1])
    ids = np.unique(np.concatenate(id_arrays))
    return ids if len(ids) else np.zeros(1, np.int64)


def _without_unused_nodes(case: Case) -> Case:
    used = {node_type: _used_nodes(case, node_type) for node_type in case.num_nodes}

    def renumber(key: Any, ids: Any) -> Array:
        if isinstance(key, str):
            return np.asarray(np.searchsorted(used[key], ids))
        src_type, _, dst_type = key
        src = np.searchsorted(used[src_type], ids[:, 0])
        dst = np.searchsorted(used[dst_type], ids[:, 1])
        return np.stack([src, dst], axis=1)

    def keep_used(key: Any, values: Array) -> Array:
        is_node_type = key in used
        return values[used[key]] if is_node_type else values

    return replace(
        case,
        edges={edge_type: renumber(edge_type, rows) for edge_type, rows in case.edges.items()},
        seeds={key: renumber(key, ids) for key, ids in case.seeds.items()},
        num_nodes={node_type: len(ids) for node_type, ids in used.items()},
        values={
            name: {key: keep_used(key, values) for key, values in by_type.items()}
            for name, by_type in case.values.items()
        },
    )
