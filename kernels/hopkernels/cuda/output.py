"""Copying a drawn batch out of scratch memory, into tensors of its own, with its attributes.

The copy is queued before the host knows the batch's sizes, so that the GPU has work while the host waits for them.
Upper bounds would waste too much memory here, so the tensors are sized by the previous batch. If that turns out too
small, or far too large, the copy is made again.
"""

from collections.abc import Mapping, Sequence

import torch
import triton.language as tl

from hopkernels.cuda.gather import Attribute
from hopkernels.cuda.jit import program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.sampler_config import SamplerConfig
from hopkernels.cuda.tables import EDGE_ID, PLACE, RELATION

# Room is reserved for a quarter more than the previous batch had, and for this many more, as small sizes vary most.
SPARE_ROWS = 64


class Output:
    """Creating one queues the copy. Its tensors have room for the sizes in `expected`, a row of counts.

    `nodes`, `counts` and `staged` are the batch in scratch memory. With `is_exact`, no spare room is reserved.
    """

    def __init__(
        self,
        config: SamplerConfig,
        attributes: Mapping[str, Attribute],
        nodes: torch.Tensor,
        counts: torch.Tensor,
        staged: torch.Tensor,
        expected: Sequence[int],
        is_exact: bool,
    ) -> None:
        self._config, self._attributes = config, attributes
        capacity_for = (lambda size: size) if is_exact else _with_headroom
        edge_counts_start, rules = config.edge_counts_start, config.rules
        node_capacity = capacity_for(expected[edge_counts_start - 1])
        edge_capacity = capacity_for(expected[-1]) if rules.subgraph != "induced" else 0
        self.nodes, self.edges = counts.new_empty(node_capacity), counts.new_empty(3, edge_capacity)
        self.owners = counts.new_empty(node_capacity) if rules.disjoint else None
        write_batch.bind(
            max(node_capacity, edge_capacity),
            entries=nodes,
            staged=staged,
            counts=counts,
            nodes=self.nodes,
            owners=self.nodes if self.owners is None else self.owners,
            edges=self.edges,
            edge_counts_start=edge_counts_start,
            num_relations=len(rules.relations),
            staged_capacity=staged.shape[1],
            node_capacity=node_capacity,
            edge_capacity=edge_capacity,
            owner_shift=config.owner_shift,
            disjoint=int(rules.disjoint),
        )()

        self.rows: dict[str, torch.Tensor] = {}
        for name, attribute in attributes.items():
            capacity = capacity_for(self._num_rows(attribute, expected))
            if attribute.of_edges:
                ids, starts, num_kinds = self.edges[EDGE_ID.value], counts[edge_counts_start:], len(rules.relations)
            else:
                ids, starts, num_kinds = self.nodes, counts, len(rules.node_counts)
            self.rows[name] = attribute.gather_ahead(ids, starts, num_kinds, capacity)

    def _num_rows(self, attribute: Attribute, counts: Sequence[int]) -> int:
        column = attribute.kind + (self._config.edge_counts_start if attribute.of_edges else 0)
        return counts[column + 1] - counts[column]

    def fits_well(self, counts: Sequence[int]) -> bool:
        """Whether a batch of these sizes fits, and fills about half of each tensor or more."""
        num_nodes, num_edges = counts[self._config.edge_counts_start - 1], counts[-1]
        sizes_and_capacities = [(num_nodes, self.nodes.shape[0])]
        if self._config.rules.subgraph != "induced":
            sizes_and_capacities.append((num_edges, self.edges.shape[1]))
        for name, attribute in self._attributes.items():
            sizes_and_capacities.append((self._num_rows(attribute, counts), self.rows[name].shape[0]))
        return all(size <= capacity <= 2 * (size + SPARE_ROWS) for size, capacity in sizes_and_capacities)

    def trim(self, counts: Sequence[int]) -> None:
        """Cut the tensors down to the batch's sizes. Nothing is copied."""
        num_nodes = counts[self._config.edge_counts_start - 1]
        self.nodes.resize_(num_nodes)
        if self.owners is not None:
            self.owners.resize_(num_nodes)
        self.edges = self.edges[:, : counts[-1]]
        for name, rows in self.rows.items():
            rows.resize_(self._num_rows(self._attributes[name], counts), *rows.shape[1:])


def _with_headroom(size: int) -> int:
    return size + size // 4 + SPARE_ROWS


@Kernel
def write_batch(
    entries: tl.tensor,
    staged: tl.tensor,
    counts: tl.tensor,
    nodes: tl.tensor,
    owners: tl.tensor,
    edges: tl.tensor,
    edge_counts_start: tl.int64,
    num_relations: tl.int64,
    staged_capacity: tl.int64,
    node_capacity: tl.int64,
    edge_capacity: tl.int64,
    owner_shift: tl.int64,
    disjoint: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """A lane splits one entry of the node list into its id and its subgraph, and moves one staged edge.

    The staged edges are by hop, and the three rows of `edges` are by type. Nodes or edges that would not all fit
    are not written at all.
    """
    lane = program_lanes(BLOCK)
    num_nodes, num_edges = tl.load(counts + edge_counts_start - 1), tl.load(counts + edge_counts_start + num_relations)

    is_node = (lane < num_nodes) & (num_nodes <= node_capacity)
    entry = tl.load(entries + lane, is_node, 0)
    owner = entry >> owner_shift
    tl.store(nodes + lane, entry - (owner << owner_shift), is_node)
    tl.store(owners + lane, owner, is_node & (disjoint != 0))

    is_edge = (lane < num_edges) & (num_edges <= edge_capacity)
    edge = staged + lane
    relation = tl.load(edge + staged_capacity * RELATION, is_edge, 0)
    place = tl.load(counts + edge_counts_start + relation) + tl.load(edge + staged_capacity * PLACE, is_edge, 0)
    for field in tl.static_range(3):
        tl.store(edges + edge_capacity * field + place, tl.load(edge + staged_capacity * field, is_edge, 0), is_edge)
