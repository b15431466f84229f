"""Connects a `DGLGraph` to hopbench's sampler: its edges and weights, its types, and its fanouts and seeds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from hopsampler.drop_in.edge_lists import edge_list
from hopsampler.errors import InputError, listing, quote
from hopsampler.graph.arrays import as_ids, check_range, version_of
from hopsampler.graph.graph import Graph
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE, EdgeType
from hopsampler.sampling.algorithms import spec_of
from hopsampler.sampling.by_spec import sampler_of
from hopsampler.sampling.links import edges_to_exclude
from hopsampler.sampling.neighbor import NeighborSampler
from hopsampler.sampling.seeds import Seeds, read_seeds

# By DGL graph, and then by the name of the weights. The loaders of one graph share one copy of its edges.
_structures: "WeakKeyDictionary[Any, dict[str | None, Structure]]" = WeakKeyDictionary()


def structure_of(g: Any, prob: str | None) -> "Structure":
    """It is built again if the graph's edges or weights have changed."""
    by_prob = _structures.setdefault(g, {})
    weights = _weights_of(g, prob)
    structure = by_prob.get(prob)
    if structure is None or not structure.is_current(g, weights):
        structure = by_prob[prob] = Structure(g, weights)
    return structure


def _weights_of(g: Any, prob: str | None) -> dict[EdgeType, torch.Tensor]:
    """As in DGL, an edge type that lacks the attribute is sampled uniformly."""
    if prob is None:
        return {}
    weights = {
        name: frame[prob] for name, frame in zip(g.canonical_etypes, g._edge_frames, strict=True) if prob in frame
    }
    if not weights:
        raise InputError(f"no edge attribute is named {quote(prob)}: name one that has one weight per edge")
    return weights


def _weights_stamp(weights: Mapping[EdgeType, torch.Tensor]) -> object:
    return [(id(values), version_of(values)) for values in weights.values()]


class Structure:
    """A graph with one node type and one edge type is homogeneous here, whatever DGL calls the two."""

    def __init__(self, g: Any, weights: dict[EdgeType, torch.Tensor]) -> None:
        self._index = g._graph  # DGL replaces this object when edges or nodes are added or removed
        self._weights, self._stamp = weights, _weights_stamp(weights)
        is_heterogeneous = len(g.ntypes) != 1 or len(g.etypes) != 1
        # Our names for DGL's types, in DGL's order.
        self.node_types = {name: name if is_heterogeneous else NODE for name in g.ntypes}
        self.edge_types = {name: name if is_heterogeneous else EDGE for name in g.canonical_etypes}
        edges = {ours: _edges_of(g, name) for name, ours in self.edge_types.items()}
        num_nodes = {ours: g.num_nodes(name) for name, ours in self.node_types.items()}
        flat_weights = {self.edge_types[name]: _as_weights(values) for name, values in weights.items()}
        self.graph = Graph.from_parts(RawGraph(is_heterogeneous, edges, num_nodes, {"weight": flat_weights}))
        self._samplers: dict[str, NeighborSampler] = {}

    def is_current(self, g: Any, weights: dict[EdgeType, torch.Tensor]) -> bool:
        return g._graph is self._index and _weights_stamp(weights) == self._stamp

    def sampler(self, g: Any, fanouts: Any, threads: int, algorithm: str, with_replacement: bool) -> NeighborSampler:
        """DGL lists the seeds' hop last, and every hop samples again for all the nodes so far."""
        settings = repr((fanouts, threads, algorithm, with_replacement))
        if settings not in self._samplers:
            if not isinstance(fanouts, list | tuple | torch.Tensor | np.ndarray) or not len(fanouts):
                raise InputError(
                    f"fanouts must be a list with one entry per layer, such as [10, 15], not {quote(fanouts)}"
                )
            hops = [self._fanout_by_type(g, hop) for hop in fanouts][::-1]
            by_type = {ours: [hop[name] for hop in hops] for name, ours in self.edge_types.items()}
            spec = spec_of(
                algorithm,
                by_type if self.graph.typed else by_type[EDGE],
                replace=with_replacement,
                frontier="all",
                weighted=bool(self._weights),
            )
            self._samplers[settings] = sampler_of(self.graph, spec, threads=threads)
        return self._samplers[settings]

    def _fanout_by_type(self, g: Any, hop: Any) -> dict[EdgeType, Any]:
        if not isinstance(hop, Mapping):
            is_per_type = getattr(hop, "ndim", 0) == 1 and len(hop) == len(self.edge_types)
            return dict(zip(self.edge_types, hop, strict=True)) if is_per_type else dict.fromkeys(self.edge_types, hop)
        by_type = {canonical_type(g, name): fanout for name, fanout in hop.items()}
        if missing := [name for name in self.edge_types if name not in by_type]:
            raise InputError(f"no fanouts for {listing(missing)}: give zeros to leave an edge type out")
        return by_type

    def seeds(self, g: Any, sampler: NeighborSampler, nodes: Any, exclude_eids: Any = None) -> Seeds:
        """Validate seed nodes, and the ids of the edges to leave out, in the forms that DGL takes."""
        if not isinstance(nodes, Mapping) and len(g.ntypes) == 1:
            nodes = {g.ntypes[0]: nodes}
        if not self.graph.typed:
            if list(nodes) != g.ntypes:
                raise InputError(f"the seeds are of type {listing(nodes)}, and the graph has only {quote(g.ntypes[0])}")
            nodes = nodes[g.ntypes[0]]
        seeds = read_seeds(self.graph, sampler.spec, nodes)
        if exclude_eids is None:
            return seeds
        edges, edge_ids = [], []
        for name, ids in read_edge_ids(g, exclude_eids).items():
            src, dst = g.find_edges(ids, etype=name)
            edges.append((self.edge_types[name], src.long().numpy(), dst.long().numpy()))
            edge_ids.append(ids.long().numpy())
        if not edges:
            return seeds
        return replace(seeds, excluded=(*edges_to_exclude(self.graph.schema, edges), np.concatenate(edge_ids)))


