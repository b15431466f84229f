"""`Node2VecLoader`, the replacement for the loader of PyG's `Node2Vec` model."""

from typing import Any

import torch
from torch.utils.data import DataLoader, get_worker_info

from hopsampler.drop_in.edge_lists import edge_list
from hopsampler.drop_in.torch_rng import random_key
from hopsampler.drop_in.workers import as_input_errors, threads_for
from hopsampler.errors import InputError, quote
from hopsampler.graph.graph import Graph
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.walk import RandomWalkSampler

_MODEL_FIELDS = ("rowptr", "col", "walk_length", "context_size", "walks_per_node", "num_negative_samples", "p", "q")


class Node2VecLoader(DataLoader[Any]):
    """`Node2VecLoader(model, **kwargs)` replaces `model.loader(**kwargs)`, and yields the same `(pos_rw, neg_rw)`.

    It copies the model's edges and settings. Each batch takes its random key from torch's generator.
    """

    def __init__(self, model: Any, **kwargs: Any) -> None:
        if not all(hasattr(model, name) for name in _MODEL_FIELDS):
            raise InputError(f"expected PyG's Node2Vec model, not {quote(model)}")
        self.model = model
        # Lightning passes both back when it rebuilds a loader.
        kwargs.pop("dataset", None)
        collate_fn = kwargs.pop("collate_fn", None) or _WalkWindows(model)
        if not isinstance(collate_fn, _WalkWindows):
            raise InputError("this loader has a collate_fn of its own: leave the argument out")
        with as_input_errors():
            super().__init__(range(model.num_nodes), collate_fn=collate_fn, **kwargs)  # type: ignore[arg-type]


class _WalkWindows:
    """It holds nothing of the model, so workers do not get its embeddings."""

    def __init__(self, model: Any) -> None:
        targets, sources = edge_list(model.col.cpu(), model.rowptr.cpu(), None)
        graph = Graph.from_edges(sources, targets, model.num_nodes)
        self._sampler = RandomWalkSampler(graph, model.walk_length, model.p, model.q)
        self._sampler.prepare(Seeds([]))
        self._threaded_sampler = self._sampler.with_threads(threads_for(num_workers=0))
        self._context_size = model.context_size
        self._walks_per_node = model.walks_per_node
        self._num_negative_samples = model.num_negative_samples

    def __call__(self, nodes: Any) -> tuple[torch.Tensor, torch.Tensor]:
        starts = torch.as_tensor(nodes, device="cpu").repeat(self._walks_per_node)
        sampler = self._sampler if get_worker_info() else self._threaded_sampler
        walks = sampler.sample(starts, random_key()).walks
        if len(walks) and walks[:, -1].min() < 0:  # as in PyG, a walk stays at a dead end
            last_nodes = walks.gather(1, (walks >= 0).sum(1, keepdim=True) - 1)
            walks = torch.where(walks >= 0, walks, last_nodes)
        negative_starts = starts.repeat(self._num_negative_samples)
        negatives = torch.randint(sampler.graph.num_nodes, (len(negative_starts), walks.shape[1]), device="cpu")
        negatives[:, 0] = negative_starts
        return self._windows(walks), self._windows(negatives)

    def _windows(self, walks: torch.Tensor) -> torch.Tensor:
        """Every run of `context_size` nodes: those that begin at step 0 of each walk, then at step 1, and so on."""
        return walks.unfold(1, self._context_size, 1).transpose(0, 1).reshape(-1, self._context_size)
