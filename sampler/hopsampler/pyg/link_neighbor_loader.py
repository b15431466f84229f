"""`LinkNeighborLoader`, the drop-in replacement for PyG's loader of seed links."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch_geometric import loader
from torch_geometric.sampler import NegativeSampling

from hopsampler.drop_in.requests import Request
from hopsampler.drop_in.workers import as_input_errors
from hopsampler.errors import InputError, counted, listing, quote
from hopsampler.graph.arrays import Array, as_ids, as_tensor, check_range
from hopsampler.graph.attributes import as_rows
from hopsampler.graph.graph import Graph
from hopsampler.graph.pyg_stores import plain
from hopsampler.graph.schema import EDGE, EdgeType
from hopsampler.pyg.base import DropInLoader, as_seed_tensor, read_input_id
from hopsampler.pyg.sampler import NeighborSampler
from hopsampler.sampling.seeds import Seeds, read_seeds
from hopsampler.sampling.spec import NEIGHBOR


class LinkNeighborLoader(DropInLoader, loader.LinkNeighborLoader):  # type: ignore[misc]
    """Replaces `torch_geometric.loader.LinkNeighborLoader`. It adds `NeighborLoader`'s arguments and two more.

    With `exclude`, "self" keeps a batch's seed links out of its edges, and "reverse" their reverses too.
    `reverse_types` maps an edge type to the one that holds its reverses, where the names do not tell.
    """

    _pyg_class = loader.LinkNeighborLoader

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        algorithm: str = NEIGHBOR,
        exclude: str | None = None,
        reverse_types: Any = None,
        custom_cls: Any = None,
        input_id: Any = None,
        device: Any = None,
        placement: str | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = dict(locals())
        torch_arguments = self._prepare(data, arguments, kwargs)
        if (edge_label_time is None) != (time_attr is None):
            raise InputError(
                "temporal sampling of links needs both edge_label_time and time_attr: set both, or neither"
            )
        negatives = _read_negatives(neg_sampling, neg_sampling_ratio)
        sampler = self._make_sampler(data, arguments)
        if isinstance(sampler, NeighborSampler):
            edge_label_index, edge_label_time = _read_links(sampler, edge_label_index, edge_label_time, negatives)
        with as_input_errors():
            loader.LinkLoader.__init__(
                self,
                data,
                sampler,
                edge_label_index,
                edge_label_time=edge_label_time,
                neg_sampling=negatives,
                transform=transform,
                transform_sampler_output=transform_sampler_output,
                filter_per_worker=filter_per_worker,
                custom_cls=custom_cls,
                **torch_arguments,
            )
        num_links = len(self.input_data.row)
        self.input_data.label = _read_edge_label(edge_label, num_links, negatives)
        self.input_data.input_id = read_input_id(input_id, num_links)
        self._keep_arguments(arguments, sampler)

    @property
    def _sampler(self) -> Any:
        return self.link_sampler

    def _all_seeds(self) -> Seeds:
        inputs = self.input_data
        times = None if inputs.time is None else inputs.time.numpy()
        return Seeds([plain(inputs.row).numpy(), plain(inputs.col).numpy()], relation=0, time=times)

    def _request(self, positions: Array, key: int) -> Request:
        inputs = self.input_data[torch.from_numpy(positions.copy())]
        request: Request = self._sampler.request_links(inputs, self.neg_sampling, key)
        return request

    def _add_seed_fields(self, batch: Any, metadata: Any) -> None:
        edge_type = self.input_data.input_type
        if edge_type is None:
            links = sources = destinations = batch._store
        else:
            links, sources, destinations = batch[edge_type], batch[edge_type[0]], batch[edge_type[2]]
        links["input_id"] = metadata[0]
        if self.neg_sampling is None or self.neg_sampling.is_binary():
            links["edge_label_index"], links["edge_label"], links["edge_label_time"] = metadata[1:]
            return
        sources["src_index"], destinations["dst_pos_index"], destinations["dst_neg_index"] = metadata[1:4]
        sources["seed_time"] = destinations["seed_time"] = metadata[4]
        links["edge_label_index"] = links["edge_label_time"] = None


def _read_negatives(neg_sampling: Any, ratio: float | None) -> Any:
    """As in PyG, a ratio replaces `neg_sampling`."""
    try:
        return NegativeSampling("binary", ratio) if ratio else NegativeSampling.cast(neg_sampling)
    except (TypeError, ValueError) as error:
        raise InputError(f"neg_sampling cannot be used ({error}): write it as dict(mode='binary', amount=1)") from None


def _read_edge_label(edge_label: Any, num_links: int, negatives: Any) -> Any:
    """With negatives, labels that start at 0 are shifted up by one. As in PyG, 0 is reserved for the negatives."""
    label = plain(edge_label)
    if label is None:
        return None
    if negatives and negatives.is_triplet():
        raise InputError("triplet negatives take no edge_label: use src_index, dst_pos_index and dst_neg_index")
    if not torch.is_tensor(label):
        label = as_tensor(as_rows(label, "edge_label").copy())
    if label.shape[:1] != (num_links,):
        raise InputError(
            f"edge_label has shape {tuple(label.shape)} for {counted(num_links, 'link')}: give one per link"
        )
    return label + 1 if negatives and num_links and label.min() == 0 else label


def _read_links(sampler: NeighborSampler, edge_label_index: Any, times: Any, negatives: Any) -> tuple[Any, Any]:
    """Validate the links and their times, and return both in the form that PyG reads. By default, all edges."""
    graph = sampler.graph
    edge_type, index = EDGE, edge_label_index
    if graph.typed:
        type_name, index = _split_type_and_index(edge_label_index)
        edge_type = _find_edge_type(graph, type_name, needs_edges=index is None)
    if index is None:
        index = graph.edges(edge_type if graph.typed else None)
    if not hasattr(index, "__len__") or len(index) != 2:
        raise InputError(f"edge_label_index must have two rows, the sources and the destinations, not {quote(index)}")

    ends = [as_ids(plain(ids), "edge_label_index") for ids in plain(index)]
    if len(ends[0]) != len(ends[1]):
        raise InputError(f"the links have {counted(len(ends[0]), 'source')} and {len(ends[1]):,} destinations")
    for ids, node_type, end, name in zip(ends, edge_type[::2], ("source", "destination"), ("src", "dst"), strict=True):
        num_nodes = graph.schema.num_nodes[node_type]
        check_range(ids, num_nodes, f"link {end}", graph.schema.describe(node_type))
        weight = getattr(negatives, f"{name}_weight", None)
        if weight is not None and weight.numel() != num_nodes:
            raise InputError(f"{name}_weight has {weight.numel():,} values for {num_nodes:,} nodes: give one per node")
    if times is not None:
        sources = {edge_type[0]: ends[0]} if graph.typed else ends[0]
        valid_times = read_seeds(graph, sampler.native.spec, sources, plain(times)).time
        times = times if valid_times is None else as_seed_tensor(times, valid_times)
    index = as_seed_tensor(index, np.stack(ends).astype(np.int64, copy=False))
    return (edge_type, index) if graph.typed else index, times


def _split_type_and_index(value: Any) -> tuple[Any, Any]:
    """Split a heterogeneous `edge_label_index`, which is an edge type or a pair (edge type, index)."""
    if isinstance(value, str):
        return value, None
    if isinstance(value, list | tuple) and len(value) > 0:
        if all(isinstance(item, str) for item in value):
            return value, None
        if len(value) == 2:
            return value[0], value[1]
    return None, None


def _find_edge_type(graph: Graph, name: Any, needs_edges: bool) -> EdgeType:
    """Look up an edge type. As in PyG, its relation alone or its two node types will do, if that is unambiguous.

    Links that are listed may also be of a type that the graph lacks, between node types that it has.
    """
    words: tuple[Any, ...] = ()
    if isinstance(name, str):
        words = (name,)
    elif isinstance(name, list | tuple):
        words = tuple(name)
    if words and all(isinstance(word, str) for word in words):
        matches = [edge_type for edge_type in graph.edge_types if words in (edge_type, edge_type[::2], edge_type[1:2])]
        if len(matches) == 1:
            return matches[0]
        if not matches and not needs_edges and len(words) in (2, 3) and {words[0], words[-1]} <= {*graph.node_types}:
            return words[0], words[1] if len(words) == 3 else "to", words[-1]
        problem = f"{quote(name)} is not one edge type"
    else:
        problem = "edge_label_index needs an edge type"
    raise InputError(f"{problem}, as in (edge type, index): the graph has {listing(graph.edge_types) or 'none'}")
