"""The rules for a batch of whole graphs from a `GraphCollection`."""

from collections.abc import Iterator

import numpy as np

from hopbench.oracle.attributes import check_named_attributes
from hopbench.oracle.batch_arrays import field_by_type, read_ids
from hopbench.oracle.edges import check_edges_exist
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import require_collection


def check_small_graphs(parsed: ParsedBatch) -> Iterator[Violation]:
    collection = require_collection(parsed.graph)
    (graph_ids,) = parsed.seeds.lists
    claimed_ids = read_ids(getattr(parsed.batch, "graph", None), "graph", len(collection), "graphs")
    if not np.array_equal(claimed_ids, graph_ids):
        yield Violation("seeds-first", "graph does not match the ids of the requested graphs")
        return

    ptr_by_type = field_by_type(collection.schema, parsed.batch, "ptr", collection.node_types)
    for node_type, nodes in parsed.nodes.items():
        node_ids, subgraph_ids = _concatenate_ranges(collection.node_starts(node_type), graph_ids)
        ptr = np.searchsorted(subgraph_ids, np.arange(len(graph_ids) + 1))
        comparisons = [
            ("node", nodes.ids, node_ids),
            ("batch", np.asarray(nodes.subgraph_ids), subgraph_ids),
            ("ptr", read_ids(ptr_by_type[node_type], "ptr"), ptr),
        ]
        for field, actual, expected in comparisons:
            if not np.array_equal(actual, expected):
                yield Violation("whole-graphs", f"{nodes.prefix}{field} does not match the concatenated graphs")
                return

    for edge_type, edges in parsed.edges.items():
        src_type, _, dst_type = edge_type
        edge_ids, subgraph_ids = _concatenate_ranges(collection.edge_starts(edge_type), graph_ids)
        if not np.array_equal(edges.ids, edge_ids):
            yield Violation("whole-graphs", f"{edges.prefix}edge does not match the concatenated graphs")
        else:
            src_subgraphs = np.asarray(parsed.nodes[src_type].subgraph_ids)[edges.row]
            dst_subgraphs = np.asarray(parsed.nodes[dst_type].subgraph_ids)[edges.col]
            crossing = (src_subgraphs != subgraph_ids) | (dst_subgraphs != subgraph_ids)
            if crossing.any():
                graph_id = graph_ids[subgraph_ids[crossing.argmax()]]
                yield Violation("whole-graphs", f"{edges.prefix}an edge of graph {graph_id} has an endpoint outside it")
        yield from check_edges_exist(parsed, edge_type, edges)

    stored = collection.graph_attrs() if parsed.spec.features else {}
    gathered = getattr(parsed.batch, "graph_attrs", None)
    yield from check_named_attributes("graph_attrs", "graph", gathered, stored, graph_ids)


def _concatenate_ranges(starts: Array, graph_ids: Array) -> tuple[Array, Array]:
    """Return the ids of all nodes or edges of these graphs, and for each id its graph's position in the batch."""
    counts = starts[graph_ids + 1] - starts[graph_ids]
    subgraph_ids = np.repeat(np.arange(len(graph_ids)), counts)
    shifts = starts[graph_ids] - (counts.cumsum() - counts)
    return np.arange(len(subgraph_ids)) + shifts[subgraph_ids], subgraph_ids
