"""Connects hopbench's random keys to torch's generators, so that `torch.manual_seed` makes a run repeatable."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def random_key(generator: torch.Generator | None = None) -> int:
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator))


@contextmanager
def torch_seeded(key: int, generator: torch.Generator | None = None) -> Iterator[None]:
    """Seed torch's global generator, and `generator` too, for this block only.

    What a framework draws for a batch then depends on the key alone, and not on how far ahead the workers are.
    """
    generators = [torch.default_generator, generator] if generator else [torch.default_generator]
    states = [each.get_state() for each in generators]
    try:
        for each in generators:
            each.manual_seed(key)
        yield
    finally:
        for each, state in zip(generators, states, strict=True):
            each.set_state(state)
