"""Checking a user's edges and attributes, and copying them into a graph's named arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hopbench.errors import InputError, counted, quote, whole_number
from hopbench.graphs.arrays import Array, as_array, as_ids, check_range
from hopbench.graphs.index import IndexTypes, build_index, bytes_to_build
from hopbench.graphs.schema import EdgeType, Schema
from hopbench.processes.limits import require_memory


def build(
    typed: bool, edges: object, num_nodes: object, weight: object, time: object, features: object
) -> tuple[Schema, dict[str, Array]]:
    """A graph's schema and arrays. Every argument but `typed` is a dict by type, or None."""
    pairs = {
        _edge_type(name): _endpoints(pair, _of(typed, name)) for name, pair in _by_type(edges, "edges", "edge").items()
    }
    rows = {
        _node_type(name): _feature_rows(values, f"features{_of(typed, name)}")
        for name, values in _by_type(features, "features", "node").items()
    }
    counts = _node_counts(typed, pairs, rows, _by_type(num_nodes, "num_nodes", "node"))
    schema = Schema(typed, counts, {name: len(pairs[name][0]) for name in sorted(pairs)})
    for (source, _, destination), (src, dst) in pairs.items():
        check_range(src, counts[source], "source id", schema.describe(source))
        check_range(dst, counts[destination], "destination id", schema.describe(destination))
    require_memory(
        bytes_to_build(schema) + sum(values.nbytes for values in rows.values()),
        f"a graph of {counted(sum(counts.values()), 'node')} and {counted(schema.edge_starts[-1], 'edge')}",
        "if its ids are sparse, renumber them from 0",
    )

    arrays = {}
    for name, values in rows.items():
        number = schema.node_number(name)
        if len(values) != counts[name]:
            raise InputError(
                f"features have {counted(len(values), 'row')}, but {schema.describe(name)} has "
                f"{counted(counts[name], 'node')}: give one row a node"
            )
        arrays[f"features/{number}"] = values.astype(values.dtype.newbyteorder("<"), order="C")
    for field, given, convert in (("weight", weight, _weights), ("time", time, _times)):
        for kind, values in _by_type(given, field, "edge").items():
            number = schema.edge_number(kind)
            what = f"{field}{_of(typed, kind)}"
            arrays[f"{field}/{number}"] = convert(_per_edge(values, what, schema.num_edges[kind]), what)
    for end, field in enumerate(("src", "dst")):
        arrays[field] = np.empty(schema.edge_starts[-1], IndexTypes.of(schema).node)
        for kind, start in zip(schema.edge_types, schema.edge_starts, strict=False):
            arrays[field][start : start + schema.num_edges[kind]] = pairs[kind][end]
    arrays["offsets"], arrays["in_edges"] = build_index(schema, arrays["src"], arrays["dst"])
    return schema, arrays


def _of(typed: bool, name: object) -> str:
    return f" of {quote(name)}" if typed else ""


def _by_type(given: object, what: str, kind: str) -> dict[Any, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{what} of a typed graph must be a dict by {kind} type, not {quote(given)}")
    return {name: value for name, value in given.items() if value is not None}


def _node_type(name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f"a node type must be a string, not {quote(name)}")
    return str(name)


def _edge_type(name: object) -> EdgeType:
    if not (isinstance(name, tuple) and len(name) == 3 and all(isinstance(part, str) for part in name)):
        raise InputError(f"an edge type must be three strings (source, relation, destination): {quote(name)}")
    return (str(name[0]), str(name[1]), str(name[2]))


def _endpoints(pair: Any, of: str) -> tuple[Array, Array]:
    try:
        src, dst = pair
    except (TypeError, ValueError):
        raise InputError(f"edges{of} must be a pair (src, dst), not {quote(pair)}") from None
    src, dst = as_ids(src, f"src{of}"), as_ids(dst, f"dst{of}")
    if len(src) != len(dst):
        raise InputError(f"src{of} has {counted(len(src), 'id')} and dst has {len(dst):,}: give one an edge")
    return src, dst


def _node_counts(
    typed: bool, pairs: dict[EdgeType, tuple[Array, Array]], rows: dict[str, Array], given: dict[Any, Any]
) -> dict[str, int]:
    """Each type's size: as given, else its rows of features, else its highest id plus one."""
    counts: dict[str, int] = {}
    for (source, _, destination), (src, dst) in pairs.items():
        for name, ids in ((source, src), (destination, dst)):
            counts[name] = max(counts.get(name, 0), int(ids.max()) + 1 if ids.size else 0)
    for name, count in given.items():
        counts[_node_type(name)] = whole_number(f"num_nodes{_of(typed, name)}", count, 0)
    counts |= {name: len(values) for name, values in rows.items() if name in counts and name not in given}
    if not counts:
        raise InputError("a typed graph needs at least one type: edges and num_nodes are both empty")
    if sum(counts.values()) >= 2**62:
        raise InputError(f"{sum(counts.values()):,} nodes are too many: renumber the ids from 0")
    return dict(sorted(counts.items()))


def _feature_rows(values: object, what: str) -> Array:
    rows = as_array(values, what)
    if rows.ndim == 0 or rows.dtype.kind not in "biuf" or rows.dtype.itemsize > 8:
        raise InputError(f"{what} must be numbers of at most 64 bits, one row a node, not {quote(values)}")
    # Python's floats become float32, as they do in torch.tensor.
    return rows.astype(np.float32) if isinstance(values, list | tuple) and rows.dtype.kind == "f" else rows


def _per_edge(values: object, what: str, count: int) -> Array:
    array = as_array(values, what)
    if array.shape != (count,):
        raise InputError(f"{what} has shape {array.shape}: give one value for each of the {count:,} edges")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be numbers, not {array.dtype.name} values: convert them")
    return array


def _weights(values: Array, what: str) -> Array:
    weights = values.astype("<f4" if values.dtype == np.float32 else "<f8")
    _refuse_first(~(np.isfinite(weights) & (weights >= 0)), values, what, "weights are finite and 0 or more")
    return weights


def _times(values: Array, what: str) -> Array:
    if values.dtype.kind == "f":
        _refuse_first(np.isnan(values), values, what, "every edge needs a time")
        return values.astype("<f8")
    times = values.astype("<i8")
    _refuse_first((times < 0) != (values < 0), values, what, "times are below 2**63")
    return times


def _refuse_first(bad: Array, values: Array, what: str, rule: str) -> None:
    if bad.any():
        edge = int(bad.argmax())
        raise InputError(f"{what} is {values[edge]} at edge {edge}: {rule}")
