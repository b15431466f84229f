"""`check_epoch`: whether a loader's batches are each right, and hold each seed once."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hopbench.checks.batch import violations_of
from hopbench.checks.form import Edges, MalformedError, Nodes, read_ids
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.errors import quote, whole_number
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph, require_graph
from hopbench.graphs.schema import EdgeType, Schema
from hopbench.sampling.gpu_seeds import on_host
from hopbench.sampling.seeds import Seeds, every_seed, read_seeds
from hopbench.sampling.spec import WHOLE, Spec, require_spec

# Seeds as parallel arrays: the ids, or the links' two ends, and then their times and labels if they have any.
_Columns = list[Array]


def check_epoch(
    graph: Graph,
    spec: Spec,
    seeds: Any,
    batches: Iterable[Any],
    batch_size: int,
    shuffle: bool = False,
    drop_last: bool = False,
    ordered: bool = False,
    seed_time: Any = None,
) -> list[Violation]:
    """The rules that one epoch over `seeds` breaks. Empty when it is right.

    Every batch goes through `check_batch`, one at a time, so `batches` may be a loader. Each must be
    full but one, and must not change when the next arrives. Without `shuffle` the seeds must come in the
    given order, and the short batch last.
    """
    schema = require_graph(graph).schema
    batch_size = whole_number("batch_size", batch_size, 1)
    seeds, seed_time = on_host(seeds, seed_time)
    given = read_seeds(graph, require_spec(spec), every_seed(graph, spec) if seeds is None else seeds, seed_time)
    total, wanted = len(given), _groups(schema, spec, given)
    due = total - total % batch_size if drop_last else total

    found: list[Violation] = []
    seen = {label: [[column[:0] for column in columns]] for label, columns in wanted.items()}
    delivered, all_readable = 0, True
    held: tuple[Any, list[tuple[Array, bytes]]] = (None, [])
    for number, batch in enumerate(batches):
        if any(view.tobytes() != content for view, content in held[1]):
            found.append(Violation("held-batch", f"batch {number - 1} changed when batch {number} was made"))
        try:
            reading = Reading.of_own_seeds(graph, spec, batch, given)
            violations = [*violations_of(reading, ordered), *_check_input_id(reading, wanted)]
        except MalformedError as error:
            violations, all_readable, held = [error.violation], False, (None, [])
        else:
            held = (batch, _glimpses(reading.nodes, reading.edges))
            size, expected = len(reading.seeds), min(batch_size, due - delivered)
            early_rest = shuffle and size == due % batch_size and not delivered % batch_size
            if all_readable and ((size != expected and not early_rest) or not size):
                violations.append(Violation("batch-size", f"it has {size} seeds, not {max(expected, 0)}"))
            delivered += size
            for label, columns in _groups(schema, spec, reading.seeds).items():
                seen[label].append(columns)
        found += [Violation(each.rule, f"batch {number}: {each.message}") for each in violations]

    if all_readable:
        if delivered != due:
            found.append(Violation("each-seed-once", f"the epoch has {delivered} seeds, not {due}"))
        for label, columns in wanted.items():
            found += _check_coverage(label, [columns, *seen[label]], given.relation is not None, shuffle, drop_last)
    return found


def _groups(schema: Schema, spec: Spec, seeds: Seeds) -> dict[str, _Columns]:
    """The seeds of each type, under a prefix for messages."""
    if not schema.typed or seeds.relation is not None or spec.subgraph == WHOLE:
        return {"": [column for column in (*seeds.lists, seeds.time, seeds.label) if column is not None]}
    times = {} if seeds.time is None else seeds.by_type(schema, seeds.time)
    by_type = zip(schema.node_types, seeds.lists, strict=True)
    return {f"{quote(name)}: ": [ids, *([times[name]] if times else [])] for name, ids in by_type}


def _check_input_id(reading: Reading, wanted: dict[str, _Columns]) -> Iterator[Violation]:
    """Where a batch has an `input_id`, it must lead to the batch's own seeds."""
    if (stated := getattr(reading.batch, "input_id", None)) is None:
        return
    by_label = (
        {f"{quote(name)}: ": own for name, own in stated.items()} if isinstance(stated, Mapping) else {"": stated}
    )
    for label, columns in _groups(reading.graph.schema, reading.spec, reading.seeds).items():
        places = read_ids(by_label.get(label), f"{label}input_id", len(wanted[label][0]), "the seeds")
        ids = columns[: 1 + (reading.seeds.relation is not None)]
        if not all(np.array_equal(given[places], own) for given, own in zip(wanted[label], ids, strict=False)):
            yield Violation("each-seed-once", f"{label}input_id does not lead to the batch's seeds")


def _glimpses(nodes: dict[str, Nodes], edges: dict[EdgeType, Edges]) -> list[tuple[Array, bytes]]:
    """Views of a few rows of each of a batch's arrays, with what they hold now."""
    arrays = [array for own in nodes.values() for array in (own.ids, own.x) if array is not None and array.ndim]
    arrays += [array for own in edges.values() for array in (own.row, own.col, own.ids)]
    return [(view := array[:: 1 + len(array) // 256], view.tobytes()) for array in arrays]


def _check_coverage(
    label: str, parts: list[_Columns], of_links: bool, shuffle: bool, drop_last: bool
) -> Iterator[Violation]:
    """`parts` has the seeds that were asked for, and then each batch's."""
    if len({tuple(column.shape[1:] for column in part) for part in parts}) > 1:
        yield Violation("links", "link_label does not have the shape of the seed links' labels")
        return
    columns = [np.concatenate(pieces, dtype=pieces[0].dtype, casting="unsafe") for pieces in zip(*parts, strict=True)]
    if not (count := len(columns[0])):
        return
    rows = np.hstack([column.reshape(count, -1).view(np.uint8) for column in columns])
    firsts, which = np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], return_index=True, return_inverse=True)[1:]
    wanted, got = np.split(which, [len(parts[0][0])])

    def named(seed: int) -> str:
        values = [str(column[firsts[seed]].tolist()) for column in columns]
        return ">".join(values[: 1 + of_links]) + "".join(f" with {value}" for value in values[1 + of_links :])

    asked, came = (np.bincount(part, minlength=len(firsts)) for part in (wanted, got))
    if (wrong := came > asked if drop_last else came != asked).any():
        at = int(wrong.argmax())
        yield Violation("each-seed-once", f"{label}seed {named(at)} came {came[at]} times, not {asked[at]}")
    elif not shuffle and (wrong := got != wanted[: len(got)]).any():
        at = int(wrong.argmax())
        order = f"is {named(got[at])}, not {named(wanted[at])}, with no shuffle"
        yield Violation("seed-order", f"{label}seed number {at} {order}")
