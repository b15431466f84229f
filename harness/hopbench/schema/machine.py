"""The description of a machine that a record carries. It names no host, user or path."""

import os
import platform
from pathlib import Path
from typing import Any

import hopbench
from hopsampler.system.limits import usable_cores


def describe_machine() -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.machine(),
        "architecture": platform.machine(),
        "cores": usable_cores(),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "system": f"{platform.system()} {platform.release().partition('-')[0]}",
        "python": platform.python_version(),
        "hopbench": hopbench.__version__,
    }


def differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """The ways in which two machines differ enough to change timings."""
    names = ("cpu", "architecture", "cores")
    return [
        f"{name} {first.get(name)} against {second.get(name)}" for name in names if first.get(name) != second.get(name)
    ]
