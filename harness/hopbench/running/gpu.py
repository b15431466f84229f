"""A cell's GPU: whether there can be one, the waits that make its times true, and what the record says of it."""

import warnings
from typing import Any

from hopbench.backends.base import Backend
from hopbench.errors import HopbenchWarning
from hopbench.processes.channel import Message
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.site import NO_DEVICE, Site, has_driver, is_interpreting

INTERPRETED = "interpreted, so it is checked and not timed"


def surely_no_device(placement: str) -> str | None:
    """The reason to skip a placement without starting a child. Where there is a driver, only the child can tell."""
    return NO_DEVICE if PLACEMENTS[placement].uses_gpu and not has_driver() and not is_interpreting() else None


class Gpu:
    """The child's side. Making one raises NoDeviceError if this interpreter cannot run the backend there."""

    def __init__(self, backend: Backend, placement: str) -> None:
        warnings.filterwarnings("ignore", "TRITON_INTERPRET", HopbenchWarning)  # the record says so
        backend.require_gpu()
        self.site = Site.of(None, placement)
        self.device = self.site.open()

    def describe(self) -> Message:
        import torch

        name = torch.cuda.get_device_name(self.device.where) if self.device.is_gpu else None
        return {"gpu": name, "interpreted": self.device.interpreted}

    def peak_bytes(self) -> int | None:
        """The most that torch's allocator has had in use, which DGL's kernels draw on too."""
        import torch

        return torch.cuda.max_memory_allocated(self.device.where) if self.device.is_gpu else None

    def misplaced(self, batch: Any) -> str | None:
        """Where a batch's ids or features are, if that is not on this device."""
        fields = [getattr(batch, name, None) for name in ("node", "row", "col", "edge", "x")]
        values = [each for own in fields for each in (own.values() if isinstance(own, dict) else [own])]
        places = {str(getattr(each, "device", "cpu")) for each in values if each is not None}
        return min(places - {str(self.device.where)}, default=None)
