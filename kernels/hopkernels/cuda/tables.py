"""The fields of the tables that the kernels share. All are int64.

Kernels import these by name: Triton's cache does not notice a change to a constant that is read as `tables.NAME`.

A node list has the batch's nodes with the types end to end. An entry is the node's id plus its subgraph's number,
shifted left by `owner_shift`. Its key adds the sizes of the earlier types.

A row of counts says how far a batch has got: for each node type, and then for one more, how many nodes are of
earlier types; and from `edges_at` on, the same of edges.
"""

import triton.language as tl

# For each node type, and one more. Edge types are in order of their sources.
FIRST_RELATION, FIRST_KEY, TYPE_FIELDS = map(tl.constexpr, range(3))

# For each edge type, at one hop.
SOURCE_TYPE, DESTINATION_TYPE, FIRST_OFFSET, TIMED, FANOUT, RELATION_FIELDS = map(tl.constexpr, range(6))

# For each node that a hop expands along each edge type. Every type has `width` rows, and the spare ones give nothing.
# The degree leaves the holes out. `KEY_BASE` makes a key of a neighbour's id, and `DRAWS` is 0 in a row taken whole.
START, DEGREE, DRAWS, STREAM, LOCAL_ID, KEY_BASE, FIRST_HOLE, NUM_HOLES, ROW_FIELDS = map(tl.constexpr, range(9))

# The edges so far, hop by hop, as one array of `room` for each field. `PLACE` counts within the edge's type.
SOURCE, DESTINATION, EDGE_ID, RELATION, PLACE, STAGED_FIELDS = map(tl.constexpr, range(6))
