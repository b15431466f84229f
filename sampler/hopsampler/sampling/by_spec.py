"""Builds hopbench's sampler for a spec of any built-in algorithm."""

from typing import Any

from hopsampler.errors import InputError
from hopsampler.graph.graph import Graph, require_collection
from hopsampler.sampling.algorithms import LaborSpec, WalkSpec, describe_algorithm
from hopsampler.sampling.graph_batcher import GraphBatcher
from hopsampler.sampling.labor import LaborSampler
from hopsampler.sampling.neighbor import NeighborSampler
from hopsampler.sampling.spec import NEIGHBOR, WHOLE, Spec
from hopsampler.sampling.walk import RandomWalkSampler


def sampler_of(graph: Graph, spec: Spec, **resources: Any) -> Any:
    """`resources` are `threads`, `device` and `placement`."""
    if isinstance(spec, WalkSpec):
        return RandomWalkSampler(
            graph, spec.length, spec.p, spec.q, weighted=spec.weighted, metapath=spec.metapath, **resources
        )
    if isinstance(spec, LaborSpec):
        return LaborSampler(graph, **vars(spec), **resources)
    if spec.algorithm != NEIGHBOR:
        raise InputError(f"hopbench has no sampler for {describe_algorithm(spec.algorithm)}: use its own backend")
    if spec.subgraph == WHOLE:
        if not spec.edge_ids or spec.id_dtype != "int64":
            raise InputError("batches of small graphs always have edge ids, in int64: leave edge_ids and id_dtype out")
        return GraphBatcher(require_collection(graph), features=spec.features, **resources)
    return NeighborSampler(graph, **vars(spec), **resources)
