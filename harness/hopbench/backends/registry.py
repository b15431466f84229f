"""Finding a backend by its name, or as `file.py:Class`."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from hopbench.backends.base import Backend
from hopbench.errors import InputError, listing, quote

BUILT_IN = {"native": "hopbench.backends.native:Native"}


def locate(name: str) -> tuple[Path | str, str]:
    """The file or the module that defines a backend, and its class's name. Nothing is imported."""
    place, _, class_name = (BUILT_IN.get(name, name) if isinstance(name, str) else "").rpartition(":")
    if name in BUILT_IN:
        return place, class_name
    if not place.endswith(".py"):
        raise InputError(f"unknown backend {quote(name)}: use {listing(BUILT_IN)}, or file.py:Class for your own")
    if not (path := Path(place).expanduser()).is_file():
        raise InputError(f"backend {quote(name)}: no file is at {path}")
    return path.resolve(), class_name


def get_backend(name: str) -> Backend:
    """The backend of this name, or the one that `file.py:Class` defines, in this process."""
    place, class_name = locate(name)
    found = getattr(_import_file(place) if isinstance(place, Path) else import_module(place), class_name, None)
    if not (isinstance(found, type) and issubclass(found, Backend)):
        raise InputError(f"backend {quote(name)}: {quote(class_name)} is not a subclass of hopbench.Backend there")
    return found()


def _import_file(path: Path) -> ModuleType:
    """Import it by name from its folder, which is how spawned workers will find it too."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = import_module(path.stem) if "." not in path.stem else None
    if module is None or Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise InputError(f"{path} cannot be imported as {quote(path.stem)}, which is taken or has a dot: rename it")
    return module
