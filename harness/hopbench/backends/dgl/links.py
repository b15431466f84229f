"""Builds DGL's sampler for link prediction. Its seeds are edge ids, so every seed link must be an edge of the graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hopbench.backends.common.peer_sampler import PeerSampler
from hopbench.backends.common.translation import PeerSeeds
from hopbench.oracle.edge_lookup import Matches, edges_between, forget_sorted_edges
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array


class _ExcludedEdges:
    """DGL's `exclude` function: from a batch's seed edges to the ids of all edges between the same endpoints.

    DGL's own `reverse_id` mode misses parallel edges. The tables are built beforehand, as its `reverse_eids` would
    be, so a batch costs a few small lookups.
    """

    def __init__(self, link_of_edge: Any, tables: dict[Any, tuple[Any, ...]], has_one_type: bool) -> None:
        self._link_of_edge = link_of_edge  # for a seed edge's id, its row in the tables
        # By edge type: edge ids sorted by their endpoints, and for every link, the starts and lengths of its runs.
        self._tables = tables
        self._has_one_type = has_one_type

    def __call__(self, seed_edges: Any) -> Any:
        import torch

        if isinstance(seed_edges, dict):
            seed_edges = next(iter(seed_edges.values()))
        links = self._link_of_edge[seed_edges.long()]
        excluded = {}
        for edge_type, (sorted_ids, all_starts, all_counts) in self._tables.items():
            starts, counts = all_starts[links].flatten(), all_counts[links].flatten()
            # Concatenate the runs: every output position is shifted by the start of its run.
            shifts = torch.repeat_interleave(starts - counts.cumsum(0) + counts, counts)
            excluded[edge_type] = sorted_ids[shifts + torch.arange(int(counts.sum()), device=sorted_ids.device)]
        return next(iter(excluded.values())) if self._has_one_type else excluded


def link_sampler(
    adapter: PeerSampler, graph: Any, node_sampler: Any, batches: Sequence[PeerSeeds]
) -> tuple[Any, list[Any]]:
    """Wrap a DGL sampler of nodes for link seeds. Returns that sampler, and every batch's seeds as it takes them.

    The links' labels, if they have any, are stored on `graph` as the edge attribute `label`.
    """
    import dgl
    import torch

    assert adapter.link_type
    alias = adapter.edge_aliases[adapter.link_type]
    src, dst = torch.cat([seeds.ids[alias] for seeds in batches], dim=1).numpy()
    matches = edges_between(adapter.graph, adapter.link_type, src, dst)
    order, starts, counts = matches
    if not counts.all():
        absent = counts.argmin()
        raise InputError(f"DGL takes only edges of the graph as seed links, and {src[absent]}>{dst[absent]} is not one")
    seed_edges = adapter.id_tensor(order[starts])

    if batches[0].label is not None:
        labels = torch.cat([seeds.label for seeds in batches])
        edge_labels = labels.new_zeros(len(order), *labels.shape[1:]).index_copy(0, seed_edges.long(), labels)
        graph.edges[alias].data["label"] = edge_labels.to(graph.device)

    exclude = _excluded_edges(adapter, src, dst, matches, seed_edges) if adapter.spec.exclude else None
    forget_sorted_edges(adapter.graph)  # they would count as DGL's memory
    sampler = dgl.dataloading.as_edge_prediction_sampler(
        node_sampler, exclude, negative_sampler=_negative_sampler(adapter)
    )
    edges_per_batch = seed_edges.split([seeds.ids[alias].shape[1] for seeds in batches])
    if _has_one_type(adapter) or batches[0].omits_type:
        return sampler, list(edges_per_batch)
    return sampler, [{alias: edges} for edges in edges_per_batch]


def _has_one_type(adapter: PeerSampler) -> bool:
    """On such a graph, DGL takes and gives plain tensors instead of dicts by type."""
    return len(adapter.edge_aliases) == len(adapter.node_aliases) == 1


def _excluded_edges(adapter: PeerSampler, src: Array, dst: Array, matches: Matches, seed_edges: Any) -> _ExcludedEdges:
    """`matches` has the edges from `src` to `dst`. Those in the other direction are added if the spec says so."""
    import torch

    assert adapter.link_type
    matches_by_type = {adapter.link_type: [matches]}
    if adapter.spec.exclude == "reverse":
        reverse_type = adapter.spec.reverse_of(adapter.graph.schema, adapter.link_type)
        if reverse_type:  # it may be the links' own type, which then has two runs per link
            matches_by_type.setdefault(reverse_type, []).append(edges_between(adapter.graph, reverse_type, dst, src))

    tables = {}
    for edge_type, directions in matches_by_type.items():
        orders, starts, counts = zip(*directions, strict=True)
        tables[adapter.edge_aliases[edge_type]] = (
            adapter.id_tensor(orders[0]),
            torch.from_numpy(np.stack(starts, axis=1)),
            torch.from_numpy(np.stack(counts, axis=1)),
        )
    num_edges = adapter.graph.schema.num_edges[adapter.link_type]
    link_of_edge = torch.zeros(num_edges, dtype=torch.int64).index_copy(0, seed_edges.long(), torch.arange(len(src)))
    return _ExcludedEdges(
        adapter.to_sampling_device(link_of_edge), adapter.to_sampling_device(tables), _has_one_type(adapter)
    )


def _negative_sampler(adapter: PeerSampler) -> Any:
    import dgl

    negatives = adapter.spec.negatives
    if not negatives:
        return None
    if negatives.strict:
        return dgl.dataloading.negative_sampler.GlobalUniform(negatives.amount)
    return dgl.dataloading.negative_sampler.Uniform(negatives.amount)
