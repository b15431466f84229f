"""Validates that a batch's features and named attributes equal the graph's rows for its ids, bit for bit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hopbench.oracle.batch_arrays import MalformedError, read_array
from hopbench.oracle.edge_lookup import edges_between
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation
from hopsampler.errors import listing, quote
from hopsampler.graph.arrays import Array, dtype_name
from hopsampler.graph.schema import EdgeType

_CHUNK_BYTES = 1 << 18


def check_attributes(parsed: ParsedBatch) -> Iterator[Violation]:
    for node_type in parsed.nodes:
        yield from _check_node_attributes(parsed, node_type)
    for edge_type in parsed.edges:
        yield from _check_edge_attributes(parsed, edge_type)


def _check_node_attributes(parsed: ParsedBatch, node_type: str) -> Iterator[Violation]:
    nodes = parsed.nodes[node_type]
    features = parsed.graph.features(node_type) if parsed.spec.features else None
    if nodes.x is not None or not _has_only_some(parsed):
        yield from _check_rows("features", f"{nodes.prefix}x", "node", nodes.x, features, nodes.ids)
    stored = parsed.graph.node_attrs(node_type) if parsed.spec.features else {}
    gathered = _field_of_type(parsed, "node_attrs", node_type)
    stored = _expected(parsed, stored, gathered)
    yield from check_named_attributes(f"{nodes.prefix}node_attrs", "node", gathered, stored, nodes.ids)


def _check_edge_attributes(parsed: ParsedBatch, edge_type: EdgeType) -> Iterator[Violation]:
    graph = parsed.graph
    edges = parsed.edges[edge_type]
    gathered = _field_of_type(parsed, "edge_attrs", edge_type)
    stored = _expected(parsed, graph.edge_attrs(edge_type) if parsed.spec.features else {}, gathered)
    row_ids = edges.ids
    if stored and not parsed.spec.edge_ids:
        gathered, row_ids = _without_parallel_edges(parsed, edge_type, gathered)
    if edges.mirrored is not None and stored:
        reverse_type = parsed.spec.reverse_of(graph.schema, edge_type)
        if reverse_type not in (edge_type, None):
            # A mirrored edge has the attributes of an edge of the reverse type, so those rows are appended.
            reverse_rows = graph.edge_attrs(reverse_type)
            stored = {name: np.concatenate([rows, reverse_rows[name]]) for name, rows in stored.items()}
            row_ids = edges.ids + edges.mirrored * graph.schema.num_edges[edge_type]
    yield from check_named_attributes(f"{edges.prefix}edge_attrs", "edge", gathered, stored, row_ids)


def _without_parallel_edges(parsed: ParsedBatch, edge_type: EdgeType, gathered: Any) -> tuple[Any, Array]:
    """The attributes and the ids of the edges that their endpoints identify, for a batch that gives no ids."""
    edge_ids = parsed.edges[edge_type].ids
    is_unique = (
        edges_between(parsed.graph, edge_type, *(ends[edge_ids] for ends in parsed.graph.edges(edge_type))).counts == 1
    )
    if not isinstance(gathered, Mapping):
        return gathered, edge_ids
    arrays = {name: read_array(rows, "edge_attrs") for name, rows in gathered.items()}
    if any(rows.shape[:1] != is_unique.shape for rows in arrays.values()):
        return gathered, edge_ids
    return {name: rows[is_unique] for name, rows in arrays.items()}, edge_ids[is_unique]


def _has_only_some(parsed: ParsedBatch) -> bool:
    return getattr(parsed.batch, "has_only_some_attributes", False)


def _expected(parsed: ParsedBatch, stored: dict[str, Array], gathered: Any) -> dict[str, Array]:
    return {name: stored[name] for name in gathered or ()} if _has_only_some(parsed) else stored


def _field_of_type(parsed: ParsedBatch, field: str, node_or_edge_type: object) -> Any:
    value = getattr(parsed.batch, field, None)
    if parsed.graph.typed and isinstance(value, Mapping):
        return value.get(node_or_edge_type)
    return value


def check_named_attributes(
    field: str, noun: str, gathered: Any, stored: Mapping[str, Array], ids: Array
) -> Iterator[Violation]:
    """Compare the batch's dict `gathered` with rows `ids` of the graph's `stored`. `noun` says what an id refers to."""
    if gathered is None:
        gathered = {}
    if not isinstance(gathered, Mapping):
        raise MalformedError("form", f"{field} must be a dict, not {type(gathered).__name__}")
    if mismatched := set(gathered) ^ set(stored):
        yield Violation("attributes", f"{field} must have the graph's attributes, but differs in {listing(mismatched)}")
        return
    for name, rows in stored.items():
        entry = f"{field}[{quote(name)}]"
        yield from _check_rows("attributes", entry, noun, read_array(gathered[name], entry), rows, ids)


def _check_rows(
    rule: str, field: str, noun: str, gathered: Array | None, stored: Array | None, ids: Array
) -> Iterator[Violation]:
    expected_form = "none" if stored is None else f"{dtype_name(stored.dtype)} of shape {(len(ids), *stored.shape[1:])}"
    actual_form = "none" if gathered is None else f"{dtype_name(gathered.dtype)} of shape {gathered.shape}"
    if actual_form != expected_form:
        yield Violation(rule, f"{field} is {actual_form}, but should be {expected_form}")
        return
    if gathered is None or stored is None or not gathered.size:
        return
    bits = f"u{min(8, gathered.itemsize)}"  # compared as integers, so that NaN equals itself
    chunk_rows = max(1, _CHUNK_BYTES // gathered[:1].nbytes)
    for start in range(0, len(gathered), chunk_rows):
        chunk_ids = ids[start : start + chunk_rows]
        chunk = np.ascontiguousarray(gathered[start : start + chunk_rows])
        wrong = chunk.view(bits) != stored.take(chunk_ids, axis=0).view(bits)
        if wrong.any():
            index = int(wrong.reshape(len(chunk_ids), -1).any(axis=1).argmax())
            yield Violation(rule, f"{field}[{start + index}] is not the row of {noun} {chunk_ids[index]}")
            return
