"""`LinkNeighborLoader`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch_geometric.sampler import NegativeSampling

from hopbench.errors import InputError, flag, listing, quote
from hopbench.graphs.graph import Graph
from hopbench.graphs.pyg_stores import plain
from hopbench.graphs.schema import EdgeType
from hopbench.pyg.base import PygLoader, graph_of, sampling_rules
from hopbench.pyg.options import Options
from hopbench.sampling.batch import Batch
from hopbench.sampling.seeds import Links
from hopbench.sampling.spec import Negatives


class LinkNeighborLoader(PygLoader):
    """`torch_geometric.loader.LinkNeighborLoader`. An argument that it does not support is an error.

    `exclude` is hopbench's own: "self" keeps a batch's seed links out of its edges, and "reverse" their reverses too.
    """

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
        transform_sampler_output: None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: None = None,
        directed: bool = True,
        *,
        exclude: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = Options.of(
            kwargs | {"transform_sampler_output": transform_sampler_output, "neighbor_sampler": neighbor_sampler}
        )
        flag("is_sorted", is_sorted)  # a promise about the input, whose batches are the same without it
        if (edge_label_time is None) != (time_attr is None):
            raise InputError(
                "temporal sampling of links needs both edge_label_time and time_attr: set both, or neither"
            )
        negatives, label = _negatives(neg_sampling, neg_sampling_ratio), plain(edge_label)
        is_triplet = negatives is not None and negatives.mode == "triplet"
        if label is not None and is_triplet:
            raise InputError("triplet negatives take no edge_label: use src_index, dst_pos_index and dst_neg_index")
        if label is not None and negatives and len(label := torch.as_tensor(label)) and label.min() == 0:
            label = label + 1  # as in PyG, 0 is left to the negatives
        rules = sampling_rules(replace, subgraph_type, directed, disjoint, temporal_strategy, time_attr)
        graph = graph_of(data, weight_attr, time_attr)
        kind, (src, dst) = _seed_links(graph, edge_label_index)
        given_ids = None if options.input_id is None else torch.as_tensor(options.input_id).cpu()
        rules |= {"weighted": weight_attr is not None, "negatives": negatives, "exclude": exclude}
        seeds, times, about_seeds = (
            Links(src, dst, label, kind),
            plain(edge_label_time),
            partial(_about_seeds, is_triplet, given_ids),
        )
        super().__init__(
            data, graph, num_neighbors, rules, seeds, times, about_seeds, transform, filter_per_worker, options
        )
        self.edge_label_index = edge_label_index


def _negatives(given: Any, ratio: float | None) -> Negatives | None:
    if ratio and given is not None:
        raise InputError("neg_sampling and neg_sampling_ratio both ask for negatives: give only one")
    try:
        rule = NegativeSampling("binary", ratio) if ratio else NegativeSampling.cast(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"neg_sampling cannot be used ({error}): write it as dict(mode='binary', amount=1)") from None
    if rule is None:
        return None
    if any(value is not None for name, value in vars(rule).items() if name.endswith("weight")):
        raise InputError("hopbench.pyg does not support src_weight and dst_weight: its negatives are uniform")
    return Negatives(rule.amount, rule.mode.value)


def _seed_links(graph: Graph, given: Any) -> tuple[EdgeType | None, Any]:
    """The links' type if the graph has types, and their two rows of ends."""
    kind = None
    if graph.typed:
        is_sequence = isinstance(given, list | tuple) and len(given) > 0
        is_name = isinstance(given, str) or (is_sequence and all(isinstance(part, str) for part in given))
        name, given = (given, None) if is_name else given if is_sequence and len(given) == 2 else (None, None)
        kind = _edge_type(graph, name)
    if given is None:
        return kind, graph.edges(kind)
    if not hasattr(given, "__len__") or len(given) != 2:
        raise InputError(f"edge_label_index must have two rows, the sources and the destinations, not {quote(given)}")
    return kind, plain(given)


def _edge_type(graph: Graph, name: Any) -> EdgeType:
    """PyG also names a type by its relation alone, or by its two node types."""
    parts = (name,) if isinstance(name, str) else tuple(name) if isinstance(name, list | tuple) else ()
    is_text = all(isinstance(part, str) for part in parts)
    found = [kind for kind in graph.edge_types if is_text and parts in (kind, kind[::2], kind[1:2])]
    if len(found) != 1:
        problem = f"{quote(name)} is not one edge type" if parts and is_text else "edge_label_index needs an edge type"
        raise InputError(f"{problem}, as in (edge type, index): the graph has {listing(graph.edge_types) or 'none'}")
    return found[0]


def _about_seeds(is_triplet: bool, given_ids: torch.Tensor | None, out: Any, batch: Batch) -> None:
    kind, count, index = batch.link_type, batch.num_links or 0, batch.link_index
    store, sources, destinations = (out, out, out) if kind is None else (out[kind], out[kind[0]], out[kind[2]])
    store.input_id = batch.input_id if given_ids is None else given_ids[batch.input_id]
    if batch.batch is not None:  # PyG numbers a subgraph by the seed link that it serves
        negatives = index.shape[1] - count
        links = torch.cat([torch.arange(count), torch.arange(negatives) * count // max(1, negatives)])
        numbers = torch.empty(index.numel(), dtype=torch.int64)  # there are no more subgraphs than ends
        numbers[sources.batch[index[0]]] = numbers[destinations.batch[index[1]]] = links
        for own in out.node_stores:
            own.batch = numbers[own.batch]
    if not is_triplet:
        times = batch.seed_time
        if batch.batch is not None and count and not index.shape[1] % count:  # PyG goes round the links
            order = torch.cat(
                [
                    torch.arange(count),
                    count + torch.arange(index.shape[1] - count).view(count, index.shape[1] // count - 1).T.flatten(),
                ]
            )
            index, times = index[:, order], None if times is None else times[order]
        store.edge_label_index, store.edge_label, store.edge_label_time = index, batch.link_label, times
        return
    sources.src_index, destinations.dst_pos_index = index[:, :count]
    destinations.dst_neg_index = index[1, count:].reshape(count, -1 if count else 1).squeeze(-1)
    sources.seed_time = destinations.seed_time = None if batch.seed_time is None else batch.seed_time[:count]
    store.edge_label_index = store.edge_label_time = None
