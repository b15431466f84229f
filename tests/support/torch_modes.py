"""The settings of torch that a caller may have on. Nothing that a sampler or a loader keeps may depend on them."""

from contextlib import contextmanager, nullcontext

import pytest
import torch


@contextmanager
def default_dtype(dtype):
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


MODES = {
    "inference-mode": torch.inference_mode,
    "no-grad": torch.no_grad,
    "default-device": lambda: torch.device("cuda" if torch.cuda.is_available() else "meta"),
    "default-dtype": lambda: default_dtype(torch.float64),
    "autocast": lambda: torch.autocast("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16),
}

# Gives a test two context managers: one of the modes and one that changes nothing, in both orders.
in_each_mode = pytest.mark.parametrize(
    ("first", "second"),
    [
        *(pytest.param(mode, nullcontext, id=f"{name} first") for name, mode in MODES.items()),
        *(pytest.param(nullcontext, mode, id=f"{name} second") for name, mode in MODES.items()),
    ],
)


def assert_trainable(features):
    """A batch that was drawn in the usual mode can be saved for a backward pass, and changed in place."""
    weight = torch.ones((), dtype=features.dtype, device=features.device, requires_grad=True)
    (features * weight).sum().backward()
    features += weight
    assert weight.grad is not None
