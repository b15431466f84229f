"""Seeds the global generators of `random`, NumPy and torch from a batch's key, before the user's code runs.

Otherwise forked workers would repeat the same random numbers, and batches would depend on the number of workers.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def seed_global_rngs(key: int, needs_torch: bool) -> Any:
    """Seed the generators. Returns the torch module, or None if it is neither needed nor imported already."""
    random.seed(key)
    np.random.seed(divmod(key, 2**32))  # noqa: NPY002
    if not needs_torch and "torch" not in sys.modules:
        return None
    import torch

    torch.default_generator.manual_seed(key)
    return torch


@contextmanager
def temporarily_seeded(key: int) -> Iterator[None]:
    """Seed the generators for this block only, so that the consumer's own random numbers are unaffected."""
    import torch

    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch_state = torch.get_rng_state()
    try:
        seed_global_rngs(key, needs_torch=True)
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        torch.set_rng_state(torch_state)
