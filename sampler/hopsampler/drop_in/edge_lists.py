"""Converts a framework's compressed sparse edges to the edge list that a `Graph` is built from."""

import torch


def edge_list(
    indices: torch.Tensor, offsets: torch.Tensor, edge_ids: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each entry's index and its row, in the order of the edge ids. For CSC, those are sources and destinations."""
    ends = torch.stack([indices, torch.repeat_interleave(offsets.diff()).to(indices.dtype)])
    if edge_ids is not None:
        ends = torch.empty_like(ends).index_copy_(1, edge_ids.long(), ends)
    return ends[0], ends[1]
