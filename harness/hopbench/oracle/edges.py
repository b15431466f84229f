"""The edge rules that apply to every kind of batch."""

from collections.abc import Iterator

import numpy as np

from hopbench.oracle.batch_arrays import Edges
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EdgeType


def check_edges_exist(parsed: ParsedBatch, edge_type: EdgeType, edges: Edges) -> Iterator[Violation]:
    """Every edge is in the graph, under the id that the batch gives it."""
    src_type, _, dst_type = edge_type
    graph_src, graph_dst = parsed.graph.edges(edge_type)
    batch_src = parsed.nodes[src_type].ids[edges.row]
    batch_dst = parsed.nodes[dst_type].ids[edges.col]
    wrong = (graph_src.take(edges.ids) != batch_src) | (graph_dst.take(edges.ids) != batch_dst)
    if not wrong.any():
        return
    index = int(wrong.argmax())
    src, dst, edge_id = batch_src[index], batch_dst[index], edges.ids[index]
    extent = f"({wrong.sum()} of {len(wrong)} edges are wrong)"
    if (graph_src[graph_dst == dst] == src).any():
        problem = f"has id {edge_id}, which is {graph_src[edge_id]}>{graph_dst[edge_id]}"
        yield Violation("edge-id", f"{edges.prefix}edge {src}>{dst} {problem} {extent}")
    else:
        yield Violation("real-edge", f"{edges.prefix}edge {src}>{dst} is not in the graph {extent}")


def pair_codes(first: Array, second: Array, width: int) -> Array:
    """Encode each pair as `first * width + second`, using Python integers if int64 would overflow."""
    fits_int64 = (int(first.max(initial=0)) + 1) * width < 2**63
    return np.asarray(first.astype(np.int64 if fits_int64 else object) * width + second)
