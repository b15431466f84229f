"""The adapter for torch-cluster's random walks. It calls the operator as `Node2Vec` does, on a prepared matrix."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from hopbench.backends.common.peer import Peer
from hopbench.backends.common.peer_walker import NEAR_BY_REVERSE_EDGE, CsrWalker
from hopbench.backends.common.torch_workers import UNPROMISED_WORKER_COUNTS


def _walk(offsets: Any, columns: Any, length: int, p: float, q: float, seeds: Any) -> Any:
    import torch
    import torch_cluster  # noqa: F401  # a spawned worker has yet to load its operators

    walks, _edge_positions = torch.ops.torch_cluster.random_walk(offsets, columns, seeds, length, p, q)
    return walks


def _seed_c_library(_worker_id: int = 0) -> None:
    """Its node2vec walks draw from C's `rand`, which torch does not seed."""
    import torch

    ctypes.CDLL(None).srand(ctypes.c_uint(torch.initial_seed() % 2**32))


class TorchClusterWalker(CsrWalker):
    def _walk_function(self) -> Callable[[Any], Any]:
        self.peer.kernels.add("torch_cluster.random_walk")
        return partial(_walk, *self._csr, self.spec.length, self.spec.p, self.spec.q)

    def seed(self, key: int) -> None:
        super().seed(key)
        _seed_c_library()

    def _worker_init(self) -> Callable[[int], None] | None:
        return _seed_c_library if self.setup.tuned else None


class TorchCluster(Peer):
    name = "torch-cluster"
    modules = ("torch_cluster",)
    algorithms = ("walk",)
    abilities = ("node2vec",)
    typed = False
    walker_class = TorchClusterWalker
    unpromised: ClassVar = UNPROMISED_WORKER_COUNTS
    differences: ClassVar = {"node2vec-directed": NEAR_BY_REVERSE_EDGE}
