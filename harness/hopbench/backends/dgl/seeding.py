"""Seeds DGL's random generators."""

from typing import Any

from hopkernels import random_stream


def seed_for_dgl(key: int) -> int:
    """A 30-bit seed. DGL and GraphBolt take 31 bits, and add each thread's number to the seed."""
    return random_stream.fork(key, random_stream.DRAWS) >> 34


def seed_dgl(key: int, labor_sampler: Any = None) -> None:
    """A `LaborSampler` has a generator of its own."""
    import dgl

    dgl.seed(seed_for_dgl(key))
    if labor_sampler is not None:
        labor_sampler.set_seed(seed_for_dgl(key))


def seed_worker(_worker_id: int, labor_sampler: Any = None) -> None:
    """Workers would all repeat their parent's streams. Reseed them from the seed that torch gave the worker."""
    import torch

    seed_dgl(torch.initial_seed(), labor_sampler)
