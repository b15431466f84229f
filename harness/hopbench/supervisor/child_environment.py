"""Starting a child that sees this very copy of our three packages, under any interpreter."""

import hashlib
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hopbench.supervisor.child_process import Child, Timeouts
from hopkernels.cache import CACHE_VARIABLE, cache_folder, unwritable
from hopsampler.errors import InputError

# These would point another interpreter at this one's packages.
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "VIRTUAL_ENV")
# The folders of a project that is being tracked, which go on the import path under any interpreter.
SOURCES_VARIABLE = "HOPBENCH_SOURCES"


def packages_folder() -> Path:
    """A folder with links to our three packages, and nothing else."""
    packages = [Path(sys.modules[name].__path__[0]).resolve() for name in ("hopbench", "hopsampler", "hopkernels")]
    folder = cache_folder() / "packages" / hashlib.sha256(repr(packages).encode()).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for package in packages:
            with suppress(FileExistsError):
                (folder / package.name).symlink_to(package)
    except OSError as error:
        raise InputError(unwritable(folder.parent, error)) from error
    return folder


def start_child(
    python: str,
    timeouts: Timeouts,
    launcher: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    *,
    module: str,
) -> Child:
    """A supervised `module` under `python`. `launcher` is a command that executes the one that follows it."""
    environment = dict(os.environ)
    if python != sys.executable:
        environment = {name: value for name, value in environment.items() if name not in _PYTHON_VARIABLES}
    path = [str(packages_folder()), environment.get(SOURCES_VARIABLE), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    environment[CACHE_VARIABLE] = str(cache_folder())
    # Otherwise the working folder comes first on the path, where a user's random.py would hide a module.
    # Python 3.10 lacks the setting.
    environment["PYTHONSAFEPATH"] = "1"
    if Path(python).is_relative_to(cache_folder()):
        environment["PYTHONNOUSERSITE"] = "1"  # packages in ~/.local would override the pinned ones
    return Child([*launcher, python, "-m", module], {**environment, **(variables or {})}, timeouts)
