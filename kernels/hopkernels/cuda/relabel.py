"""Giving each node its local id, in order of first appearance.

A min table maps each listed node's key to its local id. Every edge of a hop inserts `NEW` plus its own number for its
source. So a listed node keeps its id, and a new node is left with the first edge that reached it. A cumulative sum over
those first edges then numbers the new nodes.
"""

import triton.language as tl

from hopkernels.cuda.jit import device_function, program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.min_table import insert_min, value_address
from hopkernels.cuda.search import segment_of
from hopkernels.cuda.tables import (
    FIRST_KEY,
    FIRST_RELATION,
    RELATION,
    RELATION_FIELDS,
    SOURCE,
    SOURCE_TYPE,
    TYPE_FIELDS,
)

NEW = tl.constexpr(2**62)


@device_function
def insert_nodes(
    types: tl.tensor,
    counts: tl.tensor,
    nodes: tl.tensor,
    table: tl.tensor,
    num_types: tl.tensor,
    table_bits: tl.tensor,
    list_index: tl.tensor,
) -> None:
    """Insert `nodes[list_index]` in the table. A repeated seed keeps the local id of its first copy.

    A local id is lower than any value that an edge inserts, so it does not matter which of the two comes first.
    """
    active = list_index < tl.load(counts + num_types)
    node_type = segment_of(counts, num_types, list_index)
    key = tl.load(nodes + list_index, active, 0) + tl.load(types + node_type * TYPE_FIELDS + FIRST_KEY)
    insert_min(table, table_bits, key, list_index - tl.load(counts + node_type), active)


@Kernel
def find_firsts(
    edge_starts: tl.tensor,
    keys: tl.tensor,
    table: tl.tensor,
    table_values: tl.tensor,
    first_flags: tl.tensor,
    num_rows: tl.int64,
    table_bits: tl.int64,
    deduplicate: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Copy each edge's value in the table to `table_values`.

    `first_flags` gets a zero, and then for each edge whether it is the first to reach a new node.
    """
    edge = program_lanes(BLOCK)
    active = edge < tl.load(edge_starts + num_rows)
    value = edge + NEW  # in a tree, every source is a new node
    if deduplicate != 0:
        value = tl.load(value_address(table, table_bits, tl.load(keys + edge, active, 0), active), active, 0)
    tl.store(table_values + edge, value, active)
    tl.store(first_flags + edge, edge, edge == 0)
    tl.store(first_flags + edge + 1, (value == edge + NEW).to(tl.int64), active)


@device_function
def _new_nodes_before(
    node_type: tl.tensor, types: tl.tensor, edge_starts: tl.tensor, ranks: tl.tensor, rows_per_type: tl.tensor
) -> tl.tensor:
    """How many of the hop's new nodes are of earlier types."""
    first_relation = tl.load(types + node_type * TYPE_FIELDS + FIRST_RELATION)
    return tl.load(ranks + tl.load(edge_starts + first_relation * rows_per_type))


@Kernel
def list_nodes(
    types: tl.tensor,
    relations: tl.tensor,
    counts: tl.tensor,
    nodes: tl.tensor,
    edge_starts: tl.tensor,
    keys: tl.tensor,
    table_values: tl.tensor,
    ranks: tl.tensor,
    table: tl.tensor,
    staged: tl.tensor,
    next_counts: tl.tensor,
    next_nodes: tl.tensor,
    num_rows: tl.int64,
    rows_per_type: tl.int64,
    edge_counts_start: tl.int64,
    capacity: tl.int64,
    table_bits: tl.int64,
    deduplicate: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Finish a hop: relabel its edges' sources, and write the next node list and the next row of counts.

    `ranks` is the cumulative sum of the flags from `find_firsts`.
    """
    lane = program_lanes(BLOCK)
    num_types = edge_counts_start - 1
    num_relations = num_rows // rows_per_type

    # Each lane relabels the source of one edge, and lists that node if this edge is the first to reach it.
    active = lane < tl.load(edge_starts + num_rows)
    staged_edge = staged + tl.load(counts + edge_counts_start + num_relations) + lane
    relation = relations + tl.load(staged_edge + capacity * RELATION, active, 0) * RELATION_FIELDS
    node_type = tl.load(relation + SOURCE_TYPE, active, 0)
    value = tl.load(table_values + lane, active, 0)
    list_index = tl.load(counts + node_type + 1) + tl.load(ranks + (value - NEW), value >= NEW, 0)
    local_id = (
        list_index
        - tl.load(counts + node_type)
        - _new_nodes_before(node_type, types, edge_starts, ranks, rows_per_type)
    )
    tl.store(staged_edge + capacity * SOURCE, tl.where(value >= NEW, local_id, value), active)
    is_first = value == lane + NEW
    key = tl.load(keys + lane, is_first, 0)
    tl.store(next_nodes + list_index, key - tl.load(types + node_type * TYPE_FIELDS + FIRST_KEY), is_first)
    if deduplicate != 0:
        tl.store(value_address(table, table_bits, key, is_first), local_id, is_first)

    # Each lane moves one node that was already listed, to make room for the new nodes of earlier types.
    is_listed = lane < tl.load(counts + num_types)
    listed_type = segment_of(counts, num_types, lane)
    moved_index = lane + _new_nodes_before(listed_type, types, edge_starts, ranks, rows_per_type)
    tl.store(next_nodes + moved_index, tl.load(nodes + lane, is_listed, 0), is_listed)

    # Each lane writes one node count and one edge count.
    node_type = tl.minimum(lane, num_types)
    edge_type = tl.minimum(lane, num_relations)
    node_start = tl.load(counts + node_type) + _new_nodes_before(node_type, types, edge_starts, ranks, rows_per_type)
    edge_start = tl.load(counts + edge_counts_start + edge_type) + tl.load(edge_starts + edge_type * rows_per_type)
    tl.store(next_counts + node_type, node_start, lane <= num_types)
    tl.store(next_counts + edge_counts_start + edge_type, edge_start, lane <= num_relations)
