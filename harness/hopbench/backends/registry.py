"""Finds a backend by name: a built-in one, one from an entry point, or a user's `file.py:Class`."""

import re
import sys
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from hopbench.backends.base import Backend
from hopbench.backends.framework import BuiltInBackend, Framework, Overlay
from hopsampler.errors import InputError, listing, quote
from hopsampler.system.files import user_path

# One line per framework: the folder beside this file whose `manifest.py` defines `FRAMEWORK`.
_FOLDERS = (
    "native",
    "pyg",
    "dgl",
    "plain_torch",
    "torch_cluster",
    "dgf",
)
FRAMEWORKS: tuple[Framework, ...] = tuple(
    import_module(f"hopbench.backends.{folder}.manifest").FRAMEWORK for folder in _FOLDERS
)

_DECLARED = [backend for framework in FRAMEWORKS for backend in framework.backends]
# The built-in backends by name. Those that need a partitioned graph are listed last.
BUILT_IN: dict[str, BuiltInBackend] = {
    backend.name: backend for backend in sorted(_DECLARED, key=lambda backend: backend.partitioned_only)
}
# The backends that run when `--backend` is not given.
USUAL = tuple(name for name, backend in BUILT_IN.items() if backend.runs_by_default)
# The built-in backends that run only on partitioned graphs.
PARTITIONED_ONLY: tuple[str, ...] = tuple(name for name, backend in BUILT_IN.items() if backend.partitioned_only)
# For each backend that its framework uses only when another is missing, the name of that other one.
FALLBACK_FOR: dict[str, str] = {
    name: backend.fallback_for for name, backend in BUILT_IN.items() if backend.fallback_for
}
# The backends that have an environment to themselves, which is installed only on request.
OPTIONAL: dict[str, Overlay] = {name: backend.overlay for name, backend in BUILT_IN.items() if backend.overlay}
# Those of them that are hopbench's replacements for a framework's loader.
DROP_INS = {name: overlay for name, overlay in OPTIONAL.items() if BUILT_IN[name].is_drop_in}
# The backends that run hopbench's own kernels.
OURS = ("native", *DROP_INS)
# Stands in for the peers on a GPU. Elsewhere it runs only when it is asked for by name.
BASELINE = "plain-torch"
ENTRY_POINTS = "hopbench.backends"


def locate(name: str) -> tuple[Path | str, str]:
    """The file or the module that defines a backend, and the name of its class. Nothing is imported."""
    if not isinstance(name, str):
        raise InputError(f"a backend is named by a string, not by {quote(name)}")
    file_name, _, class_name = name.rpartition(":")
    if file_name.endswith(".py"):
        path = user_path(file_name)
        if not path.is_file():
            raise InputError(f"backend {quote(name)}: no file is at {path}")
        return path.resolve(), class_name
    module, _, class_name = _import_target(name).partition(":")
    return module.strip(), class_name.strip()


def backend_class(name: str) -> type[Backend]:
    """A backend's class, which declares what it supports. A built-in one does not import its framework yet."""
    source, class_name = locate(name)
    module = _import_file(source) if isinstance(source, Path) else import_module(source)
    candidate = getattr(module, class_name, None)
    if not (isinstance(candidate, type) and issubclass(candidate, Backend)):
        raise InputError(f"backend {quote(name)}: {quote(class_name)} is not a subclass of hopbench.Backend there")
    return candidate


def get_backend(name: str) -> Backend:
    """The backend of this name, or the one that `file.py:Class` defines, ready to run in this process."""
    return backend_class(name)()


def _import_target(name: str) -> str:
    """`module:Class` for a built-in backend or an entry point. An entry point cannot replace a built-in one."""
    if name in BUILT_IN:
        return f"hopbench.backends.{BUILT_IN[name].adapter}"
    plugins = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINTS)}
    if name not in plugins:
        choices = listing(dict.fromkeys([*BUILT_IN, *plugins]))
        raise InputError(f"unknown backend {quote(name)}: use {choices}, or file.py:Class for your own")
    return plugins[name]


def _import_file(path: Path) -> ModuleType:
    """Import a file by its name, with its folder on `sys.path`, which is how spawned workers will find it too."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    if "." not in path.stem:
        module = _import_as_script_or_member(path)
        if Path(getattr(module, "__file__", None) or "").resolve() == path:
            return module
    raise InputError(f"{path} cannot be imported as {quote(path.stem)}, which is taken or has a dot: rename it")


def _import_as_script_or_member(path: Path) -> ModuleType:
    """A file that needs its package, for relative imports, is imported through it."""
    names, folder = [] if path.stem == "__init__" else [path.stem], path.parent
    if names and not re.search(rb"^\s*from\s+\.", path.read_bytes(), re.MULTILINE):
        return import_module(path.stem)
    while (folder / "__init__.py").is_file():
        names.insert(0, folder.name)
        folder = folder.parent
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return import_module(".".join(names))
