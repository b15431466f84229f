"""Converts a batch, which may be malformed in any way, into arrays that are safe to index with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from hopbench.oracle.violation import Violation
from hopsampler.errors import HopbenchError, listing, quote
from hopsampler.graph.arrays import Array, as_values
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.sampling.spec import Spec


class MalformedError(HopbenchError):
    """The batch violates a rule that the other checks rely on."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.violation = Violation(rule, message)


@dataclass(frozen=True)
class Nodes:
    """A batch's nodes of one type."""

    prefix: str  # names the type at the start of a message; empty on a homogeneous graph
    ids: Array
    x: Array | None
    per_hop: list[int]  # the number of seeds, then the number of nodes that each hop adds
    subgraph_ids: Array | None  # the `batch` field, if the spec asks for several subgraphs


@dataclass(frozen=True)
class Edges:
    """A batch's edges of one type. `row` and `col` are positions among the batch's source and destination nodes."""

    prefix: str
    row: Array
    col: Array
    ids: Array  # all -1 if the batch has none, until `ParsedBatch` looks them up
    per_hop: list[int]  # a single count if the edges are not grouped by hop
    mirrored: Array | None = None

    def hop_slice(self, hop: int) -> slice:
        return slice(sum(self.per_hop[:hop]), sum(self.per_hop[: hop + 1]))


def read_batch(schema: Schema, spec: Spec, batch: object) -> tuple[dict[str, Nodes], dict[EdgeType, Edges]]:
    """Return a batch's nodes and edges by type. Raises MalformedError unless lengths agree and all ids are in range.

    An adapter that could not convert a framework's output passes a `Violation` in place of the batch.
    """
    if isinstance(batch, Violation):
        raise MalformedError(batch.rule, batch.message)
    nodes = _read_nodes(schema, spec, batch)
    return nodes, _read_edges(schema, spec, batch, nodes)


def _read_nodes(schema: Schema, spec: Spec, batch: object) -> dict[str, Nodes]:
    def field(name: str) -> Mapping[str, Any]:
        return field_by_type(schema, batch, name, schema.node_types)

    ids_by_type = field("node")
    features = _features_by_type(schema, batch)
    nodes = {}
    for node_type, num_graph_nodes in schema.num_nodes.items():
        prefix = f"{quote(node_type)}: " if schema.typed else ""
        ids = read_ids(ids_by_type[node_type], f"{prefix}node", num_graph_nodes, "nodes in the graph", spec.id_dtype)
        x = None if features.get(node_type) is None else read_array(features[node_type], f"{prefix}x")
        per_hop = [len(ids)]
        if spec.num_hops:
            counts = field("num_sampled_nodes")[node_type]
            per_hop = _read_counts(counts, f"{prefix}num_sampled_nodes", spec.num_hops + 1, len(ids))
        subgraph_ids = None
        if spec.disjoint or not spec.num_hops:
            subgraph_ids = read_ids(field("batch")[node_type], f"{prefix}batch")
            if len(subgraph_ids) != len(ids):
                raise MalformedError("form", f"{prefix}node and batch have lengths {len(ids), len(subgraph_ids)}")
        nodes[node_type] = Nodes(prefix, ids, x, per_hop, subgraph_ids)
    return nodes


def _features_by_type(schema: Schema, batch: object) -> Mapping[str, Any]:
    x = getattr(batch, "x", None)
    if x is None:
        return {}
    if not schema.typed:
        return {schema.node_types[0]: x}
    if not isinstance(x, Mapping):
        raise MalformedError("form", f"x must be a dict by node type, not {type(x).__name__}")
    return x


