"""DGF's backend, and its environment."""

from pathlib import Path

from hopbench.backends.framework import BuiltInBackend, Framework, Overlay
from hopbench.backends.pyg.manifest import PINNED

# DGF and all that importing it needs. It brings no torch, which hopbench's own code takes from PyG's environment.
_REQUIREMENTS = Path(__file__).with_name("requirements.txt").read_text()

FRAMEWORK = Framework(
    title="DGF",
    backends=(
        BuiltInBackend(
            "dgf",
            "dgf.adapter:Dgf",
            summary="The in-memory sampler of DGF, Google's successor to TF-GNN",
            runs_by_default=False,
            overlay=Overlay("dgf", PINNED, ("dgf",), "PyPI", _REQUIREMENTS),
        ),
    ),
)
