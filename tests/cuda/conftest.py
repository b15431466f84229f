"""These tests run on the GPU where there is one, and otherwise under Triton's interpreter."""

import os

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

from hopkernels.cuda import jit, workspace
from support.sanitizer import Sanitizer

# No id, count or place is this, so a read of scratch memory that nothing wrote goes astray at once.
POISON = 0x0123456789ABCDEF


@pytest.fixture
def card():
    if jit.INTERPRETED:
        pytest.skip("it needs a GPU")


@pytest.fixture
def sanitizer(monkeypatch):
    """It is None on a GPU. On both, scratch memory starts out poisoned."""
    allocate = workspace.Workspace._allocate
    monkeypatch.setattr(workspace.Workspace, "_allocate", lambda *given: allocate(*given).fill_(POISON))
    return Sanitizer(monkeypatch) if jit.INTERPRETED else None
