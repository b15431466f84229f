"""torch-cluster's backend, and its environment."""

from hopbench.backends.framework import BuiltInBackend, Framework, Overlay
from hopbench.backends.pyg.manifest import PINNED

FRAMEWORK = Framework(
    title="torch-cluster",
    backends=(
        BuiltInBackend(
            "torch-cluster",
            "torch_cluster.adapter:TorchCluster",
            summary="torch-cluster's random walks, which PyG's Node2Vec uses",
            tuning="persistent workers, each with its own random seed",
            runs_by_default=False,
            overlay=Overlay(
                "torch-cluster", PINNED, ("torch-cluster",), "conda-forge", "pytorch_cluster ==1.6.3 py311*"
            ),
        ),
    ),
)
