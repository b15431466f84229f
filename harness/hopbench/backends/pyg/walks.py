"""The adapter for pyg-lib's random walks, which PyG's `Node2Vec` uses if p and q are 1."""

from collections.abc import Callable
from functools import partial
from typing import Any

from hopbench.backends.common.peer_walker import CsrWalker


class PygLibWalker(CsrWalker):
    def _walk_function(self) -> Callable[[Any], Any]:
        from pyg_lib.sampler import random_walk

        self.peer.kernels.add("pyg_lib.sampler.random_walk")
        return partial(random_walk, *self._csr, walk_length=self.spec.length)
