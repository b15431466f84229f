"""What a loader's placement means for its sampler and its pipeline."""

from typing import Any

from hopbench.errors import InputError, quote
from hopbench.loading.pipeline import Pipeline
from hopbench.sampling.protocol import Sampler
from hopbench.sampling.site import Site


def _own_site(sampler: Sampler) -> Site:
    """A sampler that can be on a GPU says where it is by `placement` and `device`."""
    placement = getattr(sampler, "placement", None)
    return Site() if placement is None else Site.of(getattr(sampler, "device", None), placement)


def site_of(sampler: Sampler, device: Any, placement: str | None) -> Site:
    """What the loader is not told, it takes from the sampler. A GPU alone has a CPU sampler's batches copied there."""
    own = _own_site(sampler)
    if not own.placement.samples_on_gpu:
        site = Site.of(device, placement, on_a_gpu="cpu-to-cuda")
        if site.placement.samples_on_gpu and not hasattr(sampler, "to"):
            raise InputError(f"{type(sampler).__name__} cannot sample on a GPU: use placement 'cpu-to-cuda'")
        return site
    site = Site.of(device, placement, on_a_gpu=own.placement.name)
    if device is None and placement is None:
        return own
    if not site.placement.samples_on_gpu:
        raise InputError(
            f"the sampler is on {own.device}, and placement {quote(site.placement.name)} samples on the CPU: "
            "pass sampler.to('cpu')"
        )
    return Site(site.placement, own.device) if device is None else site


def placed(sampler: Any, site: Site) -> Any:
    """The sampler, or one like it on the site's GPU."""
    stays = not site.placement.samples_on_gpu or _own_site(sampler) == site
    return sampler if stays else sampler.to(site.device, site.placement.name)


def pipeline_class(site: Site, num_workers: int) -> type[Pipeline]:
    if not site.placement.uses_gpu or (site.placement.samples_on_gpu and not num_workers):
        return Pipeline
    from hopbench.loading.copying import CopyingPipeline, LendingPipeline

    return LendingPipeline if site.placement.samples_on_gpu else CopyingPipeline
