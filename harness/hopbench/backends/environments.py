"""The peers' pinned environments: what is in each, and where it is. PyG and DGL need different torch versions."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hopbench.errors import one_of
from hopkernels.cache import cache_folder

# Packages that the specs do not name are pinned too: none newer than this day is taken.
SNAPSHOT = "2026-12-25"


@dataclass(frozen=True)
class Environment:
    name: str
    backends: tuple[str, ...]
    specs: tuple[str, ...]  # from conda-forge
    cuda: bool = False
    dropped: tuple[str, ...] = ()  # dependencies that the torch side never imports
    optional: bool = False  # whether it holds no peer, and is installed only if it is named

    @property
    def folder(self) -> Path:
        return cache_folder() / "peers" / self.name

    @property
    def marker(self) -> Path:
        """Written last, so that an interrupted install, or one of other pins, counts as none."""
        pins = hashlib.sha256(repr((self.specs, self.dropped, SNAPSHOT, str(self.folder))).encode()).hexdigest()
        return self.folder / f".hopbench-{pins[:16]}"

    @property
    def python(self) -> str | None:
        """Its interpreter, or None if it is not installed."""
        python = self.folder / "bin" / "python"
        return str(python) if self.marker.is_file() and python.is_file() else None


_PYG = ("python 3.11.*", "numpy ==2.4.6", "pytorch_geometric ==2.7.0")
_DGL = ("python 3.11.*", "numpy ==1.26.4", "torchdata ==0.7.1", "packaging")

OLD_TORCH = Environment(
    "old-torch",
    ("torch-loader",),
    ("python 3.11.*", "numpy ==1.26.4", "pytorch ==2.1.2 cpu_generic*", "numba", "psutil"),
    optional=True,
)
ENVIRONMENTS = (
    Environment(
        "pyg",
        ("pyg-lib", "torch-sparse"),
        (*_PYG, "pytorch ==2.7.1 cpu_generic*", "pyg-lib ==0.4.0 cpu*", "pytorch_sparse ==0.6.18 py311*"),
    ),
    Environment(
        "dgl",
        ("dgl", "graphbolt"),
        (*_DGL, "pytorch ==2.3.1 cpu_generic*", "dgl ==2.3.0 py311*"),
        dropped=("tensorflow",),
    ),
    Environment(
        "pyg-cuda",
        ("pyg-lib", "torch-sparse"),
        (*_PYG, "pytorch ==2.7.1 cuda*", "pyg-lib ==0.4.0", "pytorch_sparse ==0.6.18"),
        cuda=True,
    ),
    Environment(
        "dgl-cuda",
        ("dgl", "graphbolt"),
        (*_DGL, "pytorch ==2.3.1 cuda*", "dgl ==2.3.0 cuda*"),
        cuda=True,
        dropped=("tensorflow",),
    ),
    OLD_TORCH,
)
PEERS = tuple(dict.fromkeys(name for each in ENVIRONMENTS if not each.optional for name in each.backends))


def select(names: list[str], cuda: bool | None) -> list[Environment]:
    """The environments that hold these backends or have these names. None for `cuda` takes every kind."""
    for name in names:
        one_of("peer", name, dict.fromkeys([*PEERS, *(environment.name for environment in ENVIRONMENTS)]))
    return [
        each
        for each in ENVIRONMENTS
        if ((each.cuda or each.optional) and each.name in names)
        or (
            (cuda is None or (cuda == each.cuda and not each.optional))
            and (not names or {each.name.removesuffix("-cuda"), *each.backends} & set(names))
        )
    ]


def home_of(backend: str) -> str:
    """The peer that a backend comes with."""
    return "dgl" if backend == "distdgl" else backend


def installed_for(backend: str, cuda: bool = False) -> Environment | None:
    """The installed environment that runs a backend. Where there are both builds, `cuda` chooses."""
    installed = [each for each in ENVIRONMENTS if home_of(backend) in each.backends and each.python]
    return max(installed, key=lambda each: each.cuda == cuda, default=None)


def install_command(backend: str) -> str:
    return f"hopbench peers install {home_of(backend)}"


def left_out(backends: Collection[str]) -> list[str]:
    """A note on the peers that are not among these, if there are some."""
    absent = [name for name in PEERS if name not in backends]
    return [f"left out: {', '.join(absent)}. To compare with them: hopbench peers install"] * bool(absent)
