"""Reading a batch that may be malformed in any way, into arrays that are safe to index with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from hopbench.checks.violation import Violation
from hopbench.errors import HopbenchError, listing, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.schema import EdgeType, Schema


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


@dataclass(frozen=True)
class Edges:
    label: str
    row: Array
    col: Array
    ids: Array
    per_hop: list[int]

    def of_hop(self, hop: int) -> slice:
        return slice(sum(self.per_hop[:hop]), sum(self.per_hop[: hop + 1]))


def read_batch(schema: Schema, num_hops: int, batch: object) -> tuple[dict[str, Nodes], dict[EdgeType, Edges]]:
    """A batch's nodes and edges by type. Lengths agree and every id is in range, or this raises.

    An adapter that could make no batch of what came passes the violation in its place.
    """
    if isinstance(batch, Violation):
        raise MalformedError(batch.rule, batch.message)
    node, node_counts = (_field(schema, batch, name, schema.node_types) for name in ("node", "num_sampled_nodes"))
    row, col, edge, edge_counts = (
        _field(schema, batch, name, schema.edge_types) for name in ("row", "col", "edge", "num_sampled_edges")
    )
    x = getattr(batch, "x", None)
    features = {} if x is None else x if schema.typed else {schema.node_types[0]: x}
    if not isinstance(features, Mapping):
        raise MalformedError("form", f"x must be a dict by node type, not {type(x).__name__}")

    nodes, edges = {}, {}
    for name, size in schema.num_nodes.items():
        label = f"{quote(name)}: " if schema.typed else ""
        ids = _ids(node[name], f"{label}node", size, "the graph's nodes")
        rows = None if features.get(name) is None else _array(features[name], f"{label}x")
        counts = _counts(node_counts[name], f"{label}num_sampled_nodes", num_hops + 1, len(ids))
        nodes[name] = Nodes(label, ids, rows, counts)
    for kind, size in schema.num_edges.items():
        label = f"{quote(kind)}: " if schema.typed else ""
        rows = _ids(row[kind], f"{label}row", len(nodes[kind[0]].ids), "the batch's nodes")
        cols = _ids(col[kind], f"{label}col", len(nodes[kind[2]].ids), "the batch's nodes")
        ids = _ids(edge[kind], f"{label}edge", size, "the graph's edges")
        if not len(rows) == len(cols) == len(ids):
            raise MalformedError("form", f"{label}row, col and edge have lengths {len(rows), len(cols), len(ids)}")
        counts = _counts(edge_counts[kind], f"{label}num_sampled_edges", num_hops, len(ids))
        edges[kind] = Edges(label, rows, cols, ids, counts)
    return nodes, edges


def _field(schema: Schema, batch: object, name: str, types: Sequence[Any]) -> Mapping[Any, Any]:
    if (value := getattr(batch, name, None)) is None:
        raise MalformedError("form", f"the batch has no {name}")
    if not schema.typed:
        return {types[0]: value}
    if not isinstance(value, Mapping):
        raise MalformedError("form", f"{name} must be a dict by type, not {type(value).__name__}")
    if odd := set(value) ^ set(types):
        raise MalformedError("form", f"{name} must have the graph's types, and differs in {listing(odd)}")
    return value


def _array(value: Any, what: str) -> Array:
    try:
        return np.asarray(value.detach().cpu().numpy() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise MalformedError("form", f"{what} cannot be read as an array: {error}") from None


def _ids(value: object, what: str, limit: int, among: str) -> Array:
    ids = _array(value, what)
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
