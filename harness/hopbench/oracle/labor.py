"""LABOR's own rule: all rows of a hop share one random value per source node.

A batch does not show the values, but it bounds them. The rule holds if some values would give exactly its edges.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hopbench.oracle.edges import pair_codes
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.ranges import ranges
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.algorithms import LABOR_EXACT

# A hop's rows may hold a hundred times as many edges as it keeps. Its first rows are examined, up to this many edges.
_MAX_EDGES = 200_000


@dataclass(frozen=True)
class DrawnRows:
    """The eligible edges of rows that are longer than the fanout, row by row. Each array has one value per edge."""

    edge_type: EdgeType
    hop: int
    fanout: int
    cols: Array
    degrees: Array
    offsets: Array  # within the row
    sources: Array
    is_kept: Array


def drawn_rows(parsed: ParsedBatch, edge_type: EdgeType, hop: int, in_frontier: Array) -> DrawnRows:
    graph, edges, eligible = parsed.graph, parsed.edges[edge_type], parsed.eligible[edge_type]
    fanout = parsed.spec.fanouts_by_type(graph.schema)[edge_type][hop]
    rows = np.flatnonzero(in_frontier & (eligible.degrees > fanout) & (eligible.num_removed == 0))
    rows = rows[eligible.degrees[rows].cumsum() - eligible.degrees[rows] < _MAX_EDGES]
    degrees = eligible.degrees[rows]
    if eligible.is_unfiltered:  # the graph's index spares a sort of all edges. The other rules vouch for it
        offsets, in_edges = graph.index()
        first_row = graph.schema.offset_starts[graph.schema.edge_number(edge_type)]
        starts = offsets[first_row + parsed.nodes[edge_type[2]].ids[rows]]
        cols, edge_ids = np.repeat(rows, degrees), in_edges["edge"][ranges(starts, degrees)]
    else:
        cols, edge_ids = eligible.edges_of(rows)
    in_hop, width = edges.hop_slice(hop), graph.schema.num_edges[edge_type]
    is_examined = edges.col[in_hop] <= rows.max(initial=-1)
    kept = pair_codes(edges.col[in_hop][is_examined], edges.ids[in_hop][is_examined], width)
    return DrawnRows(
        edge_type=edge_type,
        hop=hop,
        fanout=fanout,
        cols=cols,
        degrees=np.repeat(degrees, degrees),
        offsets=ranges(np.zeros_like(degrees), degrees),
        sources=graph.edges(edge_type)[0][edge_ids].astype(np.int64),
        is_kept=np.isin(pair_codes(cols, edge_ids, width), kept),
    )


def check_shared_draws(parsed: ParsedBatch, rows: DrawnRows) -> Iterator[Violation]:
    nodes = parsed.nodes[rows.edge_type[2]].ids
    find_conflict = _order_conflict if parsed.spec.algorithm == LABOR_EXACT else _threshold_conflict
    if conflict := find_conflict(rows, nodes):
        yield Violation("shared-draws", f"{parsed.edges[rows.edge_type].prefix}at hop {rows.hop + 1}, {conflict}")


def _threshold_conflict(rows: DrawnRows, nodes: Array) -> str | None:
    """A row keeps the values below fanout / degree. So what one row keeps, every row that is no longer keeps."""
    _, source_numbers = np.unique(rows.sources, return_inverse=True)
    longest_keeping = np.zeros(len(source_numbers), np.int64)
    np.maximum.at(longest_keeping, source_numbers[rows.is_kept], rows.degrees[rows.is_kept])
    wrong = ~rows.is_kept & (rows.degrees <= longest_keeping[source_numbers])
    if not wrong.any():
        return None
    dropped = int(wrong.argmax())
    kept = int((rows.degrees * (rows.is_kept & (rows.sources == rows.sources[dropped]))).argmax())
    first, second = (f"node {nodes[rows.cols[edge]]} (in-degree {rows.degrees[edge]})" for edge in (kept, dropped))
    return f"{first} keeps an edge from node {rows.sources[kept]}, and {second} drops one"


def _order_conflict(rows: DrawnRows, nodes: Array) -> str | None:
    """A row keeps its lowest values, so the rows must agree on one order of the sources.

    A source that no row drops may come first. Removing such sources, and then the rows that keep no other, must remove
    all rows. A row that keeps only some of a source's parallel edges says nothing of that source.
    """
    sources, source_numbers = np.unique(rows.sources, return_inverse=True)
    pairs = rows.cols * len(sources) + source_numbers
    kept, dropped = np.unique(pairs[rows.is_kept]), np.unique(pairs[~rows.is_kept])
    kept, dropped = np.setdiff1d(kept, dropped, assume_unique=True), np.setdiff1d(dropped, kept, assume_unique=True)
    (kept_rows, kept_sources), (dropped_rows, dropped_sources) = (
        np.divmod(each, len(sources) or 1) for each in (kept, dropped)
    )
    while True:
        is_dropped, is_kept = np.zeros((2, len(sources)), bool)
        is_dropped[dropped_sources] = is_kept[kept_sources] = True
        stays = is_dropped[kept_sources]
        kept_rows, kept_sources = kept_rows[stays], kept_sources[stays]
        is_waiting = np.zeros(len(nodes), bool)
        is_waiting[kept_rows] = True
        stays = is_waiting[dropped_rows] & is_kept[dropped_sources]
        if not len(kept_rows):
            return None
        if stays.all():
            break
        dropped_rows, dropped_sources = dropped_rows[stays], dropped_sources[stays]
    other_row = dropped_rows[(dropped_sources == kept_sources[0]).argmax()]
    return (
        f"node {nodes[kept_rows[0]]} keeps its edge from node {sources[kept_sources[0]]}, node {nodes[other_row]} "
        "drops its own, and no one order of the neighbors explains what all nodes keep"
    )
