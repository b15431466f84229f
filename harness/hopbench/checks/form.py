"""Reading a batch that may be malformed in any way, into arrays that are safe to index with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from hopbench.checks.violation import Violation
from hopbench.errors import HopbenchError, listing, quote
from hopbench.graphs.arrays import Array, as_values
from hopbench.graphs.schema import EdgeType, Schema
from hopbench.sampling.spec import Spec


class MalformedError(HopbenchError):
    """The batch breaks a rule that the other checks rely on."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.violation = Violation(rule, message)


@dataclass(frozen=True)
class Nodes:
    label: str  # the type, as a prefix for messages
    ids: Array
    x: Array | None
    per_hop: list[int]
    owners: Array | None  # each node's subgraph, where the spec has several


@dataclass(frozen=True)
class Edges:
    label: str
    row: Array
    col: Array
    ids: Array
    per_hop: list[int]  # one count, where edges do not come hop by hop
    mirrored: Array | None = None

    def of_hop(self, hop: int) -> slice:
        return slice(sum(self.per_hop[:hop]), sum(self.per_hop[: hop + 1]))


def read_batch(schema: Schema, spec: Spec, batch: object) -> tuple[dict[str, Nodes], dict[EdgeType, Edges]]:
    """A batch's nodes and edges by type. Lengths agree and every id is in range, or this raises.

    An adapter that could make no batch of what came passes the violation in its place.
    """
    if isinstance(batch, Violation):
        raise MalformedError(batch.rule, batch.message)
    nodes = _read_nodes(schema, spec, batch)
    row, col, edge = (field_by_type(schema, batch, name, schema.edge_types) for name in ("row", "col", "edge"))
    edges = {}
    for kind, size in schema.num_edges.items():
        label = f"{quote(kind)}: " if schema.typed else ""
        rows = read_ids(row[kind], f"{label}row", len(nodes[kind[0]].ids), "the batch's nodes")
        cols = read_ids(col[kind], f"{label}col", len(nodes[kind[2]].ids), "the batch's nodes")
        mirrored = None
        if spec.subgraph == "bidirectional":
            mirrored = read_array(field_by_type(schema, batch, "mirrored", schema.edge_types)[kind], f"{label}mirrored")
            size = max(size, schema.num_edges[spec.reverse_of(schema, kind) or kind])
            if mirrored.dtype != bool or mirrored.shape != rows.shape:
                raise MalformedError("form", f"{label}mirrored must be one bool for each edge")
        ids = read_ids(edge[kind], f"{label}edge", size, "the graph's edges")
        if not len(rows) == len(cols) == len(ids):
            raise MalformedError("form", f"{label}row, col and edge have lengths {len(rows), len(cols), len(ids)}")
        counts = [len(ids)]
        if spec.by_hop:
            given = field_by_type(schema, batch, "num_sampled_edges", schema.edge_types)[kind]
            counts = _counts(given, f"{label}num_sampled_edges", spec.num_hops, len(ids))
        edges[kind] = Edges(label, rows, cols, ids, counts, mirrored)
    return nodes, edges


def _read_nodes(schema: Schema, spec: Spec, batch: object) -> dict[str, Nodes]:
    node, x = field_by_type(schema, batch, "node", schema.node_types), getattr(batch, "x", None)
    features = {} if x is None else x if schema.typed else {schema.node_types[0]: x}
    if not isinstance(features, Mapping):
        raise MalformedError("form", f"x must be a dict by node type, not {type(x).__name__}")
    nodes = {}
    for name, size in schema.num_nodes.items():
        label = f"{quote(name)}: " if schema.typed else ""
        ids = read_ids(node[name], f"{label}node", size, "the graph's nodes")
        rows = None if features.get(name) is None else read_array(features[name], f"{label}x")
        counts, owners = [len(ids)], None
        if spec.num_hops:
            given = field_by_type(schema, batch, "num_sampled_nodes", schema.node_types)[name]
            counts = _counts(given, f"{label}num_sampled_nodes", spec.num_hops + 1, len(ids))
        if spec.disjoint or not spec.num_hops:
            owners = read_ids(field_by_type(schema, batch, "batch", schema.node_types)[name], f"{label}batch")
            if len(owners) != len(ids):
                raise MalformedError("form", f"{label}node and batch have lengths {len(ids), len(owners)}")
        nodes[name] = Nodes(label, ids, rows, counts, owners)
    return nodes


def field_by_type(schema: Schema, batch: object, name: str, types: Sequence[Any]) -> Mapping[Any, Any]:
    if (value := getattr(batch, name, None)) is None:
        raise MalformedError("form", f"the batch has no {name}")
    if not schema.typed:
        return {types[0]: value}
    if not isinstance(value, Mapping):
        raise MalformedError("form", f"{name} must be a dict by type, not {type(value).__name__}")
    if odd := set(value) ^ set(types):
        raise MalformedError("form", f"{name} must have the graph's types, and differs in {listing(odd)}")
    return value


def read_array(value: Any, what: str) -> Array:
    try:
        return as_values(value.cpu() if hasattr(value, "detach") else value, what)
    except (TypeError, ValueError, RuntimeError) as error:
        raise MalformedError("form", f"{what} cannot be read as an array: {error}") from None


def read_ids(value: object, what: str, limit: int = 2**31, among: str = "subgraphs at most") -> Array:
    ids = read_array(value, what)
    if ids.ndim != 1 or ids.dtype != np.int64:
        raise MalformedError("form", f"{what} must be int64 of one dimension, not {ids.dtype} of {ids.shape}")
    if ids.size and not 0 <= ids.min() <= ids.max() < limit:
        at = int(((ids < 0) | (ids >= limit)).argmax())
        raise MalformedError("range", f"{what}[{at}] is {ids[at]}, but {among} number {limit}")
    return ids


def _counts(value: Any, what: str, length: int, total: int) -> list[int]:
    counts = value.tolist() if hasattr(value, "tolist") else value
    if not (
        isinstance(counts, list | tuple)
        and len(counts) == length
        and all(isinstance(count, Integral) and int(count) >= 0 for count in counts)
        and sum(counts) == total
    ):
        raise MalformedError("counts", f"{what} is {quote(value)}, not {length} counts that add up to {total}")
    return [int(count) for count in counts]
