"""Binds a placement to a device, and checks that this machine can provide it. Torch is imported only for a GPU."""

import ctypes
import os
import re
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from hopsampler.errors import HopbenchWarning, InputError, NoDeviceError, one_of, quote
from hopsampler.sampling.gpu_seeds import gpus_of, on_host
from hopsampler.sampling.placement import (
    GPU,
    INHERITED,
    NOT_STARTED,
    PLACEMENTS,
    STARTED,
    Placement,
    Sizes,
    placement_problem,
)

if TYPE_CHECKING:
    from hopkernels.cuda.device import Device

NO_DEVICE = "no CUDA device"
INTERPRET_VARIABLE = "TRITON_INTERPRET"


@dataclass(frozen=True)
class DevicePlacement:
    """A `Placement`, with the device that it uses."""

    placement: Placement = PLACEMENTS["cpu"]
    device: str = "cpu"  # where batches are delivered: `cpu` or `cuda:N`

    @classmethod
    def of(cls, device: Any, placement: str | None, gpu_default: str = "cuda") -> "DevicePlacement":
        """Resolve a user's `device` and `placement` arguments. If one is None, it follows from the other.

        A GPU with no placement gets the placement `gpu_default`.
        """
        if device is not None and not re.fullmatch(r"cpu(:0)?|cuda(:\d{1,3})?", str(device), re.ASCII):
            raise InputError(f"unknown device {quote(device)}: use 'cpu', 'cuda', or one such as 'cuda:1'")
        device_type, _, gpu_number = str(device).partition(":")
        names_gpu = device_type == GPU
        if placement is None:
            resolved = PLACEMENTS[gpu_default if names_gpu else "cpu"]
        else:
            resolved = PLACEMENTS[one_of("placement", placement, PLACEMENTS)]
        if device is not None and resolved.uses_gpu != names_gpu:
            raise InputError(f"placement {quote(placement)} does not go with device {quote(device)}: leave one out")
        if not resolved.uses_gpu:
            return cls()
        return cls(resolved, f"{GPU}:{int(gpu_number) if gpu_number else _current_gpu()}")

    @classmethod
    def of_sampler(
        cls, device: Any, placement: str | None, current: "DevicePlacement | None" = None
    ) -> "DevicePlacement":
        """`of` for a sampler. If its `current` placement is on a GPU, naming only another GPU keeps that placement."""
        gpu_default = current.placement.name if current and current.placement.uses_gpu else "cuda"
        resolved = cls.of(device, placement, gpu_default)
        if resolved.placement.uses_gpu and not resolved.placement.samples_on_gpu:
            raise InputError(
                f"placement {quote(placement)} copies finished batches, which a sampler does not do: "
                "give it to the Loader"
            )
        return resolved

    def check(
        self, seeds: Collection[str] = (), workers: int = 0, start_method: str | None = None, sizes: Sizes | None = None
    ) -> None:
        """Raise if this placement cannot work in this process. `seeds` names the GPUs that hold any seeds."""
        placement = self.placement
        problem = placement_problem(
            seeds,
            graph=self.device if placement.graph == GPU else placement.graph,
            features=self.device if placement.features == GPU else placement.features,
            workers=workers,
            start_method=start_method,
            cuda_state=cuda_state(),
            batches=self.device if placement.batches == GPU else placement.batches,
            sizes=sizes,
        )
        if problem:
            raise InputError(problem)

    def seeds_to_host(self, *seeds_and_times: Any) -> tuple[Any, ...]:
        """Copy any arguments that are on a GPU to the host for validation, if this placement allows them there."""
        gpus = gpus_of(*seeds_and_times)
        if not gpus:
            return seeds_and_times
        self.check(gpus)
        return on_host(*seeds_and_times)

    def open(self) -> "Device":
        """Return the GPU. If there is none and Triton's interpreter is on, the CPU stands in for it."""
        import torch

        from hopkernels.cuda.device import Device

        self.check()
        interpreted = is_interpreting()
        num_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if not num_gpus and not interpreted:
            cause = "torch sees no GPU" if torch.version.cuda else "this torch is a CPU build"
            raise NoDeviceError(
                f"{NO_DEVICE} ({cause}): use placement 'cpu', or set {INTERPRET_VARIABLE}=1 to check the CUDA kernels "
                "on the CPU"
            )
        last_gpu = max(num_gpus - 1, 0)
        if int(self.device.partition(":")[2]) > last_gpu:
            raise InputError(f"there is no {self.device}: the last GPU is cuda:{last_gpu}")
        if interpreted:
            effect = "CUDA kernels are interpreted"
            if not num_gpus:
                effect += " and batches stay on the CPU"
            message = f"{INTERPRET_VARIABLE} is set, so {effect}: no time here is a GPU's"
            warnings.warn(message, HopbenchWarning, stacklevel=3)
        return Device(torch.device(self.device if num_gpus else "cpu"), interpreted)


def is_interpreting() -> bool:
    """Whether Triton's interpreter is turned on. The accepted values are Triton's."""
    return os.environ.get(INTERPRET_VARIABLE, "").lower() in ("1", "true", "on", "yes", "y")


@cache
def has_driver() -> bool:
    """Whether the NVIDIA driver is installed. False rules out a GPU without spending seconds on importing torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def cuda_state() -> str:
    """Whether CUDA is `NOT_STARTED`, `STARTED` or `INHERITED` in this process. This never imports torch."""
    torch = sys.modules.get("torch")
    if torch is None:
        return NOT_STARTED
    if torch.cuda._is_in_bad_fork():
        return INHERITED
    return STARTED if torch.cuda.is_initialized() else NOT_STARTED


def _current_gpu() -> int:
    """The number of torch's current GPU, found without starting CUDA."""
    return int(sys.modules["torch"].cuda.current_device()) if cuda_state() == STARTED else 0
