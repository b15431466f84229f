"""`Batch`, and the plain arrays that it is made from."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from hopbench.graphs.arrays import Array
from hopbench.graphs.schema import Schema


@dataclass(eq=False)
class Batch:
    """A sampled subgraph, as torch tensors with int64 ids.

    On a typed graph each field but `key` is a dict by node type or edge type with every type present,
    except that `x` has only the types with features. The tensors are the holder's to change.
    """

    node: Any  # global ids, seeds first
    row: Any  # each edge's source, an index into node
    col: Any  # each edge's destination, an index into node
    edge: Any  # each edge's row number in the input
    x: Any  # features of node, or None
    num_sampled_nodes: Any  # the seeds, then the nodes that each hop added
    num_sampled_edges: Any  # the edges that each hop added
    key: int = 0  # what it was drawn with

    def to(self, device: Any, non_blocking: bool = False) -> "Batch":
        """A batch with every tensor on `device`, those that a transform added included."""

        def move(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: move(item) for name, item in value.items()}
            return value.to(device, non_blocking=non_blocking) if hasattr(value, "is_cuda") else value

        moved = copy.copy(self)
        vars(moved).update(move(vars(self)))
        return moved


@dataclass(frozen=True)
class Packed:
    """A batch in a few NumPy arrays with its types end to end. Workers make these, and need no torch."""

    nodes: Array
    edges: Array  # three rows: row, col, edge
    features: dict[str, Array]
    node_totals: list[list[int]]  # by hop, the seeds first, then by type: how many so far
    edge_totals: list[list[int]]
    key: int

    def unpack(self, schema: Schema) -> Batch:
        """The `Batch` over these arrays. Nothing is copied."""
        import torch

        node, edges = torch.from_numpy(self.nodes), [torch.from_numpy(field) for field in self.edges]
        x = {name: torch.from_numpy(rows) for name, rows in self.features.items()}
        node_counts, edge_counts = _per_hop(self.node_totals), _per_hop(self.edge_totals)
        if not schema.typed:
            (row, col, edge), features = edges, x.get(schema.node_types[0])
            return Batch(node, row, col, edge, features, node_counts[0], edge_counts[0], self.key)

        def split(names: Sequence[Any], tensor: torch.Tensor, sizes: list[int]) -> dict[Any, torch.Tensor]:
            return dict(zip(names, tensor.split_with_sizes(sizes), strict=True))

        rows, cols, ids = (split(schema.edge_types, field, self.edge_totals[-1]) for field in edges)
        return Batch(
            node=split(schema.node_types, node, self.node_totals[-1]),
            row=rows,
            col=cols,
            edge=ids,
            x=x or None,
            num_sampled_nodes=dict(zip(schema.node_types, node_counts, strict=True)),
            num_sampled_edges=dict(zip(schema.edge_types, edge_counts, strict=True)),
            key=self.key,
        )


def _per_hop(totals: list[list[int]]) -> list[list[int]]:
    """From running totals by hop and type, to what each hop added, by type and hop."""
    return [[after - before for before, after in pairwise((0, *own))] for own in zip(*totals, strict=True)]
