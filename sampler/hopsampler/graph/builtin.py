"""Loading built-in graphs by name. Each is generated once, and then memory-mapped from the cache folder."""

import logging

from hopkernels.cache import cache_folder, unwritable
from hopsampler.errors import InputError, quote, whole_number
from hopsampler.graph import generators
from hopsampler.graph.cache_seal import open_sealed, save_sealed
from hopsampler.graph.graph import Graph
from hopsampler.graph.sharing import Backing
from hopsampler.system.files import PARTIAL_SUFFIX

_log = logging.getLogger("hopbench")


def parse_name(text: str) -> tuple[str, float] | None:
    """Split `name` or `name@scale` into the name and the scale. Returns None if it names no built-in graph."""
    name, separator, scale = text.partition("@")
    if name not in generators.SHAPES:
        return None
    try:
        return name, float(scale) if separator else 1.0
    except ValueError:
        raise InputError(f"the scale in {quote(text)} must be a number, as in {name}@0.1") from None


def load_builtin(name: str, scale: float, seed: int) -> Graph:
    """Load the built-in graph `name`. If several processes ask at once, only one generates it."""
    shape = generators.SHAPES[name].scaled(scale)
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    folder = cache_folder() / "graphs"
    path = folder / f"{name}-scale{float(scale)!r}-seed{seed}-v{generators.VERSION}.hopgraph"
    if (cached := open_sealed(path)) is not None:
        return cached

    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if (cached := open_sealed(path)) is not None:  # another process may have generated it while we waited
                return cached
            for abandoned in folder.glob(f".{path.name}.*{PARTIAL_SUFFIX}"):
                abandoned.unlink()
            _log.info("generating %s; it is cached for next time", name)
            save_sealed(generators.generate(shape, seed), path)
    except OSError as error:
        raise InputError(unwritable(folder, error)) from error
    return Graph.of(Backing.from_path(path))
