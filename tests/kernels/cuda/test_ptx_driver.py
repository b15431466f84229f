"""The PTX driver must catch what it says that it does."""

import pytest
import torch
import triton.language as tl

from hopkernels.cuda.jit import program_lanes
from hopkernels.cuda.launch import Kernel
from support.ptx.executor import Executor
from support.ptx.translator import UnsupportedInstructionError

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("ptx_driver")]


@Kernel
def divide(values: tl.tensor, shift: tl.int64, divisor: tl.int64, BLOCK: tl.constexpr):
    lane = program_lanes(BLOCK)
    tl.store(values + lane, tl.load(values + lane + shift) // divisor)


def kernel_of(body):
    return f".visible .entry kernel(\n.param .u64 .ptr .global .align 1 values\n)\n{{\n{body}\nret;\n}}"


def test_a_right_kernel_gives_right_values():
    values = torch.arange(-256, 256)
    divide.bind(512, values=values, shift=0, divisor=-3)()
    assert values.tolist() == [int(value / -3) for value in range(-256, 256)]


@pytest.mark.parametrize(("shift", "divisor", "message"), [(1, 1, "outside"), (-1, 1, "outside"), (0, 0, "by zero")])
def test_a_fault_becomes_a_cuda_error(shift, divisor, message):
    values = torch.arange(256)
    with pytest.raises(RuntimeError, match=f"Triton Error.*divide: .*{message}"):
        divide.bind(256, values=values, shift=shift, divisor=divisor)()


def test_a_launch_on_memory_that_was_freed_is_refused():
    launch = divide.bind(256, values=torch.arange(256), shift=0, divisor=1)
    with pytest.raises(RuntimeError, match="not the address of a living tensor"):
        launch()


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("ld.param.b64 %rd1, [values]; ld.global.b64 %rd2, [%rd1+4];", "a misaligned access"),
        ("ld.shared.b32 %r1, [global_smem+8];", "a bad access to shared memory"),
        ("$again: bra $again;", "a loop that does not end"),
        ("setp.lt.u32 %p1, %tid.x, 5; @%p1 bar.sync 0;", "the lanes of a warp wait at different places"),
        ("setp.lt.u32 %p1, %tid.x, 32; @%p1 bar.sync 0;", "the warps of a program wait at different barriers"),
    ],
)
def test_what_a_gpu_would_punish_is_a_fault(body, fault, tmp_path):
    values = torch.arange(4)
    buffer = (values.data_ptr(), values.data_ptr() + values.nbytes)
    executor = Executor(kernel_of(body), tmp_path)
    assert executor.run([buffer[0]], [buffer], programs=1, threads=64, shared_bytes=8, seed=0) == fault


@pytest.mark.parametrize("body", ["popc.b32 %r1, %r2;", "add.f32 %f1, %f2, %f3;", "mov.u32 %r1, %ntid.x;"])
def test_an_unknown_instruction_is_never_skipped(body, tmp_path):
    with pytest.raises(UnsupportedInstructionError, match="teach the translator"):
        Executor(kernel_of(body), tmp_path)
