"""Finds seed tensors that are on a GPU and copies them to the host, where all seeds are validated."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from hopsampler.sampling.seeds import Links


def gpus_of(*seeds_and_times: Any) -> set[str]:
    """The names of the GPUs that hold any of the arguments' tensors."""
    gpus: set[str] = set()
    _map_gpu_tensors(seeds_and_times, lambda tensor: gpus.add(str(tensor.device)))
    return gpus


def on_host(*seeds_and_times: Any) -> tuple[Any, ...]:
    """The arguments, with every GPU tensor in them replaced by a copy on the host."""
    if not gpus_of(*seeds_and_times):
        return seeds_and_times
    copies: tuple[Any, ...] = _map_gpu_tensors(seeds_and_times, lambda tensor: tensor.cpu())
    return copies


def _map_gpu_tensors(value: Any, function: Callable[[Any], Any]) -> Any:
    """Apply `function` to the GPU tensors in seeds of any form: a tensor, a pair, `Links` or a dict by type.

    A list of more than two items is taken to be plain ids, and is not searched.
    """
    if value is None or hasattr(value, "dtype"):
        return function(value) if getattr(value, "is_cuda", False) else value
    if isinstance(value, tuple | list) and len(value) <= 2:
        return tuple([_map_gpu_tensors(item, function) for item in value])
    if isinstance(value, Links):
        fields = {name: _map_gpu_tensors(getattr(value, name), function) for name in ("src", "dst", "label")}
        return replace(value, **fields)
    if isinstance(value, Mapping):
        return {name: _map_gpu_tensors(item, function) for name, item in value.items()}
    return value
