"""Resolves a loader's `device` and `placement`, and picks the sampler and the pipeline that they call for."""

from typing import Any

from hopsampler.errors import InputError, quote
from hopsampler.loading.pipeline import Pipeline
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.protocol import Sampler


def _placement_of_sampler(sampler: Sampler) -> DevicePlacement:
    """A sampler that supports GPUs has `placement` and `device` attributes. Any other is on the CPU."""
    placement = getattr(sampler, "placement", None)
    if placement is None:
        return DevicePlacement()
    return DevicePlacement.of(getattr(sampler, "device", None), placement)


def resolve_device_placement(sampler: Sampler, device: Any, placement: str | None) -> DevicePlacement:
    """Combine a loader's arguments with its sampler's placement, which supplies whatever is None.

    With a CPU sampler, a GPU and no placement mean "cpu-to-cuda": sample on the CPU and copy the batches.
    """
    current = _placement_of_sampler(sampler)
    if not current.placement.samples_on_gpu:
        requested = DevicePlacement.of(device, placement, gpu_default="cpu-to-cuda")
        if requested.placement.samples_on_gpu and not hasattr(sampler, "to"):
            raise InputError(f"{type(sampler).__name__} cannot sample on a GPU: use placement 'cpu-to-cuda'")
        return requested
    if device is None and placement is None:
        return current
    requested = DevicePlacement.of(device, placement, gpu_default=current.placement.name)
    if not requested.placement.samples_on_gpu:
        raise InputError(
            f"the sampler is on {current.device}, and placement {quote(requested.placement.name)} samples on the CPU: "
            "pass sampler.to('cpu')"
        )
    return DevicePlacement(requested.placement, current.device) if device is None else requested


def move_sampler(sampler: Any, device_placement: DevicePlacement) -> Any:
    """Return a copy of the sampler on the GPU that should sample, or the sampler itself if it need not move."""
    if not device_placement.placement.samples_on_gpu or _placement_of_sampler(sampler) == device_placement:
        return sampler
    return sampler.to(device_placement.device, device_placement.placement.name)


def pipeline_class(device_placement: DevicePlacement, num_workers: int) -> type[Pipeline]:
    """The plain pipeline, unless batches must be copied to a GPU or handed from one CUDA stream to another."""
    placement = device_placement.placement
    if not placement.uses_gpu or (placement.samples_on_gpu and not num_workers):
        return Pipeline
    from hopsampler.loading.gpu_transfer import CopyingPipeline, StreamHandoffPipeline

    return StreamHandoffPipeline if placement.samples_on_gpu else CopyingPipeline
