"""`Packed`: the plain arrays that a `Batch` is made from. Workers make these, and need no torch.

A sampler on a GPU has tensors in their place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import sub
from typing import Any

import numpy as np

from hopbench.graphs.arrays import Array, as_tensor
from hopbench.graphs.attributes import split_name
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
        import torch

        drawn, edges = self.drawn, self.drawn.edges
        tensor: Callable[[Any], Any] = torch.from_numpy if isinstance(edges, np.ndarray) else _tensors
        batch = Batch(
            *(tensor(drawn.nodes), tensor(edges[0]), tensor(edges[1]), tensor(edges[2]), None),
            num_sampled_nodes=None if spec.subgraph == WHOLE else _per_hop(drawn.node_totals),
            num_sampled_edges=_per_hop(drawn.edge_totals) if spec.by_hop else None,
            frontier=spec.frontier,
            batch=None if drawn.owners is None else tensor(drawn.owners),
            mirrored=None if drawn.mirrored is None else tensor(drawn.mirrored),
            **_tensors(self.fields),
        )
        if schema.typed:
            _split(batch, ("node", "batch", "num_sampled_nodes"), schema.node_types, drawn.node_totals[-1])
            _split(
                batch, ("row", "col", "edge", "mirrored", "num_sampled_edges"), schema.edge_types, drawn.edge_totals[-1]
            )
        else:
            batch.num_sampled_nodes = batch.num_sampled_nodes and batch.num_sampled_nodes[0]
            batch.num_sampled_edges = batch.num_sampled_edges and batch.num_sampled_edges[0]
        for name, rows in self.gathered.items():
            _place(batch, schema, name, _tensors(rows))
        return batch


def _per_hop(totals: list[list[int]]) -> list[list[int]]:
    """From running totals by hop and type, to what each hop added, by type and hop."""
    return list(map(list, zip(totals[0], *map(map, repeat(sub), totals[1:], totals), strict=True)))


def _split(batch: Batch, fields: tuple[str, ...], names: Sequence[Any], sizes: list[int]) -> None:
    """Make these fields dicts by type."""
    for field in fields:
        if (whole := getattr(batch, field)) is not None:
            parts = whole if isinstance(whole, list) else whole.split_with_sizes(sizes)
            setattr(batch, field, dict(zip(names, parts, strict=True)))


def seed_fields(schema: Schema, spec: Spec, seeds: Seeds) -> dict[str, Any]:
    """The fields of a batch that have one value for each seed."""
    if seeds.index is None and seeds.time is None:
        return {}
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
    field, number, name = split_name(stored_name)
    if field == "graph_attrs":
        batch.graph_attrs = (batch.graph_attrs or {}) | {name: rows}
        return
    kinds: Sequence[Any] = schema.edge_types if field == "edge_attrs" else schema.node_types
    if field == "features":
        batch.x = (batch.x or {}) | {kinds[number]: rows} if schema.typed else rows
        return
    if getattr(batch, field) is None:
        setattr(batch, field, {kind: {} for kind in kinds} if schema.typed else {})
    (getattr(batch, field)[kinds[number]] if schema.typed else getattr(batch, field))[name] = rows
