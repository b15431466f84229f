"""PyG's way to a GPU. Its kernels sample on the CPU alone, so `cpu-to-cuda` is the one GPU placement that it has."""

from collections.abc import Iterable
from typing import Any

from hopbench.backends.base import Setup


def pyg_pinning(setup: Setup) -> dict[str, Any]:
    """With workers, torch then pins batches in a thread, and not in the consumer."""
    return {"pin_memory": True} if setup.place.uses_gpu and setup.workers else {}


def pyg_prefetching(loader: Iterable[Any], setup: Setup) -> Iterable[Any]:
    from torch_geometric.loader import PrefetchLoader

    return PrefetchLoader(loader, setup.device) if setup.place.uses_gpu else loader
