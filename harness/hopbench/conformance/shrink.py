"""Making a failing case as small as it can be while it still fails."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.conformance.case import Case
from hopbench.graphs.arrays import Array

_MOST_ATTEMPTS = 1000
_MOST_PIECES = 32


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    attempts, shrunk = 0, True
    while shrunk:
        shrunk = False
        for smaller in _smaller(case):
            if (attempts := attempts + 1) > _MOST_ATTEMPTS:
                return case
            if fails(smaller):
                case, shrunk = smaller, True
                break
    return case


def _smaller(case: Case) -> Iterator[Case]:
    """Cases with one thing less, the boldest first."""
    if sum((compact := _without_idle_nodes(case)).num_nodes.values()) < sum(case.num_nodes.values()):
        yield compact
    if isinstance(case.fanouts, dict):
        if len(next(iter(case.fanouts.values()))) > 1:
            yield replace(case, fanouts={kind: hops[:-1] for kind, hops in case.fanouts.items()})
    elif len(case.fanouts) > 1:
        yield replace(case, fanouts=case.fanouts[:-1])
    cuts = [(True, key, piece) for key, ids in case.seeds.items() for piece in _pieces(len(ids))]
    cuts += [(False, kind, piece) for kind, rows in case.edges.items() for piece in _pieces(len(rows))]
    for of_seeds, key, piece in sorted(cuts, key=lambda cut: cut[2].start - cut[2].stop):
        if of_seeds:
            times = case.seed_times and _without(case.seed_times, key, piece)
            yield replace(case, seeds=_without(case.seeds, key, piece), seed_times=times)
        else:
            values = {name: _without(own, key, piece) for name, own in case.values.items()}
            yield replace(case, edges=_without(case.edges, key, piece), values=values)


def _without(by_type: Mapping[Any, Any], key: Any, piece: slice) -> dict[Any, Array]:
    return {name: np.delete(own, piece, axis=0) if name == key else own for name, own in by_type.items()}


def _pieces(count: int) -> Iterator[slice]:
    """Halves, then quarters, and so on. One item is always left: empty input has checks of its own."""
    size = count // 2
    while size and count <= _MOST_PIECES * size:
        yield from (slice(start, start + size) for start in range(0, count, size))
        size //= 2


def _without_idle_nodes(case: Case) -> Case:
    pairs = [*case.edges.items(), *(case.seeds.items() if case.link_type else ())]
    used = {}
    for name in case.num_nodes:
        ends = [rows[:, end] for kind, rows in pairs for end in (0, 1) if kind[2 * end] == name]
        ids = np.unique(np.concatenate([np.asarray(case.seeds.get(name, ()), np.int64), *ends]))
        used[name] = ids if len(ids) else np.zeros(1, np.int64)

    def renumbered(key: Any, ids: Any) -> Array:
        if isinstance(key, str):
            return np.asarray(np.searchsorted(used[key], ids))
        return np.stack([np.searchsorted(used[key[2 * end]], ids[:, end]) for end in (0, 1)], axis=1)

    return replace(
        case,
        edges={kind: renumbered(kind, rows) for kind, rows in case.edges.items()},
        seeds={key: renumbered(key, ids) for key, ids in case.seeds.items()},
        num_nodes={name: len(ids) for name, ids in used.items()},
        values={
            name: {key: own[used[key]] if key in used else own for key, own in by_type.items()}
            for name, by_type in case.values.items()
        },
    )
