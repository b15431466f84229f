"""Lanes: eight unsigned 64-bit integers that a kernel works on as one. LLVM maps them to the machine's vectors.

They take `+ - * & | ^ << >>` with each other and with plain integers, and wrap around.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hopkernels.cpu.intrinsics import address, operation

WIDTH = 8

_VECTOR = ir.VectorType(ir.IntType(64), WIDTH)
_INSTRUCTIONS = {
    (operator.add, operator.iadd): "add",
    (operator.sub, operator.isub): "sub",
    (operator.mul, operator.imul): "mul",
    (operator.and_, operator.iand): "and_",
    (operator.or_, operator.ior): "or_",
    (operator.xor, operator.ixor): "xor",
    (operator.lshift, operator.ilshift): "shl",
    (operator.rshift, operator.irshift): "lshr",
}


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An integer goes into every lane."""
    if kind == _LANES:
        return value
    index = ir.IntType(32)
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.int64), index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, WIDTH)(None))


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    return [_as_lanes(context, builder, *each) for each in zip(signature.args, args, strict=True)]


def _define(symbol: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*_operands(context, builder, signature, args))

    type_callable(symbol)(lambda _: lambda left, right: _LANES if _LANES in (left, right) else None)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Integer), (types.Integer, _Lanes)):
        lower_builtin(symbol, *kinds)(emit)


for _symbols, _instruction in _INSTRUCTIONS.items():
    for _symbol in _symbols:
        _define(_symbol, _instruction)


@operation
def counting(_: Any, first: Any, stride: Any) -> Any:
    """`first`, `first + stride`, and so on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, step = _operands(context, builder, signature, args)
        return builder.add(start, builder.mul(step, _VECTOR(list(range(WIDTH)))))

    return _LANES(types.int64, types.int64), emit


@operation
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index:index + WIDTH]`, of int64. Nothing is checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.bitcast(address(context, builder, array, *args), _VECTOR.as_pointer()), align=8)

    return _LANES(array, types.int64), emit


@operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write `array[index:index + WIDTH]`, of int64. Nothing is checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = builder.bitcast(address(context, builder, array, *args[:2]), _VECTOR.as_pointer())
        builder.store(args[2], target, align=8)

    return types.void(array, types.int64, _LANES), emit


def _store_masked(builder: Any, name: str, lanes: Any, target: Any, mask: Any) -> None:
    arguments = [lanes, target, ir.IntType(32)(8), mask]
    form = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, form, f"llvm.masked.{name}"), arguments)


@operation
def store_first(_: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """`store`, of no more than `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = builder.bitcast(address(context, builder, array, *args[:2]), _VECTOR.as_pointer())
        mask = builder.icmp_signed("<", _VECTOR(list(range(WIDTH))), _as_lanes(context, builder, types.int64, args[3]))
        _store_masked(builder, "store.v8i64.p0", args[2], target, mask)

    return types.void(array, types.int64, _LANES, types.int64), emit


@operation
def store_each(_: Any, array: Any, indices: Any, lanes: Any) -> Any:
    """`array[indices] = lanes`, of int64. Nothing is checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = address(context, builder, array, args[0], _VECTOR.element(0))
        origin = _as_lanes(context, builder, types.int64, builder.ptrtoint(first, _VECTOR.element))
        places = builder.add(origin, builder.mul(args[1], _VECTOR([8] * WIDTH)))
        targets = builder.inttoptr(places, ir.VectorType(first.type, WIDTH))
        _store_masked(builder, "scatter.v8i64.v8p0", args[2], targets, ir.VectorType(ir.IntType(1), WIDTH)([1] * WIDTH))

    return types.void(array, _LANES, _LANES), emit


@operation
def where_equal(_: Any, left: Any, right: Any, if_equal: Any, otherwise: Any) -> Any:
    """Lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_unsigned("==", *args[:2]), *args[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit
