"""Rules for a batch of the small graphs in a collection."""

from collections.abc import Iterator

import numpy as np

from hopbench.checks.attributes import check_named
from hopbench.checks.edges import check_real
from hopbench.checks.form import field_by_type, read_ids
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.collection import require_collection


def check_whole(reading: Reading) -> Iterator[Violation]:
    graphs, batch, (members,) = require_collection(reading.graph), reading.batch, reading.seeds.lists
    if not np.array_equal(read_ids(getattr(batch, "graph", None), "graph", len(graphs), "the graphs"), members):
        yield Violation("seeds-first", "graph is not the numbers of the graphs that were asked for")
        return
    ptr = field_by_type(graphs.schema, batch, "ptr", graphs.node_types)
    for name, own in reading.nodes.items():
        ids, owners = _runs(graphs.node_starts(name), members)
        bounds = np.searchsorted(owners, np.arange(len(members) + 1))
        fields = {"node": (own.ids, ids), "batch": (own.owners, owners), "ptr": (read_ids(ptr[name], "ptr"), bounds)}
        for field, (got, due) in fields.items():
            if not np.array_equal(np.asarray(got), due):
                yield Violation("whole-graphs", f"{own.label}{field} is not that of the graphs laid end to end")
                return
    for kind, edges in reading.edges.items():
        ids, owners = _runs(graphs.edge_starts(kind), members)
        ends = (
            np.asarray(reading.nodes[kind[0]].owners)[edges.row],
            np.asarray(reading.nodes[kind[2]].owners)[edges.col],
        )
        if not np.array_equal(edges.ids, ids):
            yield Violation("whole-graphs", f"{edges.label}edge is not that of the graphs laid end to end")
        elif (wrong := (ends[0] != owners) | (ends[1] != owners)).any():
            yield Violation(
                "whole-graphs", f"{edges.label}an edge of graph {members[owners[wrong.argmax()]]} leaves it"
            )
        yield from check_real(reading, kind, edges)
    stored = graphs.graph_attrs() if reading.spec.features else {}
    yield from check_named("graph_attrs", "graph", getattr(batch, "graph_attrs", None), stored, members)


def _runs(starts: Array, members: Array) -> tuple[Array, Array]:
    """The ids of all that these graphs own, and for each its graph's place among them."""
    counts = starts[members + 1] - starts[members]
    owners = np.repeat(np.arange(len(members)), counts)
    return np.arange(len(owners)) + (starts[members] - (counts.cumsum() - counts))[owners], owners
