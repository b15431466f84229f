"""`PackedBatch`, a batch as NumPy arrays. Workers produce this form, so that they need not import torch.

On a GPU it holds tensors instead of arrays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopkernels.interface import SampledSubgraph
from hopsampler.graph.arrays import Array, as_tensor
from hopsampler.graph.attributes import split_name
from hopsampler.graph.schema import Schema
from hopsampler.sampling.batch import Batch, WalkBatch
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.spec import WHOLE, Spec

# The fields of a `Batch` that become dicts by node type, or by edge type, on a heterogeneous graph.
_NODE_FIELDS = ("node", "batch", "num_sampled_nodes")
_EDGE_FIELDS = ("row", "col", "edge", "mirrored", "num_sampled_edges")


@dataclass(slots=True)
class PackedBatch:
    drawn: SampledSubgraph
    gathered: dict[str, Array]  # attribute rows, by the names that the graph stores them under
    fields: dict[str, Any]  # the other fields of the `Batch`, with arrays in place of tensors

    def unpack(self, schema: Schema, spec: Spec) -> Batch:
        """Return a `Batch` whose tensors share memory with these arrays."""
        import torch

        subgraph = self.drawn
        edges = subgraph.edges
        to_tensor: Callable[[Any], Any] = torch.from_numpy if isinstance(edges, np.ndarray) else _to_tensors
        nodes = subgraph.nodes
        if spec.id_dtype == "int32":
            nodes, edges = _as_int32(nodes), _as_int32(edges)
        batch = Batch(
            to_tensor(nodes),
            to_tensor(edges[0]),  # row
            to_tensor(edges[1]),  # col
            to_tensor(edges[2]) if spec.edge_ids else None,  # edge
            x=None,
            num_sampled_nodes=None if spec.subgraph == WHOLE else subgraph.nodes_per_hop,
            num_sampled_edges=subgraph.edges_per_hop if spec.by_hop else None,
            frontier=spec.frontier,
            batch=None if subgraph.owners is None else to_tensor(subgraph.owners),
            mirrored=None if subgraph.mirrored is None else to_tensor(subgraph.mirrored),
            **_to_tensors(self.fields),
        )
        if schema.typed:
            _split_by_type(batch, _NODE_FIELDS, schema.node_types, subgraph.nodes_per_type)
            _split_by_type(batch, _EDGE_FIELDS, schema.edge_types, subgraph.edges_per_type)
        else:  # take the counts of the only type
            if batch.num_sampled_nodes:
                batch.num_sampled_nodes = batch.num_sampled_nodes[0]
            if batch.num_sampled_edges:
                batch.num_sampled_edges = batch.num_sampled_edges[0]
        for name, rows in self.gathered.items():
            set_attribute(batch, schema, name, _to_tensors(rows))
        return batch


@dataclass(slots=True)
class PackedWalks:
    walks: Any
    key: int
    input_id: Any

    def unpack(self, schema: Schema, spec: Spec) -> WalkBatch:
        return WalkBatch(_to_tensors(self.walks), self.key, _to_tensors(self.input_id))


def seed_fields(schema: Schema, spec: Spec, seeds: Seeds) -> dict[str, Any]:
    """The fields of a batch that have one value per seed."""
    if seeds.index is None and seeds.time is None:
        return {}
    is_by_type = schema.typed and seeds.relation is None and spec.subgraph != WHOLE and not spec.seed_type
    fields: dict[str, Any] = {}
    if seeds.index is not None:
        fields["input_id"] = seeds.by_type(schema, seeds.index) if is_by_type else seeds.index
    if seeds.time is not None:
        fields["seed_time"] = seeds.by_type(schema, seeds.time) if is_by_type else seeds.time
    return fields


def input_id(schema: Schema, spec: Spec, seeds: Seeds) -> Any:
    """The value of `Batch.input_id` for these seeds."""
    return _to_tensors(seed_fields(schema, spec, seeds).get("input_id"))


def _as_int32(ids: Any) -> Any:
    """For the kernels that write only int64."""
    return ids.astype(np.int32, copy=False) if isinstance(ids, np.ndarray) else ids.int()


def _split_by_type(batch: Batch, fields: tuple[str, ...], types: Sequence[Any], sizes: list[int]) -> None:
    """Turn these fields into dicts by type. Each is a list with one item per type, or a tensor of all types."""
    for field in fields:
        value = getattr(batch, field)
        if value is not None:
            pieces = value if isinstance(value, list) else value.split_with_sizes(sizes)
            setattr(batch, field, dict(zip(types, pieces, strict=True)))


def _to_tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _to_tensors(item) for name, item in value.items()}
    return as_tensor(value) if isinstance(value, np.ndarray) else value


def set_attribute(batch: Batch, schema: Schema, stored_name: str, rows: Any) -> None:
    """Put gathered rows where they belong: in `x`, `node_attrs`, `edge_attrs` or `graph_attrs`."""
    field, type_number, name = split_name(stored_name)
    if field == "graph_attrs":
        batch.graph_attrs = (batch.graph_attrs or {}) | {name: rows}
        return
    types: Sequence[Any] = schema.edge_types if field == "edge_attrs" else schema.node_types
    if field == "features":
        if schema.typed:
            batch.x = (batch.x or {}) | {types[type_number]: rows}
        else:
            batch.x = rows
        return
    attrs = getattr(batch, field)
    if attrs is None:
        attrs = {type_name: {} for type_name in types} if schema.typed else {}
        setattr(batch, field, attrs)
    if schema.typed:
        attrs = attrs[types[type_number]]
    attrs[name] = rows
