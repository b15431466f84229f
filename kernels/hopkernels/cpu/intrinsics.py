"""Machine operations that Numba has no words for. Each is declared by its type, then its LLVM code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32, _I64, _I128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)

LINE = 64  # bytes
# An array of no more entries than this stays in a core's own caches, and prefetching it would only cost time.
NEAR = 1 << 16


def operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    operation: Callable[..., Any] = intrinsic(typer)
    return operation


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """The address of element `index` of a contiguous array. Nothing is checked."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is safe, since a prefetch never faults.

    It goes to the second level, which keeps nearly twice as many misses in flight as the first.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(address(context, builder, array, *args), cgutils.voidptr_t)
        form = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], form)
        for_reading, second_level, data_cache = _I32(0), _I32(2), _I32(1)
        builder.call(function, [pointer, for_reading, second_level, data_cache])

    return types.void(array, types.int64), emit


@operation
def plain(_: Any, constant: Any) -> Any:
    """A constant as an int64. Numba would compile a callee again for each literal, and LLVM folds it in any case."""
    return types.int64(types.int64), lambda context, builder, signature, args: args[0]


@operation
def wide_multiply(_: Any, left: Any, right: Any) -> Any:
    """The high and the low half of a 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(builder.zext(args[0], _I128), builder.zext(args[1], _I128))
        halves = [builder.trunc(builder.lshr(product, _I128(64)), _I64), builder.trunc(product, _I64)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), emit


@operation
def select(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice between two integers that stays a conditional move: LLVM would make it a branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@operation
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 element and return its old value. Earlier writes become visible with it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", address(context, builder, array, *args[:2]), args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), emit


@operation
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    """Read an int64 element, and see all that was written before the `atomic_add` that set it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(address(context, builder, array, *args), "acquire", 8)

    return types.int64(array, types.int64), emit


@operation
def yield_core(_: Any) -> Any:
    """Let another thread have this core."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, []), "sched_yield"), [])

    return types.void(), emit


@operation
def copy_bytes(_: Any, target: Any, target_at: Any, source: Any, source_at: Any, count: Any) -> Any:
    """memcpy between two byte arrays."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to = address(context, builder, target, args[0], args[1])
        cgutils.raw_memcpy(builder, to, address(context, builder, source, args[2], args[3]), args[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


def _line_at(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, ir.VectorType(_I64, LINE // 8).as_pointer())


def _stream(builder: Any, target: Any, source: Any) -> None:
    store = builder.store(builder.load(_line_at(builder, source), align=1), _line_at(builder, target), align=LINE)
    store.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))


@operation
def stream_line(_: Any, target: Any, target_at: Any, source: Any, source_at: Any) -> Any:
    """Fill a whole cache line of a byte array, past the cache, so that it is not read first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _stream(builder, address(context, builder, target, *args[:2]), address(context, builder, source, *args[2:]))

    return types.void(target, types.int64, source, types.int64), emit


@operation
def stream_joint(_: Any, target: Any, target_at: Any, source: Any, end: Any, count: Any, start: Any) -> Any:
    """`stream_line` of the `count` bytes before `end`, then those from `start`. It reads a line of each."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        both = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(ir.IntType(8), 2 * LINE)), cgutils.voidptr_t)
        for place, first in ((0, builder.sub(args[3], _I64(LINE))), (LINE, args[5])):
            piece = address(context, builder, source, args[2], first)
            cgutils.raw_memcpy(builder, builder.gep(both, [_I64(place)]), piece, _I64(LINE), 1)
        joined = builder.gep(both, [builder.sub(_I64(LINE), args[4])])
        _stream(builder, address(context, builder, target, *args[:2]), joined)

    return types.void(target, types.int64, source, types.int64, types.int64, types.int64), emit


@operation
def fence(_: Any) -> Any:
    """Finish all earlier writes, streamed ones too."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit
