"""Checking the attributes of nodes and edges, and naming the arrays that hold them.

An array is named `field/N`, where N is the number of its node type or edge type, or `field/N/name`.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array, as_array, as_values, is_tensor_dtype
from hopbench.graphs.schema import Schema
from hopbench.processes.limits import require_memory

NODE_FIELDS = ("features", "node_time", "node_attrs")
EDGE_FIELDS = ("weight", "time", "edge_attrs")
# These hold rows of any shape, which are gathered with a batch. The others hold one number each, to sample by.
ROW_FIELDS = ("features", "node_attrs", "edge_attrs")


def split_name(name: str) -> tuple[str, int, str]:
    """The field, the type's number and the attribute's own name. An array of no type has -1."""
    field, _, rest = name.partition("/")
    if field == "graph_attrs" or not rest:
        return field, -1, rest
    number, _, own = rest.partition("/")
    return field, int(number), own


def has_form(field: str, array: Array, count: int) -> bool:
    """Whether a stored attribute has `count` rows, of a kind that its field takes."""
    one_number = array.ndim == 1 and array.dtype.kind in "if"
    return len(array) == count and (is_tensor_dtype(array.dtype) if field in ROW_FIELDS else one_number)


def attribute_arrays(schema: Schema, attributes: Mapping[str, Any]) -> dict[str, Array]:
    """Copies of the attributes, which are given by field and then by type."""
    checked = {name: array for name, _, array in checked_attributes(schema, attributes)}
    size = sum(array.nbytes for array in checked.values())
    require_memory(size, "a copy of this graph's attributes", "leave some out, or use a narrower dtype")
    return {
        name: array.astype(array.dtype.newbyteorder("<"), order="C", copy=name.startswith(ROW_FIELDS))
        for name, array in checked.items()
    }


def checked_attributes(schema: Schema, attributes: Mapping[str, Any]) -> Iterator[tuple[str, str, Array]]:
    """Each attribute's stored name, how a message refers to it, and its values. Rows are not copied."""
    for field, given in attributes.items():
        owner = "node" if field in NODE_FIELDS else "edge"
        for kind, values in by_type(given, field, owner).items():
            number = schema.node_number(kind) if owner == "node" else schema.edge_number(kind)
            count = schema.num_nodes[kind] if owner == "node" else schema.num_edges[kind]
            name, what = f"{field}/{number}", f"{field}{of_type(schema.typed, kind)}"
            if field not in ROW_FIELDS:
                numbers = _one_each(values, what, count, owner)
                yield name, what, _weights(numbers, what) if field == "weight" else as_times(numbers, what, owner)
                continue
            has = schema.describe(kind) if owner == "node" else "that type" if schema.typed else "the graph"
            for own, rows in {"": values}.items() if field == "features" else by_name(values, what).items():
                label = f"{field}[{quote(own)}]{of_type(schema.typed, kind)}" if own else what
                if len(rows := as_rows(rows, label)) != count:
                    raise InputError(
                        f"{label} {'has' if own else 'have'} {counted(len(rows), 'row')}, but {has} has "
                        f"{counted(count, owner)}: give one row {'a node' if owner == 'node' else 'an edge'}"
                    )
                yield f"{name}/{own}" if own else name, label, rows


def named_arrays(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """The arrays whose stored names start with `prefix`, by the rest of those names."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def of_type(typed: bool, name: object) -> str:
    return f" of {quote(name)}" if typed else ""


def by_type(given: object, what: str, kind: str) -> dict[Any, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{what} of a typed graph must be a dict by {kind} type, not {quote(given)}")
    return {name: value for name, value in given.items() if value is not None}


def by_name(given: object, what: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) and name for name in given):
        raise InputError(f"{what} must be a dict by name, such as {{'y': labels}}, not {quote(given)}")
    return given


def as_rows(values: object, what: str) -> Array:
    """`values` as an array that can be gathered into a tensor."""
    rows = as_values(values, what)
    if rows.ndim == 0 or not is_tensor_dtype(rows.dtype):
        raise InputError(f"{what} must be numbers of at most 64 bits, in rows, not {quote(values)}")
    if not isinstance(values, list | tuple) or rows.dtype.kind != "f":
        return rows
    if (
        rows.size
        and np.abs(rows).max() >= 2**63
        and all(isinstance(each, int) for each in np.array(values, object).flat)
    ):
        raise InputError(f"{what} has whole numbers that share no 64-bit type: give it as an array")
    return rows.astype(np.float32)  # as Python's floats become in torch.tensor


def require_one_precision(times: Iterable[Array], fractional: bool = False) -> None:
    """Times are compared as floats if any is one, or if `fractional` says so. None may then lose a digit."""
    times = list(times)
    if fractional or any(own.dtype.kind == "f" for own in times):
        for own in times:
            if own.dtype.kind == "i" and ((own > 2**53) | (own < -(2**53))).any():
                raise InputError("some times are floats, and others too large for one: make them all integers")


def as_times(values: Array, what: str, owner: str) -> Array:
    """A copy of some numbers as int64 or float64."""
    if values.dtype.kind == "f":
        _refuse_first(np.isnan(values), values, what, owner, f"every {owner} needs a time")
        return values.astype("<f8")
    times = values.astype("<i8")
    _refuse_first((times < 0) != (values < 0), values, what, owner, "times are below 2**63")
    return times


def _one_each(values: Any, what: str, count: int, owner: str) -> Array:
    widened = values.float() if str(getattr(values, "dtype", "")) == "torch.bfloat16" else values
    array = as_array(widened, what)
    if array.shape != (count,):
        raise InputError(f"{what} has shape {array.shape}: give one value for each of the {count:,} {owner}s")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be numbers, not {array.dtype.name} values: convert them")
    return array


def _weights(values: Array, what: str) -> Array:
    weights = values.astype("<f4" if values.dtype == np.float32 else "<f8")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    _refuse_first(bad, values, what, "edge", "weights are finite and 0 or more")
    return weights


def _refuse_first(bad: Array, values: Array, what: str, owner: str, rule: str) -> None:
    if bad.any():
        at = int(bad.argmax())
        raise InputError(f"{what} is {values[at]} at {owner} {at}: {rule}")
