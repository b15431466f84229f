"""The sanitizer must catch what it says that it does."""

import pytest
import torch
import triton.language as tl

from hopkernels.cuda.jit import INTERPRETED, program_lanes
from hopkernels.cuda.launch import Kernel

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not INTERPRETED, reason="it watches the interpreter")]


@Kernel
def faulty(values: tl.tensor, fault: tl.int64, BLOCK: tl.constexpr):
    lane = program_lanes(BLOCK)
    if fault == 0:
        tl.load(values + lane + 1)
    elif fault == 1:
        tl.store(values + lane, tl.load(values + (lane ^ BLOCK)))
    elif fault == 2:
        tl.store(values + lane, tl.load(values + (lane ^ 1)))
    elif fault == 3:
        tl.atomic_min(values + lane, tl.load(values + lane))
    else:
        other = tl.load(values + (lane ^ 1))
        tl.debug_barrier()
        tl.store(values + lane, other)


@pytest.mark.parametrize(("fault", "message"), [*enumerate(["outside", "two programs", "threads race", "atomically"])])
@pytest.mark.usefixtures("sanitizer")
def test_each_fault_is_caught(fault, message):
    with pytest.raises(Exception, match=message):
        faulty.bind(8, values=torch.arange(8), fault=fault, BLOCK=4)()


def test_programs_run_in_many_orders_and_a_barrier_is_enough(sanitizer):
    orders = set()
    for _ in range(4):
        values = torch.arange(16)
        faulty.bind(16, values=values, fault=4, BLOCK=2)()
        assert values.tolist() == [lane ^ 1 for lane in range(16)]
        orders.add(tuple(sanitizer.programs))
    assert len(orders) == 4
