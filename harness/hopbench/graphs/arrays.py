"""Turning users' lists, arrays and tensors into checked NumPy arrays."""

import sys
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopbench.errors import InputError, counted, quote

Array = NDArray[Any]

_INT64_MAX = np.iinfo(np.int64).max
# Long passes take about this many edges at a time, to keep their temporary arrays small.
PIECE = 1 << 22
# Torch's floats that NumPy lacks. An array holds their bits in a record whose one field has the dtype's name.
_TORCH_ONLY = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}


def as_array(values: object, what: str) -> Array:
    """`values` as an array, without a copy where possible. Never imports torch."""
    if hasattr(values, "detach") and hasattr(values, "device"):
        if values.device.type != "cpu":
            raise InputError(f"{what} must be on the CPU, not on {values.device}: call .cpu() first")
        try:
            values = values.detach().numpy()
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{what} must be a dense tensor of a dtype that NumPy has: {error}") from None
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{what} must be a flat list, array or tensor, not {quote(values)}") from None


def as_values(values: Any, what: str) -> Array:
    """`as_array`, which also takes bfloat16 and float8 tensors. `as_tensor` turns those back."""
    name = str(getattr(values, "dtype", "")).removeprefix("torch.")
    if name not in _TORCH_ONLY or not hasattr(values, "detach") or values.is_sparse:
        return as_array(values, what)
    bits = as_array(values.detach().view(getattr(sys.modules["torch"], _TORCH_ONLY[name])), what)
    return bits.view([(name, bits.dtype)])


def as_tensor(array: Array) -> Any:
    """A tensor over the memory of a writable array."""
    import torch

    if names := array.dtype.names:
        return torch.from_numpy(array.view(_TORCH_ONLY[names[0]])).view(getattr(torch, names[0]))
    # NumPy has two names for 64 unsigned bits, and torch knows one.
    return torch.from_numpy(array.view(np.uint64) if array.dtype.char == "Q" else array)


def dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.names[0] if dtype.names else dtype.name


def is_tensor_dtype(dtype: np.dtype[Any]) -> bool:
    """Whether `as_tensor` takes arrays of this type."""
    if dtype.names:
        return dtype.names[0] in _TORCH_ONLY and dtype == np.dtype([(dtype.names[0], _TORCH_ONLY[dtype.names[0]])])
    return dtype.kind in "biufc" and dtype.itemsize <= (16 if dtype.kind == "c" else 8)


def as_ids(values: object, what: str) -> Array:
    """`values` as a one-dimensional integer array. Their range is checked by `check_range`."""
    ids = as_array(values, what)
    if ids.ndim == 0:
        raise InputError(f"{what} must be a list, array or tensor of node ids, not {quote(values)}")
    if ids.ndim != 1:
        raise InputError(f"{what} must be one-dimensional, not of shape {ids.shape}: flatten it")
    if ids.dtype.kind in "iu":
        return ids
    if ids.size == 0:
        return ids.astype(np.int64)
    if ids.dtype.kind == "b":
        raise InputError(f"{what} must be node ids, not a boolean mask: pass mask.nonzero(), flattened")
    # NumPy makes objects or floats of Python integers that share no 64-bit type.
    items: Any = values if isinstance(values, list | tuple) else ids if ids.dtype.kind == "O" else [None]
    if all(isinstance(item, Integral) for item in items):
        if abs(largest := max(map(int, items), key=abs)) > _INT64_MAX:
            raise InputError(f"{largest} in {what} is out of range: node ids are below 2**63")
        return np.array([int(item) for item in items], np.int64)
    raise InputError(
        f"{what} must be integers, not {ids.dtype.name} values such as {quote(ids[:1].tolist()[0])}: "
        "convert them to an integer type"
    )


def check_range(ids: Array, count: int, noun: str, owner: str, unit: str = "node") -> None:
    """Raise unless every id is below `count`. `owner` is what has that many of `unit`."""
    if ids.size and (int(ids.min()) < 0 or int(ids.max()) >= count):
        bad = int(ids.min()) if int(ids.min()) < 0 else int(ids.max())
        valid = f" (ids 0 to {count - 1})" if count else ""
        raise InputError(f"{noun} {bad} is out of range: {owner} has {counted(count, unit)}{valid}")


def read_only(array: Array) -> Array:
    """`array`, closed to writes."""
    array.flags.writeable = False
    return array
