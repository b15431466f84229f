"""The types with which a framework's `manifest.py` describes it to the rest of hopbench.

Every process that looks up a backend imports all the manifests, so a manifest holds only data and small functions.
It refers to its adapters by name, and imports neither them nor the framework.
"""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from hopkernels.cache import cache_folder

# Pins the packages that an environment's specs do not name: none newer than this date is installed.
SNAPSHOT = "2026-12-25"


@dataclass(frozen=True)
class BuiltInBackend:
    """One name that `--backend` accepts."""

    name: str
    adapter: str  # its `Backend` subclass, as `module:Class` within `hopbench.backends`
    summary: str  # what it is, for someone who reads its results
    tuning: str | None = None  # what a tuned run changes from the framework's defaults, besides the allocator
    template: str | None = None  # the program that `hopbench tune` prints, as a path within `hopbench/backends`
    runs_by_default: bool = True  # whether it runs, if it is installed, when `--backend` is not given
    partitioned_only: bool = False  # whether it runs only on partitioned graphs
    installed_with: str | None = None  # the peer whose environment runs it, if no environment lists it
    fallback_for: str | None = None  # the backend that its framework prefers to it when both are installed
    # Another framework's environment with its packages added, which is installed only if it is asked for by name.
    overlay: "Overlay | None" = None
    is_drop_in: bool = False  # whether it is hopbench's replacement for its framework's loader


@dataclass(frozen=True)
class Installation:
    """Something that `hopbench peers install` puts in a folder of its own in the cache."""

    name: str
    program: ClassVar[str] = "python"  # the file in its `bin` folder that hopbench runs

    @property
    def pins(self) -> tuple[object, ...]:
        """Everything that decides what is installed."""
        raise NotImplementedError

    @property
    def alternative(self) -> str:
        """What a user can do if it cannot be installed."""
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        return cache_folder() / "peers" / self.name

    @property
    def marker(self) -> Path:
        """The file that an install writes last. An interrupted install lacks it, as does one with other pins."""
        digest = hashlib.sha256(repr((*self.pins, str(self.folder))).encode()).hexdigest()
        return self.folder / f".hopbench-{digest[:16]}"

    @property
    def executable(self) -> str | None:
        """The path of its program, or None if it is not installed."""
        path = self.folder / "bin" / self.program
        return str(path) if self.marker.is_file() and path.is_file() else None


@dataclass(frozen=True)
class Environment(Installation):
    """A pinned conda-forge environment. Frameworks need different torch versions, so they cannot share one.

    A CUDA build is named after the CPU build, with the suffix `-cuda`.
    """

    backends: tuple[str, ...]
    specs: tuple[str, ...]  # conda match specs
    cuda: bool = False
    dropped: tuple[str, ...] = ()  # prefixes of dependencies to leave out, because nothing that we run imports them
    optional: bool = False  # whether it holds no peer, and is installed only when it is asked for by name

    @property
    def pins(self) -> tuple[object, ...]:
        return self.specs, self.dropped, SNAPSHOT

    @property
    def alternative(self) -> str:
        return f"use your own interpreter with --backend {self.backends[0]}=PATH/bin/python"

    @property
    def python(self) -> str | None:
        """Its interpreter, or None if it is not installed."""
        return self.executable


@dataclass(frozen=True)
class Overlay(Installation):
    """A virtual environment on a pinned one, which adds or replaces some packages and shares all the others.

    It has an interpreter of its own, so spawned workers and `hopbench tune`'s programs import the same package.
    """

    base: Environment
    backends: tuple[str, ...]
    index: Literal["conda-forge", "PyPI"]
    package: str  # a conda match spec, or pip requirements that have wheels. Its dependencies come from `base`
    # Symbolic links to add, as (path within site-packages, name of the file beside it to point at).
    links: tuple[tuple[str, str], ...] = ()

    @property
    def pins(self) -> tuple[object, ...]:
        return self.index, self.package, *self.links, self.base.marker.name

    @property
    def alternative(self) -> str:
        return f"use your own interpreter with --backend {self.backends[0]}=PATH/bin/python"

    @property
    def executable(self) -> str | None:
        return super().executable if self.base.executable else None


def drop_in_overlay(backend: str, base: Environment) -> Overlay:
    """A framework's pinned environment, with what hopbench's sampler needs beyond NumPy and torch."""
    return Overlay(backend, base, (backend,), "PyPI", "numba==0.68.1 llvmlite==0.50.0 platformdirs==4.16.0")


@dataclass(frozen=True)
class Release:
    """A version of a framework that `NAME==VERSION` selects. The pinned version has the pinned environment."""

    version: str
    environment: Environment | Overlay


@dataclass(frozen=True)
class BuildTarget:
    """What a compiled package was built for."""

    torch: str  # major and minor version, as in "2.1"
    cuda: str | None  # major version, or None for a CPU build


@dataclass(frozen=True)
class SetupWarning:
    """Something that `hopbench doctor` should point out about an interpreter's packages."""

    detail: str
    fix: str


@dataclass(frozen=True, kw_only=True)
class Framework:
    title: str  # in messages and reports
    backends: tuple[BuiltInBackend, ...]
    environments: tuple[Environment, ...] = ()
    releases: tuple[Release, ...] = ()  # oldest first, the pinned one among them
    name: str = ""  # in `hopbench peers install NAME==VERSION`, if it has releases

    # The rest is for `hopbench doctor`, which examines a user's interpreter.
    # The modules to try, in order, each with the names that its distribution may have.
    packages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Environment variables to set before they are imported.
    import_variables: Mapping[str, str] = field(default_factory=dict)
    # Reads the target from the version of one of `packages`, if the version states it.
    build_target: Callable[[str], BuildTarget | None] = lambda version: None
    # Given the modules that the interpreter has, says what is missing among them.
    setup_warnings: Callable[[Collection[str]], list[SetupWarning]] = lambda modules: []