def canonical_type(g: Any, name: Any) -> EdgeType:
    matches = [edge_type for edge_type in g.canonical_etypes if name in (edge_type, edge_type[1])]
    if len(matches) != 1:
        raise InputError(f"{quote(name)} is not one edge type: the graph has {listing(g.canonical_etypes)}")
    edge_type: EdgeType = matches[0]
    return edge_type


def read_edge_ids(g: Any, edge_ids: Any) -> dict[EdgeType, torch.Tensor]:
    """Validated edge ids, by canonical type. DGL would crash on some of those that are out of range."""
    if not isinstance(edge_ids, Mapping):
        if len(g.etypes) != 1:
            raise InputError(f"edge ids need a type, as in {{type: ids}}: the graph has {listing(g.canonical_etypes)}")
        edge_ids = {g.canonical_etypes[0]: edge_ids}
    by_type = {}
    for name, values in edge_ids.items():
        edge_type = canonical_type(g, name)
        ids = as_ids(values, "edge ids")
        check_range(ids, g.num_edges(edge_type), "edge", f"edge type {quote(edge_type)}", "edge")
        by_type[edge_type] = torch.as_tensor(ids).to(g.idtype)
    return by_type


def _edges_of(g: Any, edge_type: EdgeType) -> tuple[torch.Tensor, torch.Tensor]:
    """Sources and destinations in the order of the edge ids. It makes no sparse format that the graph lacks."""
    created = g._graph.formats()["created"]
    if "coo" in created or not created:
        src, dst = g.edges(order="eid", etype=edge_type)
        return src, dst
    layout = "csc" if "csc" in created else "csr"
    offsets, others, edge_ids = g._graph.adjacency_matrix_tensors(g.get_etype_id(edge_type), layout == "csc", "csr")[2:]
    ends = edge_list(others, offsets, edge_ids if len(edge_ids) else None)
    return ends if layout == "csc" else (ends[1], ends[0])


def _as_weights(values: torch.Tensor) -> torch.Tensor:
    """A mask becomes weights of 0 and 1."""
    values = values.detach().flatten()
    return values if values.dtype in (torch.float32, torch.float64) else values.float()
