"""Drawing whole batches with the CUDA kernels."""

from collections.abc import Callable

from hopkernels.cuda.device import Device
from hopkernels.cuda.drawing import Drawing
from hopkernels.cuda.index import DeviceIndex
from hopkernels.cuda.shape import Shape
from hopkernels.cuda.workspace import Workspace
from hopkernels.problem import Drawn, Index, Request, Rules

# Workspaces are kept for this many streams. A loader's workers get new streams each time that they start.
_MOST_STREAMS = 32


class CudaSampler:
    """Samples one index by one set of rules, on the calling thread's current stream. Any number may call it at once.

    `require(bytes)` is asked before scratch memory grows, and may refuse by raising.
    """

    def __init__(self, rules: Rules, index: DeviceIndex, device: Device, require: Callable[[int], None]) -> None:
        self._shape, self._device, self._require = Shape.of(rules, index, device), device, require
        # A batch's last kernels may still be running when it is returned, so only its own stream can follow them.
        self._idle: dict[object, Workspace] = {}

    def draw(self, index: Index, request: Request, out: object = None) -> Drawn:
        """As `CpuSampler.draw`, but torch allocates the batch. `index` is the host's copy, for its offsets."""
        stream = self._device.stream()
        space = self._idle.pop(stream, None) or Workspace(self._device.where, self._require)
        drawing = Drawing(self._shape, space, index.offsets, request)
        for hop in range(len(self._shape.rules.fanouts)):
            drawing.take_hop(hop)
        drawn = drawing.finish()
        self._idle[stream] = space
        for oldest in list(self._idle)[:-_MOST_STREAMS]:
            self._idle.pop(oldest, None)
        return drawn
