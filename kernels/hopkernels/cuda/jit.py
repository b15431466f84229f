"""Helpers for writing Triton kernels, and the conventions that all of ours follow.

Every option is an argument that is tested at run time, which costs a GPU nothing if all lanes agree. So a kernel is
compiled once, whatever the graph and the rules. Loops are `while` loops, because the interpreter of Triton 3.6 cannot
run a `range` up to an argument under NumPy 2.4.
"""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl
from triton.runtime.jit import JITFunction

# Declares a function that only kernels call.
device_function: Callable[[Callable[..., Any]], Callable[..., Any]] = triton.jit

# Triton decides this as it is imported.
INTERPRETED = not isinstance(tl.max, JITFunction)


@device_function
def program_lanes(BLOCK: tl.constexpr) -> tl.tensor:
    """The numbers, within the whole launch, of this program's lanes."""
    return tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)


@device_function
def any_of(flags: tl.tensor) -> tl.tensor:
    return tl.max(flags.to(tl.int32)) > 0
