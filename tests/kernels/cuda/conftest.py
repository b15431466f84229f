"""`support.cuda_mode` says how these tests run the kernels."""

import pytest
import torch

from hopkernels.cuda import jit, workspace
from support import cuda_mode
from support.sanitizer import Sanitizer

# No id, count or place is this, so a read of scratch memory that nothing wrote goes astray at once.
POISON = 0x0123456789ABCDEF


@pytest.fixture(autouse=True)
def _announce_the_interpreter(monkeypatch):
    if jit.INTERPRETED:
        monkeypatch.setenv("TRITON_INTERPRET", "1")


@pytest.fixture
def card():
    if not torch.cuda.is_available():
        pytest.skip("it needs a GPU")


@pytest.fixture
def compiled():
    if jit.INTERPRETED:
        pytest.skip("it needs compiled kernels: a GPU, or HOPBENCH_TEST_PTX=90")


@pytest.fixture
def ptx_driver():
    if not cuda_mode.ptx_driver:
        pytest.skip("it needs the PTX driver: set HOPBENCH_TEST_PTX=90")
    cuda_mode.ptx_driver.launches.clear()
    return cuda_mode.ptx_driver


@pytest.fixture
def sanitizer(monkeypatch):
    """It is None unless the kernels are interpreted. Either way, scratch memory starts out poisoned."""
    allocate = workspace.Workspace._allocate

    def poisoned(*arguments, **keywords):
        return allocate(*arguments, **keywords).fill_(POISON)

    monkeypatch.setattr(workspace.Workspace, "_allocate", poisoned)
    return Sanitizer(monkeypatch) if jit.INTERPRETED else None
