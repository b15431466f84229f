"""Making a failing case as small as it can be while it still fails."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from hopbench.conformance.case import Case
from hopbench.graphs.schema import EdgeType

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
    cuts: list[tuple[str | EdgeType, slice]] = [
        (name, piece) for name, ids in case.seeds.items() for piece in _pieces(len(ids))
    ]
    cuts += [(kind, piece) for kind, rows in case.edges.items() for piece in _pieces(len(rows))]
    for key, piece in sorted(cuts, key=lambda cut: cut[1].start - cut[1].stop):
        if isinstance(key, str):
            yield replace(case, seeds={**case.seeds, key: np.delete(case.seeds[key], piece)})
        else:
            yield replace(case, edges={**case.edges, key: np.delete(case.edges[key], piece, axis=0)})


def _pieces(count: int) -> Iterator[slice]:
    """Halves, then quarters, and so on. One item is always left: empty input has checks of its own."""
    size = count // 2
    while size and count <= _MOST_PIECES * size:
        yield from (slice(start, start + size) for start in range(0, count, size))
        size //= 2


def _without_idle_nodes(case: Case) -> Case:
    used = {}
    for name in case.num_nodes:
        ends = [rows[:, end] for kind, rows in case.edges.items() for end in (0, 1) if kind[2 * end] == name]
        used[name] = np.unique(np.concatenate([np.asarray(case.seeds.get(name, ()), np.int64), *ends]))
    edges = {
        kind: np.stack([np.searchsorted(used[kind[2 * end]], rows[:, end]) for end in (0, 1)], axis=1)
        for kind, rows in case.edges.items()
    }
    seeds = {name: np.searchsorted(used[name], ids) for name, ids in case.seeds.items()}
    return replace(case, edges=edges, seeds=seeds, num_nodes={name: max(1, len(ids)) for name, ids in used.items()})
