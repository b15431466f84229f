"""The second-order steps of node2vec, for a group of walks at once. `hopkernels.walk_interface` has the method."""

from typing import Any

import numpy as np

from hopkernels.cpu.intrinsics import prefetch, select, wide_multiply
from hopkernels.cpu.jit import inline, subroutine
from hopkernels.cpu.random_stream import draw, fork
from hopkernels.cpu.search import first_above
from hopkernels.interface import Array
from hopkernels.walk_interface import ALL_CLASSES, EXTRA_ATTEMPTS, FAR, FULL_BIAS, NEAR, RETURN, UNIT_WEIGHT


@inline
def propose(totals: Array | None, start: Any, degree: int, stream: np.uint64, number: int) -> Any:
    """The position of an edge of this row, uniformly or by weight."""
    if totals is None:
        return start + draw(stream, number, degree)
    base = totals[np.uint64(start)]
    row_total: Any = np.int64(totals[np.uint64(start + degree)] - base)
    unit = draw(stream, number, row_total)
    while degree > 1:
        half = degree >> 1
        start = select(np.int64(totals[np.uint64(start + half)] - base) <= unit, start + half, start)
        degree -= half
    return start


@subroutine
def bias_steps(
    targets: Array, totals: Array | None, biases: Array, walkers: Array, lists: Array, num_alive: int, step: int
) -> None:
    """Accept or replace the `position` of each walk in `lists[0]`. That is its first proposal."""
    pending, unsure = lists[1], lists[2]
    return_bias, near_bias, far_bias = biases[ALL_CLASSES, RETURN], biases[ALL_CLASSES, NEAR], biases[ALL_CLASSES, FAR]
    for i in range(num_alive):
        pending[i] = number = lists[0, i]
        walker = walkers[np.uint64(number)]
        walker["step_stream"] = fork(np.uint64(walker["stream"]), step)
    num_pending = num_alive
    attempt = 0
    while num_pending:
        # Most proposals are settled without a look at the previous node's row.
        num_rejected = num_unsure = 0
        for i in range(num_pending):
            number = pending[np.uint64(i)]
            walker = walkers[np.uint64(number)]
            walker["candidate"] = candidate = targets[np.uint64(walker["position"])]
            unit = draw(np.uint64(walker["step_stream"]), 2 * attempt, FULL_BIAS)
            is_return = candidate == walker["previous"]
            if_near, if_far = (
                unit < select(is_return, return_bias, near_bias),
                unit < select(is_return, return_bias, far_bias),
            )
            pending[np.uint64(num_rejected)] = unsure[np.uint64(num_unsure)] = number
            num_rejected += not (if_near | if_far)
            num_unsure += if_near != if_far

        _search_previous_rows(targets, walkers, unsure[:num_unsure], lists[3])
        for number in unsure[:num_unsure]:
            walker = walkers[np.uint64(number)]
            is_near = targets[np.uint64(walker["low"])] == walker["candidate"]
            pending[np.uint64(num_rejected)] = number
            num_rejected += is_near != (near_bias > far_bias)

        attempt += 1
        num_pending = 0
        for number in pending[:num_rejected]:
            walker = walkers[np.uint64(number)]
            stream = np.uint64(walker["step_stream"])
            if attempt >= walker["degree"] + EXTRA_ATTEMPTS:
                walker["position"] = _draw_by_scan(targets, totals, biases, walker, 2 * attempt)
                continue
            walker["position"] = propose(totals, walker["start"], walker["degree"], stream, 2 * attempt - 1)
            prefetch(targets, walker["position"])
            pending[np.uint64(num_pending)] = number
            num_pending += 1


@inline
def _search_previous_rows(targets: Array, walkers: Array, numbers: Array, searching: Array) -> None:
    """Set each walk's `low` to where its candidate is, if anywhere, in its previous row. The searches run together."""
    for i in range(len(numbers)):
        searching[i] = numbers[i]
        walker = walkers[np.uint64(numbers[i])]
        walker["low"], walker["count"] = walker["previous_start"], walker["previous_degree"]
        prefetch(targets, walker["low"] + (walker["count"] >> 1))
    num_searching = len(numbers)
    while num_searching:
        num_left = 0
        for number in searching[:num_searching]:
            walker = walkers[np.uint64(number)]
            low, half = walker["low"], walker["count"] >> 1
            walker["low"] = low = select(targets[np.uint64(low + half)] <= walker["candidate"], low + half, low)
            walker["count"] = count = walker["count"] - half
            prefetch(targets, low + (count >> 1))
            searching[np.uint64(num_left)] = number
            num_left += count > 1
        num_searching = num_left


@subroutine
def _draw_by_scan(targets: Array, totals: Array | None, biases: Array, walker: np.void, first_draw: int) -> Any:
    """Draw a class by its total weight and its bias, and then one of its edges by weight."""
    start, end = walker["start"], walker["start"] + walker["degree"]
    stream = np.uint64(walker["step_stream"])
    returning = near = far = 0
    for position in range(start, end):
        of_class, weight = _class_of(targets, walker, position), _weight_at(totals, position)
        returning += weight * (of_class == RETURN)
        near += weight * (of_class == NEAR)
        far += weight * (of_class == FAR)
    present = biases[(returning > 0) << RETURN | (near > 0) << NEAR | (far > 0) << FAR]
    return_share, near_share = _share(returning, present[RETURN]), _share(near, present[NEAR])
    unit = draw(stream, first_draw, return_share + near_share + _share(far, present[FAR]))
    chosen = (unit >= return_share) + (unit >= return_share + near_share)
    unit = draw(stream, first_draw + 1, select(chosen == RETURN, returning, select(chosen == NEAR, near, far)))
    for position in range(start, end):
        unit -= _weight_at(totals, position) * (_class_of(targets, walker, position) == chosen)
        if unit < 0:
            break
    return position


@inline
def _class_of(targets: Array, walker: np.void, position: int) -> Any:
    candidate, start = targets[np.uint64(position)], walker["previous_start"]
    nearest = first_above(targets, start + 1, start + walker["previous_degree"], candidate) - 1
    return select(candidate == walker["previous"], RETURN, select(targets[np.uint64(nearest)] == candidate, NEAR, FAR))


@inline
def _weight_at(totals: Array | None, position: int) -> Any:
    if totals is None:
        return np.int64(UNIT_WEIGHT)
    return np.int64(totals[np.uint64(position + 1)] - totals[np.uint64(position)])


@inline
def _share(weight: int, bias: int) -> Any:
    """`weight * bias / FULL_BIAS`, rounded down. The most favored class so keeps its whole weight."""
    return np.int64(wide_multiply(np.uint64(weight) << np.uint64(2), np.uint64(bias))[0])
