"""Which options of DGL's `LaborSampler` are more than plain LABOR-0. This does not import DGL."""

from typing import Any


def unsupported_labor_option(sampler: Any) -> str | None:
    options = {
        "prob": sampler.prob is not None,
        "importance_sampling": sampler.importance_sampling,
        "layer_dependency": sampler.layer_dependency,
        "batch_dependency": hasattr(sampler, "cnt") and sampler.cnt[1] != 1,  # older releases lack it
    }
    return next((f"hopbench's LABOR has no {name}" for name, is_set in options.items() if is_set), None)
