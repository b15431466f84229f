"""All that the kernels need that stays the same from batch to batch."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch

from hopkernels.cuda.device import Device
from hopkernels.cuda.index import DeviceIndex, first_offsets
from hopkernels.problem import SHARED, Rules

# A graph with more nodes than this is relabelled through a hash table: its dense table would pass 128 MB.
DENSE_LIMIT = 1 << 24


@dataclass(frozen=True)
class Shape:
    rules: Rules
    index: DeviceIndex
    device: Device
    types: torch.Tensor
    relations: tuple[torch.Tensor, ...]  # for each hop, and then for one that takes every edge
    first_offsets: list[int]
    owner_shift: int
    dense_size: int | None  # of the table, or None if it is hashed

    @classmethod
    def of(cls, rules: Rules, index: DeviceIndex, device: Device) -> "Shape":
        firsts, num_nodes = first_offsets(rules), sum(rules.node_counts)
        first_relations = np.searchsorted([own.source for own in rules.relations], range(len(rules.node_counts) + 1))
        types = list(zip(first_relations.tolist(), accumulate(rules.node_counts, initial=0), strict=True))
        relations = [
            [
                [own.source, own.destination, first, own.timed, fanout]
                for own, first, fanout in zip(rules.relations, firsts, fanouts, strict=False)
            ]
            for fanouts in (*rules.fanouts, [-1] * len(rules.relations))
        ]
        on_device = [torch.tensor(table, dtype=torch.int64, device=device.where) for table in (types, relations)]
        device.finish_stream()  # other streams will read them
        owner_shift = num_nodes.bit_length() if rules.disjoint else SHARED
        dense_size = num_nodes if num_nodes <= DENSE_LIMIT and not rules.disjoint else None
        return cls(rules, index, device, on_device[0], on_device[1].unbind(), firsts, owner_shift, dense_size)
