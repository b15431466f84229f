"""The GPU of a cell or a check: whether there can be one, and what the result records about it."""

import warnings
from typing import Any

from hopbench.backends.base import Backend
from hopbench.schema.messages import BackendLoaded
from hopsampler.errors import HopbenchWarning
from hopsampler.sampling.device import NO_DEVICE, DevicePlacement, has_driver, is_interpreting
from hopsampler.sampling.placement import PLACEMENTS

INTERPRETED = "interpreted, so it is checked and not timed"


def surely_no_device(placement: str) -> str | None:
    """The reason to skip a placement without starting a child. Where there is a driver, only the child can tell."""
    return NO_DEVICE if PLACEMENTS[placement].uses_gpu and not has_driver() and not is_interpreting() else None


class Gpu:
    """The child's side. Making one raises NoDeviceError if this interpreter cannot run the backend there."""

    def __init__(self, backend: Backend, placement: str) -> None:
        warnings.filterwarnings("ignore", "TRITON_INTERPRET", HopbenchWarning)  # the record says so
        backend.require_gpu()
        self.device_placement = DevicePlacement.of(None, placement)
        self.device = self.device_placement.open()

    def describe(self) -> BackendLoaded:
        import torch

        name = torch.cuda.get_device_name(self.device.where) if self.device.is_gpu else None
        return BackendLoaded(gpu=name, interpreted=self.device.interpreted)

    def peak_bytes(self) -> int | None:
        """The most that torch's allocator has had in use. The frameworks' own kernels allocate through it too."""
        import torch

        return torch.cuda.max_memory_allocated(self.device.where) if self.device.is_gpu else None

    def stray_device(self, batch: Any) -> str | None:
        """Where a batch's ids or features are, if that is not on this device."""
        devices = set()
        for name in ("node", "row", "col", "edge", "x"):
            field = getattr(batch, name, None)
            tensors = field.values() if isinstance(field, dict) else [field]
            devices |= {str(getattr(tensor, "device", "cpu")) for tensor in tensors if tensor is not None}
        return min(devices - {str(self.device.where)}, default=None)
