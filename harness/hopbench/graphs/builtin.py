"""Built-in graphs by name, generated once and then mapped from the cache folder."""

import logging
from contextlib import suppress

from hopbench.errors import InputError, quote, whole_number
from hopbench.files import PARTIAL_SUFFIX
from hopbench.graphs import generators
from hopbench.graphs.graph import Graph
from hopbench.graphs.sharing import Backing
from hopkernels.cache import cache_folder, unwritable

_log = logging.getLogger(__name__)


def parse_name(text: str) -> tuple[str, float] | None:
    """The built-in graph and the scale that `name` or `name@scale` stands for, or None."""
    name, at, scale = text.partition("@")
    if name not in generators.SHAPES:
        return None
    try:
        return name, float(scale) if at else 1.0
    except ValueError:
        raise InputError(f"the scale in {quote(text)} must be a number, as in {name}@0.1") from None


def load_builtin(name: str, scale: float, seed: int) -> Graph:
    """The built-in graph `name`. Of several processes that ask at once, one builds it."""
    shape = generators.SHAPES[name].scaled(scale)
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    folder = cache_folder() / "graphs"
    path = folder / f"{name}-scale{float(scale)!r}-seed{seed}-v{generators.VERSION}.hopgraph"
    with suppress(InputError):  # absent or damaged: it is built again
        return Graph.of(Backing.from_path(path))

    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            with suppress(InputError):
                return Graph.of(Backing.from_path(path))
            for abandoned in folder.glob(f".{path.name}.*{PARTIAL_SUFFIX}"):
                abandoned.unlink()
            _log.info("generating %s; it is cached for next time", name)
            generators.generate(shape, seed).save(path)
    except OSError as error:
        raise InputError(unwritable(folder, error)) from error
    return Graph.of(Backing.from_path(path))
