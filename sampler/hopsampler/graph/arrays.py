"""Converting users' lists, arrays and tensors to validated NumPy arrays, and back to tensors.

A `what` argument is how error messages refer to the value, as in "seeds".
"""

import sys
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsampler.errors import InputError, counted, quote

Array = NDArray[Any]

_INT64_MAX = np.iinfo(np.int64).max
# Passes over all edges take about this many at a time, to keep their temporary arrays small.
CHUNK_SIZE = 1 << 22
# The torch float dtypes that NumPy lacks, each with an integer type of the same size. Such values are kept as raw bits
# in a structured array, whose only field is named after the torch dtype.
_TORCH_ONLY_DTYPES = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}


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
    """Like `as_array`, but also accepts bfloat16 and float8 tensors, which `as_tensor` restores."""
    name = str(getattr(values, "dtype", "")).removeprefix("torch.")
    if name not in _TORCH_ONLY_DTYPES or not hasattr(values, "detach") or values.is_sparse:
        return as_array(values, what)
    integer_dtype = getattr(sys.modules["torch"], _TORCH_ONLY_DTYPES[name])
    bits = as_array(values.detach().view(integer_dtype), what)
    return bits.view([(name, bits.dtype)])


def as_tensor(array: Array) -> Any:
    """A tensor that shares the memory of a writable array."""
    import torch

    if field_names := array.dtype.names:
        name = field_names[0]
        return torch.from_numpy(array.view(_TORCH_ONLY_DTYPES[name])).view(getattr(torch, name))
    # NumPy has two unsigned 64-bit types, and torch does not accept `unsigned long long`.
    return torch.from_numpy(array.view(np.uint64) if array.dtype.char == "Q" else array)


def version_of(tensor: Any) -> int:
    """A count of the in-place changes to a tensor. Torch keeps none for a tensor made in inference mode."""
    try:
        return int(tensor._version)
    except RuntimeError:
        return 0


def dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.names[0] if dtype.names else dtype.name


def is_tensor_dtype(dtype: np.dtype[Any]) -> bool:
    """Whether `as_tensor` accepts arrays of this dtype."""
    if dtype.names:
        name = dtype.names[0]
        return name in _TORCH_ONLY_DTYPES and dtype == np.dtype([(name, _TORCH_ONLY_DTYPES[name])])
    max_itemsize = 16 if dtype.kind == "c" else 8
    return dtype.kind in "biufc" and dtype.itemsize <= max_itemsize


def as_ids(values: object, what: str) -> Array:
    """`values` as a one-dimensional integer array. `check_range` validates their range."""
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
    # NumPy turns Python integers that fit no single 64-bit type into objects or floats, so look at the originals.
    is_sequence = isinstance(values, list | tuple)
    items: Any = values if is_sequence else ids
    if (is_sequence or ids.dtype.kind == "O") and all(isinstance(item, Integral) for item in items):
        largest = max(map(int, items), key=abs)
        if abs(largest) > _INT64_MAX:
            raise InputError(f"{largest} in {what} is out of range: node ids must be below 2**63")
        return np.array([int(item) for item in items], np.int64)
    raise InputError(
        f"{what} must be integers, not {ids.dtype.name} values such as {quote(ids[:1].tolist()[0])}: "
        "convert them to an integer type"
    )


def check_range(ids: Array, count: int, noun: str, owner: str, unit: str = "node") -> None:
    """Raise unless every id is in `range(count)`.

    The message reads "{noun} 7 is out of range: {owner} has {count} {unit}s".
    """
    if ids.size and (int(ids.min()) < 0 or int(ids.max()) >= count):
        invalid_id = int(ids.min()) if int(ids.min()) < 0 else int(ids.max())
        valid_range = f" (ids 0 to {count - 1})" if count else ""
        raise InputError(f"{noun} {invalid_id} is out of range: {owner} has {counted(count, unit)}{valid_range}")


def read_only(array: Array) -> Array:
    """Mark `array` as read-only, and return it."""
    array.flags.writeable = False
    return array
