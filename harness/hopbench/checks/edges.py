"""Rules for edges that hold in every kind of batch."""

from collections.abc import Iterator

import numpy as np

from hopbench.checks.form import Edges
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.schema import EdgeType


def check_real(reading: Reading, kind: EdgeType, edges: Edges) -> Iterator[Violation]:
    (src, dst), heads, tails = reading.graph.edges(kind), reading.nodes[kind[0]].ids, reading.nodes[kind[2]].ids
    heads, tails = heads[edges.row], tails[edges.col]
    if (wrong := (src.take(edges.ids) != heads) | (dst.take(edges.ids) != tails)).any():
        at = int(wrong.argmax())
        head, tail, edge = heads[at], tails[at], edges.ids[at]
        count = f"({wrong.sum()} of {len(wrong)} edges are wrong)"
        if (src[dst == tail] == head).any():
            claim = f"{head}>{tail} has id {edge}, which is {src[edge]}>{dst[edge]}"
            yield Violation("edge-id", f"{edges.label}edge {claim} {count}")
        else:
            yield Violation("real-edge", f"{edges.label}edge {head}>{tail} is not in the graph {count}")


def pair_codes(first: Array, second: Array, width: int) -> Array:
    """One number a pair. Python's integers take over where a pair does not fit in one word."""
    fits = (int(first.max(initial=0)) + 1) * width < 2**63
    return np.asarray(first.astype(np.int64 if fits else object) * width + second)
