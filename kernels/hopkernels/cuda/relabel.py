"""Giving each node its index in the batch, in order of first appearance.

The table has a listed node's index. Each edge of a hop offers `NEW` plus its own number, so a node that is not yet
listed is left with the first edge that reached it. A running count of those edges gives the new nodes' order.
"""

import triton.language as tl

from hopkernels.cuda.jit import Kernel, own_lanes, step
from hopkernels.cuda.lowest import entry_of, offer
from hopkernels.cuda.search import run_of
from hopkernels.cuda.tables import (
    FIRST_KEY,
    FIRST_RELATION,
    PLACE,
    RELATION,
    RELATION_FIELDS,
    SOURCE,
    SOURCE_TYPE,
    TYPE_FIELDS,
)

NEW = tl.constexpr(2**62)


@Kernel
def enter_nodes(
    types: tl.tensor,
    counts: tl.tensor,
    nodes: tl.tensor,
    table: tl.tensor,
    num_types: tl.int64,
    table_bits: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Enter every listed node in an empty table. A repeated seed keeps the index of its first copy."""
    listed = own_lanes(BLOCK)
    live, kind = listed < tl.load(counts + num_types), run_of(counts, num_types, listed)
    key = tl.load(nodes + listed, live, 0) + tl.load(types + kind * TYPE_FIELDS + FIRST_KEY)
    offer(table, table_bits, key, listed - tl.load(counts + kind), live)


@Kernel
def find_firsts(
    before: tl.tensor,
    keys: tl.tensor,
    table: tl.tensor,
    found: tl.tensor,
    firsts: tl.tensor,
    num_rows: tl.int64,
    table_bits: tl.int64,
    merges: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """Copy each edge's entry of the table to `found`, and give `firsts` a zero and then 1 for each first edge."""
    edge = own_lanes(BLOCK)
    live = edge < tl.load(before + num_rows)
    value = edge + NEW  # in a tree, every source is a new node
    if merges != 0:
        value = tl.load(entry_of(table, table_bits, tl.load(keys + edge, live, 0), live), live, 0)
    tl.store(found + edge, value, live)
    tl.store(firsts + edge, edge, edge == 0)
    tl.store(firsts + edge + 1, (value == edge + NEW).to(tl.int64), live)


@step
def _new_ahead_of(
    kind: tl.tensor, types: tl.tensor, before: tl.tensor, ranks: tl.tensor, width: tl.tensor
) -> tl.tensor:
    """How many of the hop's new nodes are of earlier types."""
    first_relation = tl.load(types + kind * TYPE_FIELDS + FIRST_RELATION)
    return tl.load(ranks + tl.load(before + first_relation * width))


@Kernel
def list_nodes(
    types: tl.tensor,
    relations: tl.tensor,
    counts: tl.tensor,
    nodes: tl.tensor,
    before: tl.tensor,
    keys: tl.tensor,
    found: tl.tensor,
    ranks: tl.tensor,
    table: tl.tensor,
    staged: tl.tensor,
    next_counts: tl.tensor,
    next_nodes: tl.tensor,
    num_rows: tl.int64,
    width: tl.int64,
    edges_at: tl.int64,
    room: tl.int64,
    table_bits: tl.int64,
    merges: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """End a hop. A lane stages one edge's source, moves one listed node, and writes one count of each kind.

    `ranks` is the running count of `firsts`.
    """
    lane, num_types, num_relations = own_lanes(BLOCK), edges_at - 1, num_rows // width
    live = lane < tl.load(before + num_rows)
    own = staged + tl.load(counts + edges_at + num_relations) + lane
    relation = relations + tl.load(own + room * RELATION, live, 0) * RELATION_FIELDS
    kind, value = tl.load(relation + SOURCE_TYPE, live, 0), tl.load(found + lane, live, 0)
    listed = tl.load(counts + kind + 1) + tl.load(ranks + (value - NEW), value >= NEW, 0)
    index = listed - tl.load(counts + kind) - _new_ahead_of(kind, types, before, ranks, width)
    tl.store(own + room * SOURCE, tl.where(value >= NEW, index, value), live)
    is_first = value == lane + NEW
    key = tl.load(keys + lane, is_first, 0)
    tl.store(next_nodes + listed, key - tl.load(types + kind * TYPE_FIELDS + FIRST_KEY), is_first)
    if merges != 0:
        tl.store(entry_of(table, table_bits, key, is_first), index, is_first)

    is_listed = lane < tl.load(counts + num_types)
    moved = lane + _new_ahead_of(run_of(counts, num_types, lane), types, before, ranks, width)
    tl.store(next_nodes + moved, tl.load(nodes + lane, is_listed, 0), is_listed)

    kind, number = tl.minimum(lane, num_types), tl.minimum(lane, num_relations)
    nodes_ahead = tl.load(counts + kind) + _new_ahead_of(kind, types, before, ranks, width)
    edges_ahead = tl.load(counts + edges_at + number) + tl.load(before + number * width)
    tl.store(next_counts + kind, nodes_ahead, lane <= num_types)
    tl.store(next_counts + edges_at + number, edges_ahead, lane <= num_relations)


@Kernel
def pack_edges(
    staged: tl.tensor, edges_ahead: tl.tensor, edges: tl.tensor, room: tl.int64, total: tl.int64, BLOCK: tl.constexpr
) -> None:
    """Copy the staged edges, which are by hop, to the three rows of `edges`, which are by type."""
    edge = own_lanes(BLOCK)
    own, live = staged + edge, edge < total
    relation, place = tl.load(own + room * RELATION, live, 0), tl.load(own + room * PLACE, live, 0)
    target = edges + tl.load(edges_ahead + relation) + place
    for field in tl.static_range(3):
        tl.store(target + total * field, tl.load(own + room * field, live, 0), live)
