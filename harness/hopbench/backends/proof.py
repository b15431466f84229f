"""What a result records about the software that really ran."""

import platform
from typing import Any

import numpy as np

from hopbench.backends.base import Backend
from hopsampler.sampling.device import cuda_state
from hopsampler.sampling.placement import STARTED


def proof_of(backend: Backend) -> dict[str, Any]:
    """The backend's own proof, with the versions of Python, NumPy, torch and CUDA added."""
    import torch

    versions = {"python": platform.python_version(), "numpy": np.__version__, "torch": str(torch.__version__)}
    if cuda_state() == STARTED and torch.version.cuda:
        versions["cuda"] = torch.version.cuda
    proof = backend.proof()
    return {**proof, "versions": versions | proof.get("versions", {})}
