"""What a cell asks of its backend."""

from dataclasses import replace

from hopbench.backends.base import Setup
from hopbench.schema.cell import Cell
from hopsampler.errors import InputError, quote
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.spec import Spec


def spec_on(graph: Graph, cell: Cell) -> Spec:
    """The cell's spec. On a heterogeneous graph, its walks get a metapath."""
    spec = cell.spec
    if isinstance(spec, WalkSpec) and graph.typed:
        return replace(spec, metapath=_round_trip(graph.schema, cell.seed_type))
    return spec


def _round_trip(schema: Schema, node_type: str) -> list[EdgeType]:
    """Out along the largest edge type that has a way back, and back along the largest."""
    trips = [
        [out, back]
        for out in schema.edge_types
        for back in schema.edge_types
        if out[0] == back[2] == node_type and out[2] == back[0]
    ]
    if not trips:
        raise InputError(f"no walk leads from {quote(node_type)} back to it: add reverse edges, or set --seed-type")
    return max(trips, key=lambda trip: (trip[0][2] != node_type, *map(schema.num_edges.__getitem__, trip)))


def setup_of(cell: Cell) -> Setup:
    return Setup(
        batch_size=cell.batch_size,
        workers=cell.workers,
        start_method=cell.start_method,
        threads=cell.threads,
        seed=cell.seed,
        tuned=not cell.defaults,
        placement=cell.placement,
        hurries=not cell.step_ms,
    )
