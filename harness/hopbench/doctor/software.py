"""What in an interpreter will break a loader: its start method, its CUDA, and packages that do not match."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from hopbench.doctor.finding import OK, PROBLEM, WARNING, Finding
from hopbench.errors import InputError
from hopbench.processes.channel import Message
from hopbench.processes.supervisor import ChildLostError, Patience
from hopbench.running.environment import start_child

# The local part of a version of PyG's wheels, as in 0.6.18+pt21cu121: the torch and the CUDA that it is built for.
_BUILT_FOR = re.compile(r"\+pt(\d)(\d+)(?:cu(\d+)\d|cpu)")
_START_METHODS = {
    "fork": "workers start at once, but cannot use CUDA, and may hang if the parent ran threaded work",
    "spawn": "torch's workers get the data set pickled, with a descriptor for each tensor, so a lambda fails",
    "forkserver": "torch's workers get the data set pickled, so a lambda fails, as do more than about 250 tensors",
}


@dataclass(frozen=True)
class Inventory:
    python: str
    start_method: str
    packages: dict[str, dict[str, Any]]  # by module: its `version`, an `error` if it cannot be used, and torch's CUDA


def take_inventory(python: str, patience: Patience) -> Inventory:
    with ExitStack() as running:
        child = None

        def ask(request: Message) -> Message:
            nonlocal child
            try:
                child = child or running.enter_context(
                    start_child(
                        python, patience, variables={"DGLBACKEND": "pytorch"}, module="hopbench.doctor.inventory"
                    )
                )
                return child.request(request)
            except OSError as error:
                return {"error": f"it cannot be started ({error.strerror})"}
            except ChildLostError as error:
                running.close()
                child = None
                return {"error": ": ".join([error.reason, *error.evidence.text.splitlines()[-1:]])[:300]}

        if "error" in (found := ask({"do": "python"})):
            raise InputError(f"cannot look into {python} ({found['error']}): name a Python of 3.10 or later")
        packages = {}
        for module, installed in found["present"].items():
            tried = ask({"do": "import", "module": module})
            packages[module] = tried | {"version": installed or tried.get("version", "")}
    return Inventory(found["python"], found["start_method"], packages)


def driver_version() -> tuple[int, int] | None:
    """The latest CUDA that the driver runs, if there is a driver."""
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version := ctypes.c_int()))
        return (version.value // 1000, version.value % 1000 // 10) if version.value else None
    return None


def start_method(inventory: Inventory) -> Finding:
    method = inventory.start_method
    detail = f"{method} by default in Python {inventory.python}: {_START_METHODS[method]}"
    if method == "fork":
        return Finding("start method", OK, detail)
    return Finding("start method", WARNING, detail, "Pass multiprocessing_context='fork' to a script written for that")


def cuda(inventory: Inventory, driver: tuple[int, int] | None) -> Finding:
    torch = inventory.packages.get("torch", {})
    built, gpus = torch.get("cuda"), torch.get("gpus")
    if driver is None:
        return Finding("CUDA", OK, "no driver, so everything runs on the CPU")
    has = "the driver runs CUDA {}.{}".format(*driver)
    if gpus:
        return Finding("CUDA", OK, f"{', '.join(gpus)}; torch is built for CUDA {built}, and {has}")
    if not built:
        return Finding("CUDA", WARNING, f"{has}, but there is no CUDA build of torch", "Install one to use the GPU")
    if int(built.partition(".")[0]) > driver[0]:
        fix = f"Install a torch for CUDA {driver[0]}, or a newer driver"
        return Finding("CUDA", PROBLEM, f"torch is built for CUDA {built}, and {has} at most", fix)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    setting = "" if visible is None else f", with CUDA_VISIBLE_DEVICES={visible!r}"
    return Finding("CUDA", WARNING, f"{has}, but torch sees no GPU{setting}", "Check nvidia-smi, and docker's --gpus")


def versions(inventory: Inventory) -> list[Finding]:
    listed = ", ".join(
        f"{name} {own['version']}".strip() for name, own in inventory.packages.items() if "." not in name
    )
    found = list(_mismatches(inventory.packages))
    return (
        found
        if any(each.status == PROBLEM for each in found)
        else [Finding("versions", OK, f"{listed}: all load"), *found]
    )


def _mismatches(packages: dict[str, dict[str, Any]]) -> Iterator[Finding]:
    if "torch" not in packages:
        yield Finding("versions", PROBLEM, "torch is not installed", "Install it, or name another --python")
        return
    torch = packages["torch"]
    ours = ".".join(torch["version"].split(".")[:2]), (torch.get("cuda") or "").partition(".")[0]
    for name, own in packages.items():
        title, built = f"{name} {own['version']}".strip(), _BUILT_FOR.search(own["version"])
        fix = f"Install the build of {name.partition('.')[0]} for torch {torch['version']}"
        if built and f"{built[1]}.{built[2]}" != ours[0]:
            yield Finding("versions", PROBLEM, f"{title} is for torch {built[1]}.{built[2]}, not {ours[0]}", fix)
        elif built and built[3] and built[3] != ours[1] and "error" not in torch:
            theirs = f"CUDA {ours[1]}" if ours[1] else "the CPU"
            yield Finding("versions", PROBLEM, f"{title} is for CUDA {built[3]}, and torch for {theirs}", fix)
        elif "error" in own and (name == "torch" or "error" not in packages.get(name.rpartition(".")[0], {})):
            if re.search(r"(?i)numpy", own["error"]) and (numpy := packages.get("numpy")) and name != "numpy":
                fix = f"It does not go with NumPy {numpy['version']}: install an older NumPy, or a newer {name}"
            elif name in ("numpy", "torch", "numba", "triton"):
                fix = f"Install {name} again"
            yield Finding("versions", PROBLEM, f"{title} does not load ({own['error']})", fix)
    if "torch_geometric" in packages and not {"pyg_lib", "torch_sparse"} & packages.keys():
        detail = "PyG has neither pyg-lib nor torch-sparse, so its own NeighborLoader cannot sample"
        yield Finding("versions", WARNING, detail, "Install pyg-lib, or import the loader from hopbench.pyg")
