"""What PyG's samplers and loaders return, as a `Batch`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hopbench.backends.peer_sampler import PeerSampler, follow_owners
from hopbench.graphs.arrays import as_tensor
from hopbench.sampling.batch import Batch


def from_output(sampler: PeerSampler, out: Any, seeds: Any) -> Batch:
    """From a bare sampler's output for `seeds`."""

    def by_type(value: Any, names: Iterable[Any]) -> dict[Any, Any]:
        return value if isinstance(value, dict) else dict.fromkeys(names, value)

    names = list(sampler.node_names.values())
    node, node_counts, owners = (by_type(value, names) for value in (out.node, out.num_sampled_nodes, out.batch))
    row, col, edge, counts = (
        by_type(value, sampler.fanouts) for value in (out.row, out.col, out.edge, out.num_sampled_edges)
    )
    batch = Batch(node, row, col, edge, None, node_counts, counts, batch=owners if sampler.spec.disjoint else None)
    if not sampler.link_type:
        return _finished(sampler, batch, {seeds.input_type or names[0]: len(seeds.node)}, seeds.time)
    fields = (
        ("src_index", "dst_pos_index", "dst_neg_index")
        if len(out.metadata) == 5
        else ("edge_label_index", "edge_label")
    )
    links = dict(zip(fields, out.metadata[1:], strict=False))
    return _finished(sampler, batch, _set_links(sampler, batch, links, len(seeds.row)), seeds.time)


def from_data(sampler: PeerSampler, data: Any) -> Batch:
    """From a loader's `Data` or `HeteroData`."""
    nodes = {name: data[name] if sampler.graph.typed else data for name in sampler.node_names.values()}
    edges = {kind: data[kind] if sampler.graph.typed else data for kind in sampler.fanouts}
    batch = Batch(
        node={name: store.n_id for name, store in nodes.items()},
        row={kind: store.edge_index[0] for kind, store in edges.items()},
        col={kind: store.edge_index[1] for kind, store in edges.items()},
        edge={kind: store.get("e_id") for kind, store in edges.items()},
        x=None,
        num_sampled_nodes={name: store.get("num_sampled_nodes") for name, store in nodes.items()},
        num_sampled_edges={kind: store.get("num_sampled_edges") for kind, store in edges.items()},
        batch={name: store.batch for name, store in nodes.items()} if sampler.spec.disjoint else None,
    )
    for field, owner, stores in (("node_attrs", ("x", "node"), nodes), ("edge_attrs", "edge", edges)):
        own = {key: sampler.gathered(store) for key, store in stores.items()}
        setattr(
            batch,
            field,
            {key: {name: rows[name] for name in rows if name.startswith(owner)} for key, rows in own.items()},
        )
    about_seeds = {name: value for store in data.stores for name, value in store.items()}
    time = about_seeds.get("seed_time", about_seeds.get("edge_label_time"))
    if sampler.link_type:
        return _finished(sampler, batch, _set_links(sampler, batch, about_seeds, len(about_seeds["input_id"])), time)
    return _finished(sampler, batch, {name: own.batch_size for name, own in nodes.items() if "batch_size" in own}, time)


def _set_links(sampler: PeerSampler, batch: Batch, fields: Mapping[str, Any], count: int) -> dict[str, int]:
    """Returns how many seed nodes each type has."""
    import torch

    assert sampler.link_type
    if (index := fields.get("edge_label_index")) is None:
        sources, negatives = fields["src_index"], fields["dst_neg_index"].reshape(count, -1)
        sources = torch.cat([sources, sources.repeat_interleave(negatives.shape[1])])
        index = torch.stack([sources, torch.cat([fields["dst_pos_index"], negatives.flatten()])])
    sampler.set_links(batch, index, count, fields.get("edge_label"))
    seeds: dict[str, int] = {}
    for name, ends in zip(sampler.edge_names[sampler.link_type][::2], index, strict=True):
        seeds[name] = max(seeds.get(name, 0), int(ends.max()) + 1 if len(ends) else 0)
    return seeds


def _finished(sampler: PeerSampler, batch: Batch, seeds: dict[str, int], time: Any) -> Batch:
    if not sampler.spec.by_hop:
        sampler.count_seeds_only(batch, seeds)
    elif all(counts is not None for counts in batch.num_sampled_edges.values()):
        sampler.peer.kernels.add("pyg-lib")  # only it gives counts
    else:
        sampler.peer.kernels.add("torch-sparse")
        _count_hops(batch, seeds, sampler.spec.num_hops)
    if sampler.spec.subgraph == "bidirectional":
        _trace_mirrors(sampler, batch)
    if sampler.spec.disjoint and sampler.link_type:  # PyG numbers these subgraphs by their links
        follow_owners(batch)
    if time is not None:
        batch.seed_time = sampler.seed_time({next(iter(seeds)): time})
    return sampler.named(batch)


def _count_hops(batch: Batch, seeds: dict[str, int], num_hops: int) -> None:
    """torch-sparse gives no counts, but numbers nodes as it meets them, so a hop's edges end at earlier nodes."""
    batch.num_sampled_nodes = {name: [seeds.get(name, 0)] for name in batch.node}
    batch.num_sampled_edges = {kind: [] for kind in batch.edge}
    for _ in range(num_hops):
        known = {name: sum(counts) for name, counts in batch.num_sampled_nodes.items()}
        reached = dict(known)
        for kind, counts in batch.num_sampled_edges.items():
            sources = batch.row[kind][batch.col[kind] < known[kind[2]]]
            counts.append(len(sources) - sum(counts))
            reached[kind[0]] = max(reached[kind[0]], int(sources.max()) + 1 if len(sources) else 0)
        for name, counts in batch.num_sampled_nodes.items():
            counts.append(reached[name] - known[name])


def _trace_mirrors(sampler: PeerSampler, batch: Batch) -> None:
    """PyG does not say which edges are mirror images, and on a typed graph gives no ids, so they are looked up."""
    graph, batch.mirrored = sampler.graph, {}
    for kind, theirs in sampler.edge_names.items():
        heads, tails = (
            batch.node[theirs[0]][batch.row[theirs]].numpy(),
            batch.node[theirs[2]][batch.col[theirs]].numpy(),
        )
        if (ids := batch.edge[theirs]) is not None:
            batch.mirrored[theirs] = as_tensor(graph.edges(kind)[1][ids.numpy()] != tails)
            continue
        forth, back = (
            _ids_of(sampler, kind, heads, tails),
            _ids_of(sampler, sampler.spec.reverse_of(graph.schema, kind) or kind, tails, heads),
        )
        batch.edge[theirs], batch.mirrored[theirs] = as_tensor(np.where(forth < 0, back, forth)), as_tensor(forth < 0)


def _ids_of(sampler: PeerSampler, kind: Any, heads: Any, tails: Any) -> Any:
    """The id of an edge between each pair, or -1."""
    order, starts, counts = sampler.edges_between(kind, heads, tails)
    return np.where(counts > 0, np.append(order, -1)[starts], -1)
