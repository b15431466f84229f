"""An item sampler for a rank that was given its own seeds. Only GraphBolt's interpreter can import this."""

from dgl.graphbolt import ItemSampler


class OwnItemSampler(ItemSampler):  # type: ignore[misc]
    """In a process group, GraphBolt's loader keeps one batch in `world_size` of a sampler of exactly its own class."""
