"""The bidirectional subgraph, as `cpu.bidirectional` defines it. It is mostly sorting, so it uses torch's operators."""

from collections.abc import Sequence

import torch

from hopkernels.interface import Relation

# The rows of the table of edges that is sorted here.
_SOURCE, _DESTINATION, _EDGE_ID, _IS_MIRROR, _EDGE_TYPE, _NUM_FIELDS = range(6)


def mirror(
    sampled: torch.Tensor, sizes: Sequence[int], relations: Sequence[Relation], num_nodes: int
) -> tuple[torch.Tensor, list[int], torch.Tensor]:
    """The edges with their mirror images, how many each type has, and which of them are mirror images."""
    edges = _with_mirror_images(sampled, sizes, relations)
    if len(relations) * num_nodes**2 >= 2**63:
        raise OverflowError

    # Keep the first edge of each (type, destination, source), and then sort those stably by type and destination.
    destination_keys = edges[_EDGE_TYPE] * num_nodes + edges[_DESTINATION]
    pair_keys, order = (destination_keys * num_nodes + edges[_SOURCE]).sort(stable=True)
    is_first = pair_keys.diff(prepend=pair_keys.new_full((1,), -1)) > 0
    kept = order[is_first].sort().values
    edges = edges[:, kept[destination_keys[kept].argsort(stable=True)]]

    return (
        edges[:_IS_MIRROR].clone(),
        torch.bincount(edges[_EDGE_TYPE], minlength=len(relations)).tolist(),
        edges[_IS_MIRROR].bool(),
    )


def _with_mirror_images(sampled: torch.Tensor, sizes: Sequence[int], relations: Sequence[Relation]) -> torch.Tensor:
    """For each type, its sampled edges and then the mirror images of its reverse type's."""
    by_type = sampled.split_with_sizes(list(sizes), dim=1)
    pieces = [sampled.new_empty(_NUM_FIELDS, 0)]
    for edge_type, relation in enumerate(relations):
        for is_mirror, sampled_type in enumerate((edge_type, relation.reverse)):
            if sampled_type < 0:
                continue
            endpoints, edge_ids = by_type[sampled_type][:_EDGE_ID], by_type[sampled_type][_EDGE_ID:]
            if is_mirror:
                endpoints = endpoints.flip(0)
            tags = [torch.full_like(edge_ids, is_mirror), torch.full_like(edge_ids, edge_type)]
            pieces.append(torch.cat([endpoints, edge_ids, *tags]))
    return torch.cat(pieces, dim=1)
