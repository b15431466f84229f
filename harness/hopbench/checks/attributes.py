"""Whether a batch's features and named attributes are those of its own nodes, edges and graphs, bit for bit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hopbench.checks.form import MalformedError, read_array
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.errors import listing, quote
from hopbench.graphs.arrays import Array, dtype_name

_BYTES_A_PIECE = 1 << 18


def check_attributes(reading: Reading) -> Iterator[Violation]:
    graph, spec = reading.graph, reading.spec
    for name, own in reading.nodes.items():
        rows = graph.features(name) if spec.features else None
        yield from _check_rows("features", f"{own.label}x", "node", own.x, rows, own.ids)
        stored = graph.node_attrs(name) if spec.features else {}
        yield from check_named(f"{own.label}node_attrs", "node", _of_type(reading, "node_attrs", name), stored, own.ids)
    for kind, edges in reading.edges.items():
        given, what = _of_type(reading, "edge_attrs", kind), f"{edges.label}edge_attrs"
        stored = graph.edge_attrs(kind) if spec.features else {}
        if edges.mirrored is None or not stored or (back := spec.reverse_of(graph.schema, kind)) in (kind, None):
            yield from check_named(what, "edge", given, stored, edges.ids)
        else:  # a mirrored edge has the attributes of one of the reverse type, which are laid after this type's
            both = {name: np.concatenate([rows, graph.edge_attrs(back)[name]]) for name, rows in stored.items()}
            yield from check_named(what, "edge", given, both, edges.ids + edges.mirrored * graph.schema.num_edges[kind])


def _of_type(reading: Reading, field: str, kind: object) -> Any:
    given = getattr(reading.batch, field, None)
    return given.get(kind) if reading.graph.typed and isinstance(given, Mapping) else given


def check_named(what: str, noun: str, given: Any, stored: Mapping[str, Array], ids: Array) -> Iterator[Violation]:
    if not isinstance(given := {} if given is None else given, Mapping):
        raise MalformedError("form", f"{what} must be a dict, not {type(given).__name__}")
    if odd := set(given) ^ set(stored):
        yield Violation("attributes", f"{what} must have the graph's names, and differs in {listing(odd)}")
        return
    for name, rows in stored.items():
        own = f"{what}[{quote(name)}]"
        yield from _check_rows("attributes", own, noun, read_array(given[name], own), rows, ids)


def _check_rows(
    rule: str, what: str, noun: str, got: Array | None, rows: Array | None, ids: Array
) -> Iterator[Violation]:
    wanted = "none" if rows is None else f"{dtype_name(rows.dtype)} of {(len(ids), *rows.shape[1:])}"
    if (form := "none" if got is None else f"{dtype_name(got.dtype)} of {got.shape}") != wanted:
        yield Violation(rule, f"{what} is {form}, and should be {wanted}")
    elif got is not None and rows is not None and got.size:
        bits = f"u{min(8, got.itemsize)}"  # so that NaN equals itself
        step = max(1, _BYTES_A_PIECE // got[:1].nbytes)
        for start in range(0, len(got), step):
            own = ids[start : start + step]
            wrong = np.ascontiguousarray(got[start : start + step]).view(bits) != rows.take(own, axis=0).view(bits)
            if wrong.any():
                at = int(wrong.reshape(len(own), -1).any(axis=1).argmax())
                yield Violation(rule, f"{what}[{start + at}] is not the row of {noun} {own[at]}")
                return
