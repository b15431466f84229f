"""The asv plugin that provides the environment type `hopbench`. asv.conf.json names it as `.hopbench.asv_plugin`."""

from hopbench.tracking.suites.environment import HopbenchEnvironment
from hopbench.tracking.suites.machine import register_machine

__all__ = ["HopbenchEnvironment", "setup"]


def setup() -> None:
    """asv calls this before each command."""
    register_machine()
