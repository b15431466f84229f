"""`Site`: a placement on one device, and what this machine has to say to it. Torch is imported only for a GPU."""

import ctypes
import os
import re
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from hopbench.errors import HopbenchWarning, InputError, NoDeviceError, one_of, quote
from hopbench.sampling.gpu_seeds import gpus_of, on_host
from hopbench.sampling.placement import GPU, INHERITED, NOT_STARTED, PLACEMENTS, STARTED, Placement, Sizes, refusal

if TYPE_CHECKING:
    from hopkernels.cuda.device import Device

NO_DEVICE = "no CUDA device"
INTERPRET_VARIABLE = "TRITON_INTERPRET"


@dataclass(frozen=True)
class Site:
    placement: Placement = PLACEMENTS["cpu"]
    device: str = "cpu"  # where batches are delivered: that, or `cuda:N`

    @classmethod
    def of(cls, device: Any, placement: str | None, on_a_gpu: str = "cuda") -> "Site":
        """From a user's two arguments, where None follows the other. A GPU alone means the placement `on_a_gpu`."""
        if device is not None and not re.fullmatch(r"cpu(:0)?|cuda(:\d{1,3})?", str(device), re.ASCII):
            raise InputError(f"unknown device {quote(device)}: use 'cpu', 'cuda', or one such as 'cuda:1'")
        kind, _, number = str(device).partition(":")
        default = on_a_gpu if kind == GPU else "cpu"
        chosen = PLACEMENTS[default if placement is None else one_of("placement", placement, PLACEMENTS)]
        if device is not None and chosen.uses_gpu != (kind == GPU):
            raise InputError(f"placement {quote(placement)} does not go with device {quote(device)}: leave one out")
        if not chosen.uses_gpu:
            return cls()
        number = number or (sys.modules["torch"].cuda.current_device() if cuda_state() == STARTED else "0")
        return cls(chosen, f"{GPU}:{int(number)}")

    @classmethod
    def of_sampler(cls, device: Any, placement: str | None, now: "Site | None" = None) -> "Site":
        """A sampler that is on a GPU `now` keeps its placement when it is given only a card."""
        site = cls.of(device, placement, now.placement.name if now and now.placement.uses_gpu else "cuda")
        if site.placement.uses_gpu and not site.placement.samples_on_gpu:
            raise InputError(f"placement {quote(placement)} is a loader's work: give it to the Loader")
        return site

    def check(
        self, seeds: Collection[str] = (), workers: int = 0, start_method: str | None = None, sizes: Sizes | None = None
    ) -> None:
        """Raise the placement check's refusal, if it has one."""
        own = self.placement
        graph, features, batches = (self.device if at == GPU else at for at in (own.graph, own.features, own.batches))
        if reason := refusal(seeds, graph, features, workers, start_method, cuda_state(), batches, sizes):
            raise InputError(reason)

    def take_seeds(self, *given: Any) -> tuple[Any, ...]:
        """Seeds and their times on the host, where they are checked. Those on a GPU must be fit for this site."""
        if not (places := gpus_of(*given)):
            return given
        self.check(places)
        return on_host(*given)

    def open(self) -> "Device":
        """The GPU, or the CPU in its place if Triton's interpreter is on and there is none."""
        import torch

        from hopkernels.cuda.device import Device

        self.check()
        interpreted, count = is_interpreting(), torch.cuda.device_count() if torch.cuda.is_available() else 0
        if not count and not interpreted:
            cause = "torch sees no GPU" if torch.version.cuda else "this torch is a CPU build"
            raise NoDeviceError(
                f"{NO_DEVICE} ({cause}): use placement 'cpu', or set {INTERPRET_VARIABLE}=1 to check the CUDA kernels "
                "on the CPU"
            )
        if int(self.device.partition(":")[2]) >= max(count, 1):
            raise InputError(f"there is no {self.device}: the last GPU is cuda:{max(count, 1) - 1}")
        if interpreted:
            how = "CUDA kernels are interpreted" + " and batches stay on the CPU" * (not count)
            warnings.warn(f"{INTERPRET_VARIABLE} is set, so {how}: no time here is a GPU's", HopbenchWarning, 3)
        return Device(torch.device(self.device if count else "cpu"), interpreted)


def is_interpreting() -> bool:
    """Whether Triton's interpreter is asked for, in one of the words that Triton takes."""
    return os.environ.get(INTERPRET_VARIABLE, "").lower() in ("1", "true", "on", "yes", "y")


@cache
def has_driver() -> bool:
    """False proves that there is no GPU, without the seconds that importing torch takes."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def cuda_state() -> str:
    if (torch := sys.modules.get("torch")) is None:
        return NOT_STARTED
    return INHERITED if torch.cuda._is_in_bad_fork() else STARTED if torch.cuda.is_initialized() else NOT_STARTED
