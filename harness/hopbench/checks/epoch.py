"""`check_epoch`: whether a loader's batches are each right, and hold each seed once."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hopbench.checks.batch import check_batch
from hopbench.checks.form import MalformedError, read_batch
from hopbench.checks.violation import Violation
from hopbench.errors import quote, whole_number
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph, require_graph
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
    full but the last, and without `shuffle` the seeds must come in the given order.
    """
    schema = require_graph(graph).schema
    batch_size = whole_number("batch_size", batch_size, 1)
    given = seed_lists(schema, seeds)
    total = sum(map(len, given))
    due = total - total % batch_size if drop_last else total

    found: list[Violation] = []
    seen: list[list[Array]] = [[ids[:0]] for ids in given]
    delivered, all_readable = 0, True
    for number, batch in enumerate(batches):
        try:
            nodes = read_batch(schema, spec.num_hops, batch)[0]
        except MalformedError as error:
            violations, all_readable = [error.violation], False
        else:
            own = [typed.ids[: typed.per_hop[0]].copy() for typed in nodes.values()]
            violations = check_batch(graph, spec, as_given(schema, own), batch, ordered)
            size, expected = sum(map(len, own)), min(batch_size, due - delivered)
            if all_readable and (size != expected or not size):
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


def _check_coverage(label: str, wanted: Array, got: Array, shuffle: bool, drop_last: bool) -> Iterator[Violation]:
    ids, which = np.unique(np.concatenate([wanted, got]), return_inverse=True)
    asked, came = (np.bincount(part, minlength=len(ids)) for part in np.split(which, [len(wanted)]))
    if (wrong := came > asked if drop_last else came != asked).any():
        at = int(wrong.argmax())
        yield Violation("each-seed-once", f"{label}seed {ids[at]} came {came[at]} times, not {asked[at]}")
    elif not shuffle and (wrong := got != wanted[: len(got)]).any():
        at = int(wrong.argmax())
        yield Violation("seed-order", f"{label}seed number {at} is {got[at]}, not {wanted[at]}, with no shuffle")
