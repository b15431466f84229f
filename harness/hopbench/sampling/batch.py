"""`Batch`: what a sampler returns."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hopbench.graphs.schema import EdgeType


@dataclass(eq=False)
class Batch:
    """A sampled subgraph, as torch tensors with int64 ids. docs/sampling.md describes each field.

    On a typed graph the fields of nodes and of edges are dicts by type with every type present, except
    that `x` has only the types with features. The tensors are the holder's to change.
    """

    node: Any  # global ids, seeds first
    row: Any  # each edge's source, an index into node
    col: Any  # each edge's destination, an index into node
    edge: Any  # each edge's row number in the input
    x: Any  # features of node, or None
    num_sampled_nodes: Any  # the seeds, then the nodes that each hop added
    num_sampled_edges: Any  # the edges that each hop added, or None if they are not in order of hops
    key: int = 0  # what it was drawn with
    frontier: str = "new"  # the rule that it was drawn by
    node_attrs: Any = None  # named attributes of node, by name
    edge_attrs: Any = None
    input_id: Any = None  # each seed's place in its loader's seeds
    seed_time: Any = None  # of each seed, or of each column of link_index
    batch: Any = None  # each node's subgraph, in a disjoint batch or one of small graphs
    mirrored: Any = None  # of a bidirectional batch: whether each edge is the mirror image of `edge`
    link_index: Any = None  # sources and destinations as indices into node: the seed links, then the negatives
    link_label: Any = None
    link_type: EdgeType | None = None
    num_links: int | None = None  # how many of link_index are seed links
    graph: Any = None  # of small graphs: their numbers in the collection
    ptr: Any = None  # where each one's nodes begin, and then their total
    graph_attrs: Any = None

    def to(self, device: Any, non_blocking: bool = False) -> "Batch":
        """A batch with every tensor on `device`, those that a transform added included."""
        moved: Batch = each_movable(self, lambda value: value.to(device, non_blocking=non_blocking))
        return moved

    def to_dgl_blocks(self, features: str = "feat") -> list[Any]:
        """One DGL block for each hop, the input layer first. `features` is the name that `x` gets."""
        from hopbench.sampling.blocks import to_dgl_blocks

        return to_dgl_blocks(self, features)


def each_movable(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` made to its tensors, and to what moves as they do, such as PyG's and DGL's graphs."""
    if isinstance(value, Batch):
        vars(changed := copy.copy(value)).update(each_movable(vars(value), change))
        return changed
    if isinstance(value, dict):
        (changed_items := copy.copy(value)).update({name: each_movable(item, change) for name, item in value.items()})
        return changed_items
    if isinstance(value, list | tuple):
        items = [each_movable(item, change) for item in value]
        return getattr(value, "_make", type(value))(items)
    return change(value) if callable(getattr(value, "to", None)) else value
