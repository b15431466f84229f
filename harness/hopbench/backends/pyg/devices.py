"""Moves PyG's batches to a GPU. Its kernels sample only on the CPU, so `cpu-to-cuda` is its only GPU placement."""

from collections.abc import Iterable
from typing import Any

from hopbench.backends.base import Setup


def pinning_options(setup: Setup) -> dict[str, Any]:
    """Loader options. With workers, `pin_memory` makes torch pin batches in a thread instead of in the consumer."""
    return {"pin_memory": True} if setup.place.uses_gpu and setup.workers else {}


def with_gpu_prefetch(loader: Iterable[Any], setup: Setup) -> Iterable[Any]:
    from torch_geometric.loader import PrefetchLoader

    return PrefetchLoader(loader, setup.device) if setup.place.uses_gpu else loader
