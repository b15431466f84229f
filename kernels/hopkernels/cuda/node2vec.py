"""The second-order steps of node2vec, as `cpu.node2vec` draws them. A lane whose row is empty reads nothing."""

import triton.language as tl

from hopkernels import walk_interface
from hopkernels.cuda.jit import any_of, device_function
from hopkernels.cuda.random_stream import draw
from hopkernels.cuda.search import first_above

RETURN, NEAR, FAR = map(tl.constexpr, (walk_interface.RETURN, walk_interface.NEAR, walk_interface.FAR))
RETURN_BIT, NEAR_BIT, FAR_BIT = (tl.constexpr(1 << of_class.value) for of_class in (RETURN, NEAR, FAR))
NUM_CLASSES, ALL_CLASSES = tl.constexpr(walk_interface.NUM_CLASSES), tl.constexpr(walk_interface.ALL_CLASSES)
FULL_BIAS, UNIT_WEIGHT = tl.constexpr(walk_interface.FULL_BIAS), tl.constexpr(walk_interface.UNIT_WEIGHT)
EXTRA_ATTEMPTS = tl.constexpr(walk_interface.EXTRA_ATTEMPTS)


@device_function
def propose(
    totals: tl.tensor, weighted: tl.tensor, start: tl.tensor, degree: tl.tensor, stream: tl.tensor, number: tl.tensor
) -> tl.tensor:
    """The position of an edge of this row, uniformly or by weight."""
    position = start + draw(stream, number, degree)
    if weighted != 0:
        base = tl.load(totals + start, degree > 0, 0)
        unit = draw(stream, number, tl.load(totals + start + degree, degree > 0, 0) - base)
        position = first_above(totals, start + 1, tl.maximum(degree - 1, 0), unit, base) - 1
    return position


@device_function
def _class_of(
    targets: tl.tensor,
    position: tl.tensor,
    active: tl.tensor,
    previous: tl.tensor,
    previous_start: tl.tensor,
    previous_degree: tl.tensor,
) -> tl.tensor:
    candidate = tl.load(targets + position, active, 0)
    nearest = first_above(targets, previous_start + 1, (previous_degree - 1) * active, candidate, position * 0) - 1
    is_near = tl.load(targets + nearest, active, -1) == candidate
    return tl.where(candidate == previous, RETURN, tl.where(is_near, NEAR, FAR))


@device_function
def _weight_at(totals: tl.tensor, weighted: tl.tensor, position: tl.tensor, active: tl.tensor) -> tl.tensor:
    weight = active.to(tl.int64) * UNIT_WEIGHT
    if weighted != 0:
        weight = tl.load(totals + position + 1, active, 0) - tl.load(totals + position, active, 0)
    return weight


@device_function
def _share(weight: tl.tensor, bias: tl.tensor) -> tl.tensor:
    return tl.umulhi(weight.to(tl.uint64) << 2, bias.to(tl.uint64)).to(tl.int64)


@device_function
def bias_step(
    targets: tl.tensor,
    totals: tl.tensor,
    weighted: tl.tensor,
    biases: tl.tensor,
    stream: tl.tensor,
    position: tl.tensor,
    start: tl.tensor,
    degree: tl.tensor,
    previous: tl.tensor,
    previous_start: tl.tensor,
    previous_degree: tl.tensor,
) -> tl.tensor:
    """The position of the edge to take. `position` is the first proposal."""
    pending = degree > 0
    unscanned = degree * 0  # the degree of a row that has run out of attempts
    attempt = weighted * 0
    while any_of(pending):
        of_class = _class_of(targets, position, pending, previous, previous_start, previous_degree)
        bias = tl.load(biases + ALL_CLASSES * NUM_CLASSES + of_class)
        pending &= draw(stream, 2 * attempt, degree * 0 + FULL_BIAS) >= bias
        attempt += 1
        unscanned = tl.where(pending & (attempt >= degree + EXTRA_ATTEMPTS), degree, unscanned)
        pending &= unscanned == 0
        position = tl.where(
            pending, propose(totals, weighted, start, degree * pending, stream, 2 * attempt - 1), position
        )

    longest = tl.max(unscanned)
    if longest > 0:
        returning, near, far = degree * 0, degree * 0, degree * 0
        offset = longest * 0
        while offset < longest:
            of_class = _class_of(targets, start + offset, offset < unscanned, previous, previous_start, previous_degree)
            weight = _weight_at(totals, weighted, start + offset, offset < unscanned)
            returning += tl.where(of_class == RETURN, weight, 0)
            near += tl.where(of_class == NEAR, weight, 0)
            far += tl.where(of_class == FAR, weight, 0)
            offset += 1
        mask = tl.where(returning > 0, RETURN_BIT, 0) + tl.where(near > 0, NEAR_BIT, 0) + tl.where(far > 0, FAR_BIT, 0)
        present = biases + mask * NUM_CLASSES
        return_share, near_share = _share(returning, tl.load(present + RETURN)), _share(near, tl.load(present + NEAR))
        first_draw = 2 * (degree + EXTRA_ATTEMPTS)
        unit = draw(stream, first_draw, return_share + near_share + _share(far, tl.load(present + FAR)))
        chosen = tl.where(unit < return_share, RETURN, tl.where(unit < return_share + near_share, NEAR, FAR))
        unit = draw(stream, first_draw + 1, tl.where(chosen == RETURN, returning, tl.where(chosen == NEAR, near, far)))
        offset = longest * 0
        while offset < longest:
            searching = (offset < unscanned) & (unit >= 0)
            of_class = _class_of(targets, start + offset, searching, previous, previous_start, previous_degree)
            unit -= _weight_at(totals, weighted, start + offset, searching & (of_class == chosen))
            position = tl.where(searching, start + offset, position)
            offset += 1
    return position
