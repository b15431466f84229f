"""`Packed`: the plain arrays that a `Batch` is made from. Workers make these, and need no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hopbench.graphs.arrays import Array, as_tensor
from hopbench.graphs.schema import Schema
from hopbench.sampling.batch import Batch
from hopbench.sampling.seeds import Seeds
from hopbench.sampling.spec import WHOLE, Spec
from hopkernels.problem import Drawn


@dataclass(frozen=True)
class Packed:
    drawn: Drawn
    gathered: dict[str, Array]  # rows of attributes, by the names that the graph stores them under
    fields: dict[str, Any]  # of the `Batch`, with arrays in place of tensors

    def unpack(self, schema: Schema, spec: Spec) -> Batch:
        """The `Batch` over these arrays. Nothing is copied."""
        drawn, typed = self.drawn, schema.typed

        def split(names: Sequence[Any], totals: list[list[int]], array: Array | None) -> Any:
            if array is None or not typed:
                return _tensors(array)
            return dict(zip(names, as_tensor(array).split_with_sizes(totals[-1]), strict=True))

        def counts(names: Sequence[Any], totals: list[list[int]]) -> Any:
            added = [[after - before for before, after in pairwise((0, *own))] for own in zip(*totals, strict=True)]
            return dict(zip(names, added, strict=True)) if typed else added[0]

        nodes, edges = (schema.node_types, drawn.node_totals), (schema.edge_types, drawn.edge_totals)
        row, col, edge = (split(*edges, field) for field in drawn.edges)
        batch = Batch(
            *(split(*nodes, drawn.nodes), row, col, edge, None),
            num_sampled_nodes=None if spec.subgraph == WHOLE else counts(*nodes),
            num_sampled_edges=counts(*edges) if spec.by_hop else None,
            frontier=spec.frontier,
            batch=split(*nodes, drawn.owners),
            mirrored=split(*edges, drawn.mirrored),
            **_tensors(self.fields),
        )
        for name, rows in self.gathered.items():
            _place(batch, schema, name, as_tensor(rows))
        return batch


def seed_fields(schema: Schema, spec: Spec, seeds: Seeds) -> dict[str, Any]:
    """The fields of a batch that have one value for each seed."""
    is_split = schema.typed and seeds.relation is None and spec.subgraph != WHOLE
    given = {"input_id": seeds.index, "seed_time": seeds.time}
    return {name: seeds.by_type(schema, own) if is_split else own for name, own in given.items() if own is not None}


def input_id(schema: Schema, spec: Spec, seeds: Seeds) -> Any:
    return _tensors(seed_fields(schema, spec, seeds).get("input_id"))


def _tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _tensors(item) for name, item in value.items()}
    return as_tensor(value) if isinstance(value, np.ndarray) else value


def _place(batch: Batch, schema: Schema, stored_name: str, rows: Any) -> None:
    field, _, name = stored_name.partition("/")
    if field == "graph_attrs":
        batch.graph_attrs = (batch.graph_attrs or {}) | {name: rows}
        return
    number, _, name = name.partition("/")
    kinds: Sequence[Any] = schema.edge_types if field == "edge_attrs" else schema.node_types
    if field == "features":
        batch.x = (batch.x or {}) | {kinds[int(number)]: rows} if schema.typed else rows
        return
    if getattr(batch, field) is None:
        setattr(batch, field, {kind: {} for kind in kinds} if schema.typed else {})
    (getattr(batch, field)[kinds[int(number)]] if schema.typed else getattr(batch, field))[name] = rows
