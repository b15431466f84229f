"""Checks an interpreter for what would break a loader: its start method, its CUDA, and mismatched packages.

Which of a framework's packages to try, and the rules for their versions, come from the framework's manifest.
"""

import ctypes
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hopbench.backends.framework import BuildTarget
from hopbench.backends.registry import FRAMEWORKS
from hopbench.doctor.finding import OK, PROBLEM, WARNING, Finding
from hopbench.schema.messages import DescribeInterpreter, ImportPackage
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.driver import ChildFailedError, Driver
from hopsampler.errors import InputError

# What hopbench itself runs on. These are tried before the frameworks' packages.
_BASE_PACKAGES = ("numpy", "torch", "numba", "triton")
_START_METHOD_NOTES = {
    "fork": "workers start at once, but cannot use CUDA, and may hang if the parent ran threaded work",
    "spawn": "torch pickles the dataset for its workers, with one file descriptor per tensor, so a lambda fails",
    "forkserver": "torch pickles the dataset for its workers, so a lambda fails, as do more than about 250 tensors",
}
_MAX_ERROR_LENGTH = 300

# By module: its `version`, and an `error` if it cannot be used. Torch also has `cuda`, `gpus` and `threads`.
Packages = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Inventory:
    python: str  # its version
    start_method: str
    packages: Packages


def take_inventory(python: str, timeouts: Timeouts) -> Inventory:
    """Find out which of the known packages an interpreter has, and whether they can be imported."""
    known_packages: dict[str, tuple[str, ...]] = {name: (name,) for name in _BASE_PACKAGES}
    for framework in FRAMEWORKS:
        known_packages.update(framework.packages)
    variables = {name: value for framework in FRAMEWORKS for name, value in framework.import_variables.items()}
    with Driver(python, "hopbench.doctor.inventory", timeouts) as driver:
        try:
            driver.start(variables=variables)
            interpreter = driver.ask(DescribeInterpreter(known_packages))
        except ChildFailedError as error:
            raise InputError(f"cannot examine {python} ({_cause_of(error)}): name a Python of 3.10 or later") from None
        packages: dict[str, dict[str, Any]] = {}
        for module, installed_version in interpreter.versions.items():
            try:
                if not driver.children:
                    driver.start(variables=variables)
                imported = driver.ask(ImportPackage(module))
                packages[module] = vars(imported) | {"version": installed_version or imported.version}
            except ChildFailedError as error:
                packages[module] = {"version": installed_version, "error": _cause_of(error)}
                if error.child_is_lost:
                    driver.close()
    return Inventory(interpreter.python, interpreter.start_method, packages)


def _cause_of(error: ChildFailedError) -> str:
    """A child that was lost may say why in its last line of output."""
    last_line = (error.outcome.output or "").splitlines()[-1:] if error.child_is_lost else []
    return ": ".join([error.outcome.reason, *last_line])[:_MAX_ERROR_LENGTH]


def driver_version() -> tuple[int, int] | None:
    """The latest CUDA version that the driver supports, or None if there is no driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    if not version.value:
        return None
    return version.value // 1000, version.value % 1000 // 10


def start_method(inventory: Inventory) -> Finding:
    method = inventory.start_method
    detail = f"{method} by default in Python {inventory.python}: {_START_METHOD_NOTES[method]}"
    if method == "fork":
        return Finding("start method", OK, detail)
    return Finding("start method", WARNING, detail, "If a script relies on fork, pass multiprocessing_context='fork'")


def cuda(inventory: Inventory, driver: tuple[int, int] | None) -> Finding:
    if driver is None:
        return Finding("CUDA", OK, "no driver, so everything runs on the CPU")
    driver_major, driver_minor = driver
    driver_note = f"the driver supports CUDA {driver_major}.{driver_minor}"
    torch = inventory.packages.get("torch", {})
    torch_cuda = torch.get("cuda")
    if gpus := torch.get("gpus"):
        return Finding("CUDA", OK, f"{', '.join(gpus)}; torch is built for CUDA {torch_cuda}, and {driver_note}")
    if not torch_cuda:
        detail = f"{driver_note}, but there is no CUDA build of torch"
        return Finding("CUDA", WARNING, detail, "Install one to use the GPU")
    if int(torch_cuda.partition(".")[0]) > driver_major:
        fix = f"Install a torch for CUDA {driver_major}, or a newer driver"
        return Finding("CUDA", PROBLEM, f"torch is built for CUDA {torch_cuda}, and {driver_note} at most", fix)
    detail = f"{driver_note}, but torch sees no GPU"
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        detail += f", with CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']!r}"
    return Finding("CUDA", WARNING, detail, "Check nvidia-smi, and docker's --gpus")


def versions(inventory: Inventory) -> list[Finding]:
    """One problem per package that is broken, or else a list of the versions. The frameworks' warnings follow."""
    packages = inventory.packages
    if "torch" not in packages:
        return [Finding("versions", PROBLEM, "torch is not installed", "Install it, or name another --python")]
    findings = []
    for module in packages:
        if problem := _build_mismatch(module, packages) or _import_failure(module, packages):
            findings.append(problem)
    if not findings:
        top_level = [_name_and_version(module, packages) for module in packages if "." not in module]
        findings.append(Finding("versions", OK, f"{', '.join(top_level)}: all load"))
    for framework in FRAMEWORKS:
        for warning in framework.setup_warnings(packages.keys()):
            findings.append(Finding("versions", WARNING, warning.detail, warning.fix))
    return findings


def _build_mismatch(module: str, packages: Packages) -> Finding | None:
    """A problem if the package's version says that it was built for another torch or CUDA than the installed torch."""
    target = _build_target(module, packages[module]["version"])
    if target is None:
        return None
    torch = packages["torch"]
    torch_release = ".".join(torch["version"].split(".")[:2])
    torch_cuda_major = (torch.get("cuda") or "").partition(".")[0]
    if target.torch != torch_release:
        mismatch = f"is for torch {target.torch}, not {torch_release}"
    elif target.cuda and target.cuda != torch_cuda_major and "error" not in torch:
        torch_device = f"CUDA {torch_cuda_major}" if torch_cuda_major else "the CPU"
        mismatch = f"is for CUDA {target.cuda}, and torch for {torch_device}"
    else:
        return None
    detail = f"{_name_and_version(module, packages)} {mismatch}"
    return Finding("versions", PROBLEM, detail, _matching_build_fix(module, packages))


def _build_target(module: str, version: str) -> BuildTarget | None:
    for framework in FRAMEWORKS:
        if module in framework.packages:
            return framework.build_target(version)
    return None


def _import_failure(module: str, packages: Packages) -> Finding | None:
    """A problem if the module cannot be imported, unless that is only because its parent package cannot."""
    error = packages[module].get("error")
    parent = module.rpartition(".")[0]
    if error is None or "error" in packages.get(parent, {}):
        return None
    if "numpy" in error.lower() and "numpy" in packages and module != "numpy":
        numpy_version = packages["numpy"]["version"]
        fix = f"It is incompatible with NumPy {numpy_version}: install an older NumPy, or a newer {module}"
    elif module in _BASE_PACKAGES:
        fix = f"Reinstall {module}"
    else:
        fix = _matching_build_fix(module, packages)
    return Finding("versions", PROBLEM, f"{_name_and_version(module, packages)} does not load ({error})", fix)


def _matching_build_fix(module: str, packages: Packages) -> str:
    return f"Install the build of {module.partition('.')[0]} for torch {packages['torch']['version']}"


def _name_and_version(module: str, packages: Packages) -> str:
    return f"{module} {packages[module]['version']}".strip()
