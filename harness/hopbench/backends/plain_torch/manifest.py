"""The plain-torch baselines, which run in hopbench's own interpreter, and an optional environment with an old torch."""

from hopbench.backends.framework import BuiltInBackend, Environment, Framework

# The hazard `nested-spawn` shows its original error only under an old torch.
OLD_TORCH = Environment(
    "old-torch",
    ("torch-loader",),
    ("python 3.11.*", "numpy ==1.26.4", "pytorch ==2.1.2 cpu_generic*", "numba", "psutil"),
    optional=True,
)

FRAMEWORK = Framework(
    title="torch",
    backends=(
        BuiltInBackend(
            "plain-torch",
            "plain_torch.adapter:PlainTorch",
            summary="A baseline sampler written in plain torch operations",
            runs_by_default=False,
        ),
        BuiltInBackend(
            "torch-loader",
            "plain_torch.torch_loader:TorchLoader",
            summary="hopbench's sampler behind torch's DataLoader",
            tuning="persistent workers",
            runs_by_default=False,
        ),
    ),
    environments=(OLD_TORCH,),
)
