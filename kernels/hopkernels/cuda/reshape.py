"""The bidirectional subgraph, as `cpu.mirror` defines it. It is a matter of sorting, which torch does well."""

from collections.abc import Sequence

import torch

from hopkernels.problem import Relation


def mirror(
    sampled: torch.Tensor, sizes: Sequence[int], relations: Sequence[Relation], num_nodes: int
) -> tuple[torch.Tensor, list[int], torch.Tensor]:
    """The edges with their mirror images, how many each type has, and which are mirrored."""
    by_type, pieces = sampled.split_with_sizes(list(sizes), dim=1), [sampled.new_empty(5, 0)]
    for number, relation in enumerate(relations):
        for is_mirror, origin in enumerate((number, relation.reverse)):
            if origin >= 0:
                ends, ids = by_type[origin][:2], by_type[origin][2:]
                tags = (torch.full_like(ids, value) for value in (is_mirror, number))
                pieces.append(torch.cat([ends.flip(0) if is_mirror else ends, ids, *tags]))
    edges = torch.cat(pieces, dim=1)
    if len(relations) * num_nodes**2 >= 2**63:
        raise OverflowError
    targets = edges[4] * num_nodes + edges[1]
    pairs, order = (targets * num_nodes + edges[0]).sort(stable=True)
    kept = order[pairs.diff(prepend=pairs.new_full((1,), -1)) > 0].sort().values
    edges = edges[:, kept[targets[kept].argsort(stable=True)]]
    return edges[:3].clone(), torch.bincount(edges[4], minlength=len(relations)).tolist(), edges[3].bool()
