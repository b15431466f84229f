"""Floyd's method, with one lane for each draw.

Draw j is uniform on 0 to spare + j, where spare is the degree less the fanout. It clashes if its value is taken,
and then takes spare + j. A value is taken in just two ways: an earlier draw had it too, or it is spare + i and
draw i clashed. Draws are pure functions, so a lane follows that chain back by itself and waits for no other.
"""

import triton.language as tl

from hopkernels.cuda.draws import draw
from hopkernels.cuda.jit import Kernel, any_of, own_lanes, step
from hopkernels.cuda.lowest import entry_of, offer
from hopkernels.cuda.search import run_of
from hopkernels.cuda.tables import DEGREE, DRAWS, ROW_FIELDS, STREAM

# Up to this fanout, a lane repeats the draws before its own. That grows as the square, so larger ones use marks.
FEW_DRAWS = 32


@Kernel
def mark_draws(
    rows: tl.tensor,
    before: tl.tensor,
    marks: tl.tensor,
    num_rows: tl.int64,
    mark_bits: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Note in `marks`, for each value that a row draws, the first draw that has it."""
    edge, total = own_lanes(BLOCK), tl.load(before + num_rows)
    if tl.min(edge) < total:
        row = run_of(before, num_rows, edge)
        planned, number = rows + row * ROW_FIELDS, edge - tl.load(before + row)
        fanout = tl.load(planned + DRAWS, edge < total, 0)
        live = fanout > 0
        spare = tl.load(planned + DEGREE, live, 0) - fanout
        value = draw(tl.load(planned + STREAM, live, 0), number, spare + number + 1)
        offer(marks, mark_bits, value * num_rows + row, number, live)


@step
def distinct_draw(
    state: tl.tensor,
    number: tl.tensor,
    spare: tl.tensor,
    live: tl.tensor,
    row: tl.tensor,
    num_rows: tl.tensor,
    marks: tl.tensor,
    mark_bits: tl.tensor,
) -> tl.tensor:
    """The offset that draw `number` of a row takes. With `mark_bits` of 0 there are no marks."""
    chosen = draw(state, number, spare + number + 1)
    link, value, following = number, chosen, live & (number > 0)
    while any_of(following):
        first = link
        if mark_bits > 0:
            first = tl.load(entry_of(marks, mark_bits, value * num_rows + row, following), following, 0)
        else:
            earlier = tl.max(link * following)
            while earlier > 0:
                earlier -= 1
                first = tl.where(draw(state, earlier, spare + earlier + 1) == value, earlier, first)
        chosen = tl.where(following & (first < link), spare + number, chosen)
        following &= (first >= link) & (value > spare) & (value - spare < link)
        link = value - spare
        value = draw(state, link, spare + link + 1)
    return chosen
