"""Validating node and edge attributes, and naming the arrays that store them.

A *field* is one of the attribute arguments of `Graph.from_edges`, such as `weight` or `node_attrs`. An attribute's
*stored name* is `field/N`, where N is the number of its node type or edge type, or `field/N/name` for the fields that
hold several attributes by name.

A `what` argument is how error messages refer to the value, as in "features of 'user'".
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hopsampler.errors import InputError, counted, quote
from hopsampler.graph.arrays import Array, as_array, as_values, is_tensor_dtype
from hopsampler.graph.mapped_files import map_in_place, unchanged
from hopsampler.graph.schema import Schema
from hopsampler.system.limits import require_memory

NODE_FIELDS = ("features", "node_time", "node_attrs")
EDGE_FIELDS = ("weight", "time", "edge_attrs")
# These fields hold rows of any shape, which are gathered into a batch. The others hold scalars to sample by.
ROW_FIELDS = ("features", "node_attrs", "edge_attrs")

# A smaller named attribute is copied even from a memory-mapped file, since gathering from memory is faster.
_MIN_MAPPED_BYTES = 16 << 20
# float64 holds every integer up to this one exactly.
_MAX_EXACT_IN_FLOAT = 2**53


def split_name(name: str) -> tuple[str, int, str]:
    """Split a stored name into its field, type number and attribute name. The number is -1 if it has no type."""
    field, _, rest = name.partition("/")
    if field == "graph_attrs" or not rest:
        return field, -1, rest
    number, _, attribute_name = rest.partition("/")
    return field, int(number), attribute_name


def is_named_attribute(stored_name: str) -> bool:
    return stored_name.partition("/")[0].endswith("_attrs")


def is_valid_attribute(field: str, array: Array, count: int) -> bool:
    """Whether a stored attribute has `count` rows, of a shape and dtype that its field allows."""
    if len(array) != count:
        return False
    if field in ROW_FIELDS:
        return is_tensor_dtype(array.dtype)
    return array.ndim == 1 and array.dtype.kind in "if"


def attribute_arrays(schema: Schema, attributes: Mapping[str, Any]) -> dict[str, Array]:
    """The validated attributes by stored name. They are given by field and then by type.

    Each is a little-endian copy, unless it can stay in its file.
    """
    checked = {name: array for name, _, array in checked_attributes(schema, attributes)}
    in_files = {name: _in_its_file(name, array) for name, array in checked.items()}
    size = sum(array.nbytes for name, array in checked.items() if in_files[name] is None)
    fix = "pass them as a contiguous np.memmap, leave some out, or use a narrower dtype"
    require_memory(size, "a copy of this graph's attributes", fix)
    arrays = {}
    for name, array in checked.items():
        if (mapped := in_files[name]) is not None:
            arrays[name] = mapped
        else:  # validation has already copied the weights and times
            arrays[name] = array.astype(array.dtype.newbyteorder("<"), order="C", copy=name.startswith(ROW_FIELDS))
    return arrays


def _in_its_file(name: str, array: Array) -> Array | None:
    is_wanted = name.startswith("features/") or (is_named_attribute(name) and array.nbytes >= _MIN_MAPPED_BYTES)
    return map_in_place(array) if is_wanted and array.dtype == array.dtype.newbyteorder("<") else None


def checked_attributes(schema: Schema, attributes: Mapping[str, Any]) -> Iterator[tuple[str, str, Array]]:
    """Yield each attribute's stored name, its label for error messages, and its values. Rows are not copied."""
    for field, values_by_type in attributes.items():
        owner = "node" if field in NODE_FIELDS else "edge"
        for type_name, values in by_type(values_by_type, field, owner).items():
            if owner == "node":
                number = schema.node_number(type_name)
                count = schema.num_nodes[type_name]
            else:
                number = schema.edge_number(type_name)
                count = schema.num_edges[type_name]
            stored_name = f"{field}/{number}"
            type_suffix = of_type(schema.typed, type_name)
            label = field + type_suffix

            if field not in ROW_FIELDS:
                scalars = _as_scalars(values, label, count, owner)
                converted = _as_weights(scalars, label) if field == "weight" else as_times(scalars, label, owner)
                yield stored_name, label, converted
            elif field == "features":
                rows = as_rows(values, label)
                if len(rows) != count:
                    raise _wrong_row_count(f"{label} have", rows, schema, owner, type_name)
                yield stored_name, label, rows
            else:
                for name, named_values in by_name(values, label).items():
                    named_label = f"{field}[{quote(name)}]{type_suffix}"
                    rows = as_rows(named_values, named_label)
                    if len(rows) != count:
                        raise _wrong_row_count(f"{named_label} has", rows, schema, owner, type_name)
                    yield f"{stored_name}/{name}", named_label, rows


