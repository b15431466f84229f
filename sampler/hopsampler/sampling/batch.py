"""`Batch` and `WalkBatch`, the outputs of the samplers, and a helper that maps a function over a batch's tensors."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hopsampler.graph.schema import EdgeType
from hopsampler.sampling import blocks


@dataclass(eq=False)
class Batch:
    """A sampled subgraph, as torch tensors with int64 ids by default. docs/reference/sampler.md describes each field.

    On a heterogeneous graph, the node and edge fields are dicts by type. Every type is present, except that `x`
    has only the types with features. The caller owns the tensors, and may modify them in place.
    """

    node: Any  # global node ids, seeds first
    row: Any  # each edge's source, as an index into node
    col: Any  # each edge's destination, as an index into node
    edge: Any  # each edge's row number in the input graph, or None if no edge ids were asked for
    x: Any  # the features of node, or None
    num_sampled_nodes: Any  # the number of seeds, then the number of nodes that each hop added
    num_sampled_edges: Any  # the number of edges that each hop added, or None if the edges are not ordered by hop
    key: int = 0  # the random key that the batch was sampled with
    frontier: str = "new"  # which nodes each hop expanded: only the "new" ones, or "all"
    node_attrs: Any = None  # named attributes of the nodes, by name
    edge_attrs: Any = None  # named attributes of the edges, by name
    input_id: Any = None  # each seed's position in its loader's seeds
    seed_time: Any = None  # the time of each seed, or of each column of link_index
    batch: Any = None  # each node's subgraph number, in a disjoint batch or a batch of small graphs
    mirrored: Any = None  # in a bidirectional batch: whether each edge is the reversed copy of `edge`
    link_index: Any = None  # sources and destinations as indices into node: the seed links, then the negatives
    link_label: Any = None
    link_type: EdgeType | None = None
    num_links: int | None = None  # how many columns of link_index are seed links
    graph: Any = None  # in a batch of small graphs: their numbers in the collection
    ptr: Any = None  # where each small graph's nodes begin, followed by the total
    graph_attrs: Any = None

    def to(self, device: Any, non_blocking: bool = False) -> "Batch":
        """Return a batch with every tensor on `device`, including those that a transform added."""
        moved: Batch = map_tensors(self, lambda value: value.to(device, non_blocking=non_blocking))
        return moved

    def to_dgl_blocks(self, features: str = "feat") -> list[Any]:
        """Return one DGL block per hop, the input layer first. `x` is stored under the name `features`."""
        return blocks.to_dgl_blocks(self, features)


@dataclass(eq=False)
class WalkBatch:
    """Random walks, one from each seed. The caller owns the tensors."""

    walks: Any  # int64, of shape (seeds, length + 1): the seed, and then each step's node, or -1 after a dead end
    key: int = 0
    input_id: Any = None  # each seed's position in its loader's seeds

    def to(self, device: Any, non_blocking: bool = False) -> "WalkBatch":
        """Return a batch with every tensor on `device`, including those that a transform added."""
        moved: WalkBatch = map_tensors(self, lambda value: value.to(device, non_blocking=non_blocking))
        return moved


def map_tensors(value: Any, function: Callable[[Any], Any]) -> Any:
    """Return a copy of `value` with `function` applied to everything in it that has a `to` method.

    That covers tensors and PyG's and DGL's graphs. Batches, dicts, lists and tuples are searched recursively.
    """
    if isinstance(value, Batch | WalkBatch):
        new_batch = copy.copy(value)
        vars(new_batch).update(map_tensors(vars(value), function))
        return new_batch
    if isinstance(value, dict):
        new_dict = copy.copy(value)  # keeps the class of a dict subclass
        new_dict.update({name: map_tensors(item, function) for name, item in value.items()})
        return new_dict
    if isinstance(value, list | tuple):
        rebuild = getattr(value, "_make", type(value))  # named tuples have `_make`
        return rebuild([map_tensors(item, function) for item in value])
    return function(value) if callable(getattr(value, "to", None)) else value
