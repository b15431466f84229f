"""Starting a child that sees this very copy of our two packages, under any interpreter."""

import hashlib
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import hopbench
import hopkernels
from hopbench.errors import InputError
from hopbench.processes.channel import Message
from hopbench.processes.supervisor import Child, ChildLostError, Patience
from hopkernels.cache import CACHE_VARIABLE, cache_folder, unwritable

# These would point another interpreter at this one's packages.
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "VIRTUAL_ENV")


def packages_folder() -> Path:
    """A folder with links to hopbench and hopkernels, and nothing else."""
    packages = [Path(package.__path__[0]).resolve() for package in (hopbench, hopkernels)]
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
    patience: Patience,
    launcher: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    module: str = "hopbench.running.child",
) -> Child:
    """A supervised `module` under `python`. `launcher` is a command that becomes the one that follows it."""
    own = python == sys.executable
    environment = {name: value for name, value in os.environ.items() if own or name not in _PYTHON_VARIABLES}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(packages_folder()), environment.get("PYTHONPATH")]))
    environment[CACHE_VARIABLE] = str(cache_folder())
    # Otherwise the working folder comes first on the path, where a user's random.py would hide a module.
    # Python 3.10 lacks the setting.
    environment["PYTHONSAFEPATH"] = "1"
    if Path(python).is_relative_to(cache_folder()):
        environment["PYTHONNOUSERSITE"] = "1"  # packages in ~/.local would override the pinned ones
    return Child([*launcher, python, "-m", module], {**environment, **(variables or {})}, patience)


def ask_child(python: str, request: Message, patience: Patience) -> Message:
    """One request to a child of its own. The reply has an `error` if the child raised, or was lost."""
    try:
        with start_child(python, patience) as child:
            return child.request(request)
    except OSError as error:
        return {"error": f"it cannot be started ({error.strerror})"}
    except ChildLostError as error:
        output = error.evidence.output
        last_words = output.splitlines()[-1][:300] if output and error.verdict == "failed" else None
        return {"error": last_words or error.reason}
