"""`check_epoch` validates every batch of an epoch, and that the batches contain each seed exactly once."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hopbench.oracle.batch import violations_of
from hopbench.oracle.batch_arrays import MalformedError, read_array, read_ids
from hopbench.oracle.conversion.any_batch import converted
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation, unwaived, waived_rules
from hopbench.oracle.walks import ParsedWalks
from hopsampler.errors import InputError, quote, whole_number
from hopsampler.graph.arrays import Array, as_array
from hopsampler.graph.graph import Graph, require_graph
from hopsampler.graph.schema import Schema
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.gpu_seeds import on_host
from hopsampler.sampling.seeds import Seeds, every_seed, read_seeds
from hopsampler.sampling.spec import WHOLE, Spec, require_spec

# Seeds as parallel arrays: the node ids or the links' two endpoints, followed by times and labels if there are any.
_Columns = list[Array]
_SNAPSHOT_ROWS = 256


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
    waive: Collection[str] = (),
) -> list[Violation]:
    """Return the rules that one epoch over `seeds` violates. The list is empty if the epoch is correct.

    Batches are validated one at a time, as by `check_batch`, so `batches` may be a loader. All batches but one must
    be full, and a batch must not change when the next one arrives. Without `shuffle`, the seeds must come in the
    given order, with the partial batch last. `seeds` may be a boolean mask, or a dict of them.
    """
    batch_size = whole_number("batch_size", batch_size, 1)
    waived = waived_rules(waive)
    seeds, seed_time = on_host(seeds, seed_time)
    if seeds is None:
        seeds = every_seed(require_graph(graph), require_spec(spec))
    epoch_seeds = read_seeds(require_graph(graph), require_spec(spec), _ids_of_masks(graph, seeds), seed_time)
    epoch = EpochCheck(graph, spec, epoch_seeds, batch_size, shuffle, drop_last, waived)
    violations = [violation for batch in batches for violation in epoch.add(batch, ordered)]
    return unwaived(violations + epoch.finish(), waived)


def _ids_of_masks(graph: Graph, seeds: Any, node_type: Any = None) -> Any:
    if isinstance(seeds, Mapping):
        return {name: _ids_of_masks(graph, of_type, name) for name, of_type in seeds.items()}
    if "bool" not in str(getattr(seeds, "dtype", "")):
        return seeds
    num_nodes = graph.schema.num_nodes[graph.node_types[graph.schema.node_number(node_type)]]
    if tuple(seeds.shape) != (num_nodes,):
        raise InputError(f"the mask has shape {tuple(seeds.shape)} for {num_nodes:,} nodes: give one value per node")
    return np.flatnonzero(as_array(seeds, "seeds"))


class EpochCheck:
    """Validates the batches of one epoch as they arrive. With no `batch_size`, they may have any size."""

    def __init__(
        self,
        graph: Graph,
        spec: Spec,
        seeds: Seeds,
        batch_size: int | None,
        shuffle: bool,
        drop_last: bool,
        waived: Collection[str] = (),
    ) -> None:
        self._waived = waived
        self._graph, self._spec, self._seeds = graph, spec, seeds
        self._batch_size, self._shuffle, self._drop_last = batch_size, shuffle, drop_last
        self._requested = _seed_columns(graph.schema, spec, seeds)
        self._num_expected = len(seeds) - (len(seeds) % batch_size if drop_last and batch_size else 0)
        self._delivered = {prefix: [[column[:0] for column in columns]] for prefix, columns in self._requested.items()}
        self._num_delivered = self._num_batches = 0
        self._all_readable = True
        self._previous: _Snapshot | None = None
        self._previous_name = ""

    def add(self, batch: Any, ordered: bool = False, name: str | None = None) -> list[Violation]:
        name = name or f"batch {self._num_batches}"
        self._num_batches += 1
        violations = []
        if self._previous is not None and self._previous.has_changed():
            violations.append(Violation("held-batch", f"{self._previous_name} changed when {name} was produced"))
        self._previous_name = name
        try:
            found = self._validate(batch, ordered)
        except MalformedError as error:
            found = [error.violation]
            self._all_readable = False
            self._previous = None
        return violations + [Violation(violation.rule, f"{name}: {violation.message}") for violation in found]

    def _parse(self, batch: Any) -> ParsedBatch | ParsedWalks:
        if isinstance(self._spec, WalkSpec):
            return ParsedWalks.parse(self._graph, self._spec, None, batch)
        spec, batch = converted(self._graph, self._spec, self._seeds, batch)
        return ParsedBatch.parse_with_claimed_seeds(self._graph, spec, batch, self._seeds)

    def _validate(self, batch: Any, ordered: bool) -> list[Violation]:
        parsed = self._parse(batch)
        violations = [*violations_of(parsed, ordered, self._waived), *_check_input_id(parsed, self._requested)]
        self._previous = _Snapshot(parsed)
        size = len(parsed.seeds)
        if self._all_readable and self._batch_size:
            violations += _check_size(size, self._batch_size, self._num_delivered, self._num_expected, self._shuffle)
        self._num_delivered += size
        for prefix, columns in _seed_columns(self._graph.schema, parsed.spec, parsed.seeds).items():
            self._delivered[prefix].append(columns)
        return violations

    def finish(self) -> list[Violation]:
        """Compare the seeds of all the epoch's batches with those that were asked for."""
        violations = []
        if self._all_readable and self._num_delivered != self._num_expected:
            problem = f"the epoch has {self._num_delivered} seeds, not {self._num_expected}"
            violations.append(Violation("each-seed-once", problem))
        return violations + self._coverage_violations(self._shuffle, may_lack_some=self._drop_last)

    def finish_sample(self, has_gaps: bool) -> list[Violation]:
        """`finish` for some of the epoch's batches. Unless `has_gaps`, they are its first ones."""
        return self._coverage_violations(self._shuffle or has_gaps, may_lack_some=True)

    def _coverage_violations(self, shuffle: bool, may_lack_some: bool) -> list[Violation]:
        num_id_columns = _num_id_columns(self._seeds)
        violations: list[Violation] = []
        for prefix, columns in self._requested.items() if self._all_readable else ():
            delivered = self._delivered[prefix]
            violations += _check_coverage(prefix, columns, delivered, num_id_columns, shuffle, may_lack_some)
        return violations


