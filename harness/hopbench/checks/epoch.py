"""`check_epoch`: whether a loader's batches are each right, and hold each seed once."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hopbench.checks.batch import check_batch
from hopbench.checks.form import Edges, MalformedError, Nodes, read_batch
from hopbench.checks.violation import Violation
from hopbench.errors import quote, whole_number
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph, require_graph
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.seeds import as_given, seed_lists
from hopbench.sampling.spec import Spec


def check_epoch(
    graph: Graph,
    spec: Spec,
    seeds: Any,
    batches: Iterable[Any],
    batch_size: int,
    shuffle: bool = False,
    drop_last: bool = False,
    ordered: bool = False,
) -> list[Violation]:
    """The rules that one epoch over `seeds` breaks. Empty when it is right.

    Every batch goes through `check_batch`, one at a time, so `batches` may be a loader. Each must be
    full but one, and must not change when the next arrives. Without `shuffle` the seeds must come in the
    given order, and the short batch last.
    """
    schema = require_graph(graph).schema
    batch_size = whole_number("batch_size", batch_size, 1)
    given = seed_lists(schema, seeds)
    total = sum(map(len, given))
    due = total - total % batch_size if drop_last else total

    found: list[Violation] = []
    seen: list[list[Array]] = [[ids[:0]] for ids in given]
    delivered, all_readable = 0, True
    held: tuple[Any, list[tuple[Array, bytes]]] = (None, [])
    for number, batch in enumerate(batches):
        if any(view.tobytes() != content for view, content in held[1]):
            found.append(Violation("held-batch", f"batch {number - 1} changed when batch {number} was made"))
        try:
            nodes, edges = read_batch(schema, spec.num_hops, batch)
        except MalformedError as error:
            violations, all_readable, held = [error.violation], False, (None, [])
        else:
            held = (batch, _glimpses(nodes, edges))
            own = [typed.ids[: typed.per_hop[0]].copy() for typed in nodes.values()]
            violations = check_batch(graph, spec, as_given(schema, own), batch, ordered)
            size, expected = sum(map(len, own)), min(batch_size, due - delivered)
            early_rest = shuffle and size == due % batch_size and not delivered % batch_size
            if all_readable and ((size != expected and not early_rest) or not size):
                violations.append(Violation("batch-size", f"it has {size} seeds, not {max(expected, 0)}"))
            delivered += size
            for pieces, ids in zip(seen, own, strict=True):
                pieces.append(ids)
        found += [Violation(each.rule, f"batch {number}: {each.message}") for each in violations]

    if all_readable:
        if delivered != due:
            found.append(Violation("each-seed-once", f"the epoch has {delivered} seeds, not {due}"))
        for name, wanted, pieces in zip(schema.node_types, given, seen, strict=True):
            label = f"{quote(name)}: " if schema.typed else ""
            found += _check_coverage(label, wanted, np.concatenate(pieces), shuffle, drop_last)
    return found


def _glimpses(nodes: dict[str, Nodes], edges: dict[EdgeType, Edges]) -> list[tuple[Array, bytes]]:
    """Views of a few rows of each of a batch's arrays, with what they hold now."""
    arrays = [array for own in nodes.values() for array in (own.ids, own.x) if array is not None and array.ndim]
    arrays += [array for own in edges.values() for array in (own.row, own.col, own.ids)]
    return [(view := array[:: 1 + len(array) // 256], view.tobytes()) for array in arrays]


def _check_coverage(label: str, wanted: Array, got: Array, shuffle: bool, drop_last: bool) -> Iterator[Violation]:
    ids, which = np.unique(np.concatenate([wanted, got]), return_inverse=True)
    asked, came = (np.bincount(part, minlength=len(ids)) for part in np.split(which, [len(wanted)]))
    if (wrong := came > asked if drop_last else came != asked).any():
        at = int(wrong.argmax())
        yield Violation("each-seed-once", f"{label}seed {ids[at]} came {came[at]} times, not {asked[at]}")
    elif not shuffle and (wrong := got != wanted[: len(got)]).any():
        at = int(wrong.argmax())
        yield Violation("seed-order", f"{label}seed number {at} is {got[at]}, not {wanted[at]}, with no shuffle")
