"""A SIMD type for Numba: eight *lanes* of unsigned 64-bit integers, which LLVM maps to the CPU's vector registers.

Lanes support `+ - * & | ^ << >>` with each other and with scalar integers, and wrap around on overflow.
`low_halves` gives lanes of 32 bits, which take half the registers. Only those operators and `bits_at_most` take them.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hopkernels.cpu.intrinsics import element_address, llvm_intrinsic

WIDTH = 8

_VECTOR = ir.VectorType(ir.IntType(64), WIDTH)
_LANE_NUMBERS = _VECTOR(list(range(WIDTH)))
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
    def __init__(self, bits: int) -> None:
        super().__init__(f"lanes{bits}")
        self.bits = bits


_LANES, _HALF_LANES = _Lanes(64), _Lanes(32)


def _vector_of(lanes_type: _Lanes) -> Any:
    return ir.VectorType(ir.IntType(lanes_type.bits), WIDTH)


register_model(_Lanes)(lambda manager, lanes_type: models.PrimitiveModel(manager, lanes_type, _vector_of(lanes_type)))


def _lanes_among(*numba_types: Any) -> _Lanes | None:
    return next((each for each in numba_types if isinstance(each, _Lanes)), None)


def _as_lanes(context: Any, builder: Any, numba_type: Any, value: Any, lanes_type: _Lanes = _LANES) -> Any:
    """Broadcast a scalar to all lanes."""
    if isinstance(numba_type, _Lanes):
        return value
    index = ir.IntType(32)
    scalar = context.cast(builder, value, numba_type, types.Integer.from_bitwidth(lanes_type.bits))
    first = builder.insert_element(_vector_of(lanes_type)(None), scalar, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, WIDTH)(None))


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    lanes_type = _lanes_among(*signature.args) or _LANES
    return [_as_lanes(context, builder, *operand, lanes_type) for operand in zip(signature.args, args, strict=True)]


def _define_operator(symbol: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*_operands(context, builder, signature, args))

    type_callable(symbol)(lambda _: lambda left, right: _lanes_among(left, right))
    for operand_types in ((_Lanes, _Lanes), (_Lanes, types.Integer), (types.Integer, _Lanes)):
        lower_builtin(symbol, *operand_types)(emit)


for _symbols, _instruction in _INSTRUCTIONS.items():
    for _symbol in _symbols:
        _define_operator(_symbol, _instruction)


@llvm_intrinsic
def sequence(_: Any, first: Any, stride: Any) -> Any:
    """Lanes that hold `first`, `first + stride`, and so on. A stride of 0 is a broadcast."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, step = _operands(context, builder, signature, args)
        return builder.add(start, builder.mul(step, _LANE_NUMBERS))

    return _LANES(types.int64, types.int64), emit


@llvm_intrinsic
def low_halves(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.trunc(args[0], _vector_of(_HALF_LANES))

    return _HALF_LANES(_LANES), emit


@llvm_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index:index + WIDTH]`, of int64. Nothing is checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(
            builder.bitcast(element_address(context, builder, array, *args), _VECTOR.as_pointer()), align=8
        )

    return _LANES(array, types.int64), emit


def _narrowed(builder: Any, lanes: Any, array: Any) -> Any:
    """The lanes, truncated to the dtype of an int32 or int64 array."""
    return builder.trunc(lanes, ir.VectorType(ir.IntType(array.dtype.bitwidth), WIDTH))


@llvm_intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write `array[index:index + WIDTH]`, of int32 or int64. Nothing is checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = _narrowed(builder, args[2], array)
        target = builder.bitcast(element_address(context, builder, array, *args[:2]), values.type.as_pointer())
        builder.store(values, target, align=array.dtype.bitwidth // 8)

    return types.void(array, types.int64, _LANES), emit


def _store_masked(builder: Any, name: str, values: Any, target: Any, mask: Any) -> None:
    arguments = [values, target, ir.IntType(32)(values.type.element.width // 8), mask]
    function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"llvm.masked.{name}"), arguments)


@llvm_intrinsic
def store_first(_: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """Like `store`, but writes only the first `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = _narrowed(builder, args[2], array)
        target = builder.bitcast(element_address(context, builder, array, *args[:2]), values.type.as_pointer())
        mask = builder.icmp_signed("<", _LANE_NUMBERS, _as_lanes(context, builder, types.int64, args[3]))
        _store_masked(builder, f"store.v8i{array.dtype.bitwidth}.p0", values, target, mask)

    return types.void(array, types.int64, _LANES, types.int64), emit


@llvm_intrinsic
def scatter(_: Any, array: Any, indices: Any, lanes: Any) -> Any:
    """`array[indices] = lanes`, of int32 or int64. Nothing is checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        bits = array.dtype.bitwidth
        first = element_address(context, builder, array, args[0], _VECTOR.element(0))
        base_address = _as_lanes(context, builder, types.int64, builder.ptrtoint(first, _VECTOR.element))
        addresses = builder.add(base_address, builder.mul(args[1], _VECTOR([bits // 8] * WIDTH)))
        targets = builder.inttoptr(addresses, ir.VectorType(first.type, WIDTH))
        all_lanes = ir.VectorType(ir.IntType(1), WIDTH)([1] * WIDTH)
        _store_masked(builder, f"scatter.v8i{bits}.v8p0", _narrowed(builder, args[2], array), targets, all_lanes)

    return types.void(array, _LANES, _LANES), emit


@llvm_intrinsic
def where_equal(_: Any, left: Any, right: Any, if_equal: Any, otherwise: Any) -> Any:
    """`if_equal if left == right else otherwise`, in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_unsigned("==", *args[:2]), *args[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


@llvm_intrinsic
def bits_at_most(_: Any, lanes: Any, limit: Any) -> Any:
    """An integer with bit i set if lane i is at most `limit`. In 64 bits, both count as signed, which is faster."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.icmp_signed if lanes == _LANES else builder.icmp_unsigned
        flags = compare("<=", *_operands(context, builder, signature, args))
        return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), _VECTOR.element)

    return types.int64(lanes, types.int64), emit


@llvm_intrinsic
def load_sources(_: Any, in_edges: Any, index: Any, count: Any) -> Any:
    """The sources of `in_edges[index:index + WIDTH]`. Only the first `count`, which is at least 1, are read."""
    record = in_edges.dtype
    source_type = ir.IntType(record.typeof("source").bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, first, num_valid = args
        if record.size == 8:  # the source is the lower half of each word
            pointer = builder.bitcast(element_address(context, builder, in_edges, array, first), _VECTOR.as_pointer())
            counts = _as_lanes(context, builder, types.int64, num_valid)
            arguments = [pointer, ir.IntType(32)(4), builder.icmp_signed("<", _LANE_NUMBERS, counts), _VECTOR(None)]
            function_type = ir.FunctionType(_VECTOR, [argument.type for argument in arguments])
            function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.masked.load.v8i64.p0")
            return builder.and_(builder.call(function, arguments), _VECTOR([2**32 - 1] * WIDTH))
        sources = _VECTOR(None)
        for lane in map(_VECTOR.element, range(WIDTH)):
            offset = builder.select(builder.icmp_signed("<", lane, num_valid), lane, _VECTOR.element(0))
            entry = element_address(context, builder, in_edges, array, builder.add(first, offset))
            source = builder.load(builder.bitcast(entry, source_type.as_pointer()), align=1)
            sources = builder.insert_element(sources, builder.zext(source, _VECTOR.element), lane)
        return sources

    return _LANES(in_edges, types.int64, types.int64), emit
