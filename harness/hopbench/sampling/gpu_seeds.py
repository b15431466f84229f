"""Seeds that are given on a GPU. They are copied to the host, where all seeds are checked."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from hopbench.sampling.seeds import Links


def gpus_of(*given: Any) -> set[str]:
    """The GPUs that any of these seeds and times are on."""
    found: set[str] = set()
    _each_on_a_gpu(given, lambda tensor: found.add(str(tensor.device)))
    return found


def on_host(*given: Any) -> tuple[Any, ...]:
    return _each_on_a_gpu(given, lambda tensor: tensor.cpu()) if gpus_of(*given) else given


def _each_on_a_gpu(value: Any, change: Callable[[Any], Any]) -> Any:
    """Through seeds in any of their forms. A list of more than a pair is of ids, and is not looked into."""
    if value is None or hasattr(value, "dtype"):
        return change(value) if getattr(value, "is_cuda", False) else value
    if isinstance(value, tuple | list) and len(value) <= 2:
        return tuple([_each_on_a_gpu(item, change) for item in value])
    if isinstance(value, Links):
        ends = {name: _each_on_a_gpu(getattr(value, name), change) for name in ("src", "dst", "label")}
        return replace(value, **ends)
    return {name: _each_on_a_gpu(item, change) for name, item in value.items()} if isinstance(value, Mapping) else value
