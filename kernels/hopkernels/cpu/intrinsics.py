"""CPU operations that Numba does not expose. Each returns its signature, and a function that emits its LLVM IR."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32, _I64, _I128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)

CACHE_LINE = 64  # bytes
# An array with at most this many entries stays in a core's private caches, so prefetching it would only cost time.
PREFETCH_THRESHOLD = 1 << 16


def llvm_intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, with a type that mypy accepts."""
    declared: Callable[..., Any] = intrinsic(typer)
    return declared


def element_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """The address of element `index` of a contiguous array. Nothing is checked."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@llvm_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is safe, since a prefetch never faults.

    It targets the L2 cache, which keeps nearly twice as many misses in flight as L1.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(element_address(context, builder, array, *args), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], function_type)
        for_reading, second_level, data_cache = _I32(0), _I32(2), _I32(1)
        builder.call(function, [pointer, for_reading, second_level, data_cache])

    return types.void(array, types.int64), emit


@llvm_intrinsic
def as_int64(_: Any, constant: Any) -> Any:
    """Hide that a constant is a literal. Numba would compile a callee again for each, and LLVM folds it anyway."""
    return types.int64(types.int64), lambda context, builder, signature, args: args[0]


@llvm_intrinsic
def wide_multiply(_: Any, left: Any, right: Any) -> Any:
    """The high and the low half of a 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(builder.zext(args[0], _I128), builder.zext(args[1], _I128))
        halves = [builder.trunc(builder.lshr(product, _I128(64)), _I64), builder.trunc(product, _I64)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), emit


@llvm_intrinsic
def select(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, as a conditional move that LLVM will not turn into a branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@llvm_intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@llvm_intrinsic
def lowest_one(_: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


@llvm_intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 element and return its old value. Earlier writes become visible with it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", element_address(context, builder, array, *args[:2]), args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), emit


@llvm_intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    """Read an int64 element, and see all that was written before the `atomic_add` that set it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(element_address(context, builder, array, *args), "acquire", 8)

    return types.int64(array, types.int64), emit


@llvm_intrinsic
def yield_core(_: Any) -> Any:
    """Let another thread run on this core."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, []), "sched_yield"), [])

    return types.void(), emit


@llvm_intrinsic
def copy_ranges(_: Any, pid: Any, ranges: Any, count: Any) -> Any:
    """Have the system copy `ranges[1:1 + count]` into `ranges[0]`, in process `pid`. Each is an address and a length.

    Returns the bytes that were copied, or -1. A page that cannot be read cuts the copy short, and raises no signal.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, sources = (element_address(context, builder, ranges, args[1], _I64(first)) for first in (0, 2))
        arguments = [builder.trunc(args[0], _I32), sources, args[2], target, _I64(1), _I64(0)]
        function_type = ir.FunctionType(_I64, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, function_type, "process_vm_writev")
        return builder.call(function, arguments)

    return types.int64(types.int64, ranges, types.int64), emit


@llvm_intrinsic
def copy_bytes(_: Any, target: Any, target_offset: Any, source: Any, source_offset: Any, count: Any) -> Any:
    """memcpy between two byte arrays."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target_pointer = element_address(context, builder, target, args[0], args[1])
        source_pointer = element_address(context, builder, source, args[2], args[3])
        cgutils.raw_memcpy(builder, target_pointer, source_pointer, args[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


def _line_pointer(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, ir.VectorType(_I64, CACHE_LINE // 8).as_pointer())


def _stream(builder: Any, target: Any, source: Any) -> None:
    line = builder.load(_line_pointer(builder, source), align=1)
    store = builder.store(line, _line_pointer(builder, target), align=CACHE_LINE)
    store.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))


@llvm_intrinsic
def stream_line(_: Any, target: Any, target_offset: Any, source: Any, source_offset: Any) -> Any:
    """Write a whole cache line of a byte array with a non-temporal store, so that the line is not read first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target_pointer = element_address(context, builder, target, *args[:2])
        source_pointer = element_address(context, builder, source, *args[2:])
        _stream(builder, target_pointer, source_pointer)

    return types.void(target, types.int64, source, types.int64), emit


@llvm_intrinsic
def stream_joined_line(_: Any, target: Any, target_offset: Any, source: Any, end: Any, count: Any, start: Any) -> Any:
    """`stream_line` of the `count` bytes before `source[end]`, followed by the bytes from `source[start]` on.

    It reads a whole line before `end`, and one from `start`.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        buffer = cgutils.alloca_once(builder, ir.ArrayType(ir.IntType(8), 2 * CACHE_LINE))
        two_lines = builder.bitcast(buffer, cgutils.voidptr_t)
        for offset, first in ((0, builder.sub(args[3], _I64(CACHE_LINE))), (CACHE_LINE, args[5])):
            piece = element_address(context, builder, source, args[2], first)
            cgutils.raw_memcpy(builder, builder.gep(two_lines, [_I64(offset)]), piece, _I64(CACHE_LINE), 1)
        joined = builder.gep(two_lines, [builder.sub(_I64(CACHE_LINE), args[4])])
        _stream(builder, element_address(context, builder, target, *args[:2]), joined)

    return types.void(target, types.int64, source, types.int64, types.int64, types.int64), emit


@llvm_intrinsic
def fence(_: Any) -> Any:
    """Complete all earlier writes, including non-temporal ones."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit
