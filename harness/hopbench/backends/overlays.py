"""Builds an `Overlay`: a virtual environment on an installed base, with some packages of its own."""

import logging
import os
import subprocess
from textwrap import shorten

from hopbench.backends import conda_forge
from hopbench.backends.conda_forge import InstallError
from hopbench.backends.framework import Overlay

_log = logging.getLogger(__name__)
# These would point an interpreter at other packages, or pip at another folder.
_MISLEADING_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")
_MAX_NAMED = 3


def build_overlay(overlay: Overlay, show_progress: bool) -> None:
    base_python = str(overlay.base.folder / "bin" / "python")
    command = [base_python, "-I", "-m", "venv", "--system-site-packages", "--without-pip", str(overlay.folder)]
    if cause := _why_it_fails(command):
        raise InstallError(f"cannot create an environment for {overlay.name} ({cause}): {overlay.alternative}")
    if overlay.index == "PyPI":
        _add_wheel(overlay)
    else:
        _add_conda_package(overlay, show_progress)
    for path, target in overlay.links:
        (site_packages,) = overlay.folder.glob("lib/python3.??/site-packages")
        (site_packages / path).symlink_to(target)


def _add_wheel(overlay: Overlay) -> None:
    """pip follows the user's configuration, such as a mirror. It runs from the copy that comes with Python."""
    requirements = overlay.package.split()
    wanted = ", ".join(requirements) if len(requirements) <= _MAX_NAMED else f"{len(requirements)} packages"
    _log.info("downloading and unpacking %s from PyPI", wanted)
    pip_wheel = max(overlay.base.folder.glob("lib/python3.??/ensurepip/_bundled/pip-*.whl"))
    command = [str(overlay.folder / "bin" / "python"), "-I", str(pip_wheel / "pip"), "install"]
    command += requirements
    command += ["--no-deps", "--only-binary=:all:", "--ignore-installed", "--no-user", "--no-compile"]
    command += ["--quiet", "--no-input", "--disable-pip-version-check"]
    if cause := _why_it_fails(command):
        raise InstallError(f"cannot install {wanted} from PyPI ({cause}): check the network, or {overlay.alternative}")


def _add_conda_package(overlay: Overlay, show_progress: bool) -> None:
    """It is solved beside the base's other pins, which selects the build for that Python and that torch."""
    name = overlay.package.split()[0]
    other_specs = [spec for spec in overlay.base.specs if spec.split()[0] != name]
    records = conda_forge.solve(overlay, [*other_specs, overlay.package], dropped=overlay.base.dropped)
    conda_forge.unpack(overlay, [record for record in records if record.name.normalized == name], show_progress)


def _why_it_fails(command: list[str]) -> str | None:
    """Run a command. If it fails, return the last line of its errors."""
    variables = {name: value for name, value in os.environ.items() if name not in _MISLEADING_VARIABLES}
    done = subprocess.run(
        command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if not done.returncode:
        return None
    return shorten(done.stderr.strip().rpartition("\n")[2], 300) or f"exit status {done.returncode}"
