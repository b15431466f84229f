"""PyG's backends, pinned environments and releases, and what `hopbench doctor` checks in an interpreter that has it."""

import re
from collections.abc import Collection

from hopbench.backends.framework import (
    BuildTarget,
    BuiltInBackend,
    Environment,
    Framework,
    Overlay,
    Release,
    SetupWarning,
    drop_in_overlay,
)

_BACKENDS = ("pyg-lib", "torch-sparse")
_TEMPLATE = "pyg/program.py.jinja"
_TUNING = "persistent workers; features gathered in the main process, where that is faster"
_COMMON_SPECS = ("python 3.11.*", "numpy ==2.4.6", "pytorch_geometric ==2.7.0")
PINNED = Environment(
    "pyg",
    _BACKENDS,
    (*_COMMON_SPECS, "pytorch ==2.7.1 cpu_generic*", "pyg-lib ==0.4.0 cpu*", "pytorch_sparse ==0.6.18 py311*"),
)
# The version of a PyG wheel ends in the torch and the CUDA that it was built for, as in 0.6.18+pt21cu121.
_BUILD_TAG = re.compile(r"\+pt(?P<major>\d)(?P<minor>\d+)(?:cu(?P<cuda>\d+)\d|cpu)")


def _release(version: str) -> Release:
    """PyG is pure Python, so another release of it runs on the pinned pyg-lib and torch-sparse."""
    return Release(version, Overlay(f"pyg-{version}", PINNED, _BACKENDS, "PyPI", f"torch_geometric=={version}"))


def _build_target(version: str) -> BuildTarget | None:
    tag = _BUILD_TAG.search(version)
    return BuildTarget(torch=f"{tag['major']}.{tag['minor']}", cuda=tag["cuda"]) if tag else None


def _setup_warnings(modules: Collection[str]) -> list[SetupWarning]:
    if "torch_geometric" not in modules or "pyg_lib" in modules or "torch_sparse" in modules:
        return []
    return [
        SetupWarning(
            detail="PyG has neither pyg-lib nor torch-sparse, so its own NeighborLoader cannot sample",
            fix="Install pyg-lib, or import the loader from hopbench.pyg",
        )
    ]


FRAMEWORK = Framework(
    name="pyg",
    title="PyG",
    backends=(
        BuiltInBackend(
            "pyg-lib",
            "pyg.adapter:PygLib",
            summary="PyG's NeighborLoader on pyg-lib, its default kernels",
            tuning=_TUNING,
            template=_TEMPLATE,
        ),
        BuiltInBackend(
            "torch-sparse",
            "pyg.adapter:TorchSparse",
            summary="PyG's NeighborLoader on torch-sparse, its fallback",
            tuning=_TUNING,
            template=_TEMPLATE,
            fallback_for="pyg-lib",
        ),
        BuiltInBackend(
            "hopbench.pyg",
            "pyg.drop_in:DropIn",
            summary="hopbench's drop-in replacement for PyG's loaders",
            template=_TEMPLATE,
            runs_by_default=False,
            is_drop_in=True,
            overlay=drop_in_overlay("hopbench.pyg", PINNED),
        ),
    ),
    environments=(
        PINNED,
        Environment(
            "pyg-cuda",
            _BACKENDS,
            (*_COMMON_SPECS, "pytorch ==2.7.1 cuda*", "pyg-lib ==0.4.0", "pytorch_sparse ==0.6.18"),
            cuda=True,
        ),
    ),
    releases=(_release("2.5.3"), _release("2.6.1"), Release("2.7.0", PINNED), _release("2.8.1")),
    packages={
        "pyg_lib": ("pyg_lib",),
        "torch_sparse": ("torch_sparse",),
        "torch_scatter": ("torch_scatter",),
        "torch_cluster": ("torch_cluster",),
        "torch_geometric": ("torch_geometric", "pyg-nightly"),
    },
    build_target=_build_target,
    setup_warnings=_setup_warnings,
)
