"""How kernels are declared and launched.

Every option is an argument that is tested as the kernel runs, which costs a GPU nothing where all lanes agree,
and no argument is specialised on. So a kernel is compiled once, whatever the graph and the rules. Loops are
`while` loops, since the interpreter of Triton 3.6 cannot run a `range` up to an argument under NumPy 2.4.
"""

import inspect
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import triton
import triton.language as tl
from triton.runtime.jit import JITFunction

# Lanes a program: two for each thread of its four warps.
BLOCK = 256

# Declares a function that only kernels call.
step: Callable[[Callable[..., Any]], Callable[..., Any]] = triton.jit

# Triton decides this as it is imported.
INTERPRETED = not isinstance(tl.max, JITFunction)
# The interpreter keeps its state in globals.
_turn = threading.Lock() if INTERPRETED else nullcontext()
# It takes as long over a small program as over a large one, so a large launch gets larger blocks.
MOST_DOUBLINGS = 7


class Kernel:
    """A function that the host launches, on enough programs for `lanes`. Its last parameter is `BLOCK`."""

    def __init__(self, function: Callable[..., None]) -> None:
        parameters = inspect.signature(function).parameters.values()
        variables = [each.name for each in parameters if each.annotation is not tl.constexpr]
        self.name, self.jitted = function.__name__, triton.jit(function, do_not_specialize=variables)

    def __call__(self, lanes: int, *arguments: Any, block: int | None = None) -> None:
        block = block or BLOCK
        if INTERPRETED:
            block <<= min(MOST_DOUBLINGS, (max(1, lanes) // (2 * block)).bit_length())
        with _turn:
            self.jitted.run(*arguments, block, grid=(max(1, -(-lanes // block)),), warmup=False)


@step
def own_lanes(BLOCK: tl.constexpr) -> tl.tensor:
    """This program's share of the launch."""
    return tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)


@step
def any_of(flags: tl.tensor) -> tl.tensor:
    return tl.max(flags.to(tl.int32)) > 0
