"""What a sampler is asked, and what it answers, on any device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]

# An entry of a node list is the node's id plus its subgraph's number, shifted left by `owner_shift`. Where all
# nodes are in one subgraph, the shift is this.
SHARED = 62


class DamagedIndexError(Exception):
    """The index holds an offset or an id that is out of range."""


class Relation(NamedTuple):
    """An edge type. Types are named by their numbers."""

    source: int
    destination: int
    timed: bool = False  # whether a seed's time limits its edges
    reverse: int = -1  # the type whose edges a bidirectional batch mirrors into it


@dataclass(frozen=True)
class Rules:
    """All that stays the same from batch to batch."""

    node_counts: Sequence[int]
    relations: Sequence[Relation]
    fanouts: Sequence[Sequence[int]]  # by hop, then by edge type
    replace: bool = False
    expand_all: bool = False
    disjoint: bool = False
    most_recent: bool = False
    subgraph: str = "directional"  # or "induced", "bidirectional" or "tree"


class Index(NamedTuple):
    """A graph's edges, in rows by edge type and destination: row r is `in_edges[offsets[r]:offsets[r + 1]]`."""

    offsets: Any
    in_edges: Any  # records of source and edge
    times: Any = None  # for each of `in_edges`, as int64 that ascend within a row
    totals: Any = None  # running totals of the weights, as `cpu.weighted` describes them
    longest_row: int = 0  # needed with weights


class Request(NamedTuple):
    """One batch."""

    seeds: Sequence[Any]  # one array for each node type, all ids in range
    key: int
    spans: Any = None  # the earliest and the latest time that each seed may see, the types end to end
    excluded: Any = None  # the rows of the index, and for each a source whose edges it loses


class Drawn(NamedTuple):
    """A batch's structure, as tensors if on a GPU. Types lie end to end, and the counts say where each stops."""

    nodes: Any
    edges: Any  # three rows: source index, destination index, edge id
    node_totals: list[list[int]]  # by hop, the seeds first, then by node type: how many so far
    edge_totals: list[list[int]]  # by hop, then by edge type: how many so far. One entry if they are not by hop
    owners: Any = None  # each node's subgraph, in a disjoint batch
    mirrored: Any = None  # for each edge of a bidirectional batch
