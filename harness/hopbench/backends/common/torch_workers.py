"""Applies a `Setup` to the workers of a torch `DataLoader`, on which the frameworks' loaders are built."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hopbench.backends.base import Setup

# Why such a loader's batches depend on its number of workers, for `Backend.unpromised`.
STREAM_PER_WORKER = "each worker has a random stream of its own, as in any torch DataLoader"
UNPROMISED_WORKER_COUNTS = dict.fromkeys(
    ("worker-counts", "labor-worker-counts", "walk-worker-counts"), STREAM_PER_WORKER
)


def worker_options(setup: Setup, worker_init: Callable[[int], None] | None) -> dict[str, Any]:
    """The keyword arguments that configure the workers of any torch `DataLoader`."""
    if not setup.workers:
        return {}
    # Torch warns of more workers than cores. The record already marks such cells.
    warnings.filterwarnings("ignore", "This DataLoader will create")
    return {
        "num_workers": setup.workers,
        "multiprocessing_context": setup.start_method,
        "persistent_workers": setup.tuned,
        "worker_init_fn": worker_init,
        "timeout": setup.timeout or 0,
    }


@dataclass(frozen=True)
class _CollateThenTransform:
    """A class rather than a closure, so that it can be pickled for spawned workers."""

    collate: Callable[[Any], Any]
    transform: Callable[[Any], Any]

    def __call__(self, items: Any) -> Any:
        return self.transform(self.collate(items))


def with_worker_transform(loader: Any, setup: Setup) -> Any:
    """Append `setup.worker_transform`, if there is one, to the loader's collate function, and return the loader."""
    if setup.worker_transform:
        loader.collate_fn = _CollateThenTransform(loader.collate_fn, setup.worker_transform)
    return loader
