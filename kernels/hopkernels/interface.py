"""The inputs and outputs of a sampler, on any device.

Terms that the kernels share:

- The *index* is the graph in CSC form. A *row* is the in-edges of one node along one edge type, and an edge's
  *position* is its place in the index.
- A *relation* is an edge type. Node types and edge types are identified by their numbers.
- The *frontier* is the nodes that a hop expands.
- A *node list* holds a batch's nodes of one type, in order of first appearance. A node's *local id* is its place there.
- In a disjoint batch, every seed has its own subgraph, and a node's *owner* is the number of that subgraph. An entry
  of a node list is `node_id | (owner << owner_shift)`.
- A *hole* is the position of an excluded edge, which draws must step over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import sub
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]

# The `owner_shift` of a batch that is not disjoint. It is above the bits of any node id, so every owner is 0.
NOT_DISJOINT = 62
# LABOR ranks an edge by `node_value(source) << OFFSET_BITS | its offset in the row`, which orders parallel edges too.
OFFSET_BITS = 31


class DamagedIndexError(Exception):
    """The index holds an offset or an id that is out of range."""


class SeedRangeError(Exception):
    """A seed is not a node of the graph."""


class Relation(NamedTuple):
    """An edge type."""

    source: int  # a node type
    destination: int  # a node type
    timed: bool = False  # whether a seed's time limits which of its edges can be sampled
    reverse: int = -1  # the edge type whose edges a bidirectional batch mirrors into this one, or -1


@dataclass(frozen=True)
class Rules:
    """The graph's schema and the sampling options: everything that stays the same from batch to batch."""

    node_counts: Sequence[int]  # by node type
    relations: Sequence[Relation]
    fanouts: Sequence[Sequence[int]]  # by hop, then by edge type. A negative fanout takes every edge
    replace: bool = False
    expand_all: bool = False  # whether a hop expands all nodes so far, or only those that the previous hop added
    disjoint: bool = False
    most_recent: bool = False  # whether temporal sampling takes the latest edges instead of random ones
    subgraph: str = "directional"  # or "induced", "bidirectional" or "tree"
    labor: str | None = None  # for LABOR, whether a fanout is "expected" or "exact". None for independent draws
    # These two let the kernels write less. They may ignore either, so the caller drops or converts what they return.
    edge_ids: bool = True  # whether the row of edge ids is needed
    int32: bool = False  # whether int32 is wanted. All ids and positions must then fit in it


class Index(NamedTuple):
    """A graph's edges, in rows by edge type and destination: row r is `in_edges[offsets[r]:offsets[r + 1]]`."""

    offsets: Any
    in_edges: Any  # records with the fields "source" (a node id) and "edge" (an edge id)
    times: Any = None  # an int64 for each of `in_edges`, ascending within a row
    totals: Any = None  # the cumulative weights, as `cpu.weighted` describes them
    longest_row: int = 0  # the largest degree. Only weighted sampling needs it


class Request(NamedTuple):
    """The input for one batch."""

    seeds: Sequence[Any]  # one array for each node type. Only the CPU kernels check that the ids are in range
    key: int  # selects the random stream
    spans: Any = None  # the earliest and the latest time that each seed may see, in the order of `seeds`
    # Two arrays, `rows` and `sources`: row `rows[i]` loses its edges from `sources[i]`. The CPU kernels also take a
    # third, with edge ids. The row then loses only the edge with that id, and keeps those that are parallel to it.
    excluded: Any = None


class SampledSubgraph(NamedTuple):
    """A batch's structure, as arrays, or as tensors on a GPU. Types are concatenated, and the counts separate them."""

    nodes: Any
    edges: Any  # three rows: the source's local id, the destination's local id, and the edge id
    nodes_per_hop: list[list[int]]  # by node type: the number of seeds, and then how many nodes each hop added
    edges_per_hop: list[list[int]]  # by edge type: how many edges each hop added, or one total if they are not by hop
    owners: Any = None  # each node's subgraph, in a disjoint batch
    mirrored: Any = None  # whether each edge is a mirror image, in a bidirectional batch
    gathered: Any = None  # attribute rows by name, if the kernels gathered them while they drew the batch

    @property
    def nodes_per_type(self) -> list[int]:
        return list(map(sum, self.nodes_per_hop))

    @property
    def edges_per_type(self) -> list[int]:
        return list(map(sum, self.edges_per_hop))


def per_hop(totals: Sequence[Sequence[int]]) -> list[list[int]]:
    """Convert running totals, indexed [hop][type], to the count that each hop added, indexed [type][hop]."""
    # Each hop's totals minus those of the hop before. This runs per batch, so it uses `map` and no Python loop.
    later_hops = map(map, repeat(sub), totals[1:], totals)
    return list(map(list, zip(totals[0], *later_hops, strict=True)))
