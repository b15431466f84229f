"""The layout of the tables that the kernels share. All are int64, and each `_FIELDS` is the length of one record.

Kernels must import these by name: Triton's cache does not notice a change to a constant that is read as `tables.NAME`.

Here the node list is one array, with the node types concatenated. A node's *key* is its entry in that list plus the
graph's number of nodes of earlier types.

A *row of counts* holds a batch's sizes after some hop. It begins with where each node type starts in the node list,
followed by the total. From `edge_counts_start` on, it has the same for the edge types.
"""

import triton.language as tl

# `types` has a record for each node type, and one more. Edge types are sorted by their source type.
FIRST_RELATION, FIRST_KEY, TYPE_FIELDS = map(tl.constexpr, range(3))

# `relations` has a record for each edge type, for one hop.
SOURCE_TYPE, DESTINATION_TYPE, FIRST_OFFSET, TIMED, FANOUT, RELATION_FIELDS = map(tl.constexpr, range(6))

# `rows` has `rows_per_type` records for each edge type: one per frontier node, and then padding that gives no edges.
# `DEGREE` does not count the holes. `DRAWS` is the fanout, or 0 if the row gives all its edges. `STREAM` is the state
# of its random stream, and `KEY_BASE` plus a neighbor's id is that neighbor's key. Only LABOR sets `CUTOFF`.
START, DEGREE, DRAWS, STREAM, LOCAL_ID, KEY_BASE, FIRST_HOLE, NUM_HOLES, CUTOFF, ROW_FIELDS = map(
    tl.constexpr, range(10)
)

# `staged` has the edges so far, in order of hops, as one array of length `capacity` for each field.
# `PLACE` is an edge's number among those of its type.
SOURCE, DESTINATION, EDGE_ID, RELATION, PLACE, STAGED_FIELDS = map(tl.constexpr, range(6))
