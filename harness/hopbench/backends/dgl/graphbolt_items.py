"""An item sampler for a rank that already has its own share of the seeds. Importing this imports GraphBolt."""

from dgl.graphbolt import ItemSampler


class UnshardedItemSampler(ItemSampler):  # type: ignore[misc]
    """In a process group, GraphBolt's loader keeps only one batch in `world_size` from a plain `ItemSampler`.

    It tests for that exact class, so a subclass keeps all its batches.
    """
