"""`PeerWalker`: a framework's random walks, behind hopbench's sampler API."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hopbench.backends.common.peer_sampler import PeerSampler
from hopbench.backends.common.torch_workers import with_worker_transform, worker_options
from hopbench.backends.common.translation import PeerSeeds
from hopsampler.graph.arrays import as_tensor
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.batch import WalkBatch

NEAR_BY_REVERSE_EDGE = "its node2vec measures the distance from the candidate to the node before, and not the other way"


class PeerWalker(PeerSampler):
    """A subclass defines `_walk_function`. A result is the tensor of walks.

    No framework has a loader of walks. Their examples call the function in a torch `DataLoader`, as `loader` does.
    """

    spec: WalkSpec

    def _walk_function(self) -> Callable[[Any], Any]:
        """A picklable function from a tensor of seeds to their walks."""
        raise NotImplementedError

    def _worker_init(self) -> Callable[[int], None] | None:
        return None

    @cached_property
    def _walk(self) -> Callable[[Any], Any]:
        return self._walk_function()

    def translate_seeds(self, seeds: Any, seed_time: Any) -> PeerSeeds:
        if self.spec.seed_type and not isinstance(seeds, dict):
            seeds = {self.spec.seed_type: seeds}
        return super().translate_seeds(seeds, seed_time)

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        walk, inputs = self._walk, self.to_sampling_device([_only_ids(seeds) for seeds in batches])
        return lambda: map(walk, inputs)

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        from torch.utils.data import DataLoader

        batches = list(self.to_sampling_device(_only_ids(seeds)).split(self.setup.batch_size))
        options = worker_options(self.setup, self._worker_init())
        loader: Iterable[Any] = DataLoader(batches, batch_size=None, collate_fn=self._walk, **options)  # type: ignore[arg-type]
        return with_worker_transform(loader, self.setup)  # type: ignore[no-any-return]

    def to_batch(self, result: Any) -> Any:
        return WalkBatch(result.long())


class CsrWalker(PeerWalker):
    """For PyG's kernels, which take a CSR matrix, and keep a walk at its dead end where others write -1."""

    @cached_property
    def _csr(self) -> tuple[Any, Any]:
        """The row offsets and the sorted columns, as `Node2Vec` prepares them."""
        num_nodes = self.graph.num_nodes
        src, dst = self.graph.edges()
        codes = np.sort(src.astype(np.int64) * num_nodes + dst)
        offsets = np.searchsorted(codes, np.arange(num_nodes + 1) * num_nodes)
        return self.id_tensor(offsets), self.id_tensor(codes % max(1, num_nodes))

    def to_batch(self, result: Any) -> Any:
        walks = result.long().numpy()
        is_dead_end = np.append(np.diff(self._csr[0].numpy()) == 0, False)
        stays = (walks[:, 1:] == walks[:, :-1]) & is_dead_end.take(walks[:, :-1], mode="clip")
        return WalkBatch(as_tensor(np.hstack([walks[:, :1], np.where(stays, -1, walks[:, 1:])])))


def _only_ids(seeds: PeerSeeds) -> Any:
    (ids,) = seeds.ids.values()
    return ids
