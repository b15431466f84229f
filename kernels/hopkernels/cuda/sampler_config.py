"""Everything that the kernels need that stays the same from batch to batch, with its small tables on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch

from hopkernels.cuda.device import Device
from hopkernels.cuda.index import DeviceIndex, first_offsets
from hopkernels.interface import NOT_DISJOINT, Rules

# A graph with more nodes than this is relabeled through a hash table, since its dense table would exceed 128 MB.
DENSE_LIMIT = 1 << 24


@dataclass(frozen=True)
class SamplerConfig:
    rules: Rules
    index: DeviceIndex
    device: Device
    types: torch.Tensor  # see `tables` for this and `relations`
    relations: tuple[torch.Tensor, ...]  # for each hop, and then for one that takes every edge
    first_offsets: list[int]
    owner_shift: int
    dense_size: int | None  # of the relabeling table, or None if it is a hash table
    edge_counts_start: int  # where the edges begin in a row of counts
    num_counts: int  # the length of such a row

    @classmethod
    @torch.inference_mode(False)
    def of(cls, rules: Rules, index: DeviceIndex, device: Device) -> "SamplerConfig":
        type_offsets = first_offsets(rules)
        num_nodes = sum(rules.node_counts)
        take_all = [-1] * len(rules.relations)
        relation_tables = [_relation_table(rules, type_offsets, fanouts) for fanouts in (*rules.fanouts, take_all)]
        types = torch.tensor(_type_table(rules), dtype=torch.int64, device=device.where)
        relations = torch.tensor(relation_tables, dtype=torch.int64, device=device.where)
        device.finish_stream()  # other streams will read them
        owner_shift = num_nodes.bit_length() if rules.disjoint else NOT_DISJOINT
        dense_size = num_nodes if num_nodes <= DENSE_LIMIT and not rules.disjoint else None
        edge_counts_start = len(rules.node_counts) + 1
        return cls(
            rules=rules,
            index=index,
            device=device,
            types=types,
            relations=relations.unbind(),
            first_offsets=type_offsets,
            owner_shift=owner_shift,
            dense_size=dense_size,
            edge_counts_start=edge_counts_start,
            num_counts=edge_counts_start + len(rules.relations) + 1,
        )

    def node_sizes(self, counts: Sequence[int]) -> list[int]:
        """How many nodes each type has, in a row of counts."""
        return differences(counts[: self.edge_counts_start])

    def edge_sizes(self, counts: Sequence[int]) -> list[int]:
        """How many edges each type has, in a row of counts."""
        return differences(counts[self.edge_counts_start :])


def _type_table(rules: Rules) -> list[tuple[int, int]]:
    source_types = [relation.source for relation in rules.relations]
    first_relations = np.searchsorted(source_types, range(len(rules.node_counts) + 1)).tolist()
    first_keys = accumulate(rules.node_counts, initial=0)
    return list(zip(first_relations, first_keys, strict=True))


def _relation_table(rules: Rules, type_offsets: Sequence[int], fanouts: Sequence[int]) -> list[list[int]]:
    return [
        [relation.source, relation.destination, first_offset, relation.timed, fanout]
        for relation, first_offset, fanout in zip(rules.relations, type_offsets, fanouts, strict=False)
    ]


def differences(running_totals: Sequence[int]) -> list[int]:
    return [end - start for start, end in pairwise(running_totals)]