def _wrong_row_count(label_and_verb: str, rows: Array, schema: Schema, owner: str, type_name: Any) -> InputError:
    if owner == "node":
        holder = schema.describe(type_name)
        count = schema.num_nodes[type_name]
    else:
        holder = "that type" if schema.typed else "the graph"
        count = schema.num_edges[type_name]
    return InputError(
        f"{label_and_verb} {counted(len(rows), 'row')}, but {holder} has {counted(count, owner)}: "
        f"give one row per {owner}"
    )


def named_arrays(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """The arrays whose stored names start with `prefix`, keyed by the rest of the name."""
    return {name.removeprefix(prefix): unchanged(array) for name, array in arrays.items() if name.startswith(prefix)}


def of_type(typed: bool, name: object) -> str:
    """The suffix " of 'user'" for a message about a heterogeneous graph, and nothing for a homogeneous one."""
    return f" of {quote(name)}" if typed else ""


def by_type(value: object, what: str, owner: str) -> dict[Any, Any]:
    """Validate an optional dict keyed by node type or edge type, and drop the entries that are None."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputError(f"{what} of a heterogeneous graph must be a dict by {owner} type, not {quote(value)}")
    return {type_name: entry for type_name, entry in value.items() if entry is not None}


def by_name(value: object, what: str) -> Mapping[str, Any]:
    """Validate a dict keyed by attribute name."""
    if not isinstance(value, Mapping) or not all(isinstance(name, str) and name for name in value):
        raise InputError(f"{what} must be a dict by name, such as {{'y': labels}}, not {quote(value)}")
    return value


def as_rows(values: object, what: str) -> Array:
    """`values` as an array whose rows can be gathered into a tensor."""
    rows = as_values(values, what)
    if rows.ndim == 0 or not is_tensor_dtype(rows.dtype):
        raise InputError(f"{what} must be numbers of at most 64 bits, arranged in rows, not {quote(values)}")
    if not isinstance(values, list | tuple) or rows.dtype.kind != "f":
        return rows
    # NumPy turns a list of integers into floats if they fit neither int64 nor uint64, which would lose digits.
    exceeds_int64 = rows.size and np.abs(rows).max() >= 2**63
    if exceeds_int64 and all(isinstance(item, int) for item in np.array(values, object).flat):
        raise InputError(f"{what} has integers that fit no single 64-bit type: give it as an array")
    return rows.astype(np.float32)  # as torch.tensor does with Python floats


def require_one_precision(times: Iterable[Array], fractional: bool = False) -> None:
    """Raise if integer times would lose digits by being compared as floats.

    All times are compared as floats if any of these arrays holds floats, or if `fractional` is set.
    """
    arrays = list(times)
    if not fractional and not any(array.dtype.kind == "f" for array in arrays):
        return
    for array in arrays:
        if array.dtype.kind == "i" and ((array > _MAX_EXACT_IN_FLOAT) | (array < -_MAX_EXACT_IN_FLOAT)).any():
            raise InputError("some times are floats, and others are too large for a float: make them all integers")


def as_times(values: Array, what: str, owner: str) -> Array:
    """A validated int64 or float64 copy of `values`. `owner` is what each time belongs to, such as "edge"."""
    if values.dtype.kind == "f":
        _reject_first_invalid(np.isnan(values), values, what, owner, f"every {owner} needs a time")
        return values.astype("<f8")
    times = values.astype("<i8")
    overflowed = (times < 0) != (values < 0)
    _reject_first_invalid(overflowed, values, what, owner, "times must be below 2**63")
    return times


def _as_scalars(values: Any, what: str, count: int, owner: str) -> Array:
    """`values` as an array of one number per node or edge."""
    if str(getattr(values, "dtype", "")) == "torch.bfloat16":
        values = values.float()
    array = as_array(values, what)
    if array.shape != (count,):
        raise InputError(f"{what} has shape {array.shape}: give one value for each of the {count:,} {owner}s")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be numbers, not {array.dtype.name} values: convert them")
    return array


def _as_weights(values: Array, what: str) -> Array:
    weights = values.astype("<f4" if values.dtype == np.float32 else "<f8")
    is_invalid = ~(np.isfinite(weights) & (weights >= 0))
    _reject_first_invalid(is_invalid, values, what, "edge", "weights must be finite and non-negative")
    return weights


def _reject_first_invalid(is_invalid: Array, values: Array, what: str, owner: str, rule: str) -> None:
    if is_invalid.any():
        position = int(is_invalid.argmax())
        raise InputError(f"{what} is {values[position]} at {owner} {position}: {rule}")
