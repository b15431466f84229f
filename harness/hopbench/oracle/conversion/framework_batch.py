"""`FrameworkBatch`: a framework's batch on its way to becoming a `Batch`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hopbench.oracle.batch_arrays import MalformedError
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.batch import Batch

# The fields of a `Batch` that are keyed by node type, and those that are keyed by edge type.
NODE_FIELDS = ("node", "x", "num_sampled_nodes", "batch", "ptr", "node_attrs")
EDGE_FIELDS = ("row", "col", "edge", "num_sampled_edges", "mirrored", "edge_attrs")

# Picks the attributes to keep from all that a framework stores for one type of a batch.
Gather = Callable[[Mapping[str, Any]], dict[str, Any]]


def gather_nothing(_store: Mapping[str, Any]) -> dict[str, Any]:
    return {}


@dataclass(eq=False)
class FrameworkBatch(Batch):
    """Its fields are dicts by type, even on a homogeneous graph. What the framework leaves out is None or absent."""

    seed_counts: dict[str, int] = field(default_factory=dict)  # by node type
    # For each column of `link_index`, the seed link that it belongs to, if negatives are not grouped by link.
    link_of_pair: Any = None
    # DGL and GraphBolt remove excluded edges after sampling. These are their ids, or else their `(src, dst)`.
    removed_edges: dict[EdgeType, Any] | None = None
    removed_pairs: dict[EdgeType, tuple[Any, Any]] | None = None
    # Whether a hop expands every node that the hop before reached, even one that was expanded earlier.
    expands_again: bool = False
    has_only_some_attributes: bool = False  # whether to compare only the attributes that it has

    @classmethod
    def empty(cls) -> "FrameworkBatch":
        return cls(
            node={},
            row={},
            col={},
            edge={},
            x=None,
            num_sampled_nodes={},
            num_sampled_edges={},
            node_attrs={},
            edge_attrs={},
        )

    def local_edges(self, edge_type: EdgeType) -> tuple[Any, Any]:
        """One type's `(row, col)`, once they are known to index the batch's nodes."""
        source_type, _, destination_type = edge_type
        row = in_range(self.row[edge_type], len(self.node[source_type]), "row", "nodes in the batch")
        col = in_range(self.col[edge_type], len(self.node[destination_type]), "col", "nodes in the batch")
        if len(row) != len(col):
            raise MalformedError("form", f"row has {len(row):,} entries, and col has {len(col):,}")
        return row, col

    def set_links(self, index: Any, num_links: int, label: Any = None) -> None:
        """`index` has the `num_links` seed links, and then the negatives.

        Some frameworks mark negatives only by their position, so `label` may cover just the seed links, or be None.
        """
        import torch

        num_negatives = index.shape[1] - num_links
        if label is None and num_negatives:
            label = torch.ones(num_links)
        if label is not None and len(label) == num_links:
            label = torch.cat([label, label.new_zeros(num_negatives, *label.shape[1:])])
        self.link_index = index.long()
        self.num_links = num_links
        self.link_label = label


def in_range(indices: Any, length: int, name: str, items: str) -> Any:
    """A framework's tensor of `indices` as int64, once they are known to be valid for an array of this length.

    Unchecked, a large one would raise in our code, and a negative one would wrap around and hide the mistake.
    """
    indices = indices.long()
    outside = indices[(indices < 0) | (indices >= length)]
    if len(outside):
        raise MalformedError("range", f"{name} holds {int(outside[0]):,}, and there are {length:,} {items}")
    return indices


def rows_of_entries(indptr: Any, num_entries: int) -> Any:
    """The row of each entry of a compressed sparse matrix."""
    import torch

    sizes = indptr.diff().long()
    if (sizes < 0).any() or sizes.sum() != num_entries:
        raise MalformedError("form", f"a layer's indptr does not divide its {num_entries:,} edges")
    return torch.repeat_interleave(sizes)


def drop_type_keys(batch: Batch) -> None:
    """For a homogeneous graph: replace each dict by type with its only value."""
    for name in (*NODE_FIELDS, *EDGE_FIELDS, "seed_time"):
        if isinstance(by_type := getattr(batch, name), dict):
            setattr(batch, name, next(iter(by_type.values()), None))
    batch.link_type = None
