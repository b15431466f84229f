"""Finding a backend: built in, from an entry point, or as `file.py:Class`."""

import sys
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from hopbench.backends.base import Backend
from hopbench.errors import InputError, listing, quote
from hopbench.files import user_path

BUILT_IN = {
    "native": "hopbench.backends.native:Native",
    "pyg-lib": "hopbench.backends.pyg:PygLib",
    "torch-sparse": "hopbench.backends.pyg:TorchSparse",
    "dgl": "hopbench.backends.dgl:Dgl",
    "graphbolt": "hopbench.backends.graphbolt:GraphBolt",
    "plain-torch": "hopbench.backends.plain_torch:PlainTorch",
    "torch-loader": "hopbench.backends.torch_loader:TorchLoader",
    "distdgl": "hopbench.backends.distdgl:DistDgl",
}
# It stands in for the peers on a GPU, and runs elsewhere only if it is named.
BASELINE = "plain-torch"
USUAL = tuple(name for name in BUILT_IN if name not in (BASELINE, "torch-loader", "distdgl"))
ENTRY_POINTS = "hopbench.backends"


def locate(name: str) -> tuple[Path | str, str]:
    """The file or the module that defines a backend, and its class's name. Nothing is imported."""
    if not isinstance(name, str):
        raise InputError(f"a backend is named by a string, not by {quote(name)}")
    place, _, class_name = name.rpartition(":")
    if place.endswith(".py"):
        if not (path := user_path(place)).is_file():
            raise InputError(f"backend {quote(name)}: no file is at {path}")
        return path.resolve(), class_name
    known = BUILT_IN
    if name not in known:
        known = BUILT_IN | {entry.name: entry.value for entry in entry_points(group=ENTRY_POINTS)} | BUILT_IN
    if name not in known:
        raise InputError(f"unknown backend {quote(name)}: use {listing(known)}, or file.py:Class for your own")
    module, _, class_name = known[name].partition(":")
    return module.strip(), class_name.strip()


def backend_class(name: str) -> type[Backend]:
    """A backend's class, which says what it supports. A built-in one does not import its framework yet."""
    place, class_name = locate(name)
    found = getattr(_import_file(place) if isinstance(place, Path) else import_module(place), class_name, None)
    if not (isinstance(found, type) and issubclass(found, Backend)):
        raise InputError(f"backend {quote(name)}: {quote(class_name)} is not a subclass of hopbench.Backend there")
    return found


def get_backend(name: str) -> Backend:
    """The backend of this name, or the one that `file.py:Class` defines, ready to run in this process."""
    return backend_class(name)()


def _import_file(path: Path) -> ModuleType:
    """Import it by name from its folder, which is how spawned workers will find it too."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = import_module(path.stem) if "." not in path.stem else None
    if module is None or Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise InputError(f"{path} cannot be imported as {quote(path.stem)}, which is taken or has a dot: rename it")
    return module
