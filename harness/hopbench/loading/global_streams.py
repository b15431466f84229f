"""The global generators of random, NumPy and torch, seeded from a batch's key for the user's code.

Forked workers would otherwise share one stream, and the batches would depend on the worker count.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def seed_globals(key: int, needs_torch: bool) -> Any:
    """Seed them. Returns torch if it is in use, which it need not be in a worker."""
    random.seed(key)
    np.random.seed(divmod(key, 2**32))  # noqa: NPY002
    if not needs_torch and "torch" not in sys.modules:
        return None
    import torch

    torch.default_generator.manual_seed(key)
    return torch


@contextmanager
def borrowed_globals(key: int) -> Iterator[None]:
    """Seed them in the consumer, and then give its own streams back as they were."""
    import torch

    states = random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
    try:
        seed_globals(key, needs_torch=True)
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        torch.set_rng_state(states[2])
