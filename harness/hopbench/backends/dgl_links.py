"""DGL's sampler for links. Its seeds are edge ids, so every seed link must be an edge."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hopbench.backends.peer_sampler import PeerSampler
from hopbench.backends.translation import Given
from hopbench.errors import InputError


class _Excluded:
    """For seed edges, the ids of all edges between the same ends. DGL's own `reverse_id` misses parallel ones.

    The tables are made beforehand, as its `reverse_eids` would be, so a batch costs a few small lookups.
    """

    def __init__(self, places: Any, tables: dict[Any, tuple[Any, ...]], bare: bool) -> None:
        self._places, self._tables, self._bare = places, tables, bare

    def __call__(self, seeds: Any) -> Any:
        import torch

        places, found = self._places[(next(iter(seeds.values())) if isinstance(seeds, dict) else seeds).long()], {}
        for kind, (ids, starts, counts) in self._tables.items():
            starts, counts = starts[places].flatten(), counts[places].flatten()
            found[kind] = ids[
                torch.repeat_interleave(starts - counts.cumsum(0) + counts, counts)
                + torch.arange(int(counts.sum()), device=ids.device)
            ]
        return next(iter(found.values())) if self._bare else found


def link_sampler(peer: PeerSampler, graph: Any, sampler: Any, batches: Sequence[Given]) -> tuple[Any, list[Any]]:
    """DGL's `sampler` made into one for links, and each batch of seeds as it takes it."""
    import dgl
    import torch

    assert peer.link_type
    spec, kind, theirs = peer.spec, peer.link_type, peer.edge_names[peer.link_type]
    src, dst = torch.cat([seeds.ids[theirs] for seeds in batches], dim=1).numpy()
    order, starts, counts = peer.edges_between(kind, src, dst)
    if not counts.all():
        raise InputError(f"DGL's seed links are edges, and {src[counts.argmin()]}>{dst[counts.argmin()]} is none")
    seed_ids, bare = peer.ids(order[starts]), len(peer.edge_names) == len(peer.node_names) == 1
    if batches[0].label is not None:
        labels = torch.cat([seeds.label for seeds in batches])
        stored = labels.new_zeros(len(order), *labels.shape[1:])
        graph.edges[theirs].data["label"] = stored.index_copy(0, seed_ids.long(), labels).to(graph.device)

    exclude = None
    if spec.exclude:
        found = {kind: [(order, starts, counts)]}
        if spec.exclude == "reverse" and (back := spec.reverse_of(peer.graph.schema, kind)):
            found.setdefault(back, []).append(peer.edges_between(back, dst, src))
        tables = {
            peer.edge_names[name]: (
                peer.ids(own[0][0]),
                *(torch.from_numpy(np.stack([each[field] for each in own], axis=1)) for field in (1, 2)),
            )
            for name, own in found.items()
        }
        places = torch.zeros(len(order), dtype=torch.int64).index_copy(0, seed_ids.long(), torch.arange(len(src)))
        exclude = _Excluded(peer.to_sampling_device(places), peer.to_sampling_device(tables), bare)
    negatives = dgl.dataloading.negative_sampler
    rule = spec.negatives and (negatives.GlobalUniform if spec.negatives.strict else negatives.Uniform)
    made = dgl.dataloading.as_edge_prediction_sampler(
        sampler, exclude, negative_sampler=rule and rule(spec.negatives.amount)
    )
    pieces = seed_ids.split([seeds.ids[theirs].shape[1] for seeds in batches])
    return made, [ids if bare or batches[0].untyped else {theirs: ids} for ids in pieces]
