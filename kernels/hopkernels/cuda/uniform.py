"""Picking a row's edges uniformly without replacement: Floyd's algorithm, with one lane per draw.

Draw j is uniform on 0 to spare + j, where spare is the degree minus the fanout. It collides if its value is already
taken, and then takes spare + j instead. A value can be taken in only two ways: an earlier draw had the same value, or
the value is spare + i and draw i collided. Draws are pure functions, so each lane follows that chain backward by
itself, and waits for no other lane.
"""

import triton.language as tl

from hopkernels.cuda.jit import any_of, device_function, program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.min_table import insert_min, value_address
from hopkernels.cuda.random_stream import draw
from hopkernels.cuda.search import segment_of
from hopkernels.cuda.tables import DEGREE, DRAWS, ROW_FIELDS, STREAM

# Up to this fanout, a lane recomputes the draws before it. That is quadratic, so larger fanouts use `mark_draws`.
FEW_DRAWS = 32


@Kernel
def mark_draws(
    rows: tl.tensor,
    edge_starts: tl.tensor,
    marks: tl.tensor,
    num_rows: tl.int64,
    mark_bits: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Fill the min table `marks`, which maps each (row, value) to the first draw of the row that has this value."""
    edge = program_lanes(BLOCK)
    num_edges = tl.load(edge_starts + num_rows)
    if tl.min(edge) < num_edges:
        row = segment_of(edge_starts, num_rows, edge)
        row_fields = rows + row * ROW_FIELDS
        draw_number = edge - tl.load(edge_starts + row)
        fanout = tl.load(row_fields + DRAWS, edge < num_edges, 0)
        active = fanout > 0
        spare = tl.load(row_fields + DEGREE, active, 0) - fanout
        value = draw(tl.load(row_fields + STREAM, active, 0), draw_number, spare + draw_number + 1)
        insert_min(marks, mark_bits, value * num_rows + row, draw_number, active)


@device_function
def distinct_draw(
    state: tl.tensor,
    draw_number: tl.tensor,
    spare: tl.tensor,
    active: tl.tensor,
    row: tl.tensor,
    num_rows: tl.tensor,
    marks: tl.tensor,
    mark_bits: tl.tensor,
) -> tl.tensor:
    """The offset in its row that a draw takes. If `mark_bits` is 0, there are no `marks`."""
    chosen = draw(state, draw_number, spare + draw_number + 1)
    # The draw that the lane has reached on the chain, and that draw's value.
    current, value = draw_number, chosen
    following = active & (draw_number > 0)
    while any_of(following):
        first_with_value = current
        if mark_bits > 0:
            first_with_value = tl.load(value_address(marks, mark_bits, value * num_rows + row, following), following, 0)
        else:
            earlier = tl.max(current * following)
            while earlier > 0:
                earlier -= 1
                earlier_value = draw(state, earlier, spare + earlier + 1)
                first_with_value = tl.where(earlier_value == value, earlier, first_with_value)
        chosen = tl.where(following & (first_with_value < current), spare + draw_number, chosen)
        following &= (first_with_value >= current) & (value > spare) & (value - spare < current)
        current = value - spare
        value = draw(state, current, spare + current + 1)
    return chosen