class _Snapshot:
    """Keeps a batch alive, with a copy of some rows of each array, to detect a loader that reuses its memory."""

    def __init__(self, parsed: ParsedBatch | ParsedWalks) -> None:
        self._batch = parsed.batch
        arrays = parsed.id_arrays()
        if isinstance(parsed, ParsedBatch):
            arrays += [nodes.x for nodes in parsed.nodes.values() if nodes.x is not None and nodes.x.ndim]
        self._views = [array[:: 1 + len(array) // _SNAPSHOT_ROWS] for array in arrays]
        self._contents = [view.tobytes() for view in self._views]

    def has_changed(self) -> bool:
        return any(view.tobytes() != content for view, content in zip(self._views, self._contents, strict=True))


def _seed_columns(schema: Schema, spec: Spec, seeds: Seeds) -> dict[str, _Columns]:
    """Split the seeds by node type. Each key is the prefix for messages about that type."""
    if not schema.typed or seeds.relation is not None or spec.subgraph == WHOLE:
        return {"": [column for column in (*seeds.lists, seeds.time, seeds.label) if column is not None]}
    if spec.seed_type:
        return {"": [seeds.lists[schema.node_number(spec.seed_type)]]}
    times = {} if seeds.time is None else seeds.by_type(schema, seeds.time)
    return {
        f"{quote(node_type)}: ": [ids, times[node_type]] if times else [ids]
        for node_type, ids in zip(schema.node_types, seeds.lists, strict=True)
    }


def _num_id_columns(seeds: Seeds) -> int:
    return 1 if seeds.relation is None else 2


def _check_size(
    size: int, batch_size: int, num_delivered: int, num_expected: int, shuffle: bool
) -> Iterator[Violation]:
    expected_size = min(batch_size, num_expected - num_delivered)
    # With shuffling, the one partial batch may come at any point.
    is_early_partial = shuffle and size == num_expected % batch_size and num_delivered % batch_size == 0
    if size == 0 or (size != expected_size and not is_early_partial):
        yield Violation("batch-size", f"it has {size} seeds, not {max(expected_size, 0)}")


def _check_input_id(parsed: ParsedBatch | ParsedWalks, requested: dict[str, _Columns]) -> Iterator[Violation]:
    """If a batch has `input_id`, indexing the epoch's seeds with it must give the batch's seeds.

    It may also hold the seeds' own ids, as PyG's does for seeds that were given as a mask.
    """
    input_id = getattr(parsed.batch, "input_id", None)
    if input_id is None:
        return
    if isinstance(input_id, Mapping):
        by_prefix = {f"{quote(node_type)}: ": ids for node_type, ids in input_id.items()}
    else:
        by_prefix = {"": input_id}
    for prefix, columns in _seed_columns(parsed.graph.schema, parsed.spec, parsed.seeds).items():
        if np.array_equal(read_array(by_prefix.get(prefix), f"{prefix}input_id"), columns[0]):
            continue
        indexes = read_ids(by_prefix.get(prefix), f"{prefix}input_id", len(requested[prefix][0]), "seeds")
        id_columns = zip(requested[prefix], columns[: _num_id_columns(parsed.seeds)], strict=False)
        if not all(np.array_equal(epoch_ids[indexes], batch_ids) for epoch_ids, batch_ids in id_columns):
            yield Violation("each-seed-once", f"{prefix}input_id does not point to the batch's seeds")


def _check_coverage(
    prefix: str, requested: _Columns, delivered: list[_Columns], num_id_columns: int, shuffle: bool, may_lack_some: bool
) -> Iterator[Violation]:
    """Compare the `requested` seeds of one type with those `delivered` in each batch."""
    tables = [requested, *delivered]
    if len({tuple(column.shape[1:] for column in table) for table in tables}) > 1:
        yield Violation("links", "link_label does not have the shape of the seed links' labels")
        return
    columns = [np.concatenate(chunks, dtype=chunks[0].dtype, casting="unsafe") for chunks in zip(*tables, strict=True)]
    num_rows = len(columns[0])
    if not num_rows:
        return
    # Give each distinct seed a code, by comparing the bytes of all its columns.
    row_bytes = np.hstack([column.reshape(num_rows, -1).view(np.uint8) for column in columns])
    rows = row_bytes.view(f"V{row_bytes.shape[1]}")[:, 0]
    _, first_rows, codes = np.unique(rows, return_index=True, return_inverse=True)
    requested_codes, delivered_codes = np.split(codes, [len(requested[0])])

    def describe(code: int) -> str:
        values = [str(column[first_rows[code]].tolist()) for column in columns]
        return " with ".join([">".join(values[:num_id_columns]), *values[num_id_columns:]])

    times_requested = np.bincount(requested_codes, minlength=len(first_rows))
    times_delivered = np.bincount(delivered_codes, minlength=len(first_rows))
    miscounted = times_delivered > times_requested if may_lack_some else times_delivered != times_requested
    if miscounted.any():
        code = int(miscounted.argmax())
        problem = f"appeared {times_delivered[code]} times, not {times_requested[code]}"
        yield Violation("each-seed-once", f"{prefix}seed {describe(code)} {problem}")
    elif not shuffle:
        misplaced = delivered_codes != requested_codes[: len(delivered_codes)]
        if misplaced.any():
            index = int(misplaced.argmax())
            problem = f"is {describe(delivered_codes[index])}, not {describe(requested_codes[index])}"
            yield Violation("seed-order", f"{prefix}the seed at position {index} {problem}, although shuffle is off")
