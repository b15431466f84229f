"""DGL and GraphBolt return one bipartite graph a hop, each with its own node lists. This joins them into a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from hopbench.checks.form import MalformedError
from hopbench.sampling.batch import Batch
from hopbench.sampling.blocks import Block


@dataclass(frozen=True)
class Layer:
    """One hop. Node ids are by node type, and `(row, col, edge id)` by edge type."""

    sources: dict[str, Any]
    destinations: dict[str, Any]
    edges: dict[Any, tuple[Any, Any, Any]]
    edge_rows: dict[Any, dict[str, Any]]  # gathered attributes, by type and name


def blocks_of_layers(layers: Sequence[Layer]) -> list[Block]:
    """The layers as a model takes them, the input layer first."""
    return [
        Block(
            {name: len(ids) for name, ids in (layer.destinations | layer.sources).items()},
            {name: len(layer.destinations.get(name, ())) for name in layer.destinations | layer.sources},
            {kind: own[:2] for kind, own in layer.edges.items()},
        )
        for layer in reversed(layers)
    ]


def join_layers(layers: Sequence[Layer], node_rows: dict[str, Any]) -> Batch:
    """The batch of these layers, the seeds' first. Its nodes are the last layer's sources."""
    import torch

    none = torch.empty(0, dtype=torch.int64)
    # GraphBolt leaves out of a layer the node types that no edge type starts from.
    known = [layers[0].destinations]
    for layer in layers:
        known.append(known[-1] | layer.sources)
    node = {name: ids.long() for name, ids in known[-1].items()}
    batch = Batch(node, {}, {}, {}, None, {}, {}, node_attrs=node_rows, edge_attrs={})
    for name in node:
        totals = [0, *(len(so_far.get(name, none)) for so_far in known)]
        batch.num_sampled_nodes[name] = [after - before for before, after in pairwise(totals)]
    for kind in layers[0].edges:
        rows = [_places(layer.sources[kind[0]], node[kind[0]])[layer.edges[kind][0].long()] for layer in layers]
        cols = [
            _places(layer.destinations.get(kind[2], none), node[kind[2]])[layer.edges[kind][1].long()]
            for layer in layers
        ]
        batch.row[kind], batch.col[kind] = torch.cat(rows), torch.cat(cols)
        batch.edge[kind] = torch.cat([layer.edges[kind][2].long() for layer in layers])
        batch.num_sampled_edges[kind] = [len(own) for own in rows]
        batch.edge_attrs[kind] = {
            name: torch.cat([layer.edge_rows[kind][name] for layer in layers if name in layer.edge_rows.get(kind, ())])
            for name in {name for layer in layers for name in layer.edge_rows.get(kind, ())}
        }
    return batch


def _places(ids: Any, node: Any) -> Any:
    """Where each of a layer's nodes is in the batch. As a rule, they are simply the first."""
    import torch

    if torch.equal(ids.long(), node[: len(ids)]):
        return torch.arange(len(ids))
    first = {value: place for place, value in reversed(list(enumerate(node.tolist())))}
    if lost := [value for value in ids.tolist() if value not in first]:
        raise MalformedError("layers", f"node {lost[0]} is in an inner layer, and not among the input nodes")
    return torch.tensor([first[value] for value in ids.tolist()], dtype=torch.int64)