def _read_edges(schema: Schema, spec: Spec, batch: object, nodes: dict[str, Nodes]) -> dict[EdgeType, Edges]:
    def field(name: str) -> Mapping[EdgeType, Any]:
        return field_by_type(schema, batch, name, schema.edge_types)

    row_by_type, col_by_type = field("row"), field("col")
    has_ids = spec.edge_ids or getattr(batch, "edge", None) is not None
    ids_by_type = field("edge") if has_ids else {}
    edges = {}
    for edge_type, id_limit in schema.num_edges.items():
        src_type, _, dst_type = edge_type
        prefix = f"{quote(edge_type)}: " if schema.typed else ""
        row = read_ids(
            row_by_type[edge_type], f"{prefix}row", len(nodes[src_type].ids), "nodes in the batch", spec.id_dtype
        )
        col = read_ids(
            col_by_type[edge_type], f"{prefix}col", len(nodes[dst_type].ids), "nodes in the batch", spec.id_dtype
        )
        mirrored = None
        if spec.subgraph == "bidirectional":
            mirrored = read_array(field("mirrored")[edge_type], f"{prefix}mirrored")
            # A mirrored edge has an id of the reverse type.
            id_limit = max(id_limit, schema.num_edges[spec.reverse_of(schema, edge_type) or edge_type])
            if mirrored.dtype != bool or mirrored.shape != row.shape:
                raise MalformedError("form", f"{prefix}mirrored must have one bool per edge")
        ids = np.full(len(row), -1)
        if has_ids:
            ids = read_ids(ids_by_type[edge_type], f"{prefix}edge", id_limit, "edges in the graph", spec.id_dtype)
        if not len(row) == len(col) == len(ids):
            raise MalformedError("form", f"{prefix}row, col and edge have lengths {len(row), len(col), len(ids)}")
        per_hop = [len(ids)]
        if spec.by_hop:
            counts = field("num_sampled_edges")[edge_type]
            per_hop = _read_counts(counts, f"{prefix}num_sampled_edges", spec.num_hops, len(ids))
        edges[edge_type] = Edges(prefix, row, col, ids, per_hop, mirrored)
    return edges


def field_by_type(schema: Schema, batch: object, name: str, types: Sequence[Any]) -> Mapping[Any, Any]:
    """Return a required field as a dict by node or edge type, also on a homogeneous graph."""
    value = getattr(batch, name, None)
    if value is None:
        raise MalformedError("form", f"the batch has no {name}")
    if not schema.typed:
        return {types[0]: value}
    if not isinstance(value, Mapping):
        raise MalformedError("form", f"{name} must be a dict by type, not {type(value).__name__}")
    if mismatched := set(value) ^ set(types):
        raise MalformedError("form", f"{name} must have the graph's types, but differs in {listing(mismatched)}")
    return value


def read_array(value: Any, field: str) -> Array:
    try:
        return as_values(value.cpu() if hasattr(value, "detach") else value, field)
    except (TypeError, ValueError, RuntimeError) as error:
        raise MalformedError("form", f"{field} cannot be read as an array: {error}") from None


def read_ids(
    value: object, field: str, limit: int = 2**31, items: str = "subgraphs at most", dtype: str = "int64"
) -> Array:
    """Read a vector of `dtype` with values from 0 to `limit` - 1, as int64. `items` says what `limit` counts."""
    ids = read_array(value, field)
    if ids.ndim != 1 or ids.dtype != np.dtype(dtype):
        raise MalformedError("form", f"{field} must be one-dimensional {dtype}, not {ids.dtype} of shape {ids.shape}")
    ids = ids.astype(np.int64, copy=False)
    if ids.size and not 0 <= ids.min() <= ids.max() < limit:
        index = int(((ids < 0) | (ids >= limit)).argmax())
        raise MalformedError("range", f"{field}[{index}] is {ids[index]}, but there are {limit} {items}")
    return ids


def _read_counts(value: Any, field: str, length: int, total: int) -> list[int]:
    counts = value.tolist() if hasattr(value, "tolist") else value
    is_valid = (
        isinstance(counts, list | tuple)
        and len(counts) == length
        and all(isinstance(count, Integral) and int(count) >= 0 for count in counts)
        and sum(counts) == total
    )
    if not is_valid:
        raise MalformedError("counts", f"{field} is {quote(value)}, not {length} counts that add up to {total}")
    return [int(count) for count in counts]
