"""Reads the `Data` and `HeteroData` of PyG's loaders, and the output of its samplers."""

from collections.abc import Mapping
from typing import Any

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion.framework_batch import FrameworkBatch, Gather, gather_nothing
from hopsampler.graph.schema import EDGE, NODE, EdgeType

# What a link sampler's `metadata` holds, with triplet negatives and without them.
_TRIPLET_METADATA = ("input_id", "src_index", "dst_pos_index", "dst_neg_index", "seed_time")
_LABELED_METADATA = ("input_id", "edge_label_index", "edge_label", "edge_label_time")


def read_data(data: Any, gather: Gather = gather_nothing) -> FrameworkBatch:
    node_stores = {store._key or NODE: store for store in data.node_stores}
    edge_stores = {store._key or EDGE: store for store in data.edge_stores}
    batch = FrameworkBatch.empty()
    batch.batch = {}
    for node_type, store in node_stores.items():
        if "n_id" not in store:
            raise MalformedError("form", "the batch has no n_id, so it is not from a neighbor loader")
        batch.node[node_type] = store["n_id"]
        batch.batch[node_type] = store.get("batch")
        batch.num_sampled_nodes[node_type] = store.get("num_sampled_nodes")
        batch.node_attrs[node_type] = gather(store)
        if "batch_size" in store:
            batch.seed_counts[node_type] = store["batch_size"]
            batch.seed_time = {node_type: store["seed_time"]} if "seed_time" in store else None
    for edge_type, store in edge_stores.items():
        if "edge_index" in store:
            batch.row[edge_type], batch.col[edge_type] = store["edge_index"][0], store["edge_index"][1]
            batch.edge[edge_type] = store.get("e_id")
            batch.edge_attrs[edge_type] = gather(store)
        elif "adj_t" in store:  # it sorts the edges again, so `e_id` no longer matches them
            batch.col[edge_type], batch.row[edge_type], _ = store["adj_t"].coo()
        batch.num_sampled_edges[edge_type] = store.get("num_sampled_edges")
    if not batch.seed_counts:
        link_type = next((edge_type for edge_type, store in edge_stores.items() if "input_id" in store), None)
        if link_type is None:
            raise MalformedError("form", "the batch has neither batch_size nor input_id, so its seeds are unknown")
        # With triplet negatives, the fields are spread over the stores of the two endpoints.
        fields = {**node_stores[link_type[0]], **node_stores[link_type[2]], **edge_stores[link_type]}
        _read_links(batch, link_type, fields, num_links=len(fields["input_id"]))
    return batch


def read_sampler_output(output: Any, sampler_input: Any) -> FrameworkBatch:
    """`output.edge` must hold the graph's edge ids, and not positions in the sampler's sorted copy."""

    def by_type(value: Any, only_type: Any) -> dict[Any, Any]:
        return dict(value or {}) if isinstance(output.node, dict) else {only_type: value}

    batch = FrameworkBatch.empty()
    for name in ("node", "batch", "num_sampled_nodes"):
        setattr(batch, name, by_type(getattr(output, name), NODE))
    for name in ("row", "col", "edge", "num_sampled_edges"):
        setattr(batch, name, by_type(getattr(output, name), EDGE))
    if hasattr(sampler_input, "row"):
        names = _TRIPLET_METADATA if len(output.metadata) == len(_TRIPLET_METADATA) else _LABELED_METADATA
        fields = dict(zip(names, output.metadata, strict=False))
        _read_links(batch, sampler_input.input_type or next(iter(batch.row)), fields, len(sampler_input.row))
    else:
        seed_type = sampler_input.input_type or next(iter(batch.node))
        batch.seed_counts[seed_type] = len(sampler_input.node)
        batch.seed_time = None if sampler_input.time is None else {seed_type: sampler_input.time}
    return batch


def _read_links(batch: FrameworkBatch, link_type: EdgeType, fields: Mapping[str, Any], num_links: int) -> None:
    import torch

    if "dst_neg_index" in fields:  # every source comes with one positive destination and some negative ones
        sources = fields["src_index"]
        negatives = fields["dst_neg_index"].reshape(num_links, -1)
        all_sources = torch.cat([sources, sources.repeat_interleave(negatives.shape[1])])
        all_destinations = torch.cat([fields["dst_pos_index"], negatives.flatten()])
        batch.set_links(torch.stack([all_sources, all_destinations]), num_links)
        batch.seed_time = fields.get("seed_time")
    else:
        batch.set_links(fields["edge_label_index"], num_links, fields.get("edge_label"))
        batch.seed_time = times = fields.get("edge_label_time")
        if times is not None and num_links:  # a binary negative has nothing of its link but the time
            sorted_times, links = times[:num_links].sort()
            batch.link_of_pair = links[torch.searchsorted(sorted_times, times).clamp(max=num_links - 1)]
    batch.link_type = link_type
    batch.batch = None  # PyG numbers these subgraphs by link, and we by seed node
    # The seed nodes are the links' endpoints, and come first.
    for node_type, endpoints in zip(link_type[::2], batch.link_index, strict=True):
        spanned = int(endpoints.max()) + 1 if len(endpoints) else 0
        batch.seed_counts[node_type] = max(batch.seed_counts.get(node_type, 0), spanned)
