"""Builds the graph that the sampler reads from any `data` that PyG takes: its edges, weights and times alone."""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch_geometric.data import FeatureStore, GraphStore, remote_backend_utils

from hopsampler.drop_in.edge_lists import edge_list
from hopsampler.errors import InputError, quote
from hopsampler.graph import convert
from hopsampler.graph.graph import Graph
from hopsampler.graph.pyg_stores import is_pyg, plain
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE


def read_structure(
    data: Any, weight_attr: str | None, time_attr: str | None, backward: bool
) -> tuple[Graph, torch.dtype]:
    """Return the graph, and the dtype of its ids. With `backward`, every edge and edge type is turned around."""
    if is_pyg(data):
        raw_graph = convert.pyg_for_sampling(_with_edge_lists(data), weight_attr, time_attr)
    elif _is_store_pair(data):
        raw_graph = _from_stores(data[0], data[1], weight_attr, time_attr)
    else:
        raise InputError(f"expected PyG's Data or HeteroData, or a pair (FeatureStore, GraphStore), not {quote(data)}")
    dtypes = {getattr(sources, "dtype", None) for sources, _ in raw_graph.edges.values()}
    id_dtype = torch.int32 if dtypes == {torch.int32} else torch.int64
    return Graph.from_parts(_turned_around(raw_graph) if backward else raw_graph), id_dtype


def _is_store_pair(data: Any) -> bool:
    is_pair = isinstance(data, tuple | list) and len(data) == 2
    return is_pair and isinstance(data[0], FeatureStore) and isinstance(data[1], GraphStore)


def _with_edge_lists(data: Any) -> Any:
    """A shallow copy in which each `adj_t` has become an `edge_index`. Its edges are numbered row by row."""
    if not any("adj_t" in store for store in data.edge_stores):
        return data
    data = copy.copy(data)
    for store in data.node_stores:
        store.num_nodes = store.num_nodes  # it may come from the matrix
    for store in data.edge_stores:
        if "adj_t" in store:
            destinations, sources, _ = entries_of(store.pop("adj_t"))
            store.edge_index = torch.stack([sources, destinations])
    return data


def entries_of(matrix: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    """The rows, columns and values of a `SparseTensor` or a sparse torch tensor, row by row."""
    if hasattr(matrix, "coo"):
        rows, columns, values = matrix.coo()
        return rows, columns, values
    if not isinstance(matrix, torch.Tensor) or matrix.layout == torch.strided:
        raise InputError(f"adj_t must be a SparseTensor or a sparse torch tensor, not {quote(matrix)}: convert it")
    entries = matrix.to_sparse(layout=torch.sparse_coo).coalesce()
    return entries.indices()[0], entries.indices()[1], entries.values()


def _from_stores(features: Any, structure: Any, weight_attr: str | None, time_attr: str | None) -> RawGraph:
    """As in PyG, the attribute "time" of a homogeneous store belongs to the nodes, and any other to the edges."""
    edge_attrs = structure.get_all_edge_attrs()
    is_heterogeneous = {attr.edge_type for attr in edge_attrs} != {None}
    by_type = structure.csc() if is_heterogeneous else [{EDGE: values} for values in structure.csc()]
    edges = {edge_type: edge_list(*(plain(values[edge_type]) for values in by_type)) for edge_type in by_type[0]}

    tensor_attrs = features.get_all_tensor_attrs()
    if is_heterogeneous:
        names = {attr.group_name for attr in tensor_attrs if isinstance(attr.group_name, str)}
        names |= {name for edge_type in edges for name in edge_type[::2]}
        num_nodes = {name: remote_backend_utils.num_nodes(features, structure, name) for name in names}
    else:
        num_nodes = {NODE: max(edge_attrs[0].size)}

    node_stores: convert.Stores = {}
    edge_stores: convert.Stores = {}
    for attr in tensor_attrs:
        if attr.attr_name in (weight_attr, time_attr):
            whole = copy.copy(attr)
            whole.index = None
            group = attr.group_name if is_heterogeneous else NODE if attr.attr_name == "time" else EDGE
            stores = edge_stores if isinstance(group, tuple) else node_stores
            stores.setdefault(group, {})[attr.attr_name] = features.get_tensor(whole)
    attributes = convert.sampling_fields(node_stores, edge_stores, weight_attr, time_attr)
    return RawGraph(is_heterogeneous, edges, num_nodes, attributes)


def _turned_around(graph: RawGraph) -> RawGraph:
    edges = {edge_type[::-1]: (ends[1], ends[0]) for edge_type, ends in graph.edges.items()}
    weights = {edge_type[::-1]: values for edge_type, values in graph.attributes["weight"].items()}
    return replace(graph, edges=edges, attributes={"weight": weights})
