"""Lets `check_batch` and `check_epoch` take a framework's batch as it is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion import dgl, graphbolt, pyg
from hopbench.oracle.conversion.completion import complete
from hopbench.oracle.conversion.framework_batch import FrameworkBatch
from hopsampler.graph.graph import Graph
from hopsampler.graph.pyg_stores import is_pyg
from hopsampler.sampling.batch import map_tensors
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.spec import Spec


def converted(graph: Graph, spec: Spec, like: Seeds, value: Any) -> tuple[Spec, Any]:
    """The spec that applies to `value`, and `value` as a batch. `like` gives the kind of its seeds.

    Anything that is not a framework's batch is returned as it is. May raise MalformedError.
    """
    is_layered = dgl.is_dgl_batch(value) or graphbolt.is_minibatch(value)
    if not (is_layered or is_pyg(value)):
        return spec, value
    if is_layered:  # each layer has edges for all the nodes so far
        spec = replace(spec, frontier="all")
    try:
        batch = _read(graph, spec, like, value)
    except (KeyError, IndexError, AttributeError, TypeError, RuntimeError) as error:
        raise MalformedError("form", f"the batch lacks a field or has a malformed one: {error!r}") from None
    batch = map_tensors(batch, lambda tensor: tensor.detach().cpu())
    _keep_the_graphs_attributes(graph, batch, ("feat", "x") if is_layered else ("x",))
    return spec, complete(graph, spec.timed(like.time is not None), batch)


def _read(graph: Graph, spec: Spec, like: Seeds, value: Any) -> FrameworkBatch:
    names = {"x", "feat"}.union(*map(graph.node_attrs, graph.node_types), *map(graph.edge_attrs, graph.edge_types))

    def gather(store: Mapping[str, Any]) -> dict[str, Any]:
        return {name: store[name] for name in names if spec.features and name in store}

    has_links = like.relation is not None
    if is_pyg(value):
        return pyg.read_data(value, gather)
    if graphbolt.is_minibatch(value):
        negatives_per_link = spec.negatives.amount if spec.negatives else 0
        return graphbolt.read_minibatch(value, negatives_per_link if has_links else None)
    return dgl.read_result(value, gather, has_links)


def _keep_the_graphs_attributes(graph: Graph, batch: FrameworkBatch, feature_names: tuple[str, ...]) -> None:
    """Keep what both have. A graph that was built only to check the sampling may have no features at all."""
    batch.has_only_some_attributes = True
    batch.x = {}
    for node_type in batch.node_attrs.keys() & graph.node_types:
        store, stored = batch.node_attrs[node_type], graph.node_attrs(node_type)
        features = [store[name] for name in feature_names if name in store and name not in stored]
        if features and graph.features(node_type) is not None:
            batch.x[node_type] = features[0]
        batch.node_attrs[node_type] = {name: store[name] for name in store.keys() & stored.keys()}
    for edge_type in batch.edge_attrs.keys() & graph.edge_types:
        store = batch.edge_attrs[edge_type]
        batch.edge_attrs[edge_type] = {name: store[name] for name in store.keys() & graph.edge_attrs(edge_type).keys()}
