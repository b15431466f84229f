"""hopbench's own sampler and loader, as a backend."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hopbench.backends.native.adapter import Native

__all__ = ["Native"]


def __getattr__(name: str) -> Any:
    """`Native` is imported on first use: every backend's process reads the manifest, and few need our sampler."""
    if name == "Native":
        from hopbench.backends.native.adapter import Native

        return Native
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
